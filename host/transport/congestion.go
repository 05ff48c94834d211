package transport

import "time"

const (
	// initialRTT stands in until the first measurement.
	initialRTT = 200 * time.Millisecond
	// maxRTT keeps a peer that sits on its acks from stretching the timers without end.
	maxRTT = 5 * time.Second
	// timerGrain is about how late a sleeping goroutine wakes.
	timerGrain = 2 * time.Millisecond
	// peerLateness is the least allowance for a busy peer that misses its ack timer.
	peerLateness = 20 * time.Millisecond

	initialWindow = 10 * MaxPacket
	// minWindow keeps a game's steady trickle flowing on a link that loses packets at random.
	minWindow = 4 * MaxPacket
	maxWindow = 1 << 20
	// pacingBurst may leave back to back, so that a tick's packets are not spread out.
	pacingBurst = 10 * MaxPacket
)

// roundTrip estimates the round trip, less the time that the peer sat on its acks.
type roundTrip struct {
	latest, smoothed, variation time.Duration
	least                       time.Duration // zero until measured
}

func newRoundTrip() roundTrip {
	return roundTrip{latest: initialRTT, smoothed: initialRTT, variation: initialRTT / 2}
}

func (r *roundTrip) observe(sample time.Duration) {
	sample = min(max(sample, time.Microsecond), maxRTT)
	if r.least == 0 {
		*r = roundTrip{latest: sample, smoothed: sample, variation: sample / 2, least: sample}
		return
	}
	r.latest, r.least = sample, min(r.least, sample)
	r.variation += ((r.smoothed - sample).Abs() - r.variation) / 4
	r.smoothed += (sample - r.smoothed) / 8
}

// timeout is how long an acknowledgement can take.
func (r *roundTrip) timeout() time.Duration {
	return r.smoothed + max(4*r.variation, peerLateness) + maxAckDelay
}

// queueing tells whether packets are waiting somewhere along the path.
func (r *roundTrip) queueing() bool { return r.smoothed > r.least+r.least/8+timerGrain }

// congestion limits the bytes in flight by additive increase and
// multiplicative decrease, and spreads them over the round trip.
type congestion struct {
	window    int
	threshold int // where slow start ends
	growth    int // bytes acknowledged since the window last grew
	cutAt     Time
	limitedAt Time // when the window or the pacer last held a packet back

	credit   int // bytes that the pacer will let through
	creditAt Time
}

func newCongestion() congestion {
	return congestion{window: initialWindow, threshold: maxWindow, credit: pacingBurst}
}

// sendAt returns when the next packet may leave, which is Never while the window is full.
func (g *congestion) sendAt(now Time, inFlight int, rtt *roundTrip) Time {
	if inFlight >= g.window {
		g.limitedAt = now
		return Never
	}
	gain := 1.25
	if g.window < g.threshold {
		gain = 2
	}
	rate := gain * float64(g.window) / float64(rtt.smoothed) // bytes a nanosecond
	burst := min(max(pacingBurst, rate*float64(timerGrain)), maxWindow)
	g.credit = int(min(burst, float64(g.credit)+rate*float64(max(0, now-g.creditAt))))
	g.creditAt = now
	if g.credit > 0 {
		return now
	}
	g.limitedAt = now
	return now + 1 + Time(float64(MaxPacket/2-g.credit)/rate)
}

// acked grows the window, but only one that is in use.
func (g *congestion) acked(size int, sentAt Time) {
	switch {
	case sentAt <= g.cutAt || sentAt > g.limitedAt:
	case g.window < g.threshold:
		g.window += size
	default:
		if g.growth += size; g.growth >= g.window {
			g.growth = 0
			g.window += MaxPacket
		}
	}
	g.window = min(g.window, maxWindow)
}

// lost cuts the window, once a round trip. A loss with no queue behind it is
// more likely radio than congestion, and costs less.
func (g *congestion) lost(sentAt, now Time, rtt *roundTrip) {
	if sentAt <= g.cutAt {
		return
	}
	tenths := 8
	if rtt.queueing() {
		tenths = 6
	}
	g.window = max(minWindow, g.window*tenths/10)
	g.threshold, g.growth, g.cutAt = g.window, 0, now
}
