package dispatch

import (
	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// keptArenaBytes is the largest buffer that outlives its cascade.
	keptArenaBytes = 2 << 20
	// clockEvery is how many short cascades may share one reading of the clock.
	clockEvery = 256
	// seedStep is odd, so a room's seeds do not repeat.
	seedStep = 0x9e3779b97f4a7c15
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
	// changes is what a thwonk.Changed announces.
	changes world.Mask
	// place is where it stands in its cascade.
	place int
	// parent is the message whose listener emitted this one.
	parent *message

	// wait is the epoch that must be durable before a client learns of anything
	// that follows from the message. answerWait is the same for its answer.
	wait, answerWait uint64
	key              *idempotencyKey

	// An answer goes to player, to settled, or to the sender at answerTo.
	answerTo address
	// asker is the account that a requesting plugin was running for.
	asker   string
	player  *Player
	settled func(Answer)
	// far stands in for those two while the message is on another node.
	far *farAsker

	guarded, answered bool
	// stored says that the cascade began with it as a letter, and cleared that
	// the listeners which decide its fate were ready for it then.
	stored, cleared bool
	// stopped says that the message was vetoed or has failed.
	stopped bool
	refused *RefusedError
}

// cascade is one message and all that it leads to in its room.
type cascade struct {
	room *Room
	// queue[:length] is in use; the rest waits to be reused. It is never empty.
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
	usage
	// slowest is the listener of the last call that was timed.
	slowest *listener
	// switches take effect from the next message.
	switches []staged
	outbox   []posted
	// departures leave as the cascade ends, after ledger has gone to the store.
	departures []*parcel
	ledger     ledger
	// durable says that the cascade has something to store, and eventful that it
	// has something else to conclude.
	durable, eventful bool
	// keyed is the first message, if that came from outside and is to be stored.
	keyed *message
	// changed lists the first objects that clients may have seen change.
	changed []uint64
	// outgoing is the message being approved.
	outgoing message
	// sinceClock counts cascades.
	sinceClock int
}

func newQueue() []*message { return []*message{{}} }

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
	// One at a time, these need no copies.
	c.length = 1
	c.usage = usage{}
	c.arena = c.arena[:0]
	c.changed = c.changed[:0]
	room.seed += seedStep
	m := c.queue[0]
	*m = message{}
	c.room, w.tx.objects.World, m.route = room, &room.world, route
	return m
}

// returnAddress is where the answers to a call for that account must go.
func (c *cascade) returnAddress(account string) address {
	if c.room.Name == "" {
		return address{account: account}
	}
	return address{room: c.room.Name}
}

// drain dispatches the cascade's messages and lets its output go.
func (w *Worker) drain() { w.drainFrom(0) }

func (w *Worker) drainFrom(first int) {
	c := &w.cascade
	for i := first; i < c.length; i++ {
		m := c.queue[i]
		if m.place = i; len(m.route.guards) > 0 || len(c.switches) > 0 || w.observed {
			w.precede(m)
		}
		w.act(m, m.route.actors)
	}
	w.activity.messages += uint64(c.length - first)
	// This tests for all that endCascade does.
	if c.sinceClock++; c.sinceClock >= clockEvery || w.tx.call.Spent > 0 || w.observed || c.durable || c.eventful ||
		len(c.switches)|len(c.outbox)|len(c.departures)|c.bytes|c.uncounted != 0 || cap(c.arena) > keptArenaBytes ||
		c.keyed != nil || c.shared != nil || c.account != nil || c.recent != nil {
		w.endCascade()
	}
}

// precede does all that comes before a message's handlers.
func (w *Worker) precede(m *message) {
	if m.place == 0 && w.tape != nil {
		w.tape.begin("", &parcel{message: *m})
	}
	if w.applySwitches(); len(m.route.guards) > 0 {
		w.guard(m)
	}
}

func (w *Worker) endCascade() {
	c := &w.cascade
	if w.applySwitches(); w.observed {
		w.endObserved()
	}
	if c.keyed != nil {
		if c.keyed.key != nil {
			w.enterKey(c.keyed)
		}
		// The operator is told only when all is safe, mail included.
		c.durable, c.keyed = c.durable || len(c.departures) > 0, nil
	}
	if c.shared != nil {
		w.share()
	}
	if len(c.outbox)+len(c.departures) > 0 || c.durable || c.eventful {
		w.conclude()
	}
	if c.shared != nil || c.account != nil || c.recent != nil {
		c.shared, c.account, c.recent = nil, nil, nil
	}
	if cap(c.arena)+c.bytes+c.uncounted*effectOverhead > keptArenaBytes {
		c.arena, c.queue, c.outbox, w.tx.staged = nil, newQueue(), nil, nil
	}
	if c.sinceClock >= clockEvery || w.tx.call.Spent > 0 {
		c.sinceClock, w.tx.call.Spent, c.slowest = 0, 0, nil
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
