<schema name="scoreboard">
  <message name="MatchStart" from="client" doc="MatchStart sets every score to 0."/>
  <message name="SeatReset" from="client" doc="SeatReset sets one seat's score to 0.">
    <field name="seat" type="uint16"/>
  </message>
  <!-- Open to clients only so that a recorded match can be piped in. A real game emits its own kills. -->
  <message name="Kill" from="client" doc="Kill gives the killer a point, or takes one from a victim who had no killer.">
    <field name="killer" type="uint16"/>
    <field name="victim" type="uint16"/>
    <field name="weapon" type="string" length="32"/>
    <field name="by" type="account"/>
    <field name="of" type="account"/>
  </message>
  <message name="Ask" from="client" reply="Score" doc="Ask asks for one seat's score.">
    <field name="seat" type="uint16"/>
  </message>
  <message name="Score">
    <field name="seat" type="uint16"/>
    <field name="score" type="int32"/>
  </message>

  <class name="Seat" key="number">
    <field name="number" type="uint16"/>
    <field name="score" type="int32"/>
  </class>
</schema>
