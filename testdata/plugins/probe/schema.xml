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

  <class name="Counter">
    <field name="count" type="int"/>
  </class>
</schema>
