// Package wasmtest builds this module's plugins for tests. It imports sdk/gen.
package wasmtest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/thwonk-host/thwonk/sdk/gen"
)

var built sync.Map

// Root returns the module's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Build compiles the plugin in pkg, a folder below Root, once per process.
// Callers must not change the result.
func Build(t testing.TB, pkg string, ldflags ...string) []byte {
	t.Helper()
	flags := "-ldflags=" + strings.Join(ldflags, " ")
	build, _ := built.LoadOrStore(pkg+flags, sync.OnceValues(func() ([]byte, error) {
		out := filepath.Join(t.TempDir(), "plugin.wasm")
		if err := gen.Build(filepath.Join(Root(), pkg), out, flags); err != nil {
			return nil, err
		}
		return os.ReadFile(out)
	}))
	wasm, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}
