<schema name="shop">
  <message name="Quote" from="client" reply="Price" doc="Quote asks what a ware costs.">
    <field name="ware" type="string" length="32"/>
  </message>
  <message name="Price" doc="Price answers a Quote.">
    <field name="coins" type="int32"/>
  </message>
</schema>
