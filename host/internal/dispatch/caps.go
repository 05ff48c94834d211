package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// maxCascadeBytes bounds what one cascade holds and sends in one room.
	maxCascadeBytes = 64 << 20
	// effectOverhead is roughly what an effect costs beyond its message's bytes,
	// and recipientOverhead what each client of a broadcast stands for.
	effectOverhead    = 512
	recipientOverhead = 16

	// Short calls are not timed, so the clock is read after every callsPerLap. A
	// lap of over longestLap is taken for a stall of the machine.
	callsPerLap = 64
	longestLap  = 10 * time.Millisecond
	// effectTime is charged for the host's share of each effect.
	effectTime = 100 * time.Nanosecond
)

// usage is what a cascade has used in one room.
type usage struct {
	calls, bytes int
	// uncounted is the messages that announce changes, but for one a commit.
	uncounted int
	lapStart  time.Duration
	// overran and struck say that the cascade has been charged for passing a
	// cap, and its client for a fault.
	overran, struck bool
}

// spread is what the parts of one cascade share between holders.
type spread struct {
	messages, spent atomic.Int64
	overran, struck atomic.Bool
	// name is given once it crosses to another node. It is guarded by abroad.mu.
	name cluster.Ticket
}

// lap charges the cascade for its last callsPerLap calls.
func (w *Worker) lap() {
	c := &w.cascade
	now := w.engine.config.Now().Sub(w.engine.started)
	if c.calls > callsPerLap {
		w.tx.call.Spent += min(now-c.lapStart, longestLap)
	}
	c.lapStart = now
}

// outOfTime charges the listener that last took any, and fails the call.
func (w *Worker) outOfTime(l *listener, m *message) result {
	if w.cascade.slowest != nil {
		l = w.cascade.slowest
	}
	w.fault(l, m, w.tooSlow(m.parent, m.route.typ))
	return result{failed, faultText}
}

func (w *Worker) tooSlow(parent *message, next *registry.Type) error {
	return &overrunError{fmt.Sprintf("one message has kept plugins busy for too long, in the chain %s: spread the work with timers", chain(parent, next))}
}

// weigh counts an effect against the cascade's memory.
func (c *cascade) weigh(bytes int) error {
	if c.bytes += bytes; c.bytes+len(c.arena) > maxCascadeBytes {
		return &overrunError{fmt.Sprintf("one message has led to over %d bytes of others", maxCascadeBytes)}
	}
	return nil
}

// checkRoomFor returns an error if the cascade may not grow by more messages.
func (w *Worker) checkRoomFor(more int, parent *message, next *registry.Type) error {
	c := &w.cascade
	count := c.length + more - c.uncounted
	if c.shared != nil {
		count += int(c.shared.messages.Load())
		// Other holders work side by side, so together they may take longer.
		if time.Duration(c.shared.spent.Load()) > spreadTimes*w.limits.CascadeTime {
			return w.tooSlow(parent, next)
		}
	}
	if count > w.limits.Cascade {
		return &overrunError{fmt.Sprintf("one message has led to over %d others, in the chain %s", w.limits.Cascade, chain(parent, next))}
	}
	return nil
}

// spreadTimes is how many times its time in one room a cascade may take in all.
const spreadTimes = 10

// share adds what the cascade has used here to what it has used elsewhere.
func (w *Worker) share() {
	c := &w.cascade
	c.shared.messages.Add(int64(c.length - 1 - c.uncounted))
	c.shared.spent.Add(int64(w.tx.call.Spent))
}

type overrunError struct{ text string }

func (e *overrunError) Error() string { return e.text }

// chain names the types that led to next, back to the first that repeats.
func chain(parent *message, next *registry.Type) string {
	names := []string{next.Name}
	for m := parent; m != nil; m = m.parent {
		repeats := slices.Contains(names, m.route.typ.Name)
		if names = append(names, m.route.typ.Name); repeats {
			break
		}
	}
	slices.Reverse(names)
	return strings.Join(names, " -> ")
}
