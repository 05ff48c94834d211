<schema name="tour">
  <struct name="Settings">
    <field name="greeting" type="string" default="hello"/>
    <field name="listen" type="string"/>
  </struct>
  <message name="Try" from="client" reply="Result">
    <field name="what" type="string"/>
    <field name="text" type="string"/>
  </message>
  <message name="Result">
    <field name="text" type="string"/>
  </message>
  <class name="Row" key="n">
    <field name="n" type="int32"/>
    <field name="text" type="string"/>
    <field name="visits" type="int32"/>
  </class>
  <class name="Mote">
    <group name="motion" to="near">
      <field name="at" type="vec2" precision="0.01"/>
      <field name="speed" type="vec2" precision="0.01"/>
    </group>
  </class>
</schema>
