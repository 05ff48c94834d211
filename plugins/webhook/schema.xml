<schema name="webhook">
  <struct name="Hook">
    <field name="url" type="string" length="2048"/>
    <field name="secret" type="string" length="256"/>
    <field name="on" type="list" of="string" of-length="128"/>
    <field name="longest_wait" type="string" length="32" default="5m"/>
    <field name="give_up_after" type="string" length="32" default="72h"/>
    <field name="max_queued" type="int" min="1" max="500000" default="100000"/>
  </struct>
  <struct name="Settings">
    <field name="hook" type="map" key="string" key-length="64" of="Hook" length="16"/>
  </struct>

  <message name="Status" reply="Report" doc="Status asks about the outbox. Send it to the room webhook."/>
  <struct name="HookReport">
    <field name="queued" type="int"/>
    <field name="delivered" type="int"/>
    <field name="dropped" type="int"/>
    <field name="problem" type="string" length="2048" doc="Why the latest try failed, or empty."/>
  </struct>
  <message name="Report">
    <field name="hooks" type="map" key="string" key-length="64" of="HookReport"/>
  </message>

  <message name="Enqueue" doc="Enqueue carries a message to the outbox.">
    <field name="hooks" type="list" of="string" of-length="64" length="16"/>
    <field name="body" type="binary" length="262144" doc="Empty if the message is too large to post."/>
    <field name="account" type="account"/>
  </message>
  <message name="Forget" doc="Forget takes an erased account's deliveries out of the outbox.">
    <field name="account" type="account"/>
  </message>
  <message name="Pump" persist="true" doc="Pump posts what is due."/>

  <class name="Queue" persist="true" key="hook" doc="Queue is one hook's share of the outbox.">
    <field name="number" type="int"/>
    <field name="queued" type="int"/>
    <field name="bytes" type="int"/>
    <field name="delivered" type="int"/>
    <field name="dropped" type="int"/>
    <field name="hook" type="string" length="64"/>
    <field name="problem" type="string" length="2048"/>
  </class>
  <class name="Delivery" persist="true">
    <field name="turn" type="int" index="true" doc="The queue's number, and below it the time of the next try."/>
    <field name="created" type="int" doc="In Unix milliseconds."/>
    <field name="tries" type="uint32"/>
    <field name="hook" type="string" length="64"/>
    <field name="name" type="string" length="64" doc="The delivery ID."/>
    <field name="body" type="binary" length="262144"/>
    <field name="account" type="account" index="true" doc="The account that the message concerned."/>
  </class>
  <class name="Flights" key="hook" doc="Flights is a hook's requests that are under way. Like them, it ends with the server.">
    <field name="hook" type="string" length="64"/>
    <field name="until" type="map" key="uint64" of="int" doc="When each delivery's place is free again, in Unix milliseconds."/>
  </class>
  <class name="Clock" doc="Clock exists while the timer that retries is set."/>
</schema>
