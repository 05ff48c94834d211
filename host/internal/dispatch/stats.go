package dispatch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/histogram"
)

const (
	// timeBetweenSamples is roughly how long a listener runs between two of its
	// calls that are timed. Reading the clock would be much of a short call.
	timeBetweenSamples = 100 * time.Microsecond
	// maxUntimedCalls bounds the calls between those two.
	maxUntimedCalls = 512
)

// boot is what calls are timed against. The engine's clock may stand still.
var boot = time.Now()

// meter is one listener's use of one worker.
type meter struct {
	// calls reaches nextSample at the next call to be timed.
	calls, nextSample, lastSample uint64
	time                          time.Duration
}

// sample times a call, and lets it stand for the untimed ones before it.
func (u *meter) sample(guest abi.Guest, call *abi.Call) ([]byte, error) {
	spent, began := call.Spent, time.Since(boot)
	effects, err := guest.Handle(call)
	took := time.Since(boot) - began
	// A long call stands only for itself, and invoke adds what the guest has timed.
	u.time += took - (call.Spent - spent) + time.Duration(u.calls-u.lastSample-1)*min(took, timeBetweenSamples)
	// Chance keeps the samples out of step with any pattern in the calls.
	untimed := rand.N(1 + min(2*timeBetweenSamples/max(took, 1), maxUntimedCalls, time.Duration(u.calls)))
	u.lastSample, u.nextSample = u.calls, u.calls+1+uint64(untimed)
	return effects, err
}

// activity is what one worker has done since it started.
type activity struct {
	messages, skippedTicks uint64
	busy                   time.Duration
	players                int
	// tickDue is when the tick of this pass was due, or 0 if it has had none.
	tickDue           time.Duration
	ticks, tickDelays histogram.Durations
}

// noteTick records that the rooms are about to tick, after step.
func (w *Worker) noteTick(step, period time.Duration) {
	w.activity.tickDue = w.lastTick - step + period
	w.activity.skippedTicks += uint64(step/period - 1)
}

// notePass records a pass that began at that uptime.
func (w *Worker) notePass(began time.Duration) {
	a, ended := &w.activity, w.engine.config.Now().Sub(w.engine.started)
	if a.busy += ended - began; a.tickDue != 0 {
		a.ticks.Add(ended - began)
		a.tickDelays.Add(ended - a.tickDue)
		a.tickDue = 0
	}
}

// Stats is what the workers have done since the engine started.
type Stats struct {
	// Ticks has the length of each pass in which a worker's rooms ticked, with
	// its input and its sending. TickDelays runs to the end of the same passes
	// from when the tick was due, or the first that was skipped for it.
	Ticks, TickDelays histogram.Durations
	SkippedTicks      uint64
	TickPeriod        time.Duration
	// Busy is each worker's time in passes of any kind.
	Busy []time.Duration
	// Messages counts those dispatched, and Faults those of all plugins.
	Messages, Faults uint64
	// Rooms and Players are as they are now.
	Rooms, Players int
}

// Stats asks each worker. It may be called from any goroutine but a worker's.
func (e *Engine) Stats(ctx context.Context) (*Stats, error) {
	s := &Stats{TickPeriod: e.workers[0].tickPeriod(), Faults: e.faults.Load()}
	err := e.visit(ctx, func(w *Worker) {
		a := &w.activity
		s.Ticks.Merge(&a.ticks)
		s.TickDelays.Merge(&a.tickDelays)
		s.SkippedTicks += a.skippedTicks
		s.Busy = append(s.Busy, a.busy)
		s.Messages += a.messages
		s.Rooms += len(w.rooms)
		s.Players += a.players
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// visit runs look on each worker in turn. After an error it may still be
// running, so what it writes must be left alone.
func (e *Engine) visit(ctx context.Context, look func(*Worker)) error {
	for _, w := range e.workers {
		if err := w.doWithin(ctx, func() { look(w) }); err != nil {
			return err
		}
	}
	return nil
}

// doWithin is Do for a caller that may stop waiting.
func (w *Worker) doWithin(ctx context.Context, task func()) error {
	done := make(chan struct{})
	w.Post(func() {
		task()
		close(done)
	})
	return w.engine.await(ctx, done)
}
