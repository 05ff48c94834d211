package transport

import (
	"encoding/binary"
	"fmt"
	"time"
)

const (
	// keepAlive is the longest that a connection goes without asking for an ack.
	keepAlive = time.Second
	// windowProbe replaces keepAlive while the peer's window is shut, in case word of its opening is lost.
	windowProbe = 200 * time.Millisecond
	// clockEvery is how often the server tells its time.
	clockEvery = time.Second
	// trimEvery is how often a connection gives back the memory that a burst took.
	trimEvery = 10 * time.Second
)

// expire runs the timers that are due. It comes right after the hub has taken
// its packets, so that a slow caller is not mistaken for a silent peer.
func (c *Conn) expire(now Time) {
	switch {
	case c.state == closed || c.dial != nil:
		return
	case now >= c.admitBy:
		c.admitBy = Never
		c.abort(CodeTimeout, fmt.Sprintf("no sign-in within %v", c.endpoint.config.AdmitTimeout))
	case now < c.silenceAt():
	case c.linkLost:
		c.finish(newReason(CodeTimeout, fmt.Sprintf("nothing was heard from the peer for %v", c.timeout+c.grace)))
		return
	default:
		c.linkLost = true
		c.hub.emit(LinkLost, c)
	}
	c.detectLoss(now)
	c.endIntervals(now)
	c.endGrace(now)
	if now.Sub(c.trimmedAt) >= trimEvery {
		c.trim(now)
	}
}

// silenceAt is when the peer's silence loses the link, or ends the grace period.
func (c *Conn) silenceAt() Time {
	switch {
	case c.state != open && c.state != draining:
		return Never
	case c.linkLost:
		return c.heardAt.Add(c.timeout + c.grace)
	}
	return c.heardAt.Add(c.timeout)
}

func (c *Conn) pingAt() Time {
	switch {
	case c.flight.owesPing:
		return 0
	case c.out.blocked:
		return c.askedAt.Add(windowProbe)
	}
	return c.askedAt.Add(keepAlive)
}

// transmit sends what is due and returns when the connection next needs attention.
func (c *Conn) transmit(now Time) Time {
	if c.web != nil {
		return c.transmitSocket(now)
	}
	if c.state == open || c.state == draining {
		for c.transmitPacket(now) {
		}
	}
	if c.state == draining || c.state == closing {
		c.advanceClose(now)
	}
	switch c.state {
	case dialing:
		return c.transmitHello(now)
	case halfOpen:
		return c.admitBy
	case closing:
		return c.closeAt
	case closed:
		return Never
	}
	next := min(c.history.ackBy, c.lossAt(), c.pingAt(), c.silenceAt(), c.pacedUntil,
		c.out.copyAt(), c.out.timers.next(), c.out.graceEndsAt(), c.admitBy)
	if c.state == draining {
		next = min(next, c.closeAt)
	}
	return next
}

// transmitPacket sends one packet if there is cause, and tells whether it did.
func (c *Conn) transmitPacket(now Time) bool {
	mayFill := false
	c.pacedUntil = Never
	if c.out.hasWork() {
		at := c.congestion.sendAt(now, c.flight.bytes, &c.rtt)
		if mayFill = at <= now || c.flight.probe; !mayFill {
			c.pacedUntil = at
		}
	} else {
		c.out.blocked = false
	}
	mustAck := c.history.ackBy <= now || c.in.owesUpdate()
	mustSend := mustAck || c.migration.owed || c.pingAt() <= now
	if !mayFill && !mustSend && c.out.copyAt() > now {
		return false
	}

	packet := c.beginPacket()
	hasAck := mustAck || c.history.ackBy != Never
	taken := c.in.taken()
	if hasAck {
		packet = c.appendAck(packet, now)
	}
	if c.migration.owed {
		packet = appendValue(packet, frameResponse, c.migration.response)
	}
	hasClock := !c.isClient && now.Sub(c.clock.at) >= clockEvery
	if hasClock {
		packet = appendValue(packet, frameClock, uint64(now))
	}
	bare, crowded := len(packet), false
	if mayFill {
		packet, crowded = c.fill(packet, now)
	}
	packet = c.fillCopies(packet, now)
	if len(packet) == bare && !crowded && c.pingAt() <= now {
		packet = append(packet, framePing)
		c.flight.owesPing = false
	}
	wantsAck := len(packet) > bare
	if !wantsAck && !mustSend && !crowded {
		return false
	}

	if hasAck {
		c.history.acked()
		c.in.advertised = taken
	}
	if hasClock {
		c.clock.at = now
	}
	c.migration.owed = false
	c.sendPacket(packet, c.path, wantsAck, now)
	return true
}

func (c *Conn) trim(now Time) {
	c.trimmedAt = now
	c.in.trim()
	c.out.trim()
	c.flight.trim()
	if c.web != nil {
		c.web.unacked.trim()
	}
}

func (c *Conn) beginPacket() []byte {
	packet := append(c.hub.packetSpace[:0], packetToClient)
	if c.isClient {
		packet[0] = packetToServer
		packet = binary.BigEndian.AppendUint32(packet, c.id)
	}
	return binary.BigEndian.AppendUint32(packet, uint32(c.flight.next))
}

func (c *Conn) appendAck(packet []byte, now Time) []byte {
	if c.history.largest < c.endpoint.config.firstNumber {
		return packet
	}
	a := &c.hub.frame.ack
	c.history.describe(a, now)
	a.held = c.in.taken()
	return a.append(packet)
}

// sendPacket seals and writes a packet. With inFlight, its fate is followed.
func (c *Conn) sendPacket(packet []byte, to Path, inFlight bool, now Time) {
	header := toClientHeader
	if c.isClient {
		header = toServerHeader
		for len(packet)+tagSize < minToServer {
			packet = append(packet, framePadding)
		}
	}
	packet = c.sealer.seal(packet, header, c.flight.next)
	c.hub.writer.WritePacket(packet, to)
	c.countSent(len(packet))
	if !inFlight {
		c.flight.sent(0, now)
		return
	}
	c.flight.sent(len(packet), now)
	c.congestion.credit = max(c.congestion.credit-len(packet), -MaxPacket)
	c.askedAt, c.flight.probe = now, false
}
