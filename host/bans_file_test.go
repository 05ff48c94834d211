package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABansFileEditedByHand(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bans.json")
	read := func(text string) (list map[string]ban, err error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err = readJSON(path, &list)
		return list, err
	}
	if list, err := read("\ufeff{\r\n\"José\": {\"reason\": \"spam\"}\r\n}\r\n\r\n"); err != nil || list["José"].Reason != "spam" {
		t.Errorf("got %v and %v", list, err)
	}
	for text, want := range map[string]string{
		"{\n\"Jos\xe9\": {}}": "bans.json:2: the text is not UTF-8",
		"{\n“eve”: {}}":       "bans.json:2: this is not valid JSON: U+201C",
		"{\n\"eve\": {},\n}":  "bans.json:3: this is not valid JSON",
		"":                    "bans.json:1: this is not valid JSON",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
