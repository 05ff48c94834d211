<schema name="courier">
  <message name="Post" from="client" reply="Totals" doc="Post counts for the account and its room, and mails a stored Note to a room and to an account.">
    <field name="room" type="string"/>
    <field name="payee" type="account"/>
  </message>
  <message name="Mutter" from="client" reply="Totals" doc="Mutter mails a Murmur, which is not stored.">
    <field name="room" type="string"/>
  </message>
  <message name="Look" from="client" reply="Totals"/>
  <message name="Go" from="client" reply="Totals">
    <field name="room" type="string"/>
  </message>
  <message name="Fill" from="client" reply="Totals">
    <field name="crates" type="int"/>
  </message>
  <message name="Throw" from="client" reply="Totals" doc="Throw sends balls that bounce between this room and another. The last to stop sends Caught.">
    <field name="room" type="string"/>
    <field name="balls" type="int"/>
    <field name="hops" type="int"/>
    <field name="stored" type="bool"/>
  </message>
  <message name="Totals">
    <field name="posts" type="int"/>
    <field name="comings" type="int"/>
    <field name="life" type="int"/>
    <field name="disorder" type="int"/>
    <field name="gaps" type="int"/>
    <field name="murmurs" type="int"/>
    <field name="crates" type="int"/>
  </message>

  <message name="Note">
    <field name="personal" type="bool"/>
    <field name="sender" type="string"/>
    <field name="n" type="int"/>
  </message>
  <message name="Murmur">
    <field name="life" type="int"/>
    <field name="n" type="int"/>
  </message>
  <message name="Ball">
    <field name="back" type="string"/>
    <field name="catcher" type="string"/>
    <field name="hops" type="int"/>
    <field name="stored" type="bool"/>
  </message>
  <message name="Caught"/>

  <class name="Book" scope="account" persist="true">
    <field name="posts" type="int"/>
  </class>
  <class name="Ledger" persist="true">
    <field name="posts" type="int"/>
    <field name="balls" type="int"/>
  </class>
  <class name="Outbox" key="target" persist="true">
    <field name="target" type="string"/>
    <field name="sent" type="int"/>
  </class>
  <class name="Inbox" key="sender" persist="true">
    <field name="sender" type="string"/>
    <field name="taken" type="int"/>
    <field name="disorder" type="int"/>
  </class>
  <class name="Mailbox" key="sender" scope="account" persist="true">
    <field name="sender" type="string"/>
    <field name="taken" type="int"/>
    <field name="disorder" type="int"/>
  </class>

  <class name="Visit" scope="account">
    <field name="comings" type="int"/>
  </class>
  <class name="Match" doc="Match has a life that no other opening of a room has.">
    <field name="life" type="int"/>
    <field name="muttered" type="int"/>
    <field name="murmurs" type="int"/>
    <field name="disorder" type="int"/>
    <field name="gaps" type="int"/>
    <field name="crates" type="int"/>
  </class>
  <class name="Ear" key="life">
    <field name="life" type="int"/>
    <field name="last" type="int"/>
  </class>
  <class name="Crate" key="number">
    <field name="number" type="int"/>
    <field name="position" type="vec2"/>
    <field name="label" type="string" default="this side up"/>
  </class>
</schema>
