package registry

import (
	"bytes"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func TestPersistence(t *testing.T) {
	s := parse(t, `<message name="M" persist="true"/><class name="C" persist="true">
		<group name="g" to="room" lazy="true"><field name="f" type="int"/></group></class>`)
	again, err := Parse("again", []byte(s.Text()))
	if err != nil || !again.Messages[0].Persist || !again.Classes[0].Persist || !again.Classes[0].Groups[0].Lazy {
		t.Errorf("%s lost an attribute: %v", s.Text(), err)
	}
	const owner = `<class name="B"><field name="all" type="ownsmany" related="A"/></class>`
	for declarations, want := range map[string]string{
		`<class name="A" persist="true"/>` + owner:                                                          `"all" joins s.B and s.A|only one of them is persistent`,
		`<class name="A" scope="account"/>` + owner:                                                         `"all" joins s.B and s.A|scopes differ`,
		`<class name="A"><group name="g" to="room" lazy="true">` + field(`type="int"`) + `</group></class>`: `"g" is lazy, but s.A is not stored`,
	} {
		_, err := ParseNamed("s.xml", "s", []byte("<schema>"+declarations+"</schema>"))
		wantError(t, err, want)
	}
}

func TestMemoryOutlastsARestart(t *testing.T) {
	version := func(fields string) *Schema { return parse(t, message(field(`type="int"`)+fields)) }
	first, second, other := version(""), version(`<field name="g" type="bool"/>`), version(`<field name="h" type="bool"/>`)
	running := with(t, with(t, with(t, New(), first), second), first, parseAs(t, "passing", message("")))
	kept, err := New().Remembering(running, "s")
	if err != nil {
		t.Fatal(err)
	}
	if same, err := kept.Remembering(running); same != kept || err != nil {
		t.Errorf("nothing was new, yet the snapshot changed: %v", err)
	}
	restored, err := Restore("memory", kept.Memory())
	if err != nil {
		t.Fatal(err)
	}
	id := abi.IDOf("s.M")
	if restored.ByID(id) != nil || restored.Widest(abi.IDOf("passing.M")) != nil || len(restored.Widest(id).Body.Fields) != 2 {
		t.Errorf("restored the wrong things from %s", kept.Memory())
	}
	with(t, with(t, restored, second), first)
	_, err = restored.With(other)
	wantError(t, err, "s.M.g|accepted before")
	_, err = restored.Remembering(with(t, New(), other))
	wantError(t, err, "s.M.g|accepted before")
}

func TestUnretiredKeepsValues(t *testing.T) {
	s, err := parse(t, message(field(`type="string" retired="true" default=' retired="true"'`))).Unretired()
	if err != nil {
		t.Fatal(err)
	}
	body := s.Messages[0].Body
	for _, value := range []string{"kept", ` retired="true"`} {
		if got := fromJSON(t, body, `{"f":`+quote(value)+`}`); !bytes.HasSuffix(got, []byte(value)) {
			t.Errorf("got %q for %q", got, value)
		}
	}
	if !bytes.HasSuffix(body.Default(), []byte(` retired="true"`)) {
		t.Errorf("the default became %q", body.Default())
	}
}
