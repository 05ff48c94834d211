<schema name="probe">
  <message name="Ping" from="client" doc="Ping adds 1 to the room's count and is answered with a Pong.">
    <field name="n" type="int"/>
    <field name="text" type="string" length="524288"/>
  </message>
  <message name="Pong">
    <field name="n" type="int"/>
    <field name="text" type="string" length="524288"/>
    <field name="count" type="int"/>
    <field name="version" type="string" length="64"/>
  </message>
  <message name="Later" from="client" doc="Later is a Ping from a timer.">
    <field name="n" type="int"/>
    <field name="ms" type="uint32"/>
  </message>
  <message name="Due">
    <field name="n" type="int"/>
  </message>
  <enum name="Failure">
    <value name="error"/>
    <value name="panic"/>
    <value name="exit"/>
    <value name="spin"/>
    <value name="recurse"/>
    <value name="hog"/>
    <value name="sleep"/>
  </enum>
  <message name="Fail" from="client" doc="Fail adds 1000 to the count and sends a Pong, and then fails.">
    <field name="how" type="Failure"/>
  </message>
  <message name="Put" from="client" doc="Put creates or updates a Thing, which the sender then owns.">
    <field name="key" type="int"/>
    <field name="x" type="int"/>
    <field name="secret" type="string"/>
  </message>
  <message name="Drop" from="client" doc="Drop destroys a Thing.">
    <field name="key" type="int"/>
  </message>
  <message name="Earn" from="client" reply="Earned" doc="Earn adds 1 to the account's persistent total."/>
  <message name="Earned">
    <field name="total" type="int"/>
  </message>

  <class name="Thing" key="key">
    <group name="public" to="room">
      <field name="key" type="int"/>
      <field name="x" type="int"/>
    </group>
    <group name="private" to="owner">
      <field name="secret" type="string"/>
    </group>
  </class>
  <class name="Wallet" scope="account" persist="true">
    <field name="total" type="int"/>
  </class>
  <class name="Counter">
    <field name="count" type="int"/>
  </class>
</schema>
