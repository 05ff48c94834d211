package sandbox

import (
	"crypto/sha256"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

func edition(n int) []byte { return tiny(asm.Const(n) + asm.Drop).Bytes() }

// cramped returns a sandbox whose cache keeps only what is in use.
func cramped(t *testing.T, dir string) *Sandbox {
	s, err := New(Limits{CacheBytes: 1}, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func cached(s *Sandbox) int {
	files, _ := filepath.Glob(filepath.Join(s.cache.dir, "*", "*", "*"))
	return len(files)
}

func TestARestartCompilesOnlyWhatChangedHoweverManyPluginsRun(t *testing.T) {
	const plugins = 10
	dir := t.TempDir()
	// run starts a server whose first plugin is new, and then reloads that one many times.
	run := func(first int) (compiled int) {
		s := cramped(t, dir)
		defer s.Close()
		resume := s.PutOffTrimming()
		changing := compile(t, s, edition(first))
		before := cached(s)
		for i := range plugins - 1 {
			compile(t, s, edition(i))
		}
		compiled = cached(s) - before
		resume()
		equal(t, cached(s), plugins)
		for i := range 2 * plugins {
			changing.Close()
			changing = compile(t, s, edition(first+1+i))
		}
		folders, _ := os.ReadDir(s.cache.dir)
		equal(t, cached(s), plugins)
		equal(t, len(folders), plugins)
		return compiled
	}
	equal(t, run(100), plugins-1)
	equal(t, run(200), 0)
	equal(t, run(300), 0)
}

func TestCachedCodeDoesNotWaitForTheCompiler(t *testing.T) {
	dir := t.TempDir()
	compile(t, cramped(t, dir), edition(1))
	s := cramped(t, dir)
	s.compiling.Lock()
	defer s.compiling.Unlock()
	start(t, compile(t, s, edition(1))).run("run", "")
}

func TestPluginsLoadSideBySideAndTwinsShareTheirCode(t *testing.T) {
	const editions = 3
	dir := t.TempDir()
	for range 2 {
		s := cramped(t, dir)
		resume := s.PutOffTrimming()
		var loading sync.WaitGroup
		for i := range 4 * editions {
			loading.Go(func() {
				if _, err := s.Compile(edition(i % editions)); err != nil {
					t.Error(err)
				}
			})
		}
		loading.Wait()
		resume()
		equal(t, len(s.code), editions)
		equal(t, cached(s), editions)
		s.Close()
		equal(t, len(s.code), 0)
	}
}

func TestTrimmingSparesWhatAnotherProcessIsCompiling(t *testing.T) {
	s := cramped(t, t.TempDir())
	for name, modified := range map[string]time.Time{"busy": time.Now().Add(time.Hour), "abandoned": time.Now().Add(-time.Hour)} {
		file := filepath.Join(s.cache.dir, name, "wazero", "code.1.tmp")
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte("half"), 0o600); err != nil {
			t.Fatal(err)
		}
		for path := file; path != s.cache.dir; path = filepath.Dir(path) {
			equal(t, os.Chtimes(path, modified, modified), nil)
		}
	}
	s.trimCache()
	equal(t, s.cache.entry("busy").bytes, 4)
	equal(t, s.cache.entry("abandoned").bytes, 0)
}

func TestTheCacheCanBeDeletedWhileItIsInUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	s := cramped(t, dir)
	equal(t, os.RemoveAll(dir), nil)
	compile(t, s, edition(1))
	equal(t, cached(s), 1)
}

func TestAModuleIsMeteredAgainOnlyIfItsCopyIsDamaged(t *testing.T) {
	s, wasm := cramped(t, t.TempDir()), edition(1)
	metered := 0
	load := func() {
		instrument, err := prepare(wasm, s.limits)
		equal(t, err, nil)
		m, err := s.compile(wasm, func() ([]byte, error) { metered++; return instrument() })
		equal(t, err, nil)
		start(t, m).Close()
		m.Close()
	}
	load()
	load()
	equal(t, metered, 1)
	path := filepath.Join(s.cache.dir, entryName(wasm), meteredFile)
	whole, err := os.ReadFile(path)
	equal(t, err, nil)
	for i, damaged := range [][]byte{nil, whole[:len(whole)-1], append(whole[:sha256.Size:sha256.Size], wasm...)} {
		equal(t, os.WriteFile(path, damaged, 0o600), nil)
		load()
		load()
		equal(t, metered, 2+i)
	}
}
