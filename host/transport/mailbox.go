package transport

import "sync"

const (
	// maxMailbox bounds the packets that wait for a busy hub, and
	// maxBacklog one connection's share, which fits a full congestion window.
	maxMailbox = 16 << 20
	maxBacklog = 2 * maxWindow
	// arrivalOverhead is about the size of an arrival.
	arrivalOverhead = 96
	// idleMailbox is the most packet space kept after a burst has passed.
	idleMailbox = 256 << 10
	// maxHellos bounds the handshakes that wait for the lobby, and so the length of its pass.
	maxHellos = 256
)

// mailbox is the only part of a hub that other goroutines touch.
type mailbox struct {
	mu       sync.Mutex
	mail     mail
	signaled bool // the hub has been woken since it last took its mail
}

type mail struct {
	bytes    []byte
	arrivals []arrival
	conns    []*Conn   // moved here from other hubs
	outcomes []outcome // of sends whose recipients have moved away
	hellos   []hello
	sockets  []*Socket // that ask for a new connection
	nudged   []*Conn   // whose sockets have news

	trimmedAt Time
}

type arrival struct {
	conn *Conn
	from Path
	at   Time
	size int
}

// post changes the mail under its lock, and tells whether the hub needs waking.
func (b *mailbox) post(change func(*mail)) (wake bool) {
	b.mu.Lock()
	change(&b.mail)
	wake, b.signaled = !b.signaled, true
	b.mu.Unlock()
	return wake
}

// postPacket copies a packet for a connection of this hub.
func (h *Hub) postPacket(c *Conn, packet []byte, from Path, at Time) (wake bool) {
	return h.mailbox.post(func(m *mail) {
		if len(m.bytes)+len(m.arrivals)*arrivalOverhead > maxMailbox || c.backlog.Load() > maxBacklog {
			h.endpoint.drop(DropBacklog)
			return
		}
		c.backlog.Add(int32(len(packet) + arrivalOverhead))
		m.bytes = append(m.bytes, packet...)
		m.arrivals = append(m.arrivals, arrival{conn: c, from: from, at: at, size: len(packet)})
	})
}

// swap takes the mail, and leaves the emptied spare in its place.
func (b *mailbox) swap(spare *mail) {
	b.mu.Lock()
	b.mail, *spare = *spare, b.mail
	b.signaled = false
	b.mu.Unlock()
}

func (m *mail) empty(now Time) {
	if cap(m.bytes) > idleMailbox && now.Sub(m.trimmedAt) >= trimEvery {
		m.bytes, m.arrivals, m.trimmedAt = nil, nil, now
	}
	clear(m.arrivals)
	clear(m.conns)
	clear(m.outcomes)
	clear(m.sockets)
	clear(m.nudged)
	*m = mail{m.bytes[:0], m.arrivals[:0], m.conns[:0], m.outcomes[:0], m.hellos[:0], m.sockets[:0], m.nudged[:0], m.trimmedAt}
}
