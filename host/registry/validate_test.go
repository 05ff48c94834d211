package registry

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

// validate runs the validator with and without the room that its short cut
// needs, after other bytes, and demands one result.
func validate(t testing.TB, s *Shape, src []byte) ([]byte, error) {
	t.Helper()
	tight, tightErr := s.Validate([]byte("ab")[:2:2], src)
	roomy, err := s.Validate(append(make([]byte, 0, 512), "ab"...), src)
	if !bytes.Equal(tight, roomy) || (err == nil) != (tightErr == nil) || !bytes.HasPrefix(roomy, []byte("ab")) || err != nil && len(roomy) != 2 {
		t.Fatalf("%.99x gives %.99x, %v but with room %.99x, %v", src, tight, tightErr, roomy, err)
	}
	return roomy[2:], err
}

func TestValidateAccepts(t *testing.T) {
	for _, c := range [][3]string{
		{`type="bool"`, "c3", "c3"},
		{`type="int8"`, "d3 ffffffffffffff80", "d0 80"},
		{`type="int16"`, "ff", "d1 ffff"},
		{`type="int32"`, "cb 4008000000000000", "d2 00000003"},
		{`type="int"`, "ca df000000", "d3 8000000000000000"},
		{`type="uint8"`, "d1 00ff", "cc ff"},
		{`type="uint8"`, "ca 80000000", "cc 00"},
		{`type="uint64"`, "cf ffffffffffffffff", "cf ffffffffffffffff"},
		{`type="uint64"`, "ca 5f000000", "cf 8000000000000000"},
		{`type="int" min="-9" max="-3"`, "fd", "d3 fffffffffffffffd"},
		{`type="float32"`, "02", "ca 40000000"},
		{`type="float32"`, "cb 3fb999999999999a", "ca 3dcccccd"},
		{`type="float32"`, "cb 47efffffe54daff8", "ca 7f7fffff"}, // 3.4028235e38, as JavaScript reads the largest float32
		{`type="float32" max="0.1"`, "cb 3fb999999999999a", "ca 3dcccccd"},
		{`type="float32" min="0"`, "ca 80000000", "ca 80000000"},
		{`type="float64"`, "ff", "cb bff0000000000000"},
		{`type="string" length="2"`, "da 0002 c3a9", "db 00000002 c3a9"},
		{`type="binary"`, "c4 01 ff", "c6 00000001 ff"},
		{`type="binary"`, "c0", "c6 00000000"},
		{`type="Team"`, "02", "cd 0002"},
		{`type="Team"`, "a4 626c7565", "cd 0001"},
		{`type="Team"`, "a5 617a757265", "cd 0001"},
		{`type="ref"`, "07", "cf 0000000000000007"},
		{`type="vec2"`, "dc 0002 01 ca40000000", "92 ca3f800000 ca40000000"},
		{`type="list" of="uint8"`, "c0", "dd 00000000"},
		{`type="list" of="uint8"`, "92 01 02", "dd 00000002 cc01 cc02"},
		{`type="map" key="string" of="bool"`, "c0", "df 00000000"},
		{`type="map" key="string" of="bool"`, "82 a162 c3 a26161 c2", "df 00000002 db000000026161 c2 db0000000162 c3"},
		{`type="map" key="int8" of="bool"`, "82 01 c3 ff c2", "df 00000002 d0ff c2 d001 c3"},
		{`type="Item"`, "90", "dc 0002 db00000000 cc01"},
		{`type="Item"`, "94 a178 05 c0 9101", "dc 0002 db0000000178 cc05"},
		{`type="Item"`, "82 a5636f756e74 05 a56c6162656c a178", "dc 0002 db0000000178 cc05"},
		{`type="Item"`, "81 a46e616d65 a178", "dc 0002 db0000000178 cc01"},
		{`type="any"`, "82 01 d40102 a0 cd0001", "82 01 d40102 a0 cd0001"},
		{`type="any"`, strings.Repeat("91", 31) + "c0", strings.Repeat("91", 31) + "c0"},
	} {
		got, err := validate(t, shape(t, c[0]), unhex(t, c[1]))
		if err != nil || !bytes.Equal(got, unhex(t, c[2])) {
			t.Errorf("%s: %s gives %x, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestValidateRefuses(t *testing.T) {
	for _, c := range [][3]string{
		{`type="bool"`, "01", "expected a boolean, got an integer"},
		{`type="bool"`, "", "cut short"},
		{`type="bool"`, "c1", "malformed"},
		{`type="bool"`, "c3 c3", "1 bytes follow"},
		{`type="int"`, "c0", "expected an integer, got nil"},
		{`type="uint8"`, "cd 012c", "300 is outside the range 0 to 255"},
		{`type="uint64"`, "ff", "-1 is outside"},
		{`type="uint64"`, "d3 ffffffffffffffff", "-1 is outside"},
		{`type="uint64"`, "ca 5f800000", "is outside"},
		{`type="int"`, "cf 8000000000000000", "9223372036854775808 is outside"},
		{`type="int8"`, "cf ffffffffffffffff", "is outside the range -128 to 127"},
		{`type="int8" min="-3"`, "d0 fc", "-4 is outside the range -3 to 127"},
		{`type="uint16" max="9"`, "cd 000a", "10 is outside"},
		{`type="int32" min="1"`, "d2 ffffffff", "-1 is outside"},
		{`type="int"`, "ca 3fc00000", "1.5 is not a whole number"},
		{`type="int"`, "ca 7f800000", "+Inf is not a finite"},
		{`type="int"`, "ca 7fc00000", "NaN"},
		{`type="float32"`, "ca 7fc00000", "NaN is not a finite"},
		{`type="float32"`, "ca ff800000", "-Inf is not a finite"},
		{`type="float64"`, "cb fff8000000000001", "NaN"},
		{`type="float32"`, "cb 47f0000000000000", "is outside the range -3.4028235e+38 to 3.4028235e+38"},
		{`type="float32" min="0" max="6.2832"`, "07", "7 is outside the range 0 to 6.2832"},
		{`type="float32"`, "a0", "expected a number, got a string"},
		{`type="string"`, "c0", "expected a string, got nil"},
		{`type="string"`, "c4 00", "expected a string, got binary"},
		{`type="string"`, "a2 1bff", `"\x1b\xff" is not valid UTF-8`},
		{`type="string"`, "b1 6161616161616161 ff 6161616161616161", "not valid UTF-8"},
		{`type="string"`, "a3 eda080", "not valid UTF-8"},
		{`type="string" length="2"`, "a3 616161", "3 bytes and the limit is 2"},
		{`type="account"`, "d9 81" + strings.Repeat("61", 129), "129 bytes and the limit is 128"},
		{`type="binary"`, "a0", "expected binary data"},
		{`type="Team"`, "03", "3 is outside the range 0 to 2"},
		{`type="Team"`, "c3", "expected the name or number of a value of Team"},
		{`type="Team"`, "a4 626c7575", `"bluu" is not a value of Team; did you mean "blue"?`},
		{`type="Team"`, "d9 ff" + strings.Repeat("61", 255), `aaa"... is not a value of Team; use one of red, blue`},
		{`type="vec2"`, "93 000000", "a vec2 has 2 numbers, not 3"},
		{`type="vec2"`, "c0", "expected an array of 2 numbers"},
		{`type="vec3" max="1"`, "93 ca00000000 ca00000000 ca40000000", "[2]: 2 is outside"},
		{`type="list" of="int" length="1"`, "92 0000", "2 entries and the limit is 1"},
		{`type="list" of="int"`, "80", "expected an array, got a map"},
		{`type="list" of="float32" max="1"`, "93 ca00000000 ca00000000 ca40000000", "[2]: 2 is outside"},
		{`type="list" of="string" of-length="1"`, "91 a26161", "[0]: it has 2 bytes"},
		{`type="list" of="Item"`, "92 90 91a56161616161", "[1].name: it has 5 bytes and the limit is 4"},
		{`type="map" key="int" of="int"`, "90", "expected a map"},
		{`type="map" key="int" of="int"`, "81 a0 00", "in a key, expected an integer"},
		{`type="map" key="int" of="int"`, "81 ff c0", "[-1]: expected an integer"},
		{`type="map" key="string" key-length="1" of="int"`, "81 a26161 00", "in a key, it has 2 bytes"},
		{`type="map" key="string" of="int"`, "83 a161 00 a162 00 d90161 00", `["a"]: the key is given twice`},
		{`type="Item"`, "c0", "expected an array or a map of fields, got nil"},
		{`type="Item"`, "81 a46e616d6d a0", `"namm" is not a field; did you mean "name"?`},
		{`type="Item"`, "82 a46e616d65 a0 a56c6162656c a0", "name: the field is given twice"},
		{`type="Item"`, "81 00 a0", "expected a field's name"},
		{`type="Item"`, "93 a0 00 ca7fc00000", "[2]: NaN"},
		{`type="any"`, "81 a161 91 cb7ff0000000000000", `["a"][0]: +Inf`},
		{`type="any"`, "81 a1ff 00", "not valid UTF-8"},
		{`type="any"`, "81 c3 00", "a string or an integer as a map's key, got a boolean"},
		{`type="any"`, strings.Repeat("91", 32) + "c0", "more than 32 deep"}, // its message is one level
		{`type="any"`, strings.Repeat("91", 1<<20), "more than 32 deep"},
		{`type="any"`, "dd ffffffff", "cut short"},
		{`type="any"`, "df ffffffff", "cut short"},
		{`type="binary"`, "c6 ffffffff", "cut short"},
	} {
		_, err := validate(t, shape(t, c[0]), unhex(t, c[1]))
		wantError(t, err, c[2])
	}
}

func TestErrorNamesThePath(t *testing.T) {
	s := body(t, shared, `<field name="items" type="list" of="Item"/>`)
	_, err := s.Validate(nil, unhex(t, "91 94 90 90 90 91 01"))
	if want := "items[3].name: expected a string, got an integer"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestDefaults(t *testing.T) {
	for attributes, want := range map[string]string{
		`type="int" min="5"`:                         `5`,
		`type="int8" max="-5"`:                       `-5`,
		`type="int8" min="-5" max="5"`:               `0`,
		`type="uint8" min="2"`:                       `2`,
		`type="float32" min="0.5"`:                   `0.5`,
		`type="vec2" max="-1"`:                       `[-1,-1]`,
		`type="uint64" default=" 30 "`:               `30`,
		`type="bool" default="true"`:                 `true`,
		`type="string" default=" a&amp;&#10;&#13;"`:  `" a&\n\r"`,
		`type="binary" default="AQI="`:               `"AQI="`,
		`type="Team" default="blue"`:                 `"blue"`,
		`type="vec3" default="1 2.5 -3"`:             `[1,2.5,-3]`,
		`type="vec2" default="[1, 2]"`:               `[1,2]`,
		`type="float64" default="0.1" min="-1e-300"`: `0.1`,
		`type="Item"`:                                `{"name":"","count":1}`,
		`type="any"`:                                 `null`,
	} {
		first := parse(t, shared+message(field(attributes)))
		for _, s := range []*Schema{first, reparse(t, first)} {
			m := s.Type("s.M").Body
			canonical, err := validate(t, m, []byte{abi.FixArray})
			if got := string(m.ToJSON(nil, canonical)); err != nil || got != `{"f":`+want+`}` {
				t.Errorf("%s: got %s, %v; want %s", attributes, got, err, want)
			}
		}
	}
}

func TestRetiredFieldBecomesItsDefault(t *testing.T) {
	s := body(t, "", field(`type="uint8" default="7" retired="true"`))
	for _, input := range []string{"91 01", "91 ca7fc00000", "81 a166 92c0a1ff", "90"} {
		if got, err := validate(t, s, unhex(t, input)); err != nil || !bytes.Equal(got, unhex(t, "dc0001 cc07")) {
			t.Errorf("%s gives %x, %v", input, got, err)
		}
	}
	_, err := validate(t, s, unhex(t, "91 a5"))
	wantError(t, err, "f: |cut short")
}

func TestValidateNextLeavesTheRest(t *testing.T) {
	src := append([]byte{5}, make([]byte, MaxCanonicalBytes)...)
	out, rest, err := shape(t, `type="uint8"`).ValidateNext(nil, src)
	if err != nil || !bytes.Equal(out, []byte{abi.Uint8, 5}) || len(rest) != MaxCanonicalBytes {
		t.Errorf("got %x, %d left, %v", out, len(rest), err)
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSmallInputCannotExpandWithoutBound(t *testing.T) {
	const n = 100_000
	fat := `<struct name="Fat">` + field(`type="string" length="60000" default="`+strings.Repeat("x", 60000)+`"`) + `</struct>`
	list, pairs := abi.Append32([]byte{0x91}, abi.Array32, n), abi.Append32([]byte{0x91}, abi.Map32, n)
	for i := range uint32(n) {
		list, pairs = append(list, abi.FixArray), append(abi.Append32(pairs, abi.Uint32, i), abi.FixArray)
	}
	for attributes, input := range map[string][]byte{
		`type="list" of="Fat" length="100000"`:          list,
		`type="map" key="int" of="Fat" length="100000"`: pairs,
		`type="list" of="int" length="1000000"`:         append(abi.Append32([]byte{0x91}, abi.Array32, 1e6), make([]byte, 1e6)...),
		`type="any"`:                                    abi.AppendBinary([]byte{0x91}, make([]byte, MaxCanonicalBytes)),
	} {
		s := body(t, fat, field(attributes))
		var err error
		if spent := allocatedBy(func() { _, err = s.Validate(nil, input) }); spent > 8*MaxCanonicalBytes {
			t.Errorf("%s: allocated %d bytes", attributes, spent)
		}
		wantError(t, err, "more than 4194304 bytes")
	}
}

func TestEveryByteOfAStringIsChecked(t *testing.T) {
	s := shape(t, `type="string"`)
	for length := range longestUsualString + 8 {
		text := strings.Repeat("0123456789abcdefg", 5)[:length]
		if got, err := validate(t, s, appendShortString(nil, text)); err != nil || !bytes.Equal(got, abi.AppendString(nil, text)) {
			t.Fatalf("%q gives %q, %v", text, got, err)
		}
		for i := range length {
			_, err := validate(t, s, appendShortString(nil, text[:i]+"\x80"+text[i+1:]))
			wantError(t, err, "not valid UTF-8")
		}
	}
}
