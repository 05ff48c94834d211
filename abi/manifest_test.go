package abi_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/abi"
)

func TestManifestRoundTrip(t *testing.T) {
	full := &abi.Manifest{
		Name: "arena", Version: "2", Schema: "<schema/>", Views: []string{"a", "b"}, Uses: []string{"shop.Buy"},
		Listeners: []abi.Listener{
			{Name: "first", Type: "arena.Kill", Phase: abi.Guard, Before: []string{"x"}, After: []string{"y", "z"}, Optional: true},
			{Name: "second", Type: "arena.Kill", Phase: abi.Observe, At: "killer", Dormant: true},
			{Type: "arena.Move", Phase: abi.Handle, Named: true},
		},
	}
	for _, want := range []*abi.Manifest{full, {}} {
		encoded := want.Encode()
		if got, err := abi.DecodeManifest(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
		for end := range encoded {
			if _, err := abi.DecodeManifest(encoded[:end]); err == nil {
				t.Errorf("the first %d bytes are accepted", end)
			}
		}
	}
}

type object = map[string]any

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	b, err := msgpack.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestManifestFromAnotherEncoder(t *testing.T) {
	got, err := abi.DecodeManifest(marshal(t, object{
		"name": "a", "later": []any{object{"x": 1}},
		"listeners": []any{object{"type": "a.B", "later": 1.5}},
	}))
	want := &abi.Manifest{Name: "a", Listeners: []abi.Listener{{Type: "a.B", Phase: abi.Handle}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMalformedManifests(t *testing.T) {
	listener := func(value any) []byte { return marshal(t, object{"listeners": []any{object{"type": "a.B"}, value}}) }
	for _, c := range []struct {
		manifest []byte
		want     string
	}{
		{nil, "not one msgpack map"},
		{unhex(t, "90"), "not one msgpack map"},
		{unhex(t, "80 80"), "not one msgpack map"},
		{unhex(t, "df ffffffff"), "not one msgpack map"},
		{unhex(t, "81 01 01"), "is malformed"},
		{unhex(t, "81 a11b c1"), `"\x1b" is malformed`},
		{make([]byte, abi.MaxManifestBytes+1), "the limit is"},
		{marshal(t, object{"name": 1}), `"name" is malformed`},
		{marshal(t, object{"uses": []any{"a", 1}}), `"uses" is malformed`},
		{marshal(t, object{"listeners": "a"}), `"listeners" is malformed`},
		{listener(7), "listener 1 of the manifest: it must be a map that names a type"},
		{listener(object{"name": "x"}), "names a type"},
		{listener(object{"type": "a.B", "phase": "later"}), "the phase must be"},
		{listener(object{"type": "a.B", "named": 1}), `"named" is malformed`},
	} {
		if _, err := abi.DecodeManifest(c.manifest); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40x: got %v, want %s", c.manifest, err, c.want)
		}
	}
}
