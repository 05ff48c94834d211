package loader

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
	"github.com/thwonk-host/thwonk/internal/logtest"
)

// wasm is a plugin that describes itself and does nothing else.
func wasm(name, version, types string, listensTo ...string) []byte {
	manifest := abi.Manifest{Name: name, Version: version}
	if types != "" {
		manifest.Schema = "<schema>" + types + "</schema>"
	}
	for _, typ := range listensTo {
		manifest.Listeners = append(manifest.Listeners, abi.Listener{Name: typ, Type: typ})
	}
	encoded := manifest.Encode()
	return asm.Module{
		Imports: []asm.Import{{Module: abi.ImportModule, Name: abi.ImportRefuel}},
		Funcs: []asm.Func{
			{Export: abi.ExportDescribe, Results: asm.I64, Body: asm.Const64(int64(len(encoded)))},
			{Export: abi.ExportReserve, Params: asm.I32, Results: asm.I32, Body: asm.Const(1024)},
			{Export: abi.ExportHandle, Params: asm.I32 + asm.I32 + asm.I32, Results: asm.I64, Body: asm.Const64(0)},
		},
		Pages: 16,
		Data:  string(encoded),
	}.Bytes()
}

const hit = `<message name="Hit"><field name="n" type="int"/></message>`

type folder struct {
	*testing.T
	dir, lastGood string
	loader        *Loader
	stop          func()

	log logtest.Buffer
}

func newFolder(t *testing.T) *folder {
	f := &folder{T: t, dir: filepath.Join(t.TempDir(), "my plugins"), lastGood: t.TempDir(), stop: func() {}}
	f.must(os.Mkdir(f.dir, 0o755))
	t.Cleanup(func() { f.stop() })
	return f
}

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) write(name string, content []byte) {
	f.Helper()
	f.must(os.WriteFile(f.path(name), content, 0o644))
}

// start loads the folder, as a new server would.
func (f *folder) start() (err error) {
	f.stop()
	log := slog.New(slog.NewTextHandler(&f.log, nil))
	box, err := sandbox.New(sandbox.Limits{}, "", log)
	f.must(err)
	engine, err := dispatch.New(dispatch.Config{Workers: 2, Log: log})
	f.must(err)
	f.stop = func() { engine.Close(); box.Close() }
	f.loader, err = Load(Config{Dir: f.dir, LastGoodDir: f.lastGood, MaxFileBytes: 1 << 20, Engine: engine, Sandbox: box, Log: log})
	return err
}

func (f *folder) watch(watch func(*Loader, context.Context)) {
	f.must(f.start())
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { watch(f.loader, ctx) })
	f.Cleanup(func() { cancel(); watching.Wait() })
}

func (f *folder) state() string {
	var lines []string
	for _, s := range f.loader.Status() {
		lines = append(lines, strings.Join(strings.Fields(s.File+" "+s.Version+" "+s.State), " "))
	}
	return strings.Join(lines, "; ")
}

// await waits for the watcher to reach a state.
func (f *folder) await(state string) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); f.state() != state; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("the state is %q, want %q\n%s", f.state(), state, f.log.String())
		}
	}
}

// want scans once and checks the state, and what the log says.
func (f *folder) want(state string, logged ...string) {
	f.Helper()
	if f.loader.refresh(nil); f.state() != state {
		f.Fatalf("the state is %q, want %q\n%s", f.state(), state, f.log.String())
	}
	for _, part := range logged {
		if !strings.Contains(f.log.String(), part) {
			f.Fatalf("the log lacks %q:\n%s", part, f.log.String())
		}
	}
}

// remove takes a file away as if its grace had passed.
func (f *folder) remove(name string) {
	f.must(os.Remove(f.path(name)))
	f.loader.refresh(nil)
	if s := f.loader.sources[name]; s != nil {
		s.goneAt = s.goneAt.Add(-removalGrace)
	}
}

func TestEveryWayOfReplacingAFileIsOneReload(t *testing.T) {
	v2 := wasm("a", "2", "")
	for name, replace := range map[string]func(f *folder){
		"written in place": func(f *folder) { f.write("a.wasm", v2) },
		"renamed over": func(f *folder) {
			f.write("a.tmp", v2)
			f.must(os.Rename(f.path("a.tmp"), f.path("a.wasm")))
		},
		"removed first": func(f *folder) {
			f.must(os.Remove(f.path("a.wasm")))
			time.Sleep(4 * settleTime)
			f.write("a.wasm", v2)
		},
		"written in two halves": func(f *folder) {
			f.write("a.wasm", v2[:len(v2)/2])
			f.await("a.wasm 1 stale")
			f.write("a.wasm", v2)
		},
		"folder made anew": func(f *folder) {
			f.must(os.RemoveAll(f.dir))
			time.Sleep(4 * settleTime)
			f.must(os.Mkdir(f.dir, 0o755))
			f.write("a.wasm", v2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			f.write("a.wasm", wasm("a", "1", ""))
			f.watch((*Loader).Watch)
			replace(f)
			f.await("a.wasm 2 running")
			if log := f.log.String(); strings.Count(log, "reloaded") != 1 || strings.Contains(log, "unloaded") {
				t.Errorf("want one reload and no unload:\n%s", log)
			}
			f.write("b.wasm", wasm("b", "1", ""))
			f.must(os.Remove(f.path("a.wasm")))
			f.await("b.wasm 1 running")
		})
	}
}

// Kubernetes swaps a link to a hidden folder, and no event names the file.
func TestConfigMapSwap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	t.Parallel()
	f := newFolder(t)
	publish := func(version string) {
		f.must(os.Mkdir(f.path(".."+version), 0o755))
		f.write(".."+version+"/a.wasm", wasm("a", version, ""))
		f.must(os.Symlink(".."+version, f.path("..next")))
		f.must(os.Rename(f.path("..next"), f.path("..data")))
	}
	publish("1")
	f.must(os.Symlink("..data/a.wasm", f.path("a.wasm")))
	f.watch((*Loader).Watch)
	publish("2")
	f.await("a.wasm 2 running")
}

func TestChangesAreFoundWithNoEventsOrAnOverflow(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("a.wasm", wasm("a", "1", ""))
	failures := make(chan error)
	f.watch(func(l *Loader, ctx context.Context) { l.follow(ctx, nil, failures, func() {}) })
	failures <- fsnotify.ErrEventOverflow
	before, err := os.Stat(f.path("a.wasm"))
	f.must(err)
	// The same size and time, as a coarse clock would give.
	f.write("a.wasm", wasm("a", "2", ""))
	f.must(os.Chtimes(f.path("a.wasm"), before.ModTime(), before.ModTime()))
	f.await("a.wasm 2 running")
}

func TestBadBuildsLeaveTheOldVersionRunning(t *testing.T) {
	f := newFolder(t)
	f.write("a.wasm", wasm("a", "1", hit))
	f.must(f.start())
	for want, content := range map[string][]byte{
		"truncated":         {},
		"not a WebAssembly": []byte("#!/bin/sh\necho hello\n"),
		"module_mib":        make([]byte, 2<<20),
		"a.Hit.n":           wasm("a", "2", strings.Replace(hit, "int", "string", 1)),
		"integer":           wasm("a", "2", strings.Replace(hit, "int", "integer", 1)),
		"cannot be guarded": wasm("a", "2", hit, "thwonk.Tick"),
	} {
		f.write("a.wasm", content)
		f.want("a.wasm 1 stale", want)
	}
	f.write("a.wasm", wasm("a", "3", hit+`<message name="More"/>`))
	f.want("a.wasm 3 running")
	f.write("a.wasm", wasm("a", "1", hit))
	f.want("a.wasm 1 running")
	reloads := strings.Count(f.log.String(), "reloaded")
	f.write("a.wasm", wasm("a", "1", hit))
	if f.want("a.wasm 1 running"); strings.Count(f.log.String(), "reloaded") != reloads {
		t.Error("the same content was loaded again")
	}
}

func TestPluginWaitsForItsTypes(t *testing.T) {
	f := newFolder(t)
	f.write("a.wasm", wasm("a", "1", hit, "b.Hit"))
	f.write("c.wasm", wasm("c", "1", "", "a.Hit", "extra.Hit"))
	f.must(f.start())
	f.want("a.wasm waiting; c.wasm waiting", "it needs b.Hit, which nothing has declared yet")
	f.write("b.wasm", wasm("b", "1", hit, "a.Hit"))
	f.want("a.wasm 1 running; b.wasm 1 running; c.wasm waiting")
	f.write("extra.xml", []byte("\ufeff<schema name='extra'>\r\n"+hit+"</schema>"))
	f.want("a.wasm 1 running; b.wasm 1 running; c.wasm 1 running; extra.xml running")
	f.write("c.wasm", wasm("c", "2", "", "extra.Later"))
	f.remove("b.wasm")
	f.want("a.wasm 1 running; c.wasm 1 stale; extra.xml running")
}

func TestPluginsThatNeedEachOtherLoadBesideABadOne(t *testing.T) {
	f := newFolder(t)
	f.write("z.wasm", wasm("z", "1", hit))
	f.must(f.start())
	f.write("z.wasm", wasm("z", "2", `<message name="Other"/>`))
	f.write("a.wasm", wasm("a", "1", hit, "b.Hit"))
	f.write("b.wasm", wasm("b", "1", hit, "a.Hit"))
	f.want("a.wasm 1 running; b.wasm 1 running; z.wasm 1 stale")
}

func TestTwoFilesThatClaimOneName(t *testing.T) {
	const both = "a.wasm and copy.wasm both claim the name a"
	f := newFolder(t)
	f.write("a.wasm", wasm("a", "1", ""))
	f.write("copy.wasm", wasm("a", "2", ""))
	if err := f.start(); err == nil || !strings.Contains(err.Error(), both) {
		t.Fatalf("started with the error %v", err)
	}
	f.must(os.Remove(f.path("copy.wasm")))
	f.must(f.start())
	f.write("copy.wasm", wasm("a", "2", ""))
	f.want("a.wasm 1 running; copy.wasm refused", both)
	f.write("a.wasm", wasm("a", "3", ""))
	f.want("a.wasm 3 running; copy.wasm refused")
	f.must(os.Remove(f.path("a.wasm")))
	f.want("copy.wasm 2 running")
}

func TestStartFallsBackOrRefuses(t *testing.T) {
	f := newFolder(t)
	f.write("guard.wasm", []byte("broken"))
	if err := f.start(); err == nil || !strings.Contains(err.Error(), "guard.wasm") {
		t.Fatalf("started with the error %v", err)
	}
	f.write("guard.wasm", wasm("guard", "1", hit))
	f.write("user.wasm", wasm("user", "1", "", "guard.Hit"))
	f.must(f.start())

	f.write("guard.wasm", []byte("broken"))
	f.must(f.start())
	f.want("guard.wasm 1 stale; user.wasm 1 running", "old_version_runs=true")
	f.write("guard.wasm", wasm("guard", "2", hit))
	f.want("guard.wasm 2 running; user.wasm 1 running")

	f.remove("guard.wasm")
	f.want("user.wasm 1 running")
	f.write("guard.wasm", []byte("broken"))
	if err := f.start(); err == nil {
		t.Fatal("a plugin that had been removed came back from its copy")
	}
}

func TestMemoryLevelsOffOverFiveHundredLoads(t *testing.T) {
	f := newFolder(t)
	f.lastGood = ""
	f.must(f.start())
	heap := func(loads int) uint64 {
		for i := range loads {
			f.write("a.wasm", wasm("a", fmt.Sprint(i), hit, "a.Hit"))
			f.want(fmt.Sprint("a.wasm ", i, " running"))
			f.remove("a.wasm")
			f.want("")
		}
		f.log.Take()
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if early, late := heap(50), heap(450); late > early+128<<10 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}
