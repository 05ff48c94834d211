package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func probeFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "probe.wasm")
	if err := os.WriteFile(path, wasmtest.Build(t, probe), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func check(t testing.TB, path string) {
	t.Helper()
	if _, err := host.Check(path, host.Limits{StartDeadlineMS: 60_000}); err != nil {
		t.Fatal(err)
	}
}

func cacheUnder(t testing.TB, dir string) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, dir)
	}
}

func TestCheckKeepsCompiledCodeWhereItCan(t *testing.T) {
	path := probeFile(t)
	cacheUnder(t, t.TempDir())
	check(t, path)
	dir, _ := os.UserCacheDir()
	if files, err := filepath.Glob(filepath.Join(dir, "thwonk", "compiled", "*", "*", "*")); len(files) == 0 {
		t.Errorf("nothing was kept under %s: %v", dir, err)
	}
	// No folder can be made under a file.
	cacheUnder(t, path)
	check(t, path)
}

// BenchmarkCheckAgain vets a plugin that has been compiled before.
func BenchmarkCheckAgain(b *testing.B) {
	path := probeFile(b)
	cacheUnder(b, b.TempDir())
	check(b, path)
	for b.Loop() {
		check(b, path)
	}
}
