<schema name="game">
  <enum name="Colour">
    <value name="red"/>
    <value name="green"/>
  </enum>
  <message name="Ping" from="client">
    <field name="n" type="int"/>
    <field name="text" type="string" length="600000"/>
  </message>
  <message name="Pong">
    <field name="n" type="int"/>
    <field name="text" type="string" length="600000"/>
  </message>
  <message name="Ask" from="client" reply="Answer">
    <field name="n" type="int" max="1000000"/>
    <field name="text" type="string" length="600000"/>
  </message>
  <message name="Answer" lane="1">
    <field name="n" type="int"/>
    <field name="text" type="string" length="600000"/>
  </message>
  <message name="Do" from="client" doc="Do has a test's listener do something.">
    <field name="what" type="string"/>
  </message>
  <message name="Side" from="client" lane="3">
    <field name="n" type="int"/>
  </message>
  <message name="Loose" from="client" delivery="unordered">
    <field name="n" type="int"/>
  </message>
  <message name="Spot" from="client" delivery="latest" key="who">
    <field name="who" type="int"/>
    <field name="n" type="int"/>
  </message>
  <message name="Mood" delivery="latest" key="who">
    <field name="who" type="int"/>
    <field name="n" type="int"/>
  </message>
  <message name="Paint" from="client">
    <field name="colour" type="Colour"/>
    <field name="coats" type="uint8" max="3" default="1"/>
  </message>
</schema>
