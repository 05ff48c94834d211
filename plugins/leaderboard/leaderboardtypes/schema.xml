<schema name="leaderboard">
  <enum name="Period">
    <value name="ever"/>
    <value name="day"/>
    <value name="week"/>
    <value name="month"/>
  </enum>
  <enum name="Keep">
    <value name="sum"/>
    <value name="highest"/>
    <value name="lowest"/>
  </enum>
  <struct name="Board" doc="Board says what one leaderboard counts.">
    <field name="name" type="string" length="32"/>
    <field name="message" type="string" length="127"/>
    <field name="account" type="string" length="63" doc="The field that says who scores. By default it is the account that the message concerns."/>
    <field name="value" type="string" length="63" doc="The field that says how much. By default it is 1."/>
    <field name="unless" type="string" length="63" doc="A message does not count if this field holds the scorer's account too."/>
    <field name="keep" type="Keep"/>
    <field name="periods" type="list" of="Period" length="4"/>
  </struct>
  <struct name="Settings" doc="Settings list the boards.">
    <field name="time_zone" type="string" length="64" default="UTC"/>
    <field name="board" type="list" of="Board" length="256"/>
  </struct>

  <message name="Top" from="client" doc="Top asks for Standings, which come once the store has answered.">
    <field name="board" type="string" length="32"/>
    <field name="period" type="Period"/>
    <field name="previous" type="bool" doc="The day, week or month before this one."/>
    <field name="limit" type="uint8" min="1" max="100" default="10"/>
  </message>
  <struct name="Place" doc="Place is one account's standing. Equal scores share a rank.">
    <field name="rank" type="int64"/>
    <field name="account" type="account"/>
    <field name="score" type="float64"/>
  </struct>
  <message name="Standings" doc="Standings answers a Top.">
    <field name="board" type="string" length="32"/>
    <field name="period" type="Period"/>
    <field name="start" type="string" length="10" doc="The period's first day, such as 2030-01-07."/>
    <field name="places" type="list" of="Place" length="100"/>
    <field name="own" type="Place" doc="The asker's. Its rank is 0 if it has no score."/>
    <field name="problem" type="string" length="256" doc="Why there are no places, or empty."/>
  </message>

  <class name="Entry" scope="account" key="sheet" persist="true" doc="Entry is an account's score on one board in one period.">
    <field name="score" type="float64" index="true"/>
    <field name="expires" type="int64" doc="When it can no longer be asked for, in seconds since 1970, or 0 for never."/>
    <field name="sheet" type="string" length="64" doc="The board, the period and its first day, with slashes between."/>
  </class>
  <class name="Asking" doc="Asking is a Top that waits for the store. Its ID is the tag of its queries.">
    <field name="period" type="Period"/>
    <field name="limit" type="uint8"/>
    <field name="ranking" type="bool" doc="The asker's own rank is awaited, and the places come next."/>
    <field name="rank" type="int64"/>
    <field name="score" type="float64"/>
    <field name="account" type="account" index="true"/>
    <field name="board" type="string" length="32"/>
    <field name="start" type="string" length="10"/>
  </class>
</schema>
