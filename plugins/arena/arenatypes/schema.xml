<schema name="arena">
  <struct name="Settings" doc="Settings are the rules that an operator can tune. Lengths are in arena units, where a fighter is 32 across.">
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

  <message name="Steer" from="client" delivery="latest" doc="Steer is a player's controls. They hold until the next Steer.">
    <field name="move" type="vec2" min="-1" max="1"/>
    <field name="aim" type="float32" min="-7" max="7" doc="In radians, from the x axis towards the y axis."/>
    <field name="fire" type="bool"/>
    <field name="dash" type="bool"/>
  </message>

  <message name="Spawn" doc="Spawn brings a fighter to life.">
    <field name="account" type="account"/>
    <field name="position" type="vec2" min="0" max="4000"/>
    <field name="health" type="int32" min="1" max="1000000"/>
  </message>
  <message name="Damage" from="plugins" doc="Damage hurts a fighter. The attacker's client gets a copy.">
    <field name="attacker" type="account"/>
    <field name="victim" type="account"/>
    <field name="amount" type="int32" min="0"/>
    <field name="weapon" type="Weapon"/>
  </message>
  <message name="Kill" doc="Kill follows deadly Damage, and goes to every client. A veto leaves the victim with 1 health.">
    <field name="killer" type="account"/>
    <field name="victim" type="account"/>
    <field name="weapon" type="Weapon"/>
    <field name="round" type="uint32"/>
    <field name="ended" type="int32" doc="The victim's streak: its kills since it last spawned."/>
  </message>
  <message name="Collect" doc="Collect gives a fighter the pickup that it touches. Its client gets a copy.">
    <field name="account" type="account"/>
    <field name="pickup" type="ref" related="Pickup"/>
    <field name="loot" type="Loot"/>
    <field name="amount" type="int32" min="0" max="1000000" doc="Points of health or shield, or shots."/>
  </message>
  <message name="Award" from="plugins" doc="Award changes a fighter's score in this round.">
    <field name="account" type="account"/>
    <field name="points" type="int32" min="-1000000" max="1000000"/>
    <field name="reason" type="string" length="32"/>
  </message>
  <message name="RoundStart" doc="RoundStart announces a round, to plugins and to every client.">
    <field name="round" type="uint32"/>
  </message>
  <message name="RoundOver" doc="RoundOver announces the result, to plugins and to every client.">
    <field name="round" type="uint32"/>
    <field name="winner" type="account" doc="Empty for a draw."/>
    <field name="score" type="int32"/>
  </message>

  <!-- Times are the server's, in milliseconds since 1970. Fields of a fixed size come first, where they are quickest. -->
  <class name="Round" doc="Round is the room's one match.">
    <group name="round" to="room">
      <field name="number" type="uint32"/>
      <field name="playing" type="bool" doc="False in the break between rounds."/>
      <field name="ends" type="int64" doc="When the round or the break ends."/>
      <field name="size" type="vec2"/>
      <field name="score_limit" type="int32"/>
      <field name="full_health" type="int32"/>
      <field name="winner" type="account"/>
    </group>
    <field name="next_pickup" type="int64"/>
  </class>

  <class name="Fighter" key="account" doc="Fighter is a player's body and score.">
    <group name="motion" to="room" priority="4">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25" velocity="velocity"/>
      <field name="velocity" type="vec2" min="-2000" max="2000" precision="4"/>
      <field name="aim" type="float32" min="-3.1416" max="3.1416" precision="0.025" wrap="true"/>
    </group>
    <group name="body" to="room" priority="2">
      <field name="health" type="int32" min="0" doc="0 while dead."/>
      <field name="shield" type="int32" min="0"/>
      <field name="weapon" type="Weapon"/>
      <field name="safe" type="bool" doc="It has just spawned, and cannot be hurt until it fires or a moment has passed."/>
    </group>
    <group name="private" to="owner">
      <field name="ammo" type="int32" min="0" doc="The blaster needs none."/>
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

  <class name="Shot" doc="Shot never changes, so it is sent once: at a time t it is at origin + velocity * (t - fired).">
    <group name="flight" to="room" priority="2">
      <field name="origin" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="velocity" type="vec2" min="-4000" max="4000" precision="1"/>
      <field name="fired" type="int64"/>
      <field name="life" type="float32" min="0" max="4" precision="0.004" doc="The seconds until it meets a pillar or the edge, or is spent."/>
      <field name="weapon" type="Weapon"/>
      <field name="shooter" type="ref" related="Fighter"/>
    </group>
  </class>

  <class name="Pickup" doc="Pickup lies on the floor until a fighter touches it.">
    <group name="place" to="room">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="loot" type="Loot"/>
    </group>
  </class>

  <class name="Pillar" doc="Pillar stops fighters and shots. Each round has new ones.">
    <group name="place" to="room">
      <field name="position" type="vec2" min="0" max="4000" precision="0.25"/>
      <field name="radius" type="float32" min="0" max="200" precision="0.25"/>
    </group>
  </class>
</schema>
