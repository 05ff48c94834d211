<schema name="bench">
  <message name="Kill" from="client">
    <field name="killer" type="uint64"/>
    <field name="victim" type="uint64"/>
    <field name="weapon" type="string" length="16"/>
    <field name="damage" type="int32"/>
    <field name="x" type="float32"/>
    <field name="y" type="float32"/>
    <field name="z" type="float32"/>
  </message>
  <message name="AccountKill" from="client" doc="AccountKill is a Kill that also names the killer's account.">
    <field name="killer" type="uint64"/>
    <field name="victim" type="uint64"/>
    <field name="weapon" type="string" length="16"/>
    <field name="damage" type="int32"/>
    <field name="x" type="float32"/>
    <field name="y" type="float32"/>
    <field name="z" type="float32"/>
    <field name="account" type="account"/>
  </message>
  <message name="Unlock">
    <field name="killer" type="uint64"/>
    <field name="count" type="uint64"/>
  </message>

  <class name="Tally" key="killer">
    <field name="killer" type="uint64"/>
    <field name="count" type="uint64"/>
  </class>
  <class name="Stats" scope="account">
    <field name="count" type="uint64"/>
  </class>
</schema>
