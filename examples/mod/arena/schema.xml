<!-- Copied from a plugin by thwonk gen. DO NOT EDIT. -->
<schema name="arena">
  <enum name="Weapon">
    <value name="blaster"/>
    <value name="scatter"/>
    <value name="rail"/>
  </enum>
  <enum name="Loot">
    <value name="health"/>
    <value name="shield"/>
    <value name="scatter"/>
    <value name="rail"/>
  </enum>
  <struct name="Settings">
    <field name="width" type="float32" min="400" max="4000" default="1600"/>
    <field name="height" type="float32" min="400" max="4000" default="1000"/>
    <field name="pillars" type="uint8" max="64" default="12"/>
    <field name="pickups" type="uint8" max="64" default="6"/>
    <field name="speed" type="float32" min="0" max="600" default="220"/>
    <field name="health" type="int32" min="1" max="10000" default="100"/>
    <field name="damage_percent" type="int32" min="0" max="10000" default="100"/>
    <field name="respawn_seconds" type="float32" min="0" max="600" default="2"/>
    <field name="safe_seconds" type="float32" min="0" max="600" default="1.5"/>
    <field name="pickup_seconds" type="float32" min="0" max="600" default="3"/>
    <field name="round_seconds" type="float32" min="1" max="86400" default="120"/>
    <field name="break_seconds" type="float32" min="0" max="600" default="6"/>
    <field name="score_limit" type="int32" min="1" default="20"/>
  </struct>
  <message name="Steer" from="client" delivery="latest">
    <field name="move" type="vec2" min="-1" max="1"/>
    <field name="aim" type="float32" min="-7" max="7"/>
    <field name="fire" type="bool"/>
    <field name="dash" type="bool"/>
  </message>
  <message name="Spawn">
    <field name="account" type="account"/>
    <field name="position" type="vec2" min="0" max="4000"/>
    <field name="health" type="int32" min="1" max="1000000"/>
  </message>
  <message name="Damage" from="plugins">
    <field name="attacker" type="account"/>
    <field name="victim" type="account"/>
    <field name="amount" type="int32" min="0"/>
    <field name="weapon" type="Weapon"/>
  </message>
  <message name="Kill">
    <field name="killer" type="account"/>
    <field name="victim" type="account"/>
    <field name="weapon" type="Weapon"/>
    <field name="round" type="uint32"/>
    <field name="ended" type="int32"/>
  </message>
  <message name="Collect">
    <field name="account" type="account"/>
    <field name="pickup" type="ref" related="Pickup"/>
    <field name="loot" type="Loot"/>
    <field name="amount" type="int32" min="0" max="1000000"/>
  </message>
  <message name="Award" from="plugins">
    <field name="account" type="account"/>
    <field name="points" type="int32" min="-1000000" max="1000000"/>
    <field name="reason" type="string" length="32"/>
  </message>
  <message name="RoundStart">
    <field name="round" type="uint32"/>
  </message>
  <message name="RoundOver">
    <field name="round" type="uint32"/>
    <field name="winner" type="account"/>
    <field name="score" type="int32"/>
  </message>
  <class name="Round" position="size">
    <group name="round" to="room">
      <field name="number" type="uint32"/>
      <field name="playing" type="bool"/>
      <field name="ends" type="int64"/>
      <field name="size" type="vec2"/>
      <field name="score_limit" type="int32"/>
      <field name="full_health" type="int32"/>
      <field name="winner" type="account"/>
    </group>
    <field name="next_pickup" type="int64"/>
  </class>
  <class name="Fighter" key="account" position="position">
    <group name="motion" to="room" priority="4">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25" velocity="velocity"/>
      <field name="velocity" type="vec2" min="-2000" max="2000" precision="4"/>
      <field name="aim" type="float32" min="-3.1416" max="3.1416" precision="0.025" wrap="true"/>
    </group>
    <group name="body" to="room" priority="2">
      <field name="health" type="int32" min="0"/>
      <field name="shield" type="int32" min="0"/>
      <field name="weapon" type="Weapon"/>
      <field name="safe" type="bool"/>
    </group>
    <group name="private" to="owner">
      <field name="ammo" type="int32" min="0"/>
      <field name="next_dash" type="int64"/>
      <field name="next_spawn" type="int64"/>
    </group>
    <field name="move" type="vec2"/>
    <field name="firing" type="bool"/>
    <field name="dashing" type="bool"/>
    <field name="next_shot" type="int64"/>
    <field name="safe_until" type="int64"/>
    <group name="score" to="room">
      <field name="score" type="int32"/>
      <field name="kills" type="int32"/>
      <field name="deaths" type="int32"/>
      <field name="streak" type="int32"/>
      <field name="account" type="account"/>
    </group>
  </class>
  <class name="Shot" position="origin">
    <group name="flight" to="room" priority="2">
      <field name="origin" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="velocity" type="vec2" min="-4000" max="4000" precision="1"/>
      <field name="fired" type="int64"/>
      <field name="life" type="float32" min="0" max="4" precision="0.004"/>
      <field name="weapon" type="Weapon"/>
      <field name="shooter" type="ref" related="Fighter"/>
    </group>
  </class>
  <class name="Pickup" position="position">
    <group name="place" to="room">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="loot" type="Loot"/>
    </group>
  </class>
  <class name="Pillar" position="position">
    <group name="place" to="room">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="radius" type="float32" min="0" max="200" precision="0.25"/>
    </group>
  </class>
</schema>
