package transport

import (
	"slices"
	"time"
)

const (
	// replayWindow is how far behind the newest packet another may arrive. It
	// is twice the packets of a full congestion window.
	replayWindow = 2048
	// maxAckDelay is how long an acknowledgement waits for a packet to ride in.
	// It outlasts a tick at 30 Hz.
	maxAckDelay = 50 * time.Millisecond
	// ackEveryBytes are acknowledged without delay, to keep a bulk sender's window moving.
	ackEveryBytes = 2 * fragmentSize
	// promptAcks packets in a row are acknowledged without delay from a gap on,
	// so that the sender hears of a loss soon even if it misses an ack.
	promptAcks = 3
	// ackRepeats is how many acks in a row report a packet, in case some are lost.
	ackRepeats = 8
)

// history is which packets have arrived. It refuses replays and writes acks.
type history struct {
	next int64 // one past the newest packet

	largest   int64 // the newest packet that wants an ack
	largestAt Time
	ackBy     Time // Never when no packet awaits an ack
	unacked   int  // bytes
	prompt    int  // how many of promptAcks are left
	// oldest is the oldest packet that was new to each recent ack; [turn] is for the coming one.
	oldest [ackRepeats]int64
	turn   int

	seen [replayWindow / 64]uint64
}

func newHistory(first int64) history {
	h := history{next: first, largest: first - 1, ackBy: Never}
	for i := range h.oldest {
		h.oldest[i] = first
	}
	return h
}

func (h *history) bit(number int64) (*uint64, uint64) {
	return &h.seen[uint64(number)%replayWindow/64], 1 << (uint64(number) % 64)
}

func (h *history) has(number int64) bool {
	word, mask := h.bit(number)
	return *word&mask != 0
}

func (h *history) isReplay(number int64) bool {
	return number < 0 || number < h.next-replayWindow || number < h.next && h.has(number)
}

// record notes a packet. Only an authenticated one may move the window.
func (h *history) record(number int64, size int, wantsAck bool, at Time) {
	if number != h.next {
		h.prompt = promptAcks
	}
	for skipped := max(h.next, number-replayWindow); skipped < number; skipped++ {
		word, mask := h.bit(skipped)
		*word &^= mask
	}
	word, mask := h.bit(number)
	*word |= mask
	h.next = max(h.next, number+1)
	if !wantsAck {
		return
	}
	if number > h.largest {
		h.largest, h.largestAt = number, at
	}
	h.oldest[h.turn] = min(h.oldest[h.turn], number)
	h.unacked += size
	if h.prompt > 0 {
		h.prompt--
	} else if h.unacked < ackEveryBytes {
		at = at.Add(maxAckDelay)
	}
	h.ackBy = min(h.ackBy, at)
}

// describe fills in an ack for the recent packets.
func (h *history) describe(a *ack, now Time) {
	a.largest, a.delay = uint32(h.largest), max(0, now.Sub(h.largestAt))
	a.count, a.runs[0] = 1, ackRun{length: 1}
	floor := max(slices.Min(h.oldest[:]), h.next-replayWindow)
	var gap uint32
	for number := h.largest - 1; number >= floor; number-- {
		switch {
		case !h.has(number):
			gap++
		case gap == 0:
			a.runs[a.count-1].length++
		case a.count == maxAckRanges:
			return
		default:
			a.runs[a.count] = ackRun{gap: gap, length: 1}
			a.count++
			gap = 0
		}
	}
}

// acked notes that an ack has gone out.
func (h *history) acked() {
	h.turn = (h.turn + 1) % ackRepeats
	h.oldest[h.turn] = h.largest
	h.ackBy, h.unacked = Never, 0
}
