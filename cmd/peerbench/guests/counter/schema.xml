<schema name="counter">
  <message name="Add" from="client" reply="Total"/>
  <message name="Total">
    <field name="n" type="int"/>
  </message>

  <class name="Tally" scope="account" persist="true">
    <field name="n" type="int"/>
  </class>
</schema>
