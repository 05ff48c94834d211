<schema name="codec" doc="The types of the values in codec.json.">
  <enum name="Team">
    <value name="red"/>
    <value name="blue"/>
  </enum>
  <struct name="Item">
    <field name="id" type="ref"/>
    <field name="n" type="uint8" default="1"/>
  </struct>
  <message name="Empty"/>
  <message name="Signed">
    <field name="a" type="int8"/>
    <field name="b" type="int16"/>
    <field name="c" type="int32"/>
    <field name="d" type="int64"/>
  </message>
  <message name="Unsigned">
    <field name="a" type="uint8"/>
    <field name="b" type="uint16"/>
    <field name="c" type="uint32"/>
    <field name="d" type="uint64"/>
  </message>
  <message name="Floats">
    <field name="a" type="float32"/>
    <field name="b" type="float64"/>
    <field name="c" type="vec2"/>
    <field name="d" type="vec3" min="-1" max="1"/>
  </message>
  <message name="Words">
    <field name="a" type="string" length="2"/>
    <field name="b" type="binary"/>
    <field name="c" type="bool"/>
    <field name="d" type="Team"/>
  </message>
  <message name="Nested">
    <field name="a" type="list" of="Item" length="2"/>
    <field name="b" type="map" key="int8" of="bool"/>
    <field name="c" type="uint8" default="7" retired="true"/>
    <field name="d" type="any"/>
  </message>
</schema>
