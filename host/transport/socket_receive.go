package transport

import (
	"errors"
	"fmt"
	"time"
)

const (
	// A WebSocket's window is between leastSocketWindow and maxWindow. TCP avoids
	// congestion; this window only keeps the wait in its buffers short.
	leastSocketWindow = 2 << 10
	firstSocketWindow = 32 << 10
	// socketQueueing is the wait, beyond the least round trip, at which the window shrinks.
	socketQueueing = 100 * time.Millisecond
	// staleAfter is how long a client may stall before the unreliable messages that wait for it are dropped.
	staleAfter = time.Second
)

var errReopened = errors.New("an open record after the first message")

func (h *Hub) handleNudge(c *Conn, now Time) {
	if c.owner.Load() != h || c.hub != h {
		wakeNow(c.nudge())
		return
	}
	// What the old socket has brought counts before the hello says how much that is.
	c.readSocket(now)
	if offered := c.web.offered.Swap(nil); offered != nil {
		h.touch(c)
		c.resume(offered, now)
		c.readSocket(now)
	}
}

func (c *Conn) readSocket(now Time) {
	w := c.web
	if w.socket == nil {
		return
	}
	c.hub.touch(c)
	in := w.socket.take(c, w.spare)
	w.spare = reuse(in.records)
	var farewell *Reason
	var err error
	if in.messages > 0 && c.state < closing {
		c.countReceived(in.messages, len(in.records))
		c.heard(in.at)
		unread := c.in.ready.size
		if farewell, err = c.handleRecords(in.records, in.at, now); c.in.ready.size > unread {
			c.hub.announce(c)
		}
	}
	if err == nil {
		err = in.fault
	}
	switch {
	case farewell != nil:
		c.finish(*farewell)
	case err != nil:
		c.endpoint.drop(DropMalformed)
		c.violated(err)
	case in.cut:
		c.cut()
	}
}

func (c *Conn) handleRecords(records []byte, at, now Time) (farewell *Reason, err error) {
	var r record
	for len(records) > 0 && err == nil {
		records, _ = r.parse(records) // the socket has checked them
		switch r.kind {
		case recordFrame:
			err = c.acceptFrame(r.data)
		case recordOpen:
			err = errReopened
		case recordAck:
			err = c.handleSocketAck(r.number, time.Duration(min(r.extra, uint64(maxSetting/recordDelayUnit)))*recordDelayUnit, at)
		case recordPing:
			c.web.pong, c.web.owesPong = r.number, true
		case recordPong:
			if r.number <= uint64(now)/1000 {
				c.rtt.observe(at.Sub(Time(r.number * 1000)))
			}
		case recordClose:
			reason := newReason(Code(r.number), string(r.data))
			reason.Remote = true
			return &reason, nil
		}
	}
	return nil, err
}

func (c *Conn) acceptFrame(frame []byte) error {
	in, cost := &c.in, messageCost(len(frame))
	if in.held+cost > in.window {
		return errWindow
	}
	// Raising both leaves their difference at what has been read since the last ack.
	in.held, in.advertised = in.held+cost, in.advertised+cost
	in.ready.push(received{payload: newBuffer(nil, frame)})
	c.web.received++
	return nil
}

func (c *Conn) handleSocketAck(count uint64, delay time.Duration, at Time) error {
	w, g := c.web, &c.congestion
	if count == w.acked {
		return nil
	}
	flying, waitedFrom := w.flying, w.ackedAt
	if w.unacked.size > 0 {
		waitedFrom = max(waitedFrom, w.unacked.at(0).sentAt)
	}
	sentAt, err := c.settleFrames(count)
	if err != nil {
		return err
	}
	if w.ackedAt = at; at.Sub(waitedFrom) > staleAfter {
		c.dropStale()
	}
	c.rtt.observe(at.Sub(sentAt) - delay)
	switch {
	case c.rtt.latest < c.rtt.least+socketQueueing/2 && 2*flying >= g.window:
		g.window = min(g.window+flying-w.flying, maxWindow)
	case c.rtt.latest > c.rtt.least+socketQueueing && sentAt > g.cutAt:
		g.window, g.cutAt = max(min(g.window, flying)/2, leastSocketWindow), at
	}
	return nil
}

// settleFrames takes the client's count, and returns when the last new frame of those was sent.
func (c *Conn) settleFrames(count uint64) (sentAt Time, err error) {
	w := c.web
	if sent := w.acked + uint64(w.unacked.size); count < w.acked || count > sent {
		return 0, fmt.Errorf("a count of %d frames, when %d were acknowledged and %d sent", count, w.acked, sent)
	}
	for ; w.acked < count; w.acked++ {
		f := w.unacked.pop()
		w.flying, sentAt = w.flying-int(f.cost), f.sentAt
		if f.message != nil {
			c.settle(f.message, nil)
		}
	}
	return sentAt, nil
}

// dropStale gives up on the unreliable messages that are still unsent.
func (c *Conn) dropStale() {
	c.out.each(func(m *outgoing) {
		if m.once && m.state == waiting {
			c.endpoint.drop(DropUnreliable)
			c.settle(m, ErrUnconfirmed)
		}
	})
}
