package replication

import (
	"math"
	"slices"
	"sync"
)

const (
	// joinsPerFlush is how many objects one Flush shows to newcomers before it
	// leaves the rest of them for the next: about a millisecond's work.
	joinsPerFlush = 8192
	// burstSeconds is how much of its budget a viewer may save up: a slow tick's worth.
	burstSeconds = 0.05
	// minBudget keeps every deadline within reason.
	minBudget = 64
	// minPacket keeps heads from using up a small budget.
	minPacket = 128
	// lanes is how many kinds of content take turns to go first in a packet.
	lanes = 4
)

// packers lends a packer to each Flush, so that a scene at rest holds no buffers.
var packers = sync.Pool{New: func() any { return new(packer) }}

// pacing is a viewer's budget. A packet may put it in debt.
type pacing struct {
	rate, tokens float64
	filledAt     Time
	paused       bool
	// wakeAt matters while the viewer is among its scene's sleeping.
	wakeAt   Time
	sleeping bool
	turn     int
}

// SetBudget limits the viewer's packets to so many bytes a second, and at least 64.
// Keep it within what the link carries, or packets grow stale in the transport's
// queue. What a Mark asks for is outside the budget.
func (v *Viewer) SetBudget(bytesPerSecond int) {
	v.rate = float64(max(bytesPerSecond, minBudget))
	if v.sleeping {
		v.rouse()
	}
}

func (p *pacing) burst() float64 { return max(p.rate*burstSeconds, minPacket) }

func (p *pacing) refill(now Time) {
	if p.filledAt == 0 {
		p.tokens = p.burst()
	}
	p.tokens = min(p.tokens+max(0, float64(now-p.filledAt))*p.rate/1e9, p.burst())
	p.filledAt = max(now, 1)
}

// Flush gives send the packets that are due, each of at most MaxPacket bytes and
// valid until send returns. Call it between transactions. It costs in proportion
// to the viewers that have work, and returns when to call it again: now if work
// is left, Never if only an announcement or a receipt can make any.
//
// send must not change the scene or a viewer, nor report a receipt.
func (s *Scene) Flush(now Time, send func(to *Viewer, packet []byte, receipt *Receipt)) (deadline Time) {
	s.awake = true
	s.sortAcks()
	for shown := 0; s.joining.size() > 0 && shown < joinsPerFlush; {
		shown += s.joining.pop().join()
	}
	for _, v := range s.sleeping {
		if v.wakeAt <= now {
			v.rouse()
		}
	}
	if len(s.due)+len(s.changed) > 0 {
		s.flushViewers(now, send)
	}
	s.awake, deadline = false, Never
	for i, v := range slices.Backward(s.sleeping) {
		if v.wakeAt == Never || v.paused || v.closed {
			v.sleeping, s.sleeping = false, swapOut(s.sleeping, i)
		} else {
			deadline = min(deadline, v.wakeAt)
		}
	}
	if s.joining.size() > 0 {
		return now
	}
	return deadline
}

func (s *Scene) flushViewers(now Time, send func(*Viewer, []byte, *Receipt)) {
	p := packers.Get().(*packer)
	p.now, p.send = now, send
	p.clearArena()
	s.publish(p)
	s.spreadChanges()
	s.fetchDue(p.news)
	for _, v := range s.due {
		if !v.closed && !v.paused && v.due {
			v.flush(p)
			v.due = false
		}
	}
	s.due, p.send, p.receipt = emptied(s.due), nil, nil
	p.dropBulletin()
	packers.Put(p)
	s.dropRetired()
}

// hasBudgeted reports whether anything may be waiting for the budget.
func (v *Viewer) hasBudgeted() bool {
	return v.dirty.any || v.fresh.any || v.inputOwed || len(v.ranks) > 0 || v.hasPieces() || v.hasActions()
}

func (v *Viewer) flush(p *packer) {
	v.settleAcks()
	v.reclaim()
	v.refill(p.now)
	v.wakeAt = v.expireRests(p.now)
	v.takeBulletin(p)
	for v.next-v.oldest < window && (v.tokens > 0 && (p.remains() || v.hasBudgeted()) || v.urgent.any || v.promised != v.lastMark) {
		// A packet comes out empty if all that it found was a group for a transfer.
		if !v.pack(p) && (v.tokens <= 0 || !v.hasPieces()) {
			break
		}
	}
	v.declineRest(p)
	v.shareAgain()
	v.congested = v.dirty.any || len(v.ranks) > 0
	if v.tokens <= 0 && v.hasBudgeted() {
		v.wakeAt = min(v.wakeAt, p.now+Time(math.Ceil((v.burst()/2-v.tokens)/v.rate*1e9)))
	}
	if v.wakeAt != Never && !v.sleeping {
		v.sleeping, v.scene.sleeping = true, append(v.scene.sleeping, v)
	}
}

// pack sends one packet, unless there is nothing to put in it.
func (v *Viewer) pack(p *packer) bool {
	p.begin(v)
	start := p.n
	v.urgent.sweep(func(slot uint32) bool { return v.writeAll(p, slot) })
	free, inBudget := p.n-start, v.tokens > 0
	if inBudget {
		p.budget(int(min(max(v.tokens, minPacket), MaxPacket)))
		for i := range lanes {
			switch (v.turn + i) % lanes {
			case 0:
				v.writeShared(p)
				v.writeUpdates(p)
			case 1:
				v.writeFresh(p)
			case 2:
				v.writeActions(p)
			case 3:
				v.writePieces(p)
			}
		}
	}
	v.writeMark(p)
	r := p.receipt
	if p.n == start && (!inBudget || !v.inputOwed) {
		v.scene.receipts.put(r, math.MaxInt)
		return false
	}
	p.open(sectionEnd)
	packet := p.bytes()
	if inBudget {
		v.tokens -= float64(len(packet) - free/8)
		if p.remains() || v.hasBudgeted() {
			v.turn = (v.turn + 1) % lanes
		}
	}
	if v.inputOwed {
		v.inputOwed, v.inputIn = false, v.next
	}
	v.receipts[v.next%window] = r
	v.next++
	p.send(v, packet, r)
	return true
}

// writeFresh sends heads. A group that does not fit beside its head goes on as
// an update, so that a busy one cannot keep the sweep at its object.
func (v *Viewer) writeFresh(p *packer) {
	v.fresh.sweep(func(slot uint32) bool {
		d := &v.details[slot]
		if !v.writeAll(p, slot) && d.head.sent == d.version {
			v.dirty.add(slot)
		}
		return d.head.sent == d.version || v.isBlank(slot)
	})
}
