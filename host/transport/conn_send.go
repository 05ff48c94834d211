package transport

import (
	"cmp"
	"fmt"
	"time"
)

// defaultMaxInterval caps the doubling of a tracked send's interval.
const defaultMaxInterval = 2 * time.Second

// Send queues a message for the next [Hub.Flush]. It fails if the message is
// invalid, or with the connection's [Reason] if that is closing or closed. A
// message that would take [Conn.Queued] past the limit closes the connection:
// ask [Conn.HasRoom] first to wait instead. An Unreliable one is dropped.
func (c *Conn) Send(message Message) error {
	if err := message.check(); err != nil {
		return err
	}
	shared := message.shared()
	defer shared.release()
	return c.enqueue(&message, shared, nil, nil)
}

// Queued returns the bytes that are unsent or unacknowledged, with
// [MessageOverhead] for each message. At zero the peer has received them all.
func (c *Conn) Queued() int { return c.out.queued + c.out.untracked }

// HasRoom tells whether a payload of this size can be sent now without overflow.
func (c *Conn) HasRoom(size int) bool {
	return c.Queued()+size+2*MessageOverhead <= c.endpoint.config.MaxQueue
}

// enqueue takes the result of message.shared, which all recipients use.
func (c *Conn) enqueue(message *Message, shared *buffer, t *tracker, fate Fate) error {
	if c.state > open {
		return c.reason
	}
	c.hub.touch(c)
	o := &c.out
	m := o.newMessage()
	m.setPayload(shared, message.Header, message.Body)
	m.tracker, m.fate, m.followed, m.once = t, fate, t != nil || fate != nil, message.Delivery == Unreliable
	list := m.classify(message)
	m.cost = m.costOf(len(m.payload))
	if t != nil && t.report.send.Build != nil {
		m.cost = m.costOf(MaxUnfragmented) // each transmission may be of another size
	}
	if list == listUntracked {
		c.enqueueUntracked(m)
		return nil
	}
	overflows := o.queued+int(m.cost) > c.endpoint.config.MaxQueue
	switch {
	case m.expendable() && (overflows || c.linkLost || o.expendable >= maxUntracked):
		m.dropPayload()
		o.release(m)
		c.endpoint.drop(DropUnreliable)
		return nil
	case overflows:
		m.dropPayload()
		o.release(m)
		c.abort(CodeOverflow, fmt.Sprintf("the receiver fell more than %d bytes behind", c.endpoint.config.MaxQueue))
		return c.reason
	case m.expendable():
		o.expendable += int(m.cost)
	}
	o.queued += int(m.cost)
	if t != nil {
		t.timer.owner = m
		t.report.send.recipients[t.report.index].message = m
	}
	if m.stream == streamLatest {
		c.replace(m, list)
	} else {
		o.link(m, list, o.lists[list].tail)
	}
	return nil
}

// classify sets m's stream and returns its list. An Unreliable message that is
// tracked or large needs an ID, and goes as an unordered one with a single try.
func (m *outgoing) classify(message *Message) uint8 {
	m.stream = streamUnordered
	switch message.Delivery {
	case Ordered:
		m.stream = message.Lane
		return message.Lane
	case Latest:
		m.stream, m.key = streamLatest, message.Key
	}
	switch {
	case m.large != nil:
		return listUnorderedLarge
	case m.once && !m.followed:
		return listUntracked
	}
	return listUnordered
}

// enqueueUntracked makes room by dropping the oldest, which matter least.
func (c *Conn) enqueueUntracked(m *outgoing) {
	o := &c.out
	o.untracked += int(m.cost)
	o.link(m, listUntracked, o.lists[listUntracked].tail)
	for o.untracked > maxUntracked || c.linkLost && o.untracked > 0 {
		c.endpoint.drop(DropUnreliable)
		c.settle(o.lists[listUntracked].head, nil)
	}
}

// replace queues a Latest message. It inherits the place of an unsent
// forerunner, or a key that changes often would never reach the front.
func (c *Conn) replace(m *outgoing, list uint8) {
	o := &c.out
	prev, old := o.lists[list].tail, o.latest[m.key]
	if old != nil && old.list == list {
		prev = old
	}
	o.link(m, list, prev)
	if o.latest == nil {
		o.latest = map[uint64]*outgoing{}
	}
	o.latest[m.key] = m
	if old != nil {
		c.withdraw(old, ErrReplaced)
	}
}

// settle forgets a message, and reports it as acknowledged if err is nil.
func (c *Conn) settle(m *outgoing, err error) {
	o := &c.out
	c.report(m, err)
	o.retire(m)
	o.unlink(m)
	if m.list == listUntracked {
		o.untracked -= int(m.cost)
	} else {
		o.queued -= int(m.cost)
	}
	if m.state != waiting {
		o.started -= int(m.cost)
	} else if m.expendable() {
		o.expendable -= int(m.cost)
	}
	m.state = settled
	o.release(m)
}

// withdraw gives up on a message without holding up those behind it.
func (c *Conn) withdraw(m *outgoing, why error) {
	c.hub.touch(c)
	if m.state == waiting {
		c.settle(m, why)
		return
	}
	mayArrive := c.web != nil || m.large == nil && m.flying > 0
	if !mayArrive || why != ErrReplaced { //nolint:errorlint // never wrapped
		c.report(m, why)
	}
	if m.state == started {
		m.state = withdrawn
		c.out.retire(m)
		if m.list != listSent {
			c.out.markSent(m)
		}
	}
	if !mayArrive && !m.skipping {
		m.skipping = true
		c.out.resends.push(piece{message: m.hold(), part: skipPart})
	}
}

// pieceAcked may be called for a piece that was thought lost.
func (c *Conn) pieceAcked(p piece) {
	m := p.message
	switch {
	case m.state == settled:
	case m.large == nil || p.part == skipPart:
		c.settle(m, nil)
	case p.needed():
		m.large.acked.add(int(p.part))
		if m.large.unacked--; m.large.unacked == 0 {
			c.settle(m, nil)
		}
	}
}

func (c *Conn) pieceLost(p piece, sentAt Time) {
	m := p.message
	switch {
	case m.state == withdrawn && p.part != skipPart:
		c.withdraw(m, ErrReplaced) // any other cause has been reported
	case !p.needed():
	case p.part == skipPart:
		c.resend(p)
	case m.timed(), m.large == nil && m.flying > 0: // its timer or its other copy decides
	case m.isLastTry(int(p.tries)):
		m.hold()
		c.out.lastTries.push(lastTry{piece: p, failAt: sentAt.Add(c.rtt.timeout())})
	default:
		c.resend(p)
	}
}

// lastTry is a piece that seems lost and will not be resent. It may only have
// been overtaken, so its message fails no sooner than one interval after it left.
type lastTry struct {
	piece
	failAt Time
}

func (o *outbox) graceEndsAt() Time {
	if o.lastTries.size == 0 {
		return Never
	}
	return o.lastTries.at(0).failAt
}

// endGrace fails the messages whose last tries are still unacknowledged.
func (c *Conn) endGrace(now Time) {
	for c.out.graceEndsAt() <= now {
		try := c.out.lastTries.pop()
		if try.needed() {
			c.withdraw(try.message, ErrUnconfirmed)
		}
		c.out.release(try.message)
	}
}

func (m *outgoing) isLastTry(tries int) bool {
	return m.once || m.tracker != nil && m.tracker.maxTries > 0 && tries >= m.tracker.maxTries
}

func (c *Conn) resend(p piece) {
	p.message.hold()
	c.out.resends.push(p)
}

// startInterval begins the wait after a try of a timed message has gone out whole.
func (c *Conn) startInterval(m *outgoing, now Time) {
	t := m.tracker
	if t.tries++; t.tries == 1 {
		t.interval = cmp.Or(t.interval, c.rtt.timeout())
		t.maxInterval = cmp.Or(t.maxInterval, max(t.interval, defaultMaxInterval))
	} else {
		t.interval *= 2
	}
	t.interval = min(t.interval, t.maxInterval)
	c.out.timers.set(&t.timer, now.Add(t.interval))
}

// endIntervals resends or fails the timed messages that are due.
func (c *Conn) endIntervals(now Time) {
	for c.out.timers.next() <= now {
		m := c.out.timers.take()
		if m.isLastTry(m.tracker.tries) {
			c.withdraw(m, ErrUnconfirmed)
			continue
		}
		if c.web != nil {
			c.startInterval(m, now)
			continue
		}
		parts := 1
		if m.large != nil {
			parts = m.large.count
		}
		for part := range parts {
			if p := (piece{message: m, part: uint16(part)}); p.needed() {
				m.tracker.queued++
				c.resend(p)
			}
		}
	}
}
