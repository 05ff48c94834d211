<schema>
  <class name="Node">
    <field name="count" type="int"/>
    <field name="blob" type="binary"/>
    <field name="label" type="string"/>
    <field name="parent" type="ref"/>
    <field name="children" type="ownsmany" related="Node" inverse="parent"/>
  </class>
</schema>
