package sandbox

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

const (
	sixtyMiB    = 60 << 20
	millisecond = time.Millisecond
)

func TestRunawaysStopAtTheDeadline(t *testing.T) {
	tree := make([]asm.Func, 60)
	for i := range len(tree) - 1 {
		tree[i].Body = strings.Repeat(asm.Call(callFirstExtra+i+1), 2)
	}
	straight := asm.Func{Body: strings.Repeat(asm.Const(4096)+asm.Const(4096)+asm.Load+asm.Store, 1000)}
	vector := asm.Const(4) + asm.Const(sixtyMiB) + asm.Store + asm.Const(0) + asm.Const(0) + asm.Store
	for name, module := range map[string]asm.Module{
		"loop":             tiny(asm.Forever("")),
		"call tree":        tiny(asm.Call(callFirstExtra), tree...),
		"straight line":    tiny(asm.Forever(asm.Call(callFirstExtra)), straight),
		"memory.fill":      tiny(asm.Forever(fill(sixtyMiB))),
		"fills in a row":   tiny(strings.Repeat(fill(sixtyMiB), 300)),
		"memory.copy":      tiny(asm.Forever(asm.Const(1) + asm.Const(0) + asm.Const(sixtyMiB) + asm.MemoryCopy)),
		"memory.grow":      tiny(asm.Forever(asm.Const(0) + asm.MemoryGrow + asm.Drop)),
		"refuel":           tiny(asm.Forever(asm.Call(callRefuel))),
		"exchanges":        tiny(asm.Forever(invoke(callExchange, 0, 1, 0, 1))),
		"large exchanges":  tiny(asm.Forever(invoke(callExchange, 0, sixtyMiB, 1, sixtyMiB))),
		"large random_get": tiny(asm.Forever(invoke(callRandom, 0, sixtyMiB))),
		"large fd_write":   tiny(vector + asm.Forever(invoke(callWrite, stdout, 0, 1, 8))),
	} {
		t.Run(name, func(t *testing.T) {
			g := startTiny(t, Limits{}, module)
			began := time.Now()
			g.fail("run", "", "plugin tiny ran past its deadline of 50ms")
			t.Logf("charged %v, took %v", g.next.Spent, time.Since(began))
			if g.next.Spent < 50*millisecond || g.next.Spent > time.Since(began) {
				t.Error("the charge is not between the deadline and the time taken")
			}
		})
	}
}

func TestSlowExchangesAreCharged(t *testing.T) {
	g := startTiny(t, Limits{}, tiny(asm.Forever(invoke(callExchange, 0, 1, 0, 1))))
	exchanges := 0
	g.next.Host = hostFunc(func([]byte) ([]byte, bool) {
		exchanges++
		time.Sleep(10 * millisecond)
		return nil, true
	})
	g.fail("run", "", "deadline")
	// Four come before the clock starts, two are doubted, and five fill the rest.
	if exchanges > 11 {
		t.Errorf("the guest made %d exchanges of 10 ms", exchanges)
	}
}

func TestOneLargeExchangeIsCharged(t *testing.T) {
	g := startTiny(t, Limits{}, tiny(invoke(callExchange, 0, sixtyMiB, 0, 0)))
	g.next.Host = hostFunc(func([]byte) ([]byte, bool) {
		time.Sleep(60 * millisecond)
		return nil, true
	})
	g.fail("run", "", "deadline")
}

func TestStallIsNotCharged(t *testing.T) {
	g := startTiny(t, Limits{}, tiny(times(100, 3, invoke(callExchange, 0, 1, 0, 1))))
	exchanges := 0
	g.next.Host = hostFunc(func([]byte) ([]byte, bool) {
		if exchanges++; exchanges == 50 {
			time.Sleep(200 * millisecond)
		}
		return nil, true
	})
	g.run("run", "")
	if g.next.Spent == 0 {
		t.Error("the call was not timed")
	}
}

func TestBusyProcessorIsSharedAndNotCharged(t *testing.T) {
	g := startTiny(t, Limits{}, tiny(times(5_000_000, 3, "")))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var done atomic.Bool
	var hogs sync.WaitGroup
	for range 6 {
		hogs.Go(func() {
			for !done.Load() {
				runtime.KeepAlive(make([]byte, 1<<16))
			}
		})
	}
	defer hogs.Wait()
	defer done.Store(true)
	g.run("run", "")
}

func TestSpinningGuestLetsTheHostCollectGarbage(t *testing.T) {
	// The guest spins until an exchange fails, which it does after a collection.
	ask := asm.Const(0) + asm.Const(1) + asm.Const(0) + asm.Const(0) + asm.Call(callExchange)
	g := startTiny(t, patient, tiny(asm.Loop(times(1_000_000, 3, "")+ask+asm.Eqz+asm.BrIf(0))))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var collected atomic.Bool
	g.next.Host = hostFunc(func([]byte) ([]byte, bool) { return nil, !collected.Load() })
	time.AfterFunc(5*millisecond, func() {
		runtime.GC()
		collected.Store(true)
	})
	g.run("run", "")
}

func TestStopwatch(t *testing.T) {
	const quick = 50 * time.Microsecond
	for _, c := range []struct {
		name     string
		laps     []time.Duration
		expected time.Duration
		want     time.Duration
	}{
		{"steady", []time.Duration{quick, quick}, 0, 2 * quick},
		{"process stopped", []time.Duration{quick, time.Hour, quick}, 0, millisecond + 2*quick},
		{"starved", []time.Duration{time.Second, quick, quick, time.Second, quick, quick, time.Second}, 0, 3*millisecond + 4*quick},
		{"slow work repeats", []time.Duration{10 * millisecond, 10 * millisecond, 10 * millisecond, 10 * millisecond}, 0, 25 * millisecond},
		{"large work is announced", []time.Duration{30 * millisecond}, 100 * millisecond, 30 * millisecond},
	} {
		var w stopwatch
		now := time.Minute
		w.lap(now, c.expected)
		for _, lap := range c.laps {
			now += lap
			w.lap(now, c.expected)
		}
		if w.spent != c.want {
			t.Errorf("%s: charged %v, want %v", c.name, w.spent, c.want)
		}
	}
}

func TestSlowStartIsNotHeldToTheCallDeadline(t *testing.T) {
	module := tiny("", asm.Func{Export: abi.ExportInitialize, Locals: 1, Body: times(50_000_000, 0, "")})
	m := compile(t, newSandbox(t, Limits{Deadline: millisecond, StartDeadline: time.Minute}), module.Bytes())
	for range 2 { // the first instance was made by Compile
		calls := 0
		g, err := m.Start(func() { calls++ })
		if err != nil {
			t.Fatal(err)
		}
		g.Close()
		equal(t, calls, 1)
	}
}

func TestEveryEntryIsMetered(t *testing.T) {
	spin := asm.Forever("")
	limits := Limits{Deadline: 5 * millisecond, StartDeadline: 10 * millisecond}
	for name, module := range map[string]asm.Module{
		"start section": changed(tiny("", asm.Func{Body: spin}), func(m *asm.Module) { m.Sections = map[int]asm.Code{asm.Start: asm.U(callFirstExtra)} }),
		"initialize":    tiny("", asm.Func{Export: abi.ExportInitialize, Body: spin}),
		"describe":      changed(tiny(""), func(m *asm.Module) { m.Funcs[0].Body += spin }),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newSandbox(t, limits).Compile(module.Bytes())
			wantError(t, err, "could not start", "deadline of 10ms")
		})
	}
	reserve := changed(tiny(""), func(m *asm.Module) { m.Funcs[1].Body += spin })
	startTiny(t, Limits{Deadline: limits.Deadline}, reserve).fail("run", "", "deadline of 5ms")
}

func TestRecursionEndsAndHoldsNoMemory(t *testing.T) {
	for name, tail := range map[string]asm.Code{"small frames": "", "long tails": strings.Repeat(asm.Nop, 100_000)} {
		t.Run(name, func(t *testing.T) {
			g := startTiny(t, patient, tiny(asm.Call(callFirstExtra), asm.Func{Body: asm.Call(callFirstExtra) + tail}))
			before := liveHeap()
			g.fail("run", "", "stack overflow")
			if held := liveHeap() - before; held > 256<<10 {
				t.Errorf("%d bytes are still held", held)
			}
			if depth := int(uint32(g.gauge.Get())); depth < maxDepth || depth > maxDepth*5/4 {
				t.Errorf("stopped at depth %d", depth)
			}
		})
	}
}
