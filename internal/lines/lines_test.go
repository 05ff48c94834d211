package lines

import (
	"strings"
	"testing"
)

func TestABadLineNamesItsCauseAndTheNextIsRead(t *testing.T) {
	for bad, want := range map[string]string{
		"{\"type\":\"a.B\",\"account\":\"Jos\xe9\"}": "not UTF-8",
		"{\x00\"\x00":                   "not UTF-8",
		`{“type”:“a.B”}`:                "U+201C",
		"{\"type\":\u00a0\"a.B\"}":      "U+00A0",
		strings.Repeat("[", 100_000):    "depth",
		strings.Repeat("x", MaxBytes+1): "longer than 16777216 bytes",
	} {
		var problems []error
		var last Line
		err := Read(strings.NewReader(bad+"\r\n \r\n\ufeff"+`{"type":"a.B","account":"José"} `), func(_ int, line Line, err error) error {
			problems, last = append(problems, err), line
			return nil
		})
		if err != nil || len(problems) != 2 || problems[0] == nil || !strings.Contains(problems[0].Error(), want) || problems[1] != nil || last.Account != "José" {
			t.Errorf("%.40q gave %v, %v and %+v; want %s", bad, err, problems, last, want)
		}
	}
}
