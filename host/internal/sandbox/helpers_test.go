package sandbox

import (
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

const labPackage = "testdata/plugins/raw/lab"

// patient is for tests that are not about the deadline.
var patient = Limits{Deadline: time.Minute, StartDeadline: time.Minute}

func newSandbox(t testing.TB, limits Limits) *Sandbox {
	t.Helper()
	s, err := New(limits, "", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func compile(t testing.TB, s *Sandbox, wasm []byte) *Module {
	t.Helper()
	m, err := s.Compile(wasm)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

type guest struct {
	*instance
	t    testing.TB
	next abi.Call
}

func start(t testing.TB, m *Module) *guest {
	t.Helper()
	g, err := m.Start(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return &guest{instance: g.(*instance), t: t, next: abi.Call{Host: hostFunc(echo)}}
}

var sharedLab struct {
	sync.Once
	module *Module
}

// lab starts the Go guest. Compiling is slow under the race detector, so tests
// share one module, set its limits, and do not run in parallel.
func lab(t testing.TB, limits Limits) *guest {
	t.Helper()
	wasm := wasmtest.Build(t, labPackage)
	sharedLab.Do(func() {
		s, err := New(patient, "", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		sharedLab.module = compile(t, s, wasm)
		start(t, sharedLab.module).Close()
	})
	m := sharedLab.module
	var err error
	if m.sandbox.limits, err = limits.withDefaults(); err != nil {
		t.Fatal(err)
	}
	return start(t, m)
}

func (g *guest) aim(listener, message string) *abi.Call {
	g.next.Listener = slices.IndexFunc(g.module.manifest.Listeners, func(l abi.Listener) bool { return l.Name == listener })
	g.next.Message, g.next.Spent = []byte(message), 0
	return &g.next
}

func (g *guest) run(listener, message string) string {
	g.t.Helper()
	effects, err := g.Handle(g.aim(listener, message))
	if err != nil {
		g.t.Fatal(err)
	}
	return string(effects)
}

func (g *guest) fail(listener, message string, wants ...string) (text string) {
	g.t.Helper()
	_, err := g.Handle(g.aim(listener, message))
	wantError(g.t, err, wants...)
	return err.Error()
}

func wantError(t testing.TB, err error, wants ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", wants)
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q:\n%v", want, err)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

type hostFunc func(request []byte) ([]byte, bool)

func (f hostFunc) Exchange(request []byte) ([]byte, bool) { return f(request) }

func echo(request []byte) ([]byte, bool) { return request, true }

func startTiny(t testing.TB, limits Limits, m asm.Module) *guest {
	t.Helper()
	return start(t, compile(t, newSandbox(t, limits), m.Bytes()))
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only queues finalizers
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
