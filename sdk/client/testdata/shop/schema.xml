<schema name="shop">
  <message name="Offer">
    <field name="item" type="string"/>
    <field name="price" type="int"/>
  </message>
  <message name="Buy" from="client" reply="Bought">
    <field name="item" type="string"/>
    <field name="count" type="uint8" max="10"/>
  </message>
  <message name="Bought">
    <field name="total" type="int"/>
  </message>
</schema>
