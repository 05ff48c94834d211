package loader

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
)

func (f *folder) wantFiles(names string, game []byte) {
	f.Helper()
	entries, err := os.ReadDir(f.dir)
	f.must(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if code, _ := os.ReadFile(f.path("game.wasm")); strings.Join(got, " ") != names || !bytes.Equal(code, game) {
		f.Fatalf("the folder has %q, want %q; game.wasm is as expected: %v", got, names, bytes.Equal(code, game))
	}
}

func TestARefusedUploadChangesNothing(t *testing.T) {
	f, one := newFolder(t), wasm("game", "1", hit)
	f.write("game.wasm", one)
	f.must(f.start())
	for _, bad := range []struct {
		name, want string
		code       []byte
	}{
		{"game.wasm", "game.wasm", []byte("not wasm")},
		{"game.wasm", "game.wasm", nil},
		{"game.wasm", "Hit", wasm("game", "2", strings.Replace(hit, "int", "string", 1))},
		{"game.wasm", "runs game", wasm("chat", "1", "")},
		{"other.wasm", "both claim", wasm("game", "2", hit)},
		{"GAME.wasm", "has game.wasm already", wasm("chat", "1", "")},
		{"mod.wasm", "it needs far.Hit", wasm("mod", "1", "", "far.Hit")},
		{"types.xml", "types.xml", []byte("<schema")},
	} {
		if err := f.loader.Upload(bad.name, bad.code); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("got %v, want a refusal with %q", err, bad.want)
		}
		f.want("game.wasm 1 running")
		f.wantFiles("game.wasm", one)
	}
	for _, name := range []string{"", "../game.wasm", "a/b.wasm", `a\b.wasm`, ".game.wasm", "game.toml", "game.wasm\n", strings.Repeat("a", 96) + ".wasm"} {
		if CheckFileName(name) == nil || f.loader.Upload(name, one) == nil {
			t.Errorf("%q passes for a file's name", name)
		}
	}
}

func TestARollbackOutlastsScansAndRestarts(t *testing.T) {
	const settings = `<struct name="Settings"><field name="speed" type="int"/></struct>`
	f, one, two := newFolder(t), wasm("game", "1", hit+settings), wasm("game", "2", hit+settings+`<message name="Miss"/>`)
	f.must(f.start())
	f.must(f.loader.Upload("game.wasm", one))
	if err := f.loader.RollBack("game.wasm"); !errors.Is(err, ErrRefused) || f.loader.Status()[0].CanRollBack {
		t.Errorf("a first version was rolled back: %v", err)
	}
	f.write("game.wasm", two)
	f.write("game.toml", []byte("speed = 2"))
	f.want("game.wasm 2 running")
	// A restart must not take the running version for the previous one.
	f.must(f.start())
	if !f.loader.Status()[0].CanRollBack {
		t.Error("the status offers no rollback")
	}
	f.must(f.loader.RollBack("game.wasm"))
	f.wantFiles("game.wasm", one)
	f.want("game.wasm 1 running")
	if n := strings.Count(f.log.String(), "plugin reloaded"); n != 2 {
		t.Errorf("there were %d reloads:\n%s", n, f.log.String())
	}
	f.must(f.start())
	f.want("game.wasm 1 running")

	f.must(f.loader.RollBack("game.wasm"))
	f.want("game.wasm 2 running")
	if text, _ := os.ReadFile(f.path("game.toml")); string(text) != "speed = 2" {
		t.Errorf("the settings came back as %q", text)
	}
	stat, err := os.Stat(f.path("game.toml"))
	if f.must(err); runtime.GOOS != "windows" && stat.Mode().Perm() != 0o600 {
		t.Errorf("the settings came back with the mode %v", stat.Mode())
	}

	f.write("game.wasm", []byte("broken"))
	f.want("game.wasm 2 stale")
	f.must(f.loader.RollBack("game.wasm"))
	f.want("game.wasm 2 running")
	f.wantFiles("game.toml game.wasm", two)
	f.must(f.loader.RollBack("game.wasm"))
	f.want("game.wasm 1 running")

	f.remove("game.wasm")
	f.want("")
	if left, _ := os.ReadDir(f.lastGood); len(left) > 0 {
		t.Errorf("%v outlasts its file", left)
	}
}
