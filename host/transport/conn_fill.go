package transport

import (
	"fmt"
	"math/bits"
	"time"
)

const (
	// maxCopySize is the largest message worth copying before it is known to be lost.
	maxCopySize = 256
	// maxCopies bounds the messages that wait to be copied.
	maxCopies = 64
	// copyDelay is how long a copy waits for a packet to ride in. It outlasts a tick at 30 Hz.
	copyDelay = 40 * time.Millisecond
	// A small message gets one early copy above the first rate of loss, and two above the second.
	lossForOneCopy   = 0.002
	lossForTwoCopies = 0.01
)

// earlyCopy is a small message that is to be sent again in a later packet, unasked.
type earlyCopy struct {
	piece
	sentAt Time
	left   int
}

// fill appends the frames that are next in line: resends, then each list in turn.
// It is crowded if the very next frame needs an emptier packet.
func (c *Conn) fill(packet []byte, now Time) (_ []byte, crowded bool) {
	o := &c.out
	packet, full := c.fillResends(packet, now)
	if full {
		return packet, true
	}
	o.blocked = false
	first, served := o.turn, false
	for turns := bits.RotateLeft32(o.filled&^(1<<listSent), -first); turns != 0; turns &= turns - 1 {
		list, before := (first+bits.TrailingZeros32(turns))%32, len(packet)
		packet, full = c.fillFrom(list, packet, now)
		if served {
			continue
		}
		if served = len(packet) > before; served {
			o.turn = list + 1
		} else if full {
			o.turn = list
			return packet, true
		}
	}
	return packet, false
}

func (c *Conn) fillResends(packet []byte, now Time) (_ []byte, full bool) {
	for resends := &c.out.resends; resends.size > 0; {
		p := *resends.at(0)
		m := p.message
		if p.needed() {
			if p.part != skipPart && m.mustConsult() {
				c.consult(m)
				continue
			}
			if !p.fits(packet) {
				return packet, true
			}
			packet = c.put(packet, p, now)
		}
		if m.timed() && m.live() {
			if m.tracker.queued--; m.tracker.queued == 0 {
				c.startInterval(m, now)
			}
		}
		c.out.release(resends.pop().message)
	}
	return packet, false
}

func (c *Conn) fillFrom(list int, packet []byte, now Time) (_ []byte, full bool) {
	o := &c.out
	for m := o.lists[list].head; m != nil; m = o.lists[list].head {
		if m.state == waiting && list != listUntracked {
			if !o.mayStart(m) {
				o.blocked = true
				break
			}
			if m.mustConsult() {
				c.consult(m)
				continue
			}
		}
		p := piece{message: m}
		if m.large != nil {
			p.part = uint16(m.large.sent)
		}
		if !p.fits(packet) {
			return packet, true
		}
		if list == listUntracked {
			packet = appendSized(append(packet, frameUntracked), m.payload)
			c.settle(m, nil)
			continue
		}
		if m.state == waiting {
			o.start(m)
		}
		packet = c.put(packet, p, now)
		if m.large != nil {
			if m.large.sent++; m.large.sent < m.large.count {
				continue
			}
		}
		o.markSent(m)
		if m.timed() {
			c.startInterval(m, now)
		} else if m.once && m.large == nil {
			// The next such message then gets a buffer that is still in the cache.
			m.dropPayload()
		}
	}
	return packet, false
}

// put appends a try of a piece, and plans its early copies.
func (c *Conn) put(packet []byte, p piece, now Time) []byte {
	m := p.message
	p.tries++
	if m.tracker != nil {
		m.tracker.cleared = false
	}
	if c.flight.loss > lossForOneCopy && c.out.copies.size < maxCopies && p.mayCopy() {
		early := earlyCopy{piece: p, sentAt: now, left: 1}
		if c.flight.loss > lossForTwoCopies {
			early.left = 2
		}
		m.hold()
		c.out.copies.push(early)
	}
	c.flight.carry(p)
	return p.append(packet)
}

// mayCopy is false for a send that counts, times or is asked about its transmissions.
func (p piece) mayCopy() bool {
	m, t := p.message, p.message.tracker
	return m.large == nil && p.part != skipPart && len(m.payload) <= maxCopySize && !m.once &&
		(t == nil || !t.consults && !t.timed && t.maxTries == 0)
}

// copyAt is when the oldest early copy stops waiting for a ride.
func (o *outbox) copyAt() Time {
	for o.copies.size > 0 {
		if early := o.copies.at(0); early.needed() {
			return early.sentAt.Add(copyDelay)
		}
		o.release(o.copies.pop().message)
	}
	return Never
}

// fillCopies uses what is left of a packet. A copy that finds no room, or a
// link with no capacity to spare, is abandoned.
func (c *Conn) fillCopies(packet []byte, now Time) []byte {
	copies := &c.out.copies
	spare := c.flight.bytes+MaxPacket <= c.congestion.window
	for copies.size > 0 && copies.at(0).sentAt < now {
		early := copies.pop()
		if spare && early.needed() && early.message.flying > 0 && early.fits(packet) {
			c.flight.carry(early.piece)
			packet = early.append(packet)
			if early.left--; early.left > 0 {
				early.sentAt = now
				copies.push(early)
				continue
			}
		}
		c.out.release(early.message)
	}
	return packet
}

// consult runs Approve and Build for m's coming transmission. They may call
// back into the hub, so the caller must look at its lists afresh.
func (c *Conn) consult(m *outgoing) {
	defer c.out.release(m.hold())
	s := m.tracker.report.send
	m.tracker.cleared = true
	if s.Approve != nil && !s.Approve(s.Data, c) && m.live() {
		c.withdraw(m, errCancelled)
	}
	if s.Build == nil || !m.live() || m.large != nil {
		return
	}
	built := s.Build(s.Data, c, c.hub.buildSpace[:0])
	limit := MaxPayload
	if m.state == started {
		limit = MaxUnfragmented
	}
	switch {
	case !m.live():
	case len(built) > limit:
		c.withdraw(m, fmt.Errorf("%w: Build returned %d bytes, and the limit is %d", ErrTooLarge, len(built), limit))
	default:
		shared := (&Message{Body: built}).shared()
		m.setPayload(shared, nil, built)
		shared.release()
		if m.large != nil {
			cost := m.costOf(len(built))
			c.out.queued += int(cost - m.cost)
			m.cost = cost
		}
	}
}
