package wholefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestOnlyWriteReplacesAndNothingIsLeftBeside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "file")
	for _, step := range []struct {
		put        func(string, []byte) error
		text, want string
		err        error
	}{
		{Create, "first", "first", nil},
		{Create, "second", "first", fs.ErrExist},
		{Write, "third", "third", nil},
	} {
		err := step.put(path, []byte(step.text))
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(filepath.Dir(path))
		if !errors.Is(err, step.err) || string(got) != step.want || len(entries) != 1 {
			t.Fatalf("after %q: %v, the file has %q, and its folder %v", step.text, err, got, entries)
		}
	}
	for _, private := range []string{path, filepath.Dir(path)} {
		if info, err := os.Stat(private); err != nil || runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
			t.Errorf("%s is %v: %v", private, info, err)
		}
	}
}
