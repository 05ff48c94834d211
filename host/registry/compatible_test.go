package registry

import (
	"strings"
	"testing"
)

const before = `
<enum name="Team"><value name="red"/><value name="blue"/></enum>
<struct name="Pos"><field name="x" type="float32" min="-1" max="1"/></struct>
<message name="Ask" reply="Answer">
  <field name="n" type="int8" min="1" max="9"/>
  <field name="team" type="Team"/>
  <field name="path" type="list" of="Pos" length="8"/>
  <field name="text" was="words" type="string" default="hi"/>
  <field name="old" type="bool" retired="true"/>
</message>
<message name="Answer"/>
<message name="Note" was="Memo"/>
<class name="Box" key="id">
  <field name="id" type="int"/>
  <field name="size" type="int"/>
  <field name="in" type="ref" related="Box"/>
  <field name="all" type="ownsmany" related="Box"/>
</class>`

func TestChanges(t *testing.T) {
	const agree, disagree = true, false
	for _, c := range []struct {
		from, to string
		agrees   bool
		want     string
	}{
		{`<message name="Answer"/>`, `<message name="Answer"/><message name="New"/>`, agree, ""},
		{`</message>`, `<field name="more" type="any"/></message>`, agree, ""},
		{`</struct>`, `<field name="y" type="float32"/></struct>`, agree, ""},
		{`</enum>`, `<value name="green"/></enum>`, agree, ""},
		{`min="1" max="9"`, `min="-1"`, agree, ""},
		{`length="8"`, ``, agree, ""},
		{`name="n"`, `name="count" was="n"`, agree, ""},
		{`name="Note" was="Memo"`, `name="Jot" was="Memo Note"`, agree, ""},
		{`name="Note" was="Memo"`, `name="Memo" was="Memo Note"`, agree, ""},
		{`name="blue"`, `name="cyan" was="blue" retired="true"`, agree, ""},
		{`Pos`, `Point`, agree, ""},
		{`name="n"`, `name="n" retired="true" doc="Gone."`, agree, ""},
		{`was="Memo"`, `was="Memo" retired="true" from="client" delivery="latest" lane="2"`, agree, ""},
		{`max="1"`, `max="1" precision="0.1"`, agree, ""},
		{`<field name="size" type="int"/>`, `<group name="g" to="room"><field name="size" type="int"/></group>`, agree, ""},
		{`</class>`, `<field name="parts" type="ownsmany" related="Box" inverse="in"/></class>`, agree, ""},

		{`type="int8"`, `type="int16"`, disagree, "s.xml:5: s.Ask.n: its type changed from int8 to int16; change it back"},
		{`"float32"`, `"float64"`, disagree, "s.xml:3: s.Ask.path.x: its type changed"},
		{`name="n"`, `name="m"`, disagree, `s.xml:5: s.Ask.n: its place went to "m"; to rename it, add was="n"`},
		{`<field name="size"`, `<field name="a" type="int"/><field name="size"`, disagree, "s.Box.size: it moved from place 2 to 3"},
		{`<value name="red"/><value name="blue"/>`, `<value name="blue"/><value name="red"/>`, disagree, "s.xml:2: s.Ask.team.red: it moved"},
		{`<field name="old" type="bool" retired="true"/>`, ``, agree, `s.xml:4: s.Ask.old: it was removed; put it back in its place with retired="true"`},
		{`<value name="blue"/>`, ``, agree, "s.Ask.team.blue: it was removed"},
		{`<message name="Note" was="Memo"/>`, ``, agree, `the message s.Note was removed|was="Memo Note"`},
		{` was="Memo"`, ``, disagree, `s.Note: its names changed|was="Memo Note"`},
		{` was="words"`, ``, agree, "s.Ask.text: its earlier names changed"},
		{` retired="true"`, ``, agree, "s.Ask.old: it was retired"},
		{`min="1"`, `min="2"`, agree, "s.Ask.n: its min rose from 1 to 2"},
		{`max="9"`, `max="8"`, agree, "s.Ask.n: its max fell from 9 to 8"},
		{`min="-1"`, `min="-0.5"`, agree, "its min rose from -1 to -0.5"},
		{`max="1"`, `max="0.5"`, agree, "its max fell from 1 to 0.5"},
		{`length="8"`, `length="7"`, agree, "s.Ask.path: its length fell from 8 to 7"},
		{` default="hi"`, ``, agree, `s.Ask.text: its default changed from "hi" to ""`},
		{`max="9"`, `max="9" default="2"`, agree, `its default changed from "1" to "2"`},
		{`key="id"`, `key="size"`, disagree, "s.Box: its key changed"},
		{`key="id"`, `key="id" scope="account"`, disagree, "s.Box: its scope changed"},
		{` reply="Answer"`, ``, disagree, "its reply changed from s.Answer to none"},
		{`<message name="Note"`, `<class name="Note"`, disagree, "from a message to a class"},
		{`"ref" related="Box"`, `"ref"`, agree, "s.Box.in: its related class changed"},
		{`"ownsmany"`, `"ownsmany" inverse="in"`, agree, "s.Box.in: its inverse changed"},
	} {
		old, next := parse(t, before), parse(t, strings.ReplaceAll(before, c.from, c.to))
		if old.Text() == next.Text() {
			t.Fatalf("%s changes nothing", c.to)
		}
		_, withErr := with(t, New(), old).With(next)
		lock := readLock(t, accept(t, nil, old))
		for _, err := range []error{Compatible(old, next), withErr, lock.Accept(next)} {
			if c.want != "" {
				wantError(t, err, c.want)
			} else if err != nil {
				t.Errorf("%s: %v", c.to, err)
			}
		}
		forward, backward := true, true
		for _, a := range old.allTypes() {
			if b := next.Type(a.Name); b != nil {
				forward, backward = forward && Agree(a, b) == nil, backward && Agree(b, a) == nil
			}
		}
		if forward != c.agrees || backward != c.agrees {
			t.Errorf("%s to %s: Agree says %v and %v", c.from, c.to, forward, backward)
		}
	}
	wantError(t, Compatible(parse(t, ""), parseAs(t, "other", "")), "keep the name")
}
