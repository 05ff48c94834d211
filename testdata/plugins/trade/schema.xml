<schema name="trade">
  <message name="Look" from="client" reply="Totals"/>
  <message name="Earn" from="client" reply="Totals" doc="Earn adds a coin, which a later listener counts at the room's mint."/>
  <message name="Pay" from="client" reply="Totals" doc="Pay mails a numbered Credit.">
    <field name="who" type="account"/>
  </message>
  <message name="Stock" from="client" reply="Totals" doc="Stock makes a gem.">
    <field name="serial" type="int"/>
  </message>
  <message name="Give" from="client" reply="Totals" doc="Give passes on a gem, by hand within the room and otherwise by mail.">
    <field name="who" type="account"/>
  </message>
  <message name="Walk" from="client" reply="Totals" doc="Walk takes a step, which is saved lazily."/>
  <message name="Later" from="client" reply="Totals" doc="Later rings the room's bell from a stored timer.">
    <field name="ms" type="uint32"/>
  </message>
  <message name="Totals">
    <field name="coins" type="int"/>
    <field name="paid" type="int"/>
    <field name="received" type="int"/>
    <field name="misordered" type="int"/>
    <field name="given" type="int"/>
    <field name="steps" type="int"/>
    <field name="gems" type="list" of="int" length="64"/>
    <field name="minted" type="int"/>
    <field name="rung" type="int"/>
    <field name="closures" type="int"/>
  </message>

  <message name="Minted"/>
  <message name="Credit">
    <field name="number" type="int"/>
  </message>
  <message name="Package">
    <field name="serial" type="int"/>
  </message>
  <message name="Ring" persist="true"/>
  <message name="Closed" doc="Closed tells main that the room shop has closed."/>

  <class name="Purse" scope="account" persist="true">
    <field name="coins" type="int"/>
    <field name="paid" type="int"/>
    <field name="received" type="int"/>
    <field name="misordered" type="int"/>
    <field name="given" type="int"/>
    <field name="gems" type="ownsmany" related="Gem" inverse="holder"/>
    <group name="motion" to="owner" lazy="true">
      <field name="steps" type="int"/>
    </group>
  </class>
  <class name="Gem" scope="account" persist="true">
    <field name="serial" type="int"/>
    <field name="holder" type="ref"/>
  </class>
  <class name="Mint" persist="true">
    <field name="minted" type="int"/>
    <field name="rung" type="int"/>
    <field name="closures" type="int"/>
  </class>
</schema>
