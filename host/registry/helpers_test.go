package registry

import (
	"encoding/hex"
	"strings"
	"testing"
)

// shared is in scope wherever a test asks for the shape of one field.
const shared = `<enum name="Team"><value name="red"/><value name="blue" was="azure"/><value name="grey" retired="true"/></enum>
	<struct name="Item"><field name="name" type="string" length="4" was="label"/><field name="count" type="uint8" default="1"/></struct>`

func parseAs(t testing.TB, name, declarations string) *Schema {
	t.Helper()
	s, err := ParseNamed(name+".xml", name, []byte("<schema>"+declarations+"</schema>"))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func parse(t testing.TB, declarations string) *Schema {
	t.Helper()
	return parseAs(t, "s", declarations)
}

func message(fields string) string { return `<message name="M">` + fields + `</message>` }

func field(attributes string) string { return `<field name="f" ` + attributes + `/>` }

func body(t testing.TB, declarations, fields string) *Shape {
	t.Helper()
	return parse(t, declarations+message(fields)).Type("s.M").Body
}

func shape(t testing.TB, attributes string) *Shape {
	t.Helper()
	return body(t, shared, field(attributes)).Fields[0].Shape
}

func with(t testing.TB, r *Registry, schemas ...*Schema) *Registry {
	t.Helper()
	next, err := r.With(schemas...)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func fromJSON(t testing.TB, s *Shape, text string) []byte {
	t.Helper()
	canonical, err := s.FromJSON(nil, []byte(text))
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return canonical
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.NewReplacer(" ", "", "-", "").Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// wantError checks that err holds each of the parts that | separates in want.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	for part := range strings.SplitSeq(want, "|") {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %.400v\nwant one with %q", err, part)
			return
		}
	}
}
