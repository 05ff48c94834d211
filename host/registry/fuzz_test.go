package registry

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/thwonk-host/thwonk/abi"
)

func checkPrintable(t *testing.T, text string) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("control character in %q", text)
	}
}

func FuzzValidate(f *testing.F) {
	var shapes, general []*Shape
	for seed := range 32 {
		r := seeded(seed)
		structs := r.structs()[:1+seed%4]
		s := outermost(f, structs).Body
		shapes, general = append(shapes, s), append(general, removeShortCut(outermost(f, structs).Body))
		canonical := r.canonical(f, s)
		for _, spelling := range [][]byte{canonical, Compact(nil, canonical), s.Named(nil, canonical), s.ToJSON(nil, canonical)} {
			f.Add(uint8(seed), spelling)
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, src []byte) {
		i := int(choice) % len(shapes)
		s := shapes[i]
		canonical, err := checkShortCut(t, s, general[i], src)
		if err != nil {
			checkPrintable(t, err.Error())
			if canonical, err = s.FromJSON(nil, src); err != nil {
				checkPrintable(t, err.Error())
				return
			}
		}
		checkSpellings(t, s, canonical)
		if _, _, err := abi.DecodeValue(canonical); err != nil {
			t.Fatalf("a guest cannot decode %x: %v", canonical, err)
		}
		text := s.ToJSON(nil, canonical)
		if checkPrintable(t, string(text)); !json.Valid(text) {
			t.Fatalf("not JSON: %s", text)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(abi.SystemSchema))
	f.Add([]byte(arena))
	for _, c := range schemaErrors {
		if len(c[0]) < 1000 {
			f.Add([]byte("<schema>" + c[0] + "</schema>"))
		}
	}
	placed := regexp.MustCompile(`^s\.xml:[1-9]\d*: .*; `)
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := ParseNamed("s.xml", "s", text)
		if err != nil {
			if checkPrintable(t, err.Error()); !placed.MatchString(err.Error()) {
				t.Fatalf("no file, line or cure in %q", err)
			}
			return
		}
		if err := Compatible(s, reparse(t, s)); err != nil {
			t.Fatal(err)
		}
		for _, each := range s.allTypes() {
			if got, err := each.Body.Validate(nil, each.Body.Default()); err != nil || !bytes.Equal(got, each.Body.Default()) {
				t.Fatalf("the defaults of %s are not canonical: %v", each.Name, err)
			}
		}
		if lock := readLock(t, nil); lock.Accept(s) == nil {
			readLock(t, lock.Bytes())
		}
	})
}
