package client

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// usualBacklog is how much may wait for the handlers before the connection
	// is left unread, which slows the server.
	usualBacklog = 1 << 20
	// maxBacklog applies instead while somebody waits for an answer, since that
	// may be behind messages whose handlers cannot run until it comes.
	maxBacklog = 32 << 20
	// entryOverhead is about the size of an entry.
	entryOverhead = 48
)

type entryKind uint8

const (
	entryMessage entryKind = iota
	entryNotice
	entryLink
	entryMove
	entrySync
	entryObject
	entryAction
)

// entry is something for the handlers. Its bytes follow the last entry's in its batch.
type entry struct {
	kind  entryKind
	up    bool
	id    abi.TypeID
	size  int
	types *types
	sync  *waiter
	// event lacks its object's row, with which the entry's bytes start.
	event *Event
}

type batch struct {
	entries []entry
	bytes   []byte
}

func (b *batch) cost() int { return len(b.bytes) + len(b.entries)*entryOverhead }

// inbox passes entries from the network's goroutine to the handlers'. Client.mu
// guards all but its atomic fields.
type inbox struct {
	filled  sync.Cond
	waiting batch
	// cost covers waiting and the batch that is being handled.
	cost int
	// ended says that nothing more will come, and spoilt that nothing more is believed.
	ended, spoilt bool
	// handlerSending says that a handler waits for room to send.
	handlerSending bool
	// strained says that a handler has had to wait for the server while the inbox
	// was full. Other senders then pause until it has drained, or their answers
	// would pile up.
	strained bool

	abandoned atomic.Bool
	// handling is true during a batch, on the goroutine with the number goroutine.
	handling  atomic.Bool
	goroutine string
}

func (in *inbox) push(e entry, parts ...[]byte) {
	for _, part := range parts {
		e.size, in.waiting.bytes = e.size+len(part), append(in.waiting.bytes, part...)
	}
	in.waiting.entries = append(in.waiting.entries, e)
	in.cost += e.size + entryOverhead
	in.filled.Signal()
}

func (in *inbox) full() bool        { return in.cost >= usualBacklog }
func (in *inbox) overflowing() bool { return in.cost >= maxBacklog }

func (in *inbox) hasRoom(answerAwaited bool) bool {
	return !in.full() || (answerAwaited || in.handlerSending) && !in.overflowing()
}

// inHandler tells whether the caller is one of this client's handlers, which
// must never wait for anything that needs the handlers to move on.
func (in *inbox) inHandler() bool { return in.handling.Load() && goroutineNumber() == in.goroutine }

// goroutineNumber reads the head of a stack trace, "goroutine 7 [running]:". A
// handler takes a message and nothing else, so nothing else can identify it.
func goroutineNumber() string {
	var space [32]byte
	number, _, _ := bytes.Cut(space[:runtime.Stack(space[:], false)], []byte("["))
	return string(number)
}

// deliver is the goroutine that runs the handlers.
func (c *Client) deliver() {
	defer close(c.done)
	c.inbox.goroutine = goroutineNumber()
	d := delivery{client: c}
	var b batch
	for c.exchange(&b) {
		c.inbox.handling.Store(true)
		rest := b.bytes
		for i := 0; i < len(b.entries) && !c.inbox.abandoned.Load(); i++ {
			e := &b.entries[i]
			d.handle(e, rest[:e.size])
			rest = rest[e.size:]
		}
		c.inbox.handling.Store(false)
	}
	<-c.disconnected
}

// exchange trades a batch that has been handled for the next, and returns false if there is none.
func (c *Client) exchange(b *batch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.inbox
	if in.full() {
		c.alarm.Wake()
	}
	if in.cost -= b.cost(); in.strained && !in.full() {
		in.strained = false
		c.progress.Broadcast()
	}
	if clear(b.entries); b.cost() > 2*usualBacklog {
		*b = batch{}
	}
	for len(in.waiting.entries) == 0 && !in.ended {
		in.filled.Wait()
	}
	*b, in.waiting = in.waiting, batch{b.entries[:0], b.bytes[:0]}
	return len(b.entries) > 0
}
