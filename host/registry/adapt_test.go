package registry

import (
	"bytes"
	"testing"
)

func TestSame(t *testing.T) {
	of := func(inner string) *Shape {
		return body(t, `<struct name="S">`+inner+`</struct>`, field(`type="map" key="int" of="S"`))
	}
	base := of(field(`type="int"`))
	for inner, want := range map[string]bool{
		`<field name="g" type="int" max="3" retired="true"/>`: true,
		field(`type="int32"`):                                false,
		field(`type="int"`) + `<field name="g" type="int"/>`: false,
	} {
		if other := of(inner); Same(base, other) != want || Same(base.Fields[0].Shape, other.Fields[0].Shape) != want {
			t.Errorf("%s: want %v", inner, want)
		}
	}
}

func TestMergeKeepsWhatTheViewCannotSee(t *testing.T) {
	const fields = `<field name="list" type="list" of="S"/><field name="map" type="map" key="int" of="S"/>`
	const a = `<field name="a" type="int"/>`
	full := body(t, `<struct name="S">`+a+`<field name="b" type="string" default="-"/></struct>`, fields)
	original := fromJSON(t, full, `{"list":[[1,"x"]],"map":{"-1":[1,"p"],"1":[1,"q"],"3":[1,"r"]}}`)
	want := fromJSON(t, full, `{"list":[[5,"x"],[6,"-"]],"map":{"0":[7,"-"],"3":[8,"r"],"4":[9,"-"]}}`)
	for _, known := range []string{a, a + `<field name="b" type="string" retired="true"/>`} {
		view := body(t, `<struct name="S">`+known+`</struct>`, fields)
		edited := fromJSON(t, view, `{"list":[[5],[6]],"map":{"3":[8],"0":[7],"4":[9]}}`)
		if got := Merge(nil, full, view, original, edited); !bytes.Equal(got, want) {
			t.Errorf("got %s", full.ToJSON(nil, got))
		}
	}
}

func TestNamed(t *testing.T) {
	s := body(t, shared, field(`type="int8" retired="true"`)+`<field name="t" type="list" of="Team"/>`)
	canonical := unhex(t, "dc0002 d001 dd00000002 cd0001 cd0009")
	const want = `{"t":["blue",9]}`
	if named, direct := anyShape.ToJSON(nil, s.Named(nil, canonical)), s.ToJSON(nil, canonical); string(named) != want || string(direct) != want {
		t.Errorf("got %s and %s, want %s", named, direct, want)
	}
}
