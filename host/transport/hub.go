package transport

import "iter"

// EventKind is what has happened to a connection.
type EventKind uint8

const (
	// Opened: the handshake is complete. It comes in a server's lobby or a client's hub.
	Opened EventKind = iota
	// Arrived: another hub has moved the connection to this one.
	Arrived
	// Readable: more messages are ready for [Conn.Receive]. It is not repeated
	// for messages that are left unread.
	Readable
	// LinkLost: the peer has been silent for the time-out, and the grace period has begun.
	LinkLost
	// Resumed: the peer is back within the grace period, and nothing reliable is lost.
	Resumed
	// Closed: the connection is over, for [Conn.Reason]. It is the last event,
	// and comes without Opened to a client whose handshake failed.
	Closed
)

// Event is news of one connection.
type Event struct {
	Kind EventKind
	Conn *Conn
}

// Hub owns connections, their groups and their timers for one goroutine. A pass
// costs in proportion to the connections that have work, not to all of them.
type Hub struct {
	endpoint *endpoint
	server   *Server // nil in a client
	writer   Writer
	wake     func()
	mailbox  mailbox
	mail     mail

	touched  []*Conn // to be looked at by the next Flush
	timers   timerQueue[*Conn]
	events   ring[Event]
	everyone group
	groups   map[string]*group

	verdicts  ring[verdict]
	outcomes  ring[outcome]
	idleSends []*send
	lastSend  uint64
	// warmed only keeps the compiler from dropping the reads of warm.
	warmed int

	traffic [carriers]Traffic // since the last Flush

	lent        *buffer // the payload that Receive last returned
	frame       frame
	packetSpace [MaxPacket]byte
	buildSpace  [MaxUnfragmented]byte
	batchSpace  []byte
}

// Poll takes the packets and connections that have arrived, runs the timers
// that are due, and calls the callbacks of tracked sends. Call [Hub.Flush]
// before sleeping.
func (h *Hub) Poll(now Time) {
	h.lend(nil)
	h.mailbox.swap(&h.mail)
	for _, c := range h.mail.conns {
		h.adopt(c)
	}
	for _, o := range h.mail.outcomes {
		h.outcomes.push(o)
	}
	h.warm()
	rest := h.mail.bytes
	for i := range h.mail.arrivals {
		a := &h.mail.arrivals[i]
		h.handleArrival(a, rest[:a.size:a.size], now)
		rest = rest[a.size:]
	}
	for i := range h.mail.hellos {
		h.server.lobby.handleHello(&h.mail.hellos[i], now)
	}
	for _, socket := range h.mail.sockets {
		h.server.lobby.handleSocket(socket, now)
	}
	for _, c := range h.mail.nudged {
		h.handleNudge(c, now)
	}
	h.mail.empty(now)
	h.frame.data = nil // it points into the mail

	for h.timers.next() <= now {
		h.touch(h.timers.take())
	}
	for _, c := range h.touched {
		c.expire(now)
	}
	h.runCallbacks()
}

func (h *Hub) handleArrival(a *arrival, packet []byte, now Time) {
	c := a.conn
	c.backlog.Add(-int32(a.size + arrivalOverhead))
	if owner := c.owner.Load(); owner == h && c.hub == h {
		c.handlePacket(packet, a.from, a.at, now)
	} else if owner.postPacket(c, packet, a.from, a.at) {
		owner.wake()
	}
}

// Events yields, and so removes, the events that have happened.
func (h *Hub) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for h.events.size > 0 {
			event := h.events.pop()
			if event.Conn == nil {
				continue
			}
			if event.Kind == Readable {
				event.Conn.announced = false
			}
			if event.Conn.movingTo == nil && !yield(event) {
				return
			}
		}
	}
}

// Flush sends what may be sent and hands over the connections that are moving.
// It returns when the hub must be polled again if it is not woken first: now if
// events or callbacks are waiting, and [Never] if nothing is.
func (h *Hub) Flush(now Time) Time {
	h.runCallbacks()
	for i := 0; i < len(h.touched); i++ { // Approve and Build may touch more
		c := h.touched[i]
		h.touched[i] = nil
		deadline := c.transmit(now)
		if c.movingTo != nil {
			h.handOver(c)
			continue
		}
		c.touched = false
		if deadline == Never {
			h.timers.stop(&c.timer)
		} else {
			h.timers.set(&c.timer, deadline)
		}
	}
	h.touched = h.touched[:0]
	h.writer.Flush()
	h.publishTraffic()
	if h.events.size+h.verdicts.size+h.outcomes.size > 0 {
		return now
	}
	return h.timers.next()
}

// Owns tells whether c is this hub's to use. It is safe to ask of any
// connection, such as one that a callback names after it has moved away.
func (h *Hub) Owns(c *Conn) bool { return c.owner.Load() == h && c.hub == h && c.movingTo == nil }

func (h *Hub) touch(c *Conn) {
	if !c.touched {
		c.touched = true
		h.touched = append(h.touched, c)
	}
}

func (h *Hub) emit(kind EventKind, c *Conn) { h.events.push(Event{Kind: kind, Conn: c}) }

func (h *Hub) announce(c *Conn) {
	if !c.announced {
		c.announced = true
		h.emit(Readable, c)
	}
}

func (h *Hub) lend(payload *buffer) {
	h.lent.release()
	h.lent = payload
}
