package registry

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

const arena = `<schema name="arena">
  <message name="Move" from="client plugins" delivery="latest" lane="3" key="unit" doc="Steers
      a unit.">
    <field name="heading" type="float32" min="0" max="6.2832"/>
    <field name="unit" type="uint8"/>
  </message>
  <message name="Buy" was="Get Order" reply="Bought">
    <field name="wares" type="map" key="string" key-length="9" of="string" of-length="7" length="5"/>
  </message>
  <message name="Bought" delivery="unordered"/>
  <class name="Fighter" scope="account">
    <group name="motion" to="near" resend="50ms">
      <field name="position" type="vec2" precision="0.02"/>
    </group>
    <group name="supplies" to="owner" resend="500ms">
      <field name="ammo" type="uint16" default="30"/>
    </group>
    <field name="items" type="ownsmany" related="Item" inverse="carrier"/>
    <field name="friends" type="ownsmany" related="Fighter" inverse="friends"/>
    <group name="motion">
      <field name="speed" type="float32"/>
    </group>
  </class>
  <class name="Item" key="code" scope="account">
    <field name="carrier" type="ref"/>
    <field name="code" type="string"/>
  </class>
</schema>
`

// reparse reads a schema back from its own text.
func reparse(t testing.TB, s *Schema) *Schema {
	t.Helper()
	again, err := ParseNamed("again.xml", "other", []byte(s.Text()))
	if err != nil || again.Text() != s.Text() || again.digest != s.digest {
		t.Fatalf("%s does not parse back: %v", s.Text(), err)
	}
	return again
}

func TestModel(t *testing.T) {
	first, err := Parse("arena.xml", []byte(arena))
	if err != nil {
		t.Fatal(err)
	}
	if move := first.Type("arena.Move"); move.Doc != "Steers a unit." || move.Line != 2 || move.Body.Fields[1].Line != 5 {
		t.Errorf("Move has the doc %q on line %d", move.Doc, move.Line)
	}
	for _, s := range []*Schema{first, reparse(t, first)} {
		move, buy, fighter, item := s.Type("arena.Move"), s.Type("arena.Order"), s.Type("arena.Fighter"), s.Type("arena.Item")
		fields, wares, carrier := fighter.Body.Fields, buy.Body.Fields[0].Shape, item.Body.Fields[0].Shape
		for what, ok := range map[string]bool{
			"order":      slices.Equal(s.Messages, []*Type{move, buy, s.Type("arena.Bought")}) && slices.Equal(s.Classes, []*Type{fighter, item}),
			"IDs":        move.ID == abi.IDOf("arena.Move") && buy.ID == abi.IDOf("arena.Get") && buy.Name == "arena.Buy",
			"open":       move.FromClient && move.FromPlugins && move.Delivery == Latest && move.Lane == 3 && move.Key == 1,
			"closed":     !buy.FromClient && !buy.FromPlugins && buy.Delivery == Ordered && buy.Key == -1,
			"reply":      buy.Reply == s.Type("arena.Bought"),
			"lengths":    wares.Length == 5 && wares.Key.Length == 9 && wares.Elem.Length == 7,
			"class":      fighter.IsClass && fighter.PerAccount && !move.PerAccount && item.Key == 1,
			"groups":     len(fighter.Groups) == 2 && fields[0].Group == fields[4].Group && fields[2].Group == nil,
			"audience":   fields[1].Group.To == "owner" && fields[1].Group.Resend == 500*time.Millisecond,
			"precision":  fields[0].Shape.Precision == 0.02,
			"offsets":    fields[0].Offset == 3 && fields[1].Offset == 14 && fields[2].Offset == 17 && fields[3].Offset == -1,
			"sizes":      move.Body.Size == 10 && fighter.Body.Size == 0,
			"owner":      fields[2].Shape.Related == item && fields[2].Shape.Inverse == 0,
			"owned":      carrier.Related == fighter && carrier.Inverse == 2,
			"reflexive":  fields[3].Shape.Related == fighter && fields[3].Shape.Inverse == 3,
			"no inverse": fields[1].Shape.Inverse == -1,
		} {
			if !ok {
				t.Errorf("%s: wrong %s", s.File, what)
			}
		}
	}
	reparse(t, System())
}

func TestTextWithDocs(t *testing.T) {
	for _, c := range []struct{ doc, want string }{
		{"Steers &lt;a&gt; &quot;unit&quot;.", `Steers <a> "unit".`},
		{strings.Repeat("'", MaxSchemaBytes/2), ""}, // Each is written as five bytes.
	} {
		s, err := ParseNamed("s.xml", "s", []byte(`<schema><message name="M" doc="`+c.doc+`"/></schema>`))
		if err != nil {
			t.Fatal(err)
		}
		again, err := ParseNamed("again.xml", "s", []byte(s.TextWithDocs()))
		if err != nil {
			t.Fatal(err)
		}
		if got := again.Messages[0].Doc; got != c.want || again.Text() != s.Text() || strings.Contains(s.Text(), "doc") {
			t.Errorf("the doc is %.40q, want %q, and the text %.80q", got, c.want, again.Text())
		}
	}
}

func TestSchemaName(t *testing.T) {
	s, err := Parse(filepath.Join("my games", "shop-2", "schema.xml"), []byte("<schema/>"))
	if err != nil || s.Name != "shop-2" {
		t.Errorf("got %v, %v", s, err)
	}
	_, err = Parse(filepath.Join("my shop", "schema.xml"), []byte("<schema/>"))
	wantError(t, err, `has no name="..."|"my shop" cannot be a name`)
	for _, name := range []string{"", "a.b", "-a", "é", "a/b", "thwonk", strings.Repeat("a", 64)} {
		if CheckName(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, _ := Parse("arena.xml", []byte(arena))
	for name, text := range map[string]string{
		"mark and CRLF": "\ufeff" + strings.ReplaceAll(arena, "\n", "\r\n"),
		"declaration":   "\n<?xml version=\"1.0\" encoding=\"windows-1252\"?>\n<!DOCTYPE schema>" + arena,
		"comments":      strings.ReplaceAll(arena, ">\n", "> <!-- é -->\n\n"),
		"spaces":        strings.NewReplacer(`="`, " = ' ", `"`, "\u00a0'", "  ", "\t").Replace(arena),
	} {
		if got, err := Parse("arena.xml", []byte(text)); err != nil || got.Text() != want.Text() {
			t.Errorf("%s: %v", name, err)
		}
	}
	for text, want := range map[string]string{
		"":                                       ":1: the file holds no <schema>",
		"\xff\xfe<\x00s\x00":                     ":1: the text is not UTF-8",
		"<\x00s\x00":                             ":1: the text is not UTF-8",
		"<schema>\n<!-- caf\xe9 -->":             ":2: the text is not UTF-8",
		"<schema>\n\n<message>":                  ":3: malformed XML: unexpected EOF",
		"<schema name=“a”/>":                     ":1: malformed XML: U+201C",
		"<message/>":                             "put everything inside <schema>",
		"<schema/>\n<schema/>":                   ":2: |comes after </schema>",
		`<schema name="a.b"/>`:                   `:1: "a.b" cannot be a name`,
		strings.Repeat(" ", MaxSchemaBytes+1):    "the limit is 4194304",
		"<schema>" + strings.Repeat("<a>", 1000): "cannot contain",
	} {
		_, err := ParseNamed("s.xml", "s", []byte(text))
		wantError(t, err, want)
	}
}

func class(attributes, fields string) string {
	return `<class name="C" ` + attributes + `>` + fields + `</class>`
}

// doubling declares structs of which each holds the one before it twice.
func doubling(n int, attributes string) string {
	text := `<struct name="S0">` + field(`type="int"`) + `</struct>`
	for i := range n {
		inner := fmt.Sprintf(attributes, i)
		text += fmt.Sprintf(`<struct name="S%d"><field name="a" %s/><field name="b" %[2]s/></struct>`, i+1, inner)
	}
	return text
}

func chain(n int) (text string) {
	for i := range n {
		text += fmt.Sprintf(`<struct name="S%d"><field name="f" type="S%d"/></struct>`, i, i+1)
	}
	return text + fmt.Sprintf(`<struct name="S%d"/>`, n)
}

const owns = `<field name="all" type="ownsmany" related="C" inverse="f"/>`

var schemaErrors = [][2]string{
	{`<mesage/>`, `cannot contain the element "mesage"; did you mean "message"?`},
	{message(`<group/>`), `use one of field`},
	{message(`<field name="a" type="int"><field/></field>`), `end the <field> on line 2 with />`},
	{`hello`, `stray text "hello"`},
	{`<message name="a & b"/>`, `malformed XML|&amp;`},
	{message(field(`type="string" lngth="3"`)), `no attribute "lngth"; did you mean "length"?`},
	{class(`durable="true"`, ""), `no attribute "durable"; use one of name, doc`},
	{`<message name="A" name="B"/>`, `"name" twice`},
	{`<message/>`, `has no name`},
	{`<message name="a b"/>`, `"a b" cannot name a <message>`},
	{`<message name="A" was="1"/>`, `"1" cannot name`},
	{`<message name="A" was="` + numbered(17, "A#", " ") + `"/>`, `the limit is 16`},
	{`<message name="A"/><enum name="B" was="A"/>`, `"A" is taken by the <message> on line 2`},
	{`<struct name="int"/>`, `built-in`},
	{`<message name="A" retired="yes"/>`, `retired cannot be "yes"; use one of false, true`},
	{`<message name="A" from="clients"/>`, `did you mean "client"?`},
	{`<message name="A" delivery="fast"/>`, `delivery cannot be "fast"`},
	{`<message name="A" lane="8"/>`, `from 0 to 7`},
	{`<message name="A" reply="Bougt"/><message name="Bought"/>`, `did you mean "Bought"?`},
	{`<message name="A" reply="A"/>`, `itself a request`},
	{`<message name="A" reply="B"/><message name="B" retired="true"/>`, `s.B is retired`},
	{`<message name="A" reply="B" delivery="latest"/><message name="B"/>`, `delivery of s.A is latest`},
	{`<message name="A" reply="B"/><message name="B" delivery="unreliable"/>`, `delivery of s.B is unreliable`},
	{`<message name="A" key="f">` + field(`type="int"`) + `</message>`, `delivery="latest"`},
	{class(`scope="world"`, ""), `use one of room, account`},
	{class(`key="g"`, field(`type="int"`)), `the key "g" is not a field of s.C`},
	{class(`key="f"`, field(`type="float32"`)), `has the type float32`},
	{class(`key="f"`, field(`type="int" retired="true"`)), `a key must stay in use`},
	{class("", `<group name="g" to="room"/>`), `has no fields`},
	{class("", `<group name="g">`+field(`type="int"`)+`</group>`), `has no audience`},
	{class("", `<group name="g" to="all"/>`), `use one of owner, near, room, set`},
	{class("", `<group name="g" to="room" resend="50"/>`), `with its unit`},
	{class("", numbered(2, `<group name="g" to="room" resend="1#s"><field name="f#" type="int"/></group>`, "")), `other settings`},
	{class("", numbered(33, `<group name="g#" to="room"><field name="f#" type="int"/></group>`, "")), `more than 32 groups`},
	{message(numbered(257, `<field name="f#" type="int"/>`, "")), `more than 256 fields`},
	{`<enum name="E"/>`, `has 0 values`},
	{`<enum name="E"><value name="a"/><value name="a"/></enum>`, `an earlier <value>`},
	{message(field(`type="int"`) + `<field name="g" was="f" type="int"/>`), `once had, the name "f"`},
	{message(field(``)), `needs type="..."`},
	{message(field(`type="strng"`)), `did you mean "string"?`},
	{message(field(`type="M"`)), `M is a message`},
	{class("", field(`type="C"`)), `type="ref" related="C"`},
	{`<struct name="S">` + field(`type="list" of="S"`) + `</struct>`, `S contains itself`},
	{message(field(`type="list"`)), `needs of="..."`},
	{message(field(`type="list" of="list"`)), `of cannot be list`},
	{message(field(`type="map" of="int"`)), `needs key="..."`},
	{message(field(`type="map" key="bool" of="int"`)), `key cannot have the type bool`},
	{message(field(`type="int" of="int"`)), `of does not apply`},
	{message(field(`type="list" of="int" key="int"`)), `key does not apply`},
	{message(field(`type="account" length="3"`)), `length does not apply to the type account`},
	{message(field(`type="string" length="0"`)), `from 1 to 1048576`},
	{message(field(`type="string" max="3"`)), `max does not apply`},
	{message(field(`type="int" precision="1"`)), `precision does not apply`},
	{message(field(`type="int" related="M"`)), `related does not apply`},
	{message(field(`type="uint8" max="256"`)), `from 0 to 255`},
	{message(field(`type="int" min="2" max="-2"`)), `min is above max`},
	{message(field(`type="vec2" min="2" max="1"`)), `min is above max`},
	{message(field(`type="float32" max="1,5"`)), `max cannot be "1,5"`},
	{message(field(`type="float32" max="NaN"`)), `max cannot be "NaN"`},
	{message(field(`type="float32" precision="0"`)), `above zero`},
	{message(field(`type="int" max="3" default="4"`)), `4 is outside the range`},
	{message(field(`type="string" length="1" default="ab"`)), `2 bytes and the limit is 1`},
	{message(field(`type="vec2" default="1"`)), `has 2 numbers, not 1`},
	{message(field(`type="binary" default="!"`)), `base64`},
	{message(field(`type="list" of="int" default="1"`)), `default does not apply`},
	{class("", field(`type="ownsmany"`)), `must say what it owns`},
	{class("", "") + message(field(`type="ownsmany" related="C"`)), `only a class can own`},
	{message(field(`type="ref" related="M"`)), `names no <class>`},
	{class("", field(`type="ref" inverse="f"`)), `with related="..." has an inverse`},
	{class("", owns), `the inverse "f" is not a field of s.C`},
	{class("", owns+field(`type="int"`)), `make it a ref or an ownsmany`},
	{class("", field(`type="ref" related="C" inverse="f"`)), `must be an ownsmany`},
	{class("", owns+field(`type="ref" related="D"`)) + `<class name="D"/>`, `is related to s.D`},
	{class("", owns+strings.Replace(owns, "all", "more", 1)+field(`type="ref"`)), `already the inverse`},
	{class("", owns+field(`type="ref" retired="true"`)), `retire both or neither`},
	{doubling(30, `type="S%d"`), `more than 65536 bytes`},
	{doubling(8, `type="S%d"`) + `<struct name="W">` + numbered(256, `<field name="f#" type="list" of="S8"/>`, "") + `</struct>` +
		message(numbered(256, `<field name="f#" type="list" of="W"/>`, "")), `more than 2097152 fields`},
	{`<struct name="S">` + field(`type="string" length="60000" default="`+strings.Repeat("x", 60000)+`"`) + `</struct>` +
		numbered(300, `<message name="M#">`+field(`type="S"`)+`</message>`, ""), `the schema's defaults take more than`},
	{chain(31), `nests more than 32 deep`},
	{chain(500), `nests more than 32 deep`},
}

func TestSchemaErrors(t *testing.T) {
	for _, c := range schemaErrors {
		_, err := ParseNamed("s.xml", "s", []byte("<schema>\n"+c[0]+"</schema>"))
		wantError(t, err, "s.xml:2: |; |"+c[1])
	}
}

func TestDeepestSchemaCanBeDecoded(t *testing.T) {
	s := body(t, chain(30), field(`type="S0"`))
	if _, _, err := abi.DecodeValue(s.Default()); err != nil || s.depth != abi.MaxDepth {
		t.Errorf("depth %d: %v", s.depth, err)
	}
}
