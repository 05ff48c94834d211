package registry

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/thwonk-host/thwonk/abi"
)

func readLock(t testing.TB, text []byte) *Lock {
	t.Helper()
	lock, err := ReadLock("s.lock", text)
	if err != nil {
		t.Fatal(err)
	}
	return lock
}

// accept is one run of the generator on a lock file.
func accept(t testing.TB, text []byte, s *Schema) []byte {
	t.Helper()
	lock := readLock(t, text)
	if err := lock.Accept(s); err != nil {
		t.Fatal(err)
	}
	return lock.Bytes()
}

// version declares the message M with an int field for each letter of fields.
func version(t testing.TB, fields, others string) *Schema {
	var text strings.Builder
	for _, name := range fields {
		fmt.Fprintf(&text, `<field name="%c" type="int"/>`, name)
	}
	return parse(t, message(text.String())+others)
}

func TestSnapshots(t *testing.T) {
	v1, v2 := version(t, "a", ""), parse(t, `<message name="N" was="M"><field name="a" type="int"/><field name="b" type="int"/></message>
		<message name="Gone" retired="true"/>`)
	id, alias := abi.IDOf("s.M"), abi.IDOf("s.N")
	empty := New()
	first := with(t, empty, v1)
	second := with(t, first, v2)
	back := with(t, second, v1)
	removed := with(t, back)
	m, n := v1.Messages[0], v2.Messages[0]
	for what, ok := range map[string]bool{
		"System is always live":       empty.ByName("thwonk.Tick") != nil && removed.ByName("thwonk.Tick") != nil,
		"a snapshot never changes":    empty.ByID(id) == nil && first.ByID(id) == m && first.Widest(id) == m && first.ByID(alias) == nil,
		"every name finds the type":   second.ByID(id) == n && second.ByID(alias) == n && second.ByName("s.M") == n && back.ByName("s.N") == m,
		"a retired type is not found": second.ByName("s.Gone") == nil && second.Widest(abi.IDOf("s.Gone")) != nil,
		"a removed type is not found": removed.ByID(id) == nil && removed.ByID(alias) == nil && len(removed.Schemas()) == 1,
		"the widest outlives it":      back.Widest(id) == n && removed.Widest(id) == n && removed.Widest(alias) == n,
		"the widest stays put":        with(t, first, version(t, "a", `<class name="C"/>`)).Widest(id) == m,
		"Schemas can be passed back":  with(t, second, second.Schemas()...).ByID(id) == n,
		"suggestions":                 first.Suggest("thwonk.tikc") == "thwonk.Tick" && first.Suggest("Join") == "thwonk.Join" && first.Suggest("other.Jion") == "thwonk.Join",
		"no wild suggestions":         second.Suggest("s.Gone") == "" && first.Suggest("") == "" && first.Suggest("something.Else") == "",
	} {
		if !ok {
			t.Error("not true:", what)
		}
	}
	_, err := removed.With(version(t, "z", ""))
	wantError(t, err, `s.M.a: its place went to "z"`)
}

func TestHistories(t *testing.T) {
	const x, y = `<message name="X"/>`, `<message name="Y"/>`
	v := func(fields, others string) *Schema { return version(t, fields, others) }
	renamed := parse(t, `<message name="X" was="M"/>`)
	for name, c := range map[string]struct {
		versions []*Schema
		want     string
	}{
		"back and forth":          {[]*Schema{v("a", ""), v("ab", x), v("a", ""), v("ab", x), v("abc", x), v("a", "")}, ""},
		"back with new settings":  {[]*Schema{v("", x), v("a", x), v("", `<message name="X" from="client"/>`)}, ""},
		"back, then another type": {[]*Schema{v("a", ""), v("ab", x), v("a", ""), v("a", y), v("abc", y)}, ""},
		"back, then part way":     {[]*Schema{v("", ""), v("ab", ""), v("", ""), v("a", "")}, ""},
		"a fork":                  {[]*Schema{v("", ""), v("a", ""), v("", ""), v("b", "")}, `s.M.a: compared with a version accepted before, its place went to "b"`},
		"a late fork":             {[]*Schema{v("", ""), v("ab", ""), v("", ""), v("a", ""), v("a", y), v("ac", y)}, "s.M.b: compared with"},
		"a type reborn":           {[]*Schema{v("", ""), v("", x), v("", ""), v("", `<class name="X"/>`)}, "from a message to a class"},
		"a name reused":           {[]*Schema{v("", ""), renamed, v("", ""), v("", x)}, "s.X named another type, first called s.M"},
		"never accepted":          {[]*Schema{v("ab", ""), v("a", "")}, "s.M.b: it was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			r, text, last := New(), []byte(nil), len(c.versions)-1
			for _, s := range c.versions[:last] {
				r, text = with(t, r, s), accept(t, text, s)
			}
			lock := readLock(t, text)
			_, withErr := r.With(c.versions[last])
			for _, err := range []error{withErr, lock.Accept(c.versions[last])} {
				if c.want != "" {
					wantError(t, err, c.want)
				} else if err != nil {
					t.Error(err)
				}
			}
			if c.want != "" && !bytes.Equal(lock.Bytes(), text) {
				t.Error("a refusal changed the lock")
			}
		})
	}
}

func TestClashes(t *testing.T) {
	twin, _ := ParseNamed("twin.xml", "s", []byte("<schema/>"))
	_, err := New().With(parse(t, ""), twin)
	wantError(t, err, "twin.xml|also declared by s.xml")
	_, err = New().With(reparse(t, System()))
	wantError(t, err, "reserved")

	const first, second = "Tlcvlrf", "Tnoxufd"
	if abi.IDOf("a."+first) != abi.IDOf("b."+second) {
		t.Fatal("the names do not collide")
	}
	a, b := parseAs(t, "a", `<message name="`+first+`"/>`), parseAs(t, "b", `<class name="`+second+`"/>`)
	_, err = New().With(a, b)
	wantError(t, err, "b.xml:1: b."+second+" has the same ID as a."+first+" (a.xml:1)")
	r := with(t, New(), a)
	_, err = r.With(b)
	wantError(t, err, "has the same ID")
	if r.ByName("b."+second) != nil {
		t.Error("a name finds the type that it collides with")
	}
}

func TestReloadsLetGoOfOldSchemas(t *testing.T) {
	r := New()
	var loaded []weak.Pointer[Schema]
	for i := range 300 {
		s := version(t, "abc"[:1+i%3], "")
		r, loaded = with(t, r, s), append(loaded, weak.Make(s))
	}
	runtime.GC()
	held := 0
	for _, s := range loaded {
		if s.Value() != nil {
			held++
		}
	}
	if accepted := len(r.histories["s"].accepted); held > 3 || accepted != 3 {
		t.Errorf("%d schemas and %d digests are held", held, accepted)
	}
}

func TestLockFile(t *testing.T) {
	const x = `<message name="X"/>`
	first := accept(t, nil, version(t, "a", x))
	windows := bytes.ReplaceAll(first, []byte("\n"), []byte("\r\n"))
	restyled := parse(t, `<message name="X" from="client" doc="New."/>`+message(`<field name="a" type="int64"/>`))
	if !bytes.Equal(accept(t, windows, restyled), windows) || !bytes.Equal(accept(t, nil, restyled), first) {
		t.Error("the lock changed though the encoding did not")
	}
	second := accept(t, first, version(t, "ab", x))
	for line := range bytes.Lines(first) {
		if !bytes.Contains(second, line) {
			t.Errorf("the line %q was lost", line)
		}
	}
	if added := bytes.Count(second, []byte("\n")) - bytes.Count(first, []byte("\n")); added != 2 {
		t.Errorf("a new field added %d lines:\n%s", added, second)
	}
	history := string(first[bytes.Index(first, []byte("<history>")):bytes.Index(first, []byte("</lock>"))])
	for _, c := range [][3]string{
		{`format="1"`, `format="2"`, "use a newer thwonk"},
		{`<history>`, "<<<<<<< HEAD", "s.lock:3: |restore it from version control"},
		{`digest="`, `digest="0`, "is not a digest"},
		{`int64`, `int32`, "does not end in a schema that it accepted"},
		{`int64`, `nothing`, "there is no type"},
		{history, history + history, "has a history already"},
	} {
		_, err := ReadLock("s.lock", bytes.Replace(first, []byte(c[0]), []byte(c[1]), 1))
		wantError(t, err, c[2])
	}
}

// Users commit lock files, so one that this format wrote must always be readable.
func TestLockOfFormatOneStaysValid(t *testing.T) {
	const text = `<!-- Written by thwonk gen, which checks schema changes against it. Commit it; do not edit it. -->
<lock format="1">
  <history>
    <accepted digest="615ce83ce2dadef9d3475d387e860e60c13d578e174da616efa9d5febf603c63"/>
    <schema name="s">
      <struct name="Pos">
        <field name="x" type="float32" min="-1" max="1"/>
      </struct>
      <enum name="Team">
        <value name="red"/>
        <value name="blue"/>
      </enum>
      <message name="Answer"/>
      <message name="Ask" reply="Answer">
        <field name="n" type="int8" min="1" max="9"/>
        <field name="team" type="Team"/>
        <field name="path" type="list" length="8" of="Pos"/>
        <field name="text" was="words" type="string" default="hi"/>
        <field name="old" retired="true" type="bool"/>
      </message>
      <class name="Box" key="id">
        <field name="id" type="int64"/>
        <field name="size" type="int64"/>
        <field name="in" type="ref" related="Box"/>
        <field name="all" type="ownsmany" related="Box"/>
      </class>
      <message name="Note" was="Memo"/>
    </schema>
  </history>
</lock>
`
	lock := readLock(t, []byte(text))
	if err := lock.Accept(parse(t, before)); err != nil || string(lock.Bytes()) != text {
		t.Errorf("%v\n%s", err, lock.Bytes())
	}
}
