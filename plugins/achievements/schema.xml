<schema name="achievements">
  <enum name="Kind" doc="Kind says how a rule measures progress.">
    <value name="count"/>
    <value name="sum"/>
    <value name="best"/>
    <value name="distinct"/>
    <value name="streak"/>
    <value name="window"/>
    <value name="first"/>
    <value name="all"/>
  </enum>
  <enum name="Repeat" doc="Repeat says when an achievement can be earned again.">
    <value name="never"/>
    <value name="daily"/>
    <value name="weekly"/>
  </enum>
  <enum name="Weekday">
    <value name="monday"/>
    <value name="tuesday"/>
    <value name="wednesday"/>
    <value name="thursday"/>
    <value name="friday"/>
    <value name="saturday"/>
    <value name="sunday"/>
  </enum>
  <enum name="TimeUnit">
    <value name="s"/>
    <value name="ms"/>
  </enum>
  <enum name="Change" doc="Change says which changes to an object count.">
    <value name="any"/>
    <value name="created"/>
    <value name="updated"/>
  </enum>
  <struct name="Tier">
    <field name="goal" type="float64" min="0"/>
    <field name="title" type="string" length="128"/>
    <field name="points" type="uint32"/>
    <field name="reward" type="map" key="string" of="any" length="64"/>
  </struct>
  <struct name="Reset" doc="Reset is a message that takes progress back to nothing.">
    <field name="on" type="string" length="128"/>
    <field name="account" type="string" length="128"/>
    <field name="where" type="string"/>
  </struct>
  <struct name="Rule">
    <field name="title" type="string" length="128"/>
    <field name="description" type="string" length="512"/>
    <field name="kind" type="Kind"/>
    <field name="on" type="string" length="128"/>
    <field name="watch" type="string" length="128"/>
    <field name="group" type="string" length="63"/>
    <field name="change" type="Change"/>
    <field name="account" type="string" length="128"/>
    <field name="where" type="string"/>
    <field name="field" type="string" length="128"/>
    <field name="lowest" type="bool"/>
    <field name="within" type="string" length="32"/>
    <field name="reset_by" type="Reset"/>
    <field name="of" type="list" of="string" of-length="64"/>
    <field name="goal" type="float64" min="0"/>
    <field name="points" type="uint32"/>
    <field name="reward" type="map" key="string" of="any" length="64"/>
    <field name="tiers" type="list" of="Tier" length="32"/>
    <field name="needs" type="list" of="string" of-length="64" length="32"/>
    <field name="hidden" type="bool"/>
    <field name="resets" type="Repeat"/>
    <field name="time" type="string" length="128"/>
    <field name="time_unit" type="TimeUnit"/>
    <field name="match" type="string" length="128"/>
  </struct>
  <struct name="Settings">
    <field name="time_zone" type="string" length="64" default="UTC"/>
    <field name="week_starts" type="Weekday"/>
    <field name="achievement" type="map" key="string" key-length="64" of="Rule" length="10000"/>
  </struct>

  <message name="Unlocked" doc="Unlocked is emitted, and sent to the account's client, once for each tier that is reached.">
    <field name="account" type="account"/>
    <field name="achievement" type="string" length="64"/>
    <field name="title" type="string" length="128"/>
    <field name="tier" type="uint8" doc="Counts from 1."/>
    <field name="tiers" type="uint8"/>
    <field name="points" type="uint32"/>
    <field name="total" type="uint64" doc="All the account's points, with these."/>
    <field name="period" type="string" length="10" doc="The date on which the day or week began, or empty."/>
  </message>
  <message name="Rewarded" doc="Rewarded follows an Unlocked whose tier has a reward, for other plugins to pay out.">
    <field name="account" type="account"/>
    <field name="achievement" type="string" length="64"/>
    <field name="tier" type="uint8"/>
    <field name="reward" type="map" key="string" of="any" length="64"/>
  </message>
  <message name="List" from="client plugins" reply="Listed" doc="List asks for the account's achievements, in order of ID.">
    <field name="after" type="string" length="64" doc="The next of the previous page."/>
  </message>
  <struct name="Entry">
    <field name="achievement" type="string" length="64"/>
    <field name="title" type="string" length="128"/>
    <field name="description" type="string" length="512"/>
    <field name="value" type="float64"/>
    <field name="goal" type="float64"/>
    <field name="tier" type="uint8"/>
    <field name="tiers" type="uint8"/>
    <field name="points" type="uint32" doc="For reaching goal."/>
  </struct>
  <message name="Listed">
    <field name="total" type="uint64"/>
    <field name="entries" type="list" of="Entry"/>
    <field name="next" type="string" length="64" doc="Empty on the last page."/>
  </message>

  <struct name="Hit" doc="Hit is what one message means to one rule.">
    <field name="rule" type="string" length="64"/>
    <field name="reset" type="bool"/>
    <field name="amount" type="float64"/>
    <field name="mark" type="uint64" doc="A hash of the value, for a distinct rule."/>
    <field name="match" type="uint64" doc="A hash of the match."/>
    <field name="time" type="int" doc="In Unix milliseconds."/>
  </struct>
  <message name="Credit" doc="Credit carries hits to the account that they are for.">
    <field name="hits" type="list" of="Hit" length="20000"/>
  </message>
  <message name="Claim" doc="Claim carries a hit of a first rule to the room that judges who was first.">
    <field name="account" type="account"/>
    <field name="hit" type="Hit"/>
  </message>

  <class name="Progress" scope="account" persist="true" key="rule" doc="Progress is one account's way towards one achievement.">
    <field name="period" type="int32" doc="The day on which the period began, counted from year 1."/>
    <field name="measure" type="uint64" doc="A hash of what tally measures."/>
    <field name="match" type="uint64"/>
    <field name="started" type="bool"/>
    <field name="tally" type="float64"/>
    <field name="completed" type="int32" doc="The last day on which every tier was reached, or 0."/>
    <group name="shown" to="owner">
      <field name="value" type="float64"/>
      <field name="goal" type="float64"/>
      <field name="tier" type="uint8"/>
      <field name="tiers" type="uint8"/>
      <field name="ends" type="int" doc="When the period ends, in Unix seconds, or 0."/>
      <field name="achievement" type="string" length="64" doc="Empty while it is hidden."/>
    </group>
    <field name="rule" type="string" length="64"/>
    <field name="marks" type="list" of="uint64" length="10000"/>
    <field name="times" type="list" of="int" length="2000"/>
  </class>
  <class name="Score" scope="account" persist="true">
    <field name="edition" type="uint64" doc="A hash of the rules that the account was last held against."/>
    <group name="shown" to="owner">
      <field name="points" type="uint64"/>
      <field name="unlocks" type="uint64"/>
    </group>
  </class>
  <class name="Won" persist="true" key="contest" doc="Won says that a match has had its first.">
    <field name="number" type="int" index="true"/>
    <field name="contest" type="string" length="96"/>
  </class>
  <class name="Judge" persist="true">
    <field name="wins" type="int"/>
  </class>
</schema>
