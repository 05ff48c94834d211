<schema name="awk-ward" doc="Names that TypeScript has other uses for.">
  <enum name="class"><value name="null"/></enum>
  <struct name="Map"><field name="new" type="map" key="class" of="binary"/></struct>
  <struct name="Uint8Array"><field name="of" type="list" of="Map"/></struct>
  <message name="delete" from="client" reply="default"><field name="this" type="Uint8Array"/></message>
  <message name="default"/>
  <message name="type"><field name="old" type="bool" retired="true"/></message>
  <message name="Gone" retired="true"/>
  <message name="Promise">
    <field name="exact" type="int" min="-9007199254740991" max="9007199254740991"/>
    <field name="low" type="int" min="-9007199254740992" max="0"/>
    <field name="high" type="uint64" max="9007199254740992"/>
    <field name="far" type="uint64" min="9007199254740999"/>
    <field name="deep" type="int" max="-9007199254740999"/>
    <field name="negative" type="int" min="-9" max="-5"/>
  </message>
</schema>
