package registry_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/thwonk-host/thwonk/host/registry"
)

func TestHoldsNumberAgreesWithValidate(t *testing.T) {
	text := `<schema name="s"><message name="M">`
	for _, kind := range []string{"int8", "int16", "int32", "int", "uint8", "uint16", "uint32", "uint64", "float32", "float64"} {
		text += `<field name="free_` + kind + `" type="` + kind + `"/><field name="bound_` + kind + `" type="` + kind + `" min="2" max="100"/>`
	}
	schema, err := registry.Parse("s.xml", []byte(text+`</message></schema>`))
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, field := range schema.Messages[0].Body.Fields {
		held := 0
		for i := range 20_000 {
			word := random.Uint64() >> random.IntN(64)
			if i%2 == 0 {
				word = random.Uint64()
			}
			value := append([]byte{field.Default[0] ^ byte(i%8/7)}, binary.BigEndian.AppendUint64(nil, word)[9-field.Shape.Size:]...)
			canonical, err := field.Shape.Validate(nil, value)
			want := err == nil && bytes.Equal(canonical, value)
			if field.Shape.HoldsNumber(value[0], word) != want {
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
