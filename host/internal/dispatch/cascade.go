package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// keptArenaBytes is the largest buffer that outlives its cascade.
	keptArenaBytes = 2 << 20
	// clockEvery is how many short cascades may share one reading of the clock.
	clockEvery = 256
)

// envelope is what the host knows of a message besides its fields.
type envelope struct {
	origin abi.Origin
	// sender is an account or a plugin, as origin says.
	sender string
	// account is the one that the message concerns. What it emits inherits it.
	account string
	// cause is the account whose client began the cascade.
	cause string
	// tag pairs a request with its answer.
	tag uint64
}

type message struct {
	route *route
	// data is canonical.
	data []byte
	envelope
	// only names the one plugin that receives the message, unguarded.
	only string
	// parent is the message whose listener emitted this one.
	parent *message

	// An answer goes to home, and there to player, settled or the sender.
	home *Room
	// asker is the account that a requesting plugin was running for.
	asker   string
	player  *Player
	settled func(Answer)

	guarded, answered bool
	// stopped says that the message was vetoed or has failed.
	stopped bool
	refused *RefusedError
}

// cascade is one message and all that it leads to in its room.
type cascade struct {
	room *Room
	// queue[:length] is in use; the rest waits to be reused.
	queue  []*message
	length int
	// arena holds the bytes of the messages.
	arena []byte
	// shared is set once the cascade has spread to other holders.
	shared *spread
	// account is the one that the cascade was mailed to.
	account *account
	// recent is the account that held last returned.
	recent *account
	// overran says that the cascade has been charged for passing a cap.
	overran bool
	// switches take effect from the next message.
	switches []staged
	outbox   []posted
	// outgoing is the message being approved.
	outgoing message
	// sinceClock counts cascades.
	sinceClock int
}

func (c *cascade) keep(data []byte) []byte {
	start := len(c.arena)
	c.arena = append(c.arena, data...)
	return c.arena[start:]
}

func (c *cascade) push() *message {
	if c.length == len(c.queue) {
		c.queue = append(c.queue, new(message))
	}
	c.length++
	return c.queue[c.length-1]
}

// begin starts a cascade and returns its first message for the caller to fill.
func (w *Worker) begin(room *Room, route *route) *message {
	c := &w.cascade
	c.room, c.length, c.arena, c.overran = room, 0, c.arena[:0], false
	w.tx.objects.World = &room.world
	m := c.push()
	*m = message{route: route}
	return m
}

// run1 runs a cascade that starts with a copy of m.
func (w *Worker) run1(room *Room, m *message) {
	*w.begin(room, nil) = *m
	w.drain()
}

// drain dispatches the cascade's messages and lets its output go.
func (w *Worker) drain() { w.drainFrom(0) }

func (w *Worker) drainFrom(first int) {
	c := &w.cascade
	for i := first; i < c.length; i++ {
		w.applySwitches()
		m := c.queue[i]
		if len(m.route.guards) > 0 {
			w.guard(m)
		}
		w.act(m, m.route.actors)
	}
	w.applySwitches()
	if len(c.outbox) > 0 {
		w.flushOutbox()
	}
	if c.shared != nil || c.account != nil || c.recent != nil {
		c.shared, c.account, c.recent = nil, nil, nil
	}
	if cap(c.arena) > keptArenaBytes {
		c.arena, c.queue = nil, nil
	}
	if c.sinceClock++; c.sinceClock >= clockEvery || w.tx.call.Spent > 0 {
		c.sinceClock, w.tx.call.Spent = 0, 0
		w.readClock()
	}
}

func (w *Worker) applySwitches() {
	if c := &w.cascade; len(c.switches) > 0 {
		c.room.switchListeners(c.switches)
		c.switches = c.switches[:0]
	}
}

func (r *Room) switchListeners(switches []staged) {
	if r.switched == nil {
		r.switched = map[string]bool{}
	}
	for _, s := range switches {
		r.switched[s.to] = s.number == 1
	}
}

// checkRoomFor returns an error if the cascade may not grow by more messages.
func (w *Worker) checkRoomFor(more int, parent *message, next *registry.Type) error {
	c := &w.cascade
	count := c.length + more
	if c.shared != nil {
		count += int(c.shared.messages.Load())
	}
	if count <= w.limits.Cascade && w.tx.call.Spent <= w.limits.CascadeTime {
		return nil
	}
	if count <= w.limits.Cascade {
		return &overrunError{fmt.Sprintf("one message has kept plugins busy for over %v, in the chain %s", w.limits.CascadeTime, chain(parent, next))}
	}
	return &overrunError{fmt.Sprintf("one message has led to over %d others, in the chain %s", w.limits.Cascade, chain(parent, next))}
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
