package sandbox

import (
	"log/slog"
	"os"
	"testing"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

func TestARestartCompilesOnlyWhatChangedHoweverManyPluginsRun(t *testing.T) {
	const plugins = 10
	dir := t.TempDir()
	version := func(n int) []byte { return tiny(asm.Const(n) + asm.Drop).Bytes() }
	// run starts a server whose first plugin is new, and then reloads that one many times.
	run := func(first int) (compiled int) {
		s, err := New(Limits{CacheBytes: 1}, dir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		cached := map[string]bool{}
		for _, f := range s.cache.files() {
			cached[f.path] = true
		}
		resume := s.PutOffTrimming()
		changing := compile(t, s, version(first))
		for i := range plugins - 1 {
			before := len(s.cache.files())
			m := compile(t, s, version(i))
			if !cached[m.cacheFile] || len(s.cache.files()) != before {
				compiled++
			}
		}
		resume()
		equal(t, len(s.cache.files()), plugins)
		for i := range 2 * plugins {
			changing.Close()
			changing = compile(t, s, version(first+1+i))
		}
		notes, err := os.ReadDir(s.cache.notes)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, len(s.cache.files()), plugins)
		equal(t, len(notes), plugins)
		return compiled
	}
	equal(t, run(100), plugins-1)
	equal(t, run(200), 0)
	equal(t, run(300), 0)
}
