<schema name="zoo" doc="The types of the web client's tests.">
  <enum name="Diet">
    <value name="grass"/>
    <value name="meat"/>
  </enum>
  <struct name="Meal">
    <field name="diet" type="Diet" default="meat"/>
    <field name="note" type="string" length="8" default="a &quot;&lt;b&gt;&amp;'"/>
  </struct>

  <message name="Echo" from="client" reply="Echoed">
    <field name="big" type="int"/>
    <field name="huge" type="uint64"/>
    <field name="small" type="int" min="5" max="9"/>
    <field name="at" type="vec2" default="1 0.1"/>
    <field name="text" type="string" length="600000"/>
    <field name="data" type="binary" length="600000" default="AQI="/>
    <field name="meals" type="list" of="Meal" length="4"/>
    <field name="counts" type="map" key="string" of="uint8"/>
    <field name="constructor" type="string" default="none"/>
    <field name="free" type="any"/>
  </message>
  <message name="Echoed">
    <field name="big" type="int"/>
    <field name="huge" type="uint64"/>
    <field name="small" type="int" min="5" max="9"/>
    <field name="at" type="vec2"/>
    <field name="text" type="string" length="600000"/>
    <field name="data" type="binary" length="600000"/>
    <field name="meals" type="list" of="Meal" length="4"/>
    <field name="counts" type="map" key="string" of="uint8"/>
    <field name="constructor" type="string"/>
    <field name="free" type="any"/>
  </message>
  <message name="Say" from="client">
    <field name="n" type="int32"/>
    <field name="text" type="string" length="600000"/>
  </message>
  <message name="Said">
    <field name="n" type="int32"/>
    <field name="by" type="account"/>
  </message>
  <message name="Point" from="client" delivery="latest" key="hand">
    <field name="hand" type="uint8"/>
    <field name="n" type="int32"/>
  </message>
  <message name="Adopt" from="client" reply="Adopted">
    <field name="name" type="string"/>
    <field name="secret" type="string"/>
    <field name="friend" type="ref"/>
  </message>
  <message name="Adopted">
    <field name="animal" type="ref" related="Animal"/>
    <field name="count" type="int32"/>
  </message>
  <message name="Lead" from="client">
    <field name="name" type="string"/>
    <field name="at" type="vec2"/>
    <field name="speed" type="vec2"/>
  </message>
  <message name="Poke" from="client">
    <field name="animal" type="ref"/>
  </message>
  <message name="Free" from="client">
    <field name="name" type="string"/>
  </message>
  <message name="Cry">
    <field name="sound" type="string"/>
  </message>
  <message name="Go" from="client">
    <field name="room" type="string"/>
  </message>

  <class name="Animal" key="name">
    <group name="looks" to="room">
      <field name="name" type="string"/>
      <field name="diet" type="Diet"/>
      <field name="friend" type="ref" related="Animal"/>
    </group>
    <group name="motion" to="room">
      <field name="at" type="vec2" precision="0.25" velocity="speed"/>
      <field name="speed" type="vec2" precision="0.25"/>
    </group>
    <group name="own" to="owner">
      <field name="secret" type="string" default="hidden"/>
    </group>
    <field name="keeperNotes" type="string"/>
  </class>
  <class name="Ledger">
    <field name="count" type="int32"/>
  </class>
</schema>
