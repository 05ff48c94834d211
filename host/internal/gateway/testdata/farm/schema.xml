<schema name="farm">
  <message name="Run" from="client" reply="Done">
    <field name="n" type="int"/>
  </message>
  <message name="Done"/>
  <message name="Steer" from="client" delivery="latest">
    <field name="speed" type="vec2"/>
  </message>
  <message name="Note">
    <field name="n" type="int"/>
  </message>
  <message name="Aside" lane="1"/>
  <message name="Moo">
    <field name="n" type="int"/>
    <field name="text" type="string"/>
  </message>

  <class name="Cow" key="tag">
    <field name="ledger" type="string"/>
    <group name="looks" to="room">
      <field name="tag" type="int"/>
      <field name="weight" type="int"/>
      <field name="friend" type="ref"/>
      <field name="barn" type="ref"/>
      <field name="meals" type="list" of="int"/>
      <field name="brand" type="string"/>
    </group>
    <group name="private" to="owner">
      <field name="price" type="string" default="unknown"/>
    </group>
    <group name="plans" to="set">
      <field name="plan" type="string"/>
    </group>
  </class>
  <class name="Barn" key="name">
    <group name="looks" to="room">
      <field name="name" type="string"/>
      <field name="cows" type="ownsmany" related="Cow" inverse="barn"/>
    </group>
  </class>
  <class name="Dog" key="name">
    <field name="name" type="string"/>
    <group name="motion" to="near" radius="50">
      <field name="at" type="vec2" precision="0.01" velocity="speed"/>
      <field name="speed" type="vec2" precision="0.01"/>
    </group>
  </class>
  <class name="Hat" scope="account">
    <group name="looks" to="room">
      <field name="size" type="int"/>
    </group>
  </class>
  <class name="Well">
    <field name="depth" type="int"/>
  </class>
</schema>
