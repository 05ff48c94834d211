package sandbox

import (
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/thwonk-host/thwonk/abi"
	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func TestCompileExplainsWhatIsWrong(t *testing.T) {
	s := newSandbox(t, Limits{ModuleBytes: 1 << 20})
	for want, change := range map[string]func(*asm.Module){
		"ABI version 7 and this host has version 1":  func(m *asm.Module) { m.Imports[0].Module, m.Funcs[2].Export = "thwonk_v7", "" },
		"not a Thwonk plugin":                        func(m *asm.Module) { m.Funcs[0].Export = "" },
		`imports "env.\x1bexchange", which the host`: func(m *asm.Module) { m.Imports[1].Module, m.Imports[1].Name = "env", "\x1bexchange" },
		"refuel is (i32) -> (); it must be () -> ()": func(m *asm.Module) { m.Imports[0].Params = asm.I32 },
		"does not import thwonk_v1.refuel":           func(m *asm.Module) { m.Imports[0] = m.Imports[1] },
		"thwonk_reserve is () -> (i32); it must be":  func(m *asm.Module) { m.Funcs[1].Params = "" },
		"_initialize is () -> (i32); it must be":     func(m *asm.Module) { m.Funcs = append(m.Funcs, asm.Func{Export: "_initialize", Results: asm.I32}) },
		"of memory; the limit is 64 MiB":             func(m *asm.Module) { m.Pages = 1025 },
		"the limit is 1 MiB":                         func(m *asm.Module) { m.Data += strings.Repeat("x", 1<<20) },
		"does not compile":                           func(m *asm.Module) { m.Funcs[0].Body = "" },
		"manifest":                                   func(m *asm.Module) { m.Data = "" },
		"outside its memory":                         func(m *asm.Module) { m.Funcs[0].Body = asm.Const64(-1) },
		"could not start":                            func(m *asm.Module) { m.Pages, m.Data = 1, strings.Repeat("x", pageBytes+1) },
	} {
		_, err := s.Compile(changed(tiny(""), change).Bytes())
		wantError(t, err, want)
	}
	equal(t, len(s.modules), 0)
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	s, wasm := newSandbox(t, Limits{}), tiny("").Bytes()
	for size := range len(wasm) {
		if _, err := s.Compile(wasm[:size]); err == nil {
			t.Errorf("%d of %d bytes were accepted", size, len(wasm))
		}
	}
	wasm = wasmtest.Build(t, labPackage)
	_, err := s.Compile(wasm[:len(wasm)/2])
	wantError(t, err, "truncated")
}

func TestGoCommandIsRefusedWithTheCure(t *testing.T) {
	out := filepath.Join(t.TempDir(), "command.wasm")
	build := exec.Command("go", "build", "-o", out, "./"+labPackage)
	build.Dir, build.Env = wasmtest.Root(), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	wasm, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	_, err = newSandbox(t, Limits{}).Compile(wasm)
	wantError(t, err, "-buildmode=c-shared")
}

func TestLimitsCannotBeSwitchedOff(t *testing.T) {
	for _, limits := range []Limits{{Deadline: -1}, {StartDeadline: -1}, {MemoryBytes: -1}, {MemoryBytes: 64}, {MemoryBytes: 1<<31 - 1}, {LogBytesPerSecond: -1}} {
		_, err := New(limits, "", nil)
		wantError(t, err, "limit")
	}
}

func TestAllOfWASILinks(t *testing.T) {
	reference := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer reference.Close(t.Context())
	wasi, err := wasi_snapshot_preview1.NewBuilder(reference).Compile(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	module := tiny("")
	for name, f := range wasi.ExportedFunctions() {
		module.Imports = append(module.Imports, asm.Import{Module: wasiModule, Name: name, Params: string(f.ParamTypes()), Results: string(f.ResultTypes())})
	}
	startTiny(t, Limits{}, module).run("run", "")
	equal(t, len(wasiFunctions), len(wasi.ExportedFunctions()))
}

func TestTrapsAndBadPointers(t *testing.T) {
	const end, outside = 1000 * pageBytes, "outside its memory"
	for _, c := range []struct {
		module asm.Module
		want   string
	}{
		{tiny(asm.Unreachable), "plugin tiny aborted"},
		{tiny(asm.Const(1) + asm.Const(0) + asm.Divide + asm.Drop), "trapped: integer divide by zero"},
		{tiny(asm.Const(end) + asm.Load + asm.Drop), "trapped: out of bounds memory access"},
		{tiny(asm.Const(25) + asm.MemoryGrow + asm.Unreachable), "out of memory: the limit is 64 MiB"},
		{tiny(asm.Const64(end<<32|1) + asm.Return), outside},
		{tiny(invoke(callExchange, end-1, 2, 0, 0)), outside},
		{tiny(invoke(callExchange, 0, 1, -1, 2)), outside},
		{tiny(invoke(callRandom, 1, -1)), outside},
		{tiny(invoke(callWrite, stdout, end-8, 2, 0)), outside},
		{changed(tiny(""), func(m *asm.Module) { m.Funcs[1].Body = asm.Const(end - 1) }), outside},
	} {
		startTiny(t, Limits{}, c.module).fail("run", "", c.want)
	}
}

func TestEffectsAndRequestsAreViews(t *testing.T) {
	g := startTiny(t, Limits{}, tiny(invoke(callExchange, 100, 4, 0, 0)+asm.Const64(200<<32|4)+asm.Return))
	var request []byte
	g.next.Host = hostFunc(func(r []byte) ([]byte, bool) {
		request = r
		return nil, true
	})
	effects, err := g.Handle(g.aim("run", ""))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, &request[0], &g.memory.used[100])
	equal(t, &effects[0], &g.memory.used[200])
	equal(t, cap(request)+cap(effects), 8)
}

func TestRefFuncAllocatesNothing(t *testing.T) {
	g := startTiny(t, patient, tiny(times(1_000_000, 3, "\xd2"+asm.U(callHandle)+asm.Drop)))
	before := liveHeap()
	g.run("run", "")
	if held := liveHeap() - before; held > 1<<20 {
		t.Errorf("%d bytes are held", held)
	}
}

func TestClosingInAnyOrder(t *testing.T) {
	s, wasm := newSandbox(t, Limits{}), tiny("").Bytes()
	first, twin := compile(t, s, wasm), compile(t, s, wasm)
	survivor := start(t, first)
	first.Close()
	first.Close()
	survivor.run("run", "")
	_, err := first.Start(nil)
	wantError(t, err, "closed")
	survivor.Close()
	survivor.Close()
	equal(t, len(s.modules), 1)

	start(t, twin).Close()
	survivor = start(t, twin)
	s.Close()
	survivor.run("run", "")
	_, err = s.Compile(wasm)
	wantError(t, err, "closed")
	survivor.Close()
	equal(t, len(s.modules), 0)
	_, err = survivor.Handle(&abi.Call{})
	wantError(t, err, "closed")
}

func TestConcurrentUse(t *testing.T) {
	s, wasm := newSandbox(t, patient), tiny(invoke(callExchange, 0, 1, 0, 1)).Bytes()
	shared := compile(t, s, wasm)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 10 {
				own := compile(t, s, wasm)
				for _, g := range []*guest{start(t, own), start(t, shared)} {
					own.Close()
					g.run("run", "")
					g.Close()
				}
			}
		})
	}
	group.Wait()
}

// mappedBytes is the size of the process's address space, or 0 if that is unknown.
func mappedBytes() int {
	statm, _ := os.ReadFile("/proc/self/statm")
	first, _, _ := strings.Cut(string(statm), " ")
	pages, _ := strconv.Atoi(first)
	return pages * os.Getpagesize()
}

func TestFiveHundredLoadsLevelOff(t *testing.T) {
	s := newSandbox(t, patient)
	var heap, mapped int
	for round := range 500 {
		if round == 50 {
			heap, mapped = liveHeap(), mappedBytes()
		}
		module := tiny(asm.Const(round) + asm.Drop)
		module.Data += strings.Repeat("x", 20_000)
		m := compile(t, s, module.Bytes())
		g, err := m.Start(nil)
		if err != nil {
			t.Fatal(err)
		}
		m.Close()
		g.Close()
	}
	// A leak would be 9 MB of heap, or 28 GiB of addresses.
	if heap, mapped = liveHeap()-heap, mappedBytes()-mapped; heap > 1<<20 || mapped > 1<<30 {
		t.Errorf("the heap grew by %d bytes and the address space by %d", heap, mapped)
	}
}

func TestDiskCacheIsPrivateBoundedAndMendsItself(t *testing.T) {
	dir := t.TempDir()
	bystander := filepath.Join(dir, "bystander")
	if err := os.WriteFile(bystander, make([]byte, 100_000), 0o600); err != nil {
		t.Fatal(err)
	}
	const limit = 20_000
	load := func(version int) (files []string, total int64) {
		s, err := New(Limits{CacheBytes: limit}, dir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		start(t, compile(t, s, tiny(asm.Const(version)+asm.Drop).Bytes())).run("run", "")
		files, _ = filepath.Glob(filepath.Join(s.cache.dir, "*", "*", "*"))
		for _, file := range append(files, s.cache.dir) {
			info, err := os.Stat(file)
			if err != nil {
				t.Fatal(err)
			}
			if runtime.GOOS != "windows" {
				equal(t, info.Mode()&0o077, fs.FileMode(0))
			}
			if !info.IsDir() {
				total += info.Size()
			}
		}
		return files, total
	}
	files, one := load(0)
	if err := os.Truncate(files[0], one/2); err != nil {
		t.Fatal(err)
	}
	_, mended := load(0)
	equal(t, mended, one)
	for version := range 2 * limit / int(one) {
		if _, total := load(version); total > limit {
			t.Fatalf("the cache holds %d bytes", total)
		}
	}
	if _, err := os.Stat(bystander); err != nil {
		t.Error(err)
	}
}
