package registry_test

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thwonk-host/thwonk/host/registry"
)

func TestNumbersAgreeWithValidate(t *testing.T) {
	text := `<schema name="s"><message name="M">`
	for _, kind := range []string{"int8", "int16", "int32", "int", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "vec2", "vec3"} {
		text += `<field name="free_` + kind + `" type="` + kind + `"/><field name="bound_` + kind + `" type="` + kind + `" min="2" max="100"/>`
	}
	text += `<field name="below" type="float32" min="-100" max="-2"/><field name="around" type="int16" min="-9" max="9"/>`
	text += `<field name="flag" type="bool"/><field name="ref" type="ref"/>`
	schema, err := registry.Parse("s.xml", []byte(text+`</message></schema>`))
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, field := range schema.Messages[0].Body.Fields {
		const offset = 8
		var numbers []*registry.Number
		for n := field.Shape.Numbers(offset); n != nil; n = n.Next {
			numbers = append(numbers, n)
		}
		held := 0
		for i := range 20_000 {
			b := append(binary.BigEndian.AppendUint64(nil, random.Uint64()), field.Default...)
			word := random.Uint64() >> (i % 2 * random.IntN(64))
			if i%4 == 3 {
				word = ^word
			}
			n, value := numbers[random.IntN(len(numbers))], b[offset:]
			binary.LittleEndian.PutUint64(b[n.Start+1:], binary.LittleEndian.Uint64(b[n.Start+1:])&^n.Mask|bits.ReverseBytes64(word)&n.Mask)
			value[random.IntN(len(value))] ^= byte(i % 9 / 8)
			canonical, err := field.Shape.Validate(nil, value)
			want := err == nil && bytes.Equal(canonical, value)
			if slices.ContainsFunc(numbers, func(n *registry.Number) bool { _, holds := n.Read(b); return !holds }) == want {
				t.Fatalf("%s: % x should be held: %v", field.Name, value, want)
			}
			if want {
				held++
			}
		}
		if held == 0 {
			t.Errorf("%s held no value", field.Name)
		}
	}
}
