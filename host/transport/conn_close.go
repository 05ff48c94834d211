package transport

import (
	"fmt"
	"time"
)

const (
	// drainTime is how long Close waits for queued messages to be acknowledged.
	drainTime = 10 * time.Second
	// maxCloseTries gets the reason through 40% loss all but once in ten thousand times.
	maxCloseTries = 10
)

// Close ends the connection. What is already queued goes first, for up to 10 s
// while the link lasts; then the peer is told the code and up to 512 bytes of
// the text. A [Closed] event follows. Only the first call counts.
func (c *Conn) Close(code Code, text string) {
	if c.state != open {
		c.abort(code, text)
		return
	}
	c.state, c.reason, c.closeAt = draining, newReason(code, text), Never
	c.hub.touch(c)
}

// StopDraining gives up on what is queued for the admitted connections that have
// been closed, so that the next [Hub.Flush] sends their reasons. Call it before
// closing the socket, or a peer that has stopped reading never learns why.
func (h *Hub) StopDraining() {
	for _, c := range h.everyone.members {
		if c.state == draining {
			c.closeAt = 0
			h.touch(c)
		}
	}
}

// Err returns nil until the connection begins to close, and then its [Reason].
func (c *Conn) Err() error {
	if c.state <= open {
		return nil
	}
	return c.reason
}

// Reason returns why the connection is closing or closed.
func (c *Conn) Reason() Reason { return c.reason }

// abort closes without draining. It only changes the state, so it is safe while
// a packet is being read or built.
func (c *Conn) abort(code Code, text string) {
	if c.state > open {
		return
	}
	if c.state < open {
		c.closeTries = maxCloseTries // there is nobody to tell
	}
	c.state, c.reason, c.closeAt = closing, newReason(code, text), 0
	c.hub.touch(c)
}

func (c *Conn) violated(err error) {
	if c.state == draining {
		c.state, c.closeAt = closing, 0
	}
	c.abort(CodeProtocol, fmt.Sprint("protocol violation: ", err))
}

// advanceClose moves from draining to closing, and sends the reason when it is due.
func (c *Conn) advanceClose(now Time) {
	if c.state == draining {
		c.closeAt = min(c.closeAt, now.Add(drainTime))
		if c.Queued() > 0 && now < c.closeAt && !c.linkLost {
			return
		}
		c.state, c.closeAt = closing, 0
	}
	if c.web != nil {
		c.sendReason(now)
		c.finish(c.reason)
		return
	}
	if now < c.closeAt {
		return
	}
	if c.closeTries == maxCloseTries {
		c.finish(c.reason)
		return
	}
	if c.closeTries++; c.closeTries == 1 {
		c.discard()
		c.closeFrom = c.flight.next
	}
	c.closeAt = now.Add(min(c.rtt.timeout(), maxBackoff))
	c.sendReason(now)
}

func (c *Conn) sendReason(now Time) {
	switch {
	case c.web == nil:
		c.sendPacket(appendClose(c.appendAck(c.beginPacket(), now), c.reason), c.path, false, now)
	case c.web.socket != nil:
		c.writeSocket(appendCloseRecord(nil, c.reason))
	}
}

// discard fails every message that is still on its way.
func (c *Conn) discard() {
	c.out.each(func(m *outgoing) { c.settle(m, c.reason) })
	c.out.resends, c.out.copies, c.out.lastTries = ring[piece]{}, ring[earlyCopy]{}, ring[lastTry]{}
	c.out.trim()
	c.flight = flight{next: c.flight.next, largestAcked: c.flight.largestAcked, loss: c.flight.loss}
}

// finish frees all but the messages that are ready to read. A reason given earlier stands.
func (c *Conn) finish(reason Reason) {
	if c.state <= open {
		c.reason = reason
	}
	wasSeen := c.isClient || c.counts.PacketsReceived > 0
	c.state, c.dial = closed, nil
	c.discard()
	c.in.early, c.in.newest = nil, nil
	c.hub.leaveAll(c)
	c.hub.touch(c)
	if server := c.hub.server; server != nil {
		server.forget(c)
	}
	if c.web != nil {
		c.web.unacked = ring[sentFrame]{}
		c.web.unplug(c.reason)
	}
	if wasSeen {
		c.hub.emit(Closed, c)
	}
}
