package transport

import (
	"errors"
	"fmt"
	"time"
)

const (
	// maxBackoff caps the doubling of the time-out, so that a link that returns is soon noticed.
	maxBackoff = time.Second
	// maxMourned and mournTime bound the pieces that are remembered after their
	// packets were declared lost, in case an ack proves that wrong.
	maxMourned = 256
	mournTime  = 3 * time.Second
	// maxReorderEighths caps the allowance for reordering at one round trip.
	maxReorderEighths = 8
	// The loss rate averages over about lossMemory packets, and never fewer than minLossMemory.
	lossMemory    = 128
	minLossMemory = 32
)

var errAckUnsent = errors.New("an acknowledgement of a packet that was never sent")

// flight has the packets that await an ack, in order of number and so of time.
// An ack finds its packets by index, and only the oldest needs a timer.
type flight struct {
	next    int64 // the next packet's number
	packets ring[sentPacket]
	pieces  ring[piece]
	popped  int // pieces ever popped, which makes sentPacket.first an index
	filling int // pieces in the packet being built
	bytes   int

	largestAcked   int64
	backoff        time.Duration // zero unless the last timer ran out in silence
	backoffFrom    int64         // the first packet sent since; those before it keep the wait that they had
	probe          bool          // one packet may pass a full window, to draw an ack
	owesPing       bool          // and a bare ping follows it, in case only small packets pass
	stalls         stallWatch
	reorderEighths int
	mourned        ring[mournedPiece]

	loss   float64
	judged int // packets acknowledged or lost, up to lossMemory
}

type sentPacket struct {
	sentAt       Time
	first, count int
	size         int // zero once acknowledged, or if it wants no ack
}

// mournedPiece has no message if it stands for the packet itself.
type mournedPiece struct {
	piece
	number int64
	sentAt Time // zero once acknowledged
	size   int
	passed bool // a later packet was acknowledged first
}

func (f *flight) oldest() int64 { return f.next - int64(f.packets.size) }

// carry adds a piece to the packet being built.
func (f *flight) carry(p piece) {
	p.message.hold().flying++
	f.pieces.push(p)
	f.filling++
}

// sent ends the packet being built. Its size is zero if it wants no ack.
func (f *flight) sent(size int, now Time) {
	if size > 0 || f.packets.size > 0 {
		f.packets.push(sentPacket{sentAt: now, first: f.popped + f.pieces.size - f.filling, count: f.filling, size: size})
	}
	f.next++
	f.bytes += size
	f.filling = 0
}

// popSettled drops the packets at the front that await nothing.
func (f *flight) popSettled() {
	for f.packets.size > 0 && f.packets.at(0).size == 0 {
		for range f.packets.pop().count {
			f.pieces.pop()
			f.popped++
		}
	}
}

// judge moves the loss rate towards 1 for a lost packet or 0 for one that arrived.
func (f *flight) judge(lost float64) {
	f.judged = min(max(f.judged+1, minLossMemory), lossMemory)
	f.loss += (lost - f.loss) / float64(f.judged)
}

// handleAck applies an ack that arrived at the given time.
func (c *Conn) handleAck(a *ack, at Time) error {
	f := &c.flight
	largest := expand(a.largest, numberBits, f.next)
	if largest >= f.next {
		return errAckUnsent
	}
	f.largestAcked = max(f.largestAcked, largest)
	oldest, top, mourned := f.oldest(), largest, f.mourned.size-1
	for _, run := range a.runs[:a.count] {
		top -= int64(run.gap)
		bottom := top - int64(run.length) + 1
		for number := max(bottom, oldest); number <= top; number++ {
			if p := f.packets.at(int(number - oldest)); p.size > 0 {
				if number == largest {
					c.rtt.observe(at.Sub(p.sentAt) - a.delay)
				}
				c.packetAcked(p)
			}
		}
		for ; mourned >= 0 && f.mourned.at(mourned).number >= bottom; mourned-- {
			if p := f.mourned.at(mourned); p.number <= top && p.sentAt != 0 {
				if p.number == largest && p.message == nil {
					c.rtt.observe(at.Sub(p.sentAt) - a.delay)
				}
				c.ackedLate(p)
			}
		}
		top = bottom - 1
	}
	f.popSettled()
	return nil
}

func (c *Conn) packetAcked(p *sentPacket) {
	f := &c.flight
	c.congestion.acked(p.size, p.sentAt)
	f.stalls.acked(p.size)
	f.judge(0)
	f.bytes -= p.size
	p.size, f.backoff = 0, 0
	for i := range p.count {
		carried := *f.pieces.at(p.first - f.popped + i)
		carried.message.flying--
		c.pieceAcked(carried)
		c.out.release(carried.message)
	}
}

// ackedLate takes back a loss, and makes the connection slower to declare the next.
func (c *Conn) ackedLate(p *mournedPiece) {
	f := &c.flight
	p.sentAt = 0
	if p.message != nil {
		c.pieceAcked(p.piece)
		return
	}
	f.loss = max(0, f.loss-1/float64(f.judged))
	f.backoff = 0
	f.stalls.acked(p.size)
	if p.passed {
		f.reorderEighths = min(f.reorderEighths+1, maxReorderEighths)
	}
}

// lossAt is when the oldest packet in flight is to be declared lost: soon if a
// later one has been acknowledged, and otherwise after the time-out.
func (c *Conn) lossAt() Time {
	f := &c.flight
	if f.packets.size == 0 {
		return Never
	}
	sentAt := f.packets.at(0).sentAt
	if f.oldest() < f.largestAcked {
		rtt := max(c.rtt.smoothed, c.rtt.latest)
		return sentAt.Add(rtt + max(rtt*time.Duration(f.reorderEighths)/8, timerGrain))
	}
	if f.oldest() < f.backoffFrom {
		return sentAt.Add(max(c.rtt.timeout(), f.backoff/2))
	}
	return sentAt.Add(max(c.rtt.timeout(), f.backoff))
}

func (c *Conn) detectLoss(now Time) {
	f := &c.flight
	timedOut := false
	for c.lossAt() <= now {
		timedOut = timedOut || f.oldest() > f.largestAcked && (f.backoff == 0 || f.oldest() >= f.backoffFrom)
		c.loseOldest(now)
	}
	if timedOut {
		f.backoff = min(2*max(c.rtt.timeout(), f.backoff), maxBackoff)
		f.backoffFrom, f.probe, f.owesPing = f.next, true, true
	}
	for f.mourned.size > maxMourned || f.mourned.size > 0 && now.Sub(f.mourned.at(0).sentAt) > mournTime {
		if m := f.mourned.pop().message; m != nil {
			c.out.release(m)
		}
	}
}

func (c *Conn) loseOldest(now Time) {
	f := &c.flight
	p, number := f.packets.at(0), f.oldest()
	c.congestion.lost(p.sentAt, now, &c.rtt)
	if f.stalls.lost(p.size, f.largestAcked, f.next) {
		c.abort(CodeStalled, fmt.Sprintf("small packets arrive but those of %d bytes do not: "+
			"check that the network carries UDP packets of %d bytes", p.size, MaxPacket))
	}
	f.judge(1)
	f.bytes -= p.size
	for i := range p.count {
		carried := *f.pieces.at(i)
		carried.message.flying--
		c.pieceLost(carried, p.sentAt)
		f.mourned.push(mournedPiece{piece: carried, number: number, sentAt: p.sentAt})
	}
	f.mourned.push(mournedPiece{number: number, sentAt: p.sentAt, size: p.size, passed: number < f.largestAcked})
	p.size = 0
	f.popSettled()
}

func (f *flight) trim() {
	f.packets.trim()
	f.pieces.trim()
	f.mourned.trim()
}
