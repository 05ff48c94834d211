package netsim

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

// Conditions is what one direction of a link does to packets. The zero value does nothing.
type Conditions struct {
	// Each packet is delayed by Latency and a random part of Jitter, which reorders them.
	Latency, Jitter time.Duration
	// Loss, Duplicate and Corrupt are shares of packets, from 0 to 1.
	Loss, Duplicate, Corrupt float64
	// Burst, if above 1, is the mean number of packets lost in a row.
	Burst float64
	// Bandwidth, if set, is in bytes a second. Packets wait for their turn for
	// up to Queue, and are dropped if they would wait longer.
	Bandwidth int
	Queue     time.Duration
	// MTU, if set, is the largest packet that passes.
	MTU int
}

// Link is one direction of a path. Clients that share one share its bandwidth.
type Link struct {
	// Conditions may be changed at any time.
	Conditions
	// Drop, if set, sees each packet first and may drop it.
	Drop func(packet []byte) bool
	// Packets and Bytes count what was offered to the link.
	Packets, Bytes int

	random *rand.Rand
	losing bool
	freeAt transport.Time
}

// NewLink returns a link whose luck follows from the seed.
func NewLink(conditions Conditions, seed uint64) *Link {
	return &Link{Conditions: conditions, random: rand.New(rand.NewPCG(seed, 0))}
}

// carry calls arrive for each copy of the packet that gets through.
func (l *Link) carry(packet []byte, now transport.Time, arrive func([]byte, transport.Time)) {
	l.Packets++
	l.Bytes += len(packet)
	if l.Drop != nil && l.Drop(packet) || l.MTU > 0 && len(packet) > l.MTU || l.loses() {
		return
	}
	if l.Bandwidth > 0 {
		if l.freeAt.Sub(now) > l.Queue {
			return
		}
		l.freeAt = max(l.freeAt, now).Add(time.Duration(len(packet)) * time.Second / time.Duration(l.Bandwidth))
		now = l.freeAt
	}
	copies := 1
	if l.chance(l.Duplicate) {
		copies++
	}
	for range copies {
		data := bytes.Clone(packet)
		if len(data) > 0 && l.chance(l.Corrupt) {
			data[l.random.IntN(len(data))] ^= 1 << l.random.IntN(8)
		}
		arrive(data, now.Add(l.Latency+time.Duration(l.random.Float64()*float64(l.Jitter))))
	}
}

func (l *Link) chance(share float64) bool { return share > 0 && l.random.Float64() < share }

// loses follows a two-state chain whose long-run share of losses is Loss.
func (l *Link) loses() bool {
	switch {
	case l.Burst <= 1 || l.Loss <= 0 || l.Loss >= 1:
		l.losing = l.chance(l.Loss)
	case l.losing:
		l.losing = !l.chance(1 / l.Burst)
	default:
		l.losing = l.chance(l.Loss / (1 - l.Loss) / l.Burst)
	}
	return l.losing
}
