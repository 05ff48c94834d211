<schema name="subject">
  <struct name="Settings"><field name="bonus" type="int32"/></struct>
  <message name="Earn" from="client" reply="Earned"><field name="coins" type="int32"/></message>
  <message name="Earned">
    <field name="stored" type="int32"/>
    <field name="inRoom" type="int32"/>
    <field name="inMemory" type="int32"/>
  </message>
  <message name="Wind" from="client"><field name="seconds" type="int32"/></message>
  <message name="Ring" persist="true"/>
  <message name="Rang"><field name="at" type="int"/></message>
  <message name="Spin" from="client"/>
  <message name="Crash" from="client"/>
  <message name="Quit" from="client"/>
  <class name="Purse" scope="account" persist="true"><field name="coins" type="int32"/></class>
  <class name="Tally">
    <field name="coins" type="int32"/>
    <field name="ticks" type="int32"/>
  </class>
</schema>
