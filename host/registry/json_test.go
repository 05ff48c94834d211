package registry

import (
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	for _, c := range [][3]string{
		{`type="uint64"`, `18446744073709551615`, ""},
		{`type="int"`, `-9223372036854775808`, ""},
		{`type="int"`, `9007199254740993`, ""},
		{`type="int"`, " 1e3\r\n", `1000`},
		{`type="float32"`, `0.1`, ""},
		{`type="float32"`, `16777217`, `16777216`},
		{`type="float64"`, `1e+21`, ""},
		{`type="string"`, `"<&>é\/\ud83d\ude00"`, `"<&>é/😀"`},
		{`type="string"`, "\"\\u001b\\n\x7f\u009b\u2028\\\"\\\\\"", `"\u001b\n\u007f\u009b\u2028\"\\"`},
		{`type="binary"`, `"\/\/8="`, `"//8="`},
		{`type="Team"`, `1`, `"blue"`},
		{`type="vec2"`, `[1.5,-2]`, ""},
		{`type="list" of="Item"`, `[null, {"count": 2, "label": "a"}, ["b"]]`, `[{"name":"","count":1},{"name":"a","count":2},{"name":"b","count":1}]`},
		{`type="Item"`, " ", `{"name":"","count":1}`},
		{`type="list" of="int"`, `null`, `[]`},
		{`type="map" key="int" of="binary"`, `{"10":"","-2":"AA==","9":null}`, `{"-2":"AA==","9":"","10":""}`},
		{`type="map" key="string" of="bool"`, `{"1":true,"[":false}`, ""},
		{`type="map" key="Team" of="int"`, `{"blue":1,"0":2}`, `{"red":2,"blue":1}`},
		{`type="any"`, `{"b":[1,-2.5,null,{},[]],"a":18446744073709551615}`, ""},
	} {
		s, want := shape(t, c[0]), c[2]
		if want == "" {
			want = c[1]
		}
		canonical, err := s.FromJSON([]byte("ab"), []byte(c[1]))
		if err != nil || string(canonical[:2]) != "ab" {
			t.Errorf("%s: %q, %v", c[1], canonical, err)
		} else if got := string(s.ToJSON(nil, canonical[2:])); got != want {
			t.Errorf("%s gives %s, want %s", c[1], got, want)
		}
	}
}

func TestJSONErrors(t *testing.T) {
	for _, c := range [][3]string{
		{`type="int"`, ``, "malformed JSON at byte 0"},
		{`type="int"`, `1 2`, "malformed JSON at byte 3"},
		{`type="int"`, `"1"`, "expected an integer, got a string"},
		{`type="int"`, `1.5`, "not a whole number"},
		{`type="int"`, `-9223372036854775809`, "not an integer in plain digits from -9223372036854775808"},
		{`type="int"`, `9007199254740993.0`, "plain digits"},
		{`type="uint64"`, `18446744073709551616`, "to 18446744073709551615"},
		{`type="float32"`, `1e39`, "outside the range"},
		{`type="any"`, `[1e999]`, `[0]: "1e999" is too large`},
		{`type="string"`, "\"\xff\"", "not valid UTF-8"},
		{`type="string"`, `"\ud83d"`, "half of a surrogate pair"},
		{`type="string"`, `"\ud83d\n"`, "half of a surrogate pair"},
		{`type="map" key="int" of="binary"`, `{"7":"a"}`, `[7]: "a" is not base64`},
		{`type="map" key="int" of="int"`, `{"x":1}`, "in a key, expected an integer"},
		{`type="Item"`, `{"cuont":1}`, `did you mean "count"?`},
		{`type="Item"`, `{"count":1,"count":2}`, "count: the field is given twice"},
		{`type="Item"`, `{"count":1e99}`, "count: "},
		{`type="any"`, strings.Repeat("[", 40) + strings.Repeat("]", 40), "more than 32 deep"},
		{`type="any"`, strings.Repeat(" ", maxJSONBytes+1), "the limit is 8388608"},
	} {
		_, err := shape(t, c[0]).FromJSON(nil, []byte(c[1]))
		wantError(t, err, c[2])
	}
}

func TestJSONOfWhatItHasNoWordFor(t *testing.T) {
	if got, want := string(anyShape.ToJSON(nil, unhex(t, "82 ff c401ff 02 d40507"))), `{"-1":"/w==","2":{"ext":5,"data":"Bw=="}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
