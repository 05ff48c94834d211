package transport

import "math/bits"

// idleBatchSpace is the most that a hub keeps for building a socket's messages.
const idleBatchSpace = 256 << 10

// transmitSocket writes one message with all that is due, and returns when the
// connection next needs attention.
func (c *Conn) transmitSocket(now Time) Time {
	if c.web.socket != nil && c.state <= draining {
		c.writeBatch(now)
	}
	if c.state == draining || c.state == closing {
		c.advanceClose(now)
	}
	if c.state == closed {
		return Never
	}
	next := min(c.silenceAt(), c.out.timers.next(), c.admitBy)
	if c.web.socket != nil {
		next = min(next, c.socketPingAt())
	}
	if c.state == draining {
		next = min(next, c.closeAt)
	}
	return next
}

// socketPingAt is early if an ack is overdue: a background tab has no timer to
// send one by, but answers a ping.
func (c *Conn) socketPingAt() Time {
	at := c.askedAt.Add(keepAlive)
	if frames := &c.web.unacked; frames.size > 0 && frames.at(frames.size-1).sentAt > c.askedAt {
		at = min(at, max(frames.at(0).sentAt, c.askedAt).Add(c.rtt.timeout()))
	}
	return at
}

func (c *Conn) writeBatch(now Time) {
	w, h := c.web, c.hub
	if c.pending == nil && !w.socket.admitted.Load() {
		w.socket.admitted.Store(true)
	}
	batch, urgent := c.appendFrames(h.batchSpace[:0], now)
	if w.owesPong {
		batch, w.owesPong = appendNumbers(batch, recordPong, nil, w.pong), false
	}
	if urgent || now >= c.socketPingAt() {
		batch, c.askedAt = appendNumbers(batch, recordPing, nil, uint64(now)/1000), now
	}
	if read := w.received - uint64(c.in.ready.size); len(batch) > 0 || c.in.owesUpdate() {
		if read != w.reported {
			batch = appendNumbers(batch, recordAck, nil, read, 0)
		}
		w.reported, c.in.advertised = read, c.in.taken()
	}
	if len(batch) > 0 {
		c.writeSocket(batch)
	}
	if cap(batch) <= idleBatchSpace {
		h.batchSpace = batch
	}
}

func (c *Conn) writeSocket(records []byte) {
	c.countSent(len(records))
	if !c.web.socket.write(records) {
		c.abort(CodeOverflow, "the receiver does not read what it is sent")
	}
}

// appendFrames takes a message from each list in turn while the window lasts.
// They are urgent if something waits for their acknowledgement.
func (c *Conn) appendFrames(batch []byte, now Time) (_ []byte, urgent bool) {
	w, o := c.web, &c.out
	for o.hasWork() && w.flying < c.congestion.window {
		list := (o.turn + bits.TrailingZeros32(bits.RotateLeft32(o.filled&^(1<<listSent), -o.turn))) % 32
		m := o.lists[list].head
		if m.mustConsult() {
			c.consult(m)
			continue
		}
		o.turn = list + 1
		batch = appendRecord(batch, recordFrame, m.payload)
		frame := sentFrame{sentAt: now, cost: m.cost, list: m.list}
		if list == listUntracked {
			c.settle(m, nil)
		} else {
			frame.message = m
			urgent = c.startFrame(m, now) || urgent
		}
		w.unacked.push(frame)
		w.flying += int(frame.cost)
		urgent = urgent || w.flying >= c.congestion.window
	}
	return batch, urgent || len(batch) > 0 && c.state == draining
}

// startFrame marks m as sent. TCP does the resending, so a tracked send's tries
// only measure how long it may stay unacknowledged.
func (c *Conn) startFrame(m *outgoing, now Time) (urgent bool) {
	c.out.start(m)
	c.out.markSent(m)
	t := m.tracker
	if t == nil {
		return false
	}
	t.cleared = false
	if t.timed = t.timed || t.maxTries > 0; t.timed && t.tries == 0 {
		c.startInterval(m, now)
	}
	return t.timed || !m.once
}
