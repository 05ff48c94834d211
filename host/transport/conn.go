package transport

import (
	"container/list"
	"net/netip"
	"sync/atomic"
	"time"
)

type connState uint8

const (
	dialing  connState = iota // a client before the welcome
	halfOpen                  // a server before the client's first sealed packet
	open
	draining // closed by the caller, and still sending what was queued
	closing  // sending the reason
	closed
)

// Conn is one end of a connection. It belongs to one [Hub] at a time.
type Conn struct {
	// Data is the caller's. It travels with the connection from hub to hub.
	Data any

	// These are shared with the goroutine that delivers packets.
	owner   atomic.Pointer[Hub]
	backlog atomic.Int32 // bytes of its packets that wait in mailboxes

	endpoint *endpoint
	id       uint32
	isClient bool
	web      *webLink // nil on UDP
	state    connState

	hub       *Hub // nil on the way between two
	touched   bool // it is in hub.touched
	announced bool // a Readable event for it is in hub.events
	timer     timer[*Conn]
	movingTo  *Hub
	groups    map[*group]int // its index in each

	path           Path
	sealer, opener sealer
	heardAt        Time // the last authentic packet
	askedAt        Time // the last packet sent that wants an ack
	trimmedAt      Time
	linkLost       bool
	timeout, grace time.Duration
	windowNumber   int64 // the packet that out.peerTaken came in
	clock          serverClock
	migration      migration
	counts         Stats

	rtt        roundTrip
	congestion congestion
	pacedUntil Time
	flight     flight
	history    history
	in         inbox
	out        outbox

	reason     Reason
	closeAt    Time // when draining ends, or the reason is next sent
	closeTries int
	closeFrom  int64 // the first packet with the reason

	binding    [32]byte
	resetToken [tokenSize]byte
	dial       *dial         // a client's handshake
	pending    *list.Element // a server's, until admission
	admitBy    Time
}

func newConn(hub *Hub, path Path, now Time) *Conn {
	config := &hub.endpoint.config
	first := config.firstNumber
	c := &Conn{
		endpoint: hub.endpoint, hub: hub, path: path,
		heardAt: now, trimmedAt: now, timeout: config.Timeout, grace: config.Grace, admitBy: Never,
		rtt: newRoundTrip(), congestion: newCongestion(), pacedUntil: Never,
		flight:  flight{next: first, largestAcked: first - 1, reorderEighths: 1},
		history: newHistory(first),
		in:      inbox{window: receiveWindow},
	}
	for space := range idSpaces {
		c.in.next[space], c.out.nextID[space] = first, first
	}
	c.timer.owner = c
	c.owner.Store(hub)
	hub.touch(c)
	return c
}

// Receive returns the next message, or false if none is ready. The payload is
// valid until the next Receive on any connection of the hub, or its next Poll.
//
// Messages may be left unread: the peer is slowed, and only Unreliable ones are
// dropped. Those that arrived before the connection closed can still be read.
func (c *Conn) Receive() (payload []byte, ok bool) {
	if c.in.ready.size == 0 {
		return nil, false
	}
	c.hub.lend(c.in.take())
	if c.in.owesUpdate() {
		c.hub.touch(c)
	}
	return c.hub.lent.data, true
}

// Unread returns the number of messages that Receive has ready.
func (c *Conn) Unread() int { return c.in.ready.size }

// Binding returns a value that both ends of this connection, and of no other,
// share once it is open. A signature over it cannot be replayed elsewhere.
func (c *Conn) Binding() [32]byte { return c.binding }

// RemoteAddr returns the peer's present address.
func (c *Conn) RemoteAddr() netip.AddrPort { return c.path.Remote }

// LinkLost tells whether the connection is waiting, within its grace period,
// to hear from the peer again.
func (c *Conn) LinkLost() bool { return c.linkLost }

// Stats describes a connection's link and traffic.
type Stats struct {
	// RTT is the smoothed round trip, and Jitter its mean deviation.
	RTT, Jitter time.Duration
	// Loss is the share, from 0 to 1, of recently sent packets that were lost.
	Loss float64
	// Window is how many bytes congestion control allows in flight.
	Window int
	// The counts are of sealed packets, or of WebSocket messages, without the headers below.
	PacketsSent, PacketsReceived, BytesSent, BytesReceived uint64
}

// Stats returns the present figures.
func (c *Conn) Stats() Stats {
	stats := c.counts
	stats.RTT, stats.Jitter = c.rtt.smoothed, c.rtt.variation
	stats.Loss, stats.Window = c.flight.loss, c.congestion.window
	return stats
}

// maxClockDrift is how much slower than the client's the server's clock may run, as a divisor: 200 ppm.
const maxClockDrift = 5000

// serverClock follows the server's clock by its least delayed reading.
type serverClock struct {
	ahead time.Duration // less the one-way delay
	at    Time          // of the last reading, taken or sent
}

func (k *serverClock) observe(reading, at Time) {
	k.ahead = max(k.ahead-at.Sub(k.at)/maxClockDrift, reading.Sub(at))
	k.at = at
}

// ServerTime returns what the server's clock reads when the local one reads now.
func (c *Conn) ServerTime(now Time) Time {
	if !c.isClient {
		return now
	}
	return now.Add(c.clock.ahead + c.rtt.least/2)
}
