<schema name="chat">
  <struct name="Settings" doc="Settings are what an operator can tune.">
    <field name="words" type="list" of="string" length="10000" of-length="64" doc="The words to mask, in any case."/>
    <field name="refuse" type="bool" doc="Refuse a line with such a word instead."/>
    <field name="burst" type="int32" min="1" max="1000" default="5" doc="The lines that a player may say at once."/>
    <field name="lines_per_minute" type="int32" min="1" max="60000" default="30"/>
  </struct>

  <message name="Say" from="client plugins" reply="Done" doc="Say speaks in a channel, or with none to the whole room.">
    <field name="text" type="string" length="400"/>
    <field name="channel" type="string" length="32"/>
  </message>
  <message name="Said" doc="Said is a line for clients to show.">
    <field name="speaker" type="account" doc="Empty for a plugin or the operator."/>
    <field name="text" type="string" length="400"/>
    <field name="channel" type="string" length="32"/>
  </message>
  <message name="Tune" from="client" reply="Done" doc="Tune joins or leaves one of the room's channels.">
    <field name="channel" type="string" length="32"/>
    <field name="on" type="bool" default="true"/>
  </message>
  <message name="Ignore" from="client" reply="Done" doc="Ignore stops or resumes an account's lines, for the sender alone.">
    <field name="account" type="account"/>
    <field name="on" type="bool" default="true"/>
  </message>
  <message name="Done" doc="Done confirms a request."/>

  <class name="Speaker" scope="account" doc="Speaker is a player's standing in the chat.">
    <field name="rested" type="int64" doc="When the whole burst is back, in milliseconds since 1970."/>
    <group name="channels" to="owner">
      <field name="channels" type="list" of="string" length="16" of-length="32"/>
    </group>
  </class>
  <class name="Ignored" scope="account" key="account" persist="true" doc="Ignored is one entry of an ignore list.">
    <group name="entry" to="owner">
      <field name="account" type="account"/>
    </group>
  </class>
</schema>
