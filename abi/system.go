package abi

// SystemSchema declares the messages that the host itself sends.
const SystemSchema = `<schema name="thwonk">
  <message name="Tick" doc="Tick is the room's heartbeat.">
    <field name="number" type="uint64" doc="Counts from 1 in each room."/>
    <field name="seconds" type="float32" doc="The time since the previous tick."/>
  </message>
  <message name="Join" doc="Join announces a player. A guard's veto turns the player away.">
    <field name="account" type="account"/>
  </message>
  <message name="Leave" doc="Leave announces that a player has gone. The account's objects are still within reach.">
    <field name="account" type="account"/>
    <field name="reason" type="string" length="256"/>
  </message>
  <message name="Load" doc="Load tells a plugin that it has started in a room.">
    <field name="reload" type="bool" doc="An earlier version ran here, and its objects and timers remain."/>
  </message>
  <message name="Unload" doc="Unload tells a plugin that it is being removed or that the room is closing."/>
  <enum name="Refusal" doc="Refusal says why a request got no reply.">
    <value name="rejected"/>
    <value name="vetoed"/>
    <value name="failed"/>
  </enum>
  <message name="Refused" doc="Refused answers a request in place of its reply.">
    <field name="type" type="string" length="256" doc="The request's qualified name."/>
    <field name="reason" type="Refusal"/>
    <field name="text" type="string" length="1024"/>
  </message>
  <message name="Delivered" doc="Delivered reports that a client has received a tagged send.">
    <field name="tag" type="uint64"/>
    <field name="account" type="account"/>
  </message>
  <enum name="Mishap" doc="Mishap says why a send was not confirmed.">
    <value name="unconfirmed"/>
    <value name="offline"/>
    <value name="vetoed"/>
    <value name="replaced"/>
  </enum>
  <message name="Undelivered" doc="Undelivered reports that a tagged send was not confirmed. It may have arrived all the same.">
    <field name="tag" type="uint64"/>
    <field name="account" type="account"/>
    <field name="reason" type="Mishap"/>
  </message>
  <enum name="Change" doc="Change says what became of an object.">
    <value name="created"/>
    <value name="updated"/>
    <value name="destroyed"/>
  </enum>
  <message name="Changed" doc="Changed tells the watchers of a class what one transaction did to one object.">
    <field name="object" type="ref"/>
    <field name="change" type="Change"/>
    <field name="version" type="uint64"/>
    <field name="owner" type="account"/>
    <field name="groups" type="list" of="string" doc="The groups that changed."/>
  </message>
  <struct name="FoundRow" doc="FoundRow is a stored object.">
    <field name="object" type="ref"/>
    <field name="owner" type="account"/>
    <field name="room" type="string" length="128" doc="Empty for an account's object."/>
    <field name="fields" type="binary" length="1048576" doc="In canonical form."/>
  </struct>
  <message name="Found" doc="Found answers a query of the store.">
    <field name="tag" type="uint64"/>
    <field name="class" type="uint32"/>
    <field name="failed" type="bool" doc="The store could not answer. The server's log says why."/>
    <field name="number" type="int" doc="The count or the rank that was asked for."/>
    <field name="rows" type="list" of="FoundRow"/>
  </message>
  <message name="Fetched" doc="Fetched answers an HTTP request.">
    <field name="tag" type="uint64"/>
    <field name="status" type="uint16" doc="0 if no response came."/>
    <field name="body" type="binary" length="262144"/>
    <field name="problem" type="string" doc="Why there is no whole response, or empty."/>
  </message>
  <struct name="RoomInfo" doc="RoomInfo describes an open room.">
    <field name="name" type="string" length="128"/>
    <field name="players" type="uint32"/>
    <field name="size" type="uint32" doc="0 if it has no limit."/>
  </struct>
  <message name="Rooms" doc="Rooms lists open rooms, by name.">
    <field name="tag" type="uint64"/>
    <field name="rooms" type="list" of="RoomInfo"/>
  </message>
  <message name="Erase" doc="Erase says that an account's objects are about to be deleted. It comes in no room.">
    <field name="account" type="account"/>
  </message>
</schema>
`
