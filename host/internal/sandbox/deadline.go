package sandbox

import (
	"fmt"
	"runtime"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/sandbox/meter"
)

const (
	// untimedFuel is some tens of microseconds of work. Before the clock is
	// first read, a call may spend what the last call left, then this much, and
	// this much again in imports.
	untimedFuel = 1 << 18
	// lapFuel is what it may spend between two readings after that.
	lapFuel = 1 << 16
	// importFuel lets a call use three imports untimed. Each byte that passes
	// costs byteFuel more.
	importFuel = untimedFuel * 2 / 7
	byteFuel   = 4
	// slowestFuel is a generous time for one unit of a bulk operation or an
	// import, page faults included.
	slowestFuel = 8 * time.Nanosecond

	// maxDepth allows about 60,000 nested calls of small functions.
	maxDepth = 64 << 20

	// yieldEvery is how long a guest runs before other goroutines get a turn.
	yieldEvery = 2 * time.Millisecond

	// A lap that takes over longestLap is taken for a stall of the machine, and
	// charged only that much. Stalls are rare and slow work repeats, so each
	// such lap multiplies the cap by capGrowth, until the guest has run calmFor
	// without one.
	longestLap = time.Millisecond
	capGrowth  = 4
	calmFor    = 100 * time.Microsecond
)

var boot = time.Now()

func sinceBoot() time.Duration { return time.Since(boot) }

// stopwatch adds up the time of one call in laps. Fuel bounds the work in a
// lap, which is what lets it leave out stalls.
type stopwatch struct {
	running bool
	spent   time.Duration
	last    time.Duration // when this lap began
	cap     time.Duration
	calm    time.Duration // time run since a lap was last capped
	// expected extends this lap's cap, for large work that is known to be in it.
	expected time.Duration
	yielded  time.Duration // spent at the last yield
}

// lap ends a lap, or starts the watch. next is the next lap's expected work.
func (w *stopwatch) lap(now, next time.Duration) {
	elapsed, limit := now-w.last, w.cap+w.expected
	switch {
	case !w.running:
		w.running, w.cap = true, longestLap
	case elapsed > limit:
		w.spent += limit
		w.cap, w.calm = w.cap*capGrowth, 0
	case elapsed > longestLap+w.expected:
		w.spent += elapsed
		w.calm = 0
	default:
		w.spent += elapsed
		if w.calm += elapsed; w.calm >= calmFor {
			w.cap = longestLap
		}
	}
	w.last, w.expected = now, next
}

// refuel is called by the metering code when the fuel has run out.
func (in *instance) refuel() {
	gauge := meter.Gauge(in.gauge.Get())
	if gauge.Depth() > maxDepth {
		panic(errStackOverflow)
	}
	// The overdraft is the size of what the guest is about to do.
	overdraft := max(0, -gauge.Fuel())
	if !in.refueled && !in.watch.running && overdraft > 0 && overdraft < untimedFuel {
		// What ran out was left by earlier calls, so this one may yet be short.
		in.refueled = true
		in.gauge.Set(uint64(gauge.WithFuel(untimedFuel - overdraft)))
		return
	}
	in.gauge.Set(uint64(gauge.WithFuel(lapFuel)))
	in.checkpoint(overdraft)
}

// chargeImport accounts for the work of an import that has moved some bytes.
func (in *instance) chargeImport(bytes int) {
	if in.hostFuel -= importFuel + bytes*byteFuel; in.hostFuel < 0 || in.watch.running {
		in.hostFuel = 0
		in.watch.expected += time.Duration(bytes) * byteFuel * slowestFuel
		in.checkpoint(0)
	}
}

// checkpoint stops a guest that has passed its deadline. nextFuel is the size
// of any large work that follows.
func (in *instance) checkpoint(nextFuel int) {
	w := &in.watch
	w.lap(sinceBoot(), time.Duration(nextFuel)*slowestFuel)
	deadline := in.deadline()
	if w.spent > deadline {
		panic(fault(fmt.Sprintf("ran past its deadline of %v", deadline)))
	}
	if slow := in.slow; slow != nil && w.spent > in.limits.Deadline {
		in.slow = nil
		slow()
		w.last = sinceBoot()
	}
	if w.spent-w.yielded >= yieldEvery {
		runtime.Gosched()
		w.yielded, w.last = w.spent, sinceBoot()
	}
}

func (in *instance) deadline() time.Duration {
	if in.call == nil {
		return in.limits.StartDeadline
	}
	return in.limits.Deadline
}

// sleep passes time for the guest alone, and charges it.
func (in *instance) sleep(nanoseconds uint64) {
	deadline := in.deadline()
	if nanoseconds > uint64(max(0, deadline-in.watch.spent)) {
		in.watch.spent = max(in.watch.spent, deadline)
		in.watch.lap(sinceBoot(), 0)
		panic(fault(fmt.Sprintf("slept past its deadline of %v: use a timer to act later", deadline)))
	}
	in.clock.elapsed += nanoseconds
	in.watch.spent += time.Duration(nanoseconds)
	in.checkpoint(0)
}
