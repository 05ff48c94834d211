package tomlfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := map[string]any{"a": int64(1), "été": map[string]any{"b": []any{map[string]any{"c": "“日本”"}}}}
	clean := "a = 1\n[\"été\"]\nb = [{ c = \"“日本”\" }] # é\n"
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \t\r\n\r\n  ")} {
		if got, err := Parse("f", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v and %v", text, got, err)
		}
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"\xff\xfea\x00", "it is UTF-16"},
		{"\na = \"caf\xe9\"", "f:2: the text is not UTF-8"},
		{"a = 1\r\nb = “x”", "f:2: this is not valid TOML: U+201C"},
		{"a\u00a0= 1", "U+00A0"},
		{"[rule.été]", "U+00E9 'é' may stand only between straight quotes"},
		{`a = "C:\Users\ada"`, "Windows path"},
		{`a = "C:\games"`, "Windows path"},
		{"a = [\n", "not valid TOML"},
		{numbered("k%d = 1\n", 2*maxKeys), "f:20001: there are more than 20000 keys in one table"},
		{"a = [{" + numbered("k%d = 1,", 2*maxKeys) + "}]", "f:1: there are more than 20000 keys in one table"},
		{numbered("[t.k%d]\n", 2*maxKeys), "f:20001: there are more than 20000 [headers]"},
		{"a" + strings.Repeat(".a", 1000) + " = 1", "f:1: a key has more than 32 parts"},
		{"a = " + strings.Repeat("[", 100_000), "nested"},
	} {
		if _, err := Parse("f", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gave %v, want %s", c.text, err, c.want)
		}
	}
}

func TestTwiceTheMostAchievementsAreWithinTheCounts(t *testing.T) {
	if err := checkCounts([]byte(numbered("[achievement.a%d]\non = 'x'\ntiers = [{ goal = 1 }, { goal = 2 }]\n", maxKeys))); err != nil {
		t.Error(err)
	}
}
