package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestGoldenVectors(t *testing.T) {
	schema, err := Parse("codec.xml", readFile(t, "../../testdata/vectors/codec.xml"))
	var vectors struct {
		Cases []struct {
			Type, JSON, Canonical, Compact string
			ID                             abi.TypeID
			Accepted, Refused              []string
		}
	}
	if err := errors.Join(err, json.Unmarshal(readFile(t, "../../testdata/vectors/codec.json"), &vectors)); err != nil || len(vectors.Cases) == 0 {
		t.Fatal("no vectors:", err)
	}
	for _, c := range vectors.Cases {
		s, canonical := schema.Type(c.Type).Body, unhex(t, c.Canonical)
		if id, compact, text := schema.Type(c.Type).ID, Compact(nil, canonical), s.ToJSON(nil, canonical); id != c.ID ||
			!bytes.Equal(compact, unhex(t, c.Compact)) || string(text) != c.JSON || !bytes.Equal(fromJSON(t, s, c.JSON), canonical) {
			t.Errorf("%s: got %d, %x and %s", c.Type, id, compact, text)
		}
		for _, spelling := range append(c.Accepted, c.Compact, c.Canonical) {
			if got, err := validate(t, s, unhex(t, spelling)); err != nil || !bytes.Equal(got, canonical) {
				t.Errorf("%s: %s gives %x, %v", c.Type, spelling, got, err)
			}
		}
		for _, spelling := range c.Refused {
			if _, err := validate(t, s, unhex(t, spelling)); err == nil {
				t.Errorf("%s: %s is accepted", c.Type, spelling)
			}
		}
	}
}

func TestConformanceSuite(t *testing.T) {
	const path = "../../../shared/data/msgpack/msgpack-test-suite.json"
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the msgpack conformance cases are not at", path)
	}
	var suite map[string][]map[string]json.RawMessage
	if err := json.Unmarshal(readFile(t, path), &suite); err != nil {
		t.Fatal(err)
	}
	types := map[string][]string{
		"bool":   {`type="bool"`},
		"string": {`type="string"`},
		"number": {`type="float64"`, `type="int"`, `type="uint64"`, `type="int16"`, `type="uint8"`},
		"bignum": {`type="int"`, `type="uint64"`},
		"array":  {`type="list" of="any"`},
		"map":    {`type="map" key="string" of="any"`},
	}
	checked := 0
	for _, cases := range suite {
		for _, c := range cases {
			var spellings []string
			if err := json.Unmarshal(c["msgpack"], &spellings); err != nil {
				t.Fatal(err)
			}
			for _, spelling := range spellings {
				src := unhex(t, spelling)
				if got, err := validate(t, anyShape, src); err != nil || !bytes.Equal(got, src) {
					t.Errorf("%s as any: %x, %v", spelling, got, err)
				}
				if kind, _, _ := abi.Head(src); kind == abi.KindExt || kind == abi.KindBinary {
					if got := Compact(nil, src); !bytes.Equal(got, unhex(t, spellings[0])) {
						t.Errorf("Compact(%s) is %x, want %s", spelling, got, spellings[0])
					}
				}
				for family, text := range c {
					if family == "bignum" {
						text = bytes.Trim(text, `"`)
					}
					for _, attributes := range types[family] {
						s := shape(t, attributes)
						want, wantErr := s.FromJSON(nil, text)
						got, err := validate(t, s, src)
						if !bytes.Equal(Compact(nil, got), Compact(nil, want)) || (err == nil) != (wantErr == nil) {
							t.Errorf("%s as %s: %x, %v; want %x, %v", spelling, attributes, got, err, want, wantErr)
						}
						if err == nil {
							checked++
						}
					}
				}
			}
		}
	}
	if checked < 233 {
		t.Errorf("only %d spellings were accepted by a declared type", checked)
	}
}

func TestSchemasInTheManualParse(t *testing.T) {
	samples := regexp.MustCompile("(?s)```xml(.*?)```").FindAllSubmatch(readFile(t, "../../docs/schema.md"), -1)
	if len(samples) == 0 {
		t.Fatal("the manual has no samples")
	}
	for _, sample := range samples {
		if _, err := ParseNamed("schema.md", "sample", sample[1]); err != nil {
			t.Error(err)
		}
	}
}
