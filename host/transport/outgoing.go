package transport

import (
	"sync"
	"time"
)

type messageState uint8

const (
	waiting   messageState = iota // has no ID yet, so it can vanish without trace
	started                       // has an ID and a share of the peer's window
	withdrawn                     // its ID must still be filled, by a copy in flight or a skip
	settled
)

const (
	// maxInline is the largest payload that is copied into its outgoing. That
	// costs less than sharing it, and makes an outgoing three cache lines.
	maxInline = 72
	// maxSpare is how many outgoings a busy connection keeps for its next messages.
	maxSpare = 32
)

// outgoing is one message on its way to one recipient.
type outgoing struct {
	progress
	inline [maxInline]byte
}

// progress is the part of an outgoing that is cleared for reuse.
type progress struct {
	prev, next *outgoing
	payload    []byte
	shared     *buffer // holds payload, unless that is inline
	id         int64
	key        uint64
	large      *largeMessage // nil when it fits one packet
	tracker    *tracker      // nil for a plain send
	fate       Fate          // nil once told
	cost       int32
	holders    int32 // the outbox until it settles, and each piece
	flying     int32 // packets in flight that carry it
	state      messageState
	stream     uint8
	list       uint8
	once       bool // never resent
	followed   bool // it came with a tracker or a fate
	skipping   bool // a skip has been queued
}

type largeMessage struct {
	count, sent, unacked int
	acked                fragmentSet
}

// tracker is the part of a tracked send that travels with the connection.
type tracker struct {
	report      outcome // its send is nil once reported
	away        bool    // the connection has left the hub of the send
	consults    bool    // the send has Approve or Build
	cleared     bool    // they have been called for the coming transmission
	closeOnFail bool
	maxTries    int

	// The rest is for a send with its own intervals.
	timed                 bool
	tries, queued         int
	interval, maxInterval time.Duration
	timer                 timer[*outgoing]
}

var (
	outgoingPool = sync.Pool{New: func() any { return new(outgoing) }}
	trackerPool  = sync.Pool{New: func() any { return new(tracker) }}
)

func (m *outgoing) live() bool     { return m.state <= started }
func (m *outgoing) timed() bool    { return m.tracker != nil && m.tracker.timed }
func (m *outgoing) consults() bool { return m.tracker != nil && m.tracker.consults }

// expendable tells whether m is Unreliable, and has an ID only because it is large.
func (m *outgoing) expendable() bool { return m.once && !m.followed && m.large != nil }

func (m *outgoing) mustConsult() bool { return m.consults() && !m.tracker.cleared }

func (m *outgoing) hold() *outgoing {
	m.holders++
	return m
}

// newMessage returns an outgoing with one holder.
func (o *outbox) newMessage() *outgoing {
	m := o.spare
	if m == nil {
		return outgoingPool.Get().(*outgoing).hold()
	}
	o.spare, m.next = m.next, nil
	o.spares--
	return m.hold()
}

func (o *outbox) release(m *outgoing) {
	if m.holders--; m.holders > 0 {
		return
	}
	if m.tracker != nil {
		*m.tracker = tracker{}
		trackerPool.Put(m.tracker)
	}
	m.progress = progress{}
	if o.spares == maxSpare {
		outgoingPool.Put(m)
		return
	}
	m.next, o.spare = o.spare, m
	o.spares++
}

// setPayload shares the buffer if there is one, and otherwise copies header and body inline.
func (m *outgoing) setPayload(shared *buffer, header, body []byte) {
	m.shared.release()
	if m.shared = shared.share(); shared == nil {
		m.payload = append(append(m.inline[:0], header...), body...)
		return
	}
	if m.payload = shared.data; len(m.payload) > MaxUnfragmented {
		count := fragmentCount(len(m.payload))
		m.large = &largeMessage{count: count, unacked: count}
	}
}

func (m *outgoing) dropPayload() {
	m.shared.release()
	m.shared, m.payload = nil, nil
}

// costOf is the most that the receiver can count for the message at this size.
func (m *outgoing) costOf(size int) int32 {
	if m.stream >= streamUnordered {
		size += MessageOverhead // it may be both unread and marked as delivered
	}
	return int32(messageCost(size))
}

// skipPart stands in a piece for the skip that replaces a withdrawn message.
const skipPart = maxFragments

// piece is what one frame carries: a message, a fragment or a skip. It holds its message.
type piece struct {
	message *outgoing
	part    uint16
	tries   int32
}

// needed tells whether the peer may still lack the piece.
func (p piece) needed() bool {
	m := p.message
	if p.part == skipPart {
		return m.state == withdrawn
	}
	return m.live() && (m.large == nil || !m.large.acked.has(int(p.part)))
}

func (p piece) bytes() []byte {
	if p.part == skipPart {
		return nil
	}
	rest := p.message.payload[int(p.part)*fragmentSize:]
	return rest[:min(len(rest), fragmentSize)]
}

func (p piece) fits(packet []byte) bool {
	return len(packet)+maxMessageHeader+len(p.bytes()) <= maxUnsealed
}

func (p piece) append(packet []byte) []byte {
	m := p.message
	switch {
	case p.part == skipPart:
		return appendMessageHeader(packet, frameSkip, min(m.stream, streamUnordered), m.id, 0)
	case m.large == nil:
		return appendSized(appendMessageHeader(packet, frameWhole, m.stream, m.id, m.key), m.payload)
	}
	packet = appendMessageHeader(packet, frameFragment, m.stream, m.id, m.key)
	packet = appendInt(appendInt(packet, len(m.payload)), int(p.part))
	return append(packet, p.bytes()...)
}
