package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadStopsAtTheLimit(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "Mes jeux é")
	for _, size := range []int{0, limit, limit + 1} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		content, err := Read(path, limit)
		if size <= limit && (err != nil || len(content) != size) {
			t.Errorf("%d bytes gave %d and %v", size, len(content), err)
		}
		if size > limit && (!errors.Is(err, ErrTooLarge) || err.Error() != path+": the file is over the limit of 1 MiB") {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}

func TestReadStopsInAFileWithNoEnd(t *testing.T) {
	if _, err := os.Stat("/dev/zero"); err != nil {
		t.Skip("this system has no /dev/zero")
	}
	if _, err := Read("/dev/zero", 100); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestText(t *testing.T) {
	if text, err := Text("f", []byte("\ufeffé\r\n日本")); err != nil || string(text) != "é\r\n日本" {
		t.Errorf("got %q and %v", text, err)
	}
	for content, want := range map[string]string{
		"\xff\xfea\x00": "f:1: the text is not UTF-8 (it is UTF-16)",
		"\xfe\xff\x00a": "f:1: the text is not UTF-8 (it is UTF-16)",
		"a\nb\x00":      "f:2: the text is not UTF-8;",
		"\n\nJos\xe9":   "f:3: the text is not UTF-8;",
	} {
		if _, err := Text("f", []byte(content)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}
