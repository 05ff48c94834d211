package transport

// An outbox's lists. Those below Lanes are the lanes; all below listSent take turns to fill packets.
const (
	listUnordered = Lanes + iota
	listUnorderedLarge
	listUntracked
	listSent
	lists
)

// maxOvertake is how many bytes may start ahead of a large message that waits
// for the peer's window. Then they wait too, so that it gets its turn.
const maxOvertake = 256 << 10

// outbox has every message that a connection has yet to settle.
type outbox struct {
	filled     uint32 // a bit for each list that is not empty
	turn       int    // the list that the next packet starts with
	queued     int    // the cost of all messages but the untracked
	untracked  int
	started    int // the cost of those with an ID
	expendable int // the cost of the expendable ones that have none yet

	peerTaken int       // how much of its window the peer last said was taken
	blocked   bool      // a message waits for that window
	starved   *outgoing // the large message that has waited longest for it
	overtaken int

	spare  *outgoing // linked by next
	spares int

	resends   ring[piece]
	copies    ring[earlyCopy]
	lastTries ring[lastTry]
	timers    timerQueue[*outgoing]
	latest    map[uint64]*outgoing

	lists  [lists]struct{ head, tail *outgoing }
	nextID [idSpaces]int64
}

func (o *outbox) hasWork() bool { return o.filled&^(1<<listSent) != 0 || o.resends.size > 0 }

// link puts m into a list, after prev or else first.
func (o *outbox) link(m *outgoing, list uint8, prev *outgoing) {
	l := &o.lists[list]
	m.list, m.prev = list, prev
	if prev == nil {
		m.next, l.head = l.head, m
	} else {
		m.next, prev.next = prev.next, m
	}
	if m.next == nil {
		l.tail = m
	} else {
		m.next.prev = m
	}
	o.filled |= 1 << list
}

func (o *outbox) unlink(m *outgoing) {
	l := &o.lists[m.list]
	if m.prev == nil {
		l.head = m.next
	} else {
		m.prev.next = m.next
	}
	if m.next == nil {
		l.tail = m.prev
	} else {
		m.next.prev = m.prev
	}
	if l.head == nil {
		o.filled &^= 1 << m.list
	}
}

func (o *outbox) markSent(m *outgoing) {
	o.unlink(m)
	o.link(m, listSent, o.lists[listSent].tail)
}

// each visits every message. The visitor may withdraw or settle the one it is given.
func (o *outbox) each(visit func(*outgoing)) {
	for list := range o.lists {
		for m := o.lists[list].head; m != nil; {
			next := m.next
			visit(m)
			m = next
		}
	}
}

// mayStart tells whether the peer is sure to have room for all of m. Since a
// message never starts otherwise, what has started can always finish.
func (o *outbox) mayStart(m *outgoing) bool {
	need := int(m.cost)
	if o.starved != nil && o.starved != m && o.overtaken+need > maxOvertake {
		return false
	}
	if m.large != nil {
		need += need / 4 // left for small messages meanwhile
	}
	if o.peerTaken+o.started+need <= receiveWindow {
		return true
	}
	if m.large != nil && o.starved == nil {
		o.starved, o.overtaken = m, 0
	}
	return false
}

func (o *outbox) start(m *outgoing) {
	space := min(m.stream, streamUnordered)
	m.state, m.id = started, o.nextID[space]
	o.nextID[space]++
	o.started += int(m.cost)
	if m.expendable() {
		o.expendable -= int(m.cost)
	}
	if o.starved == m {
		o.starved = nil
	} else if o.starved != nil {
		o.overtaken += int(m.cost)
	}
}

// retire stops the sending of m's payload.
func (o *outbox) retire(m *outgoing) {
	m.dropPayload()
	if m.timed() {
		o.timers.stop(&m.tracker.timer)
	}
	if m.stream == streamLatest && o.latest[m.key] == m {
		delete(o.latest, m.key)
	}
	if o.starved == m {
		o.starved = nil
	}
}

func (o *outbox) trim() {
	for o.spare != nil {
		m := o.newMessage()
		m.holders = 0
		outgoingPool.Put(m)
	}
	o.resends.trim()
	o.copies.trim()
	o.lastTries.trim()
	if o.queued == 0 {
		o.timers, o.latest = nil, nil
	}
}
