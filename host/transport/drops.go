package transport

import "sync/atomic"

// DropReason says why a packet or a message was thrown away.
type DropReason uint8

// The reasons for a drop.
const (
	DropMalformed  DropReason = iota // a packet of no known shape
	DropUnknown                      // a packet for no connection
	DropForged                       // a packet that failed to authenticate
	DropReplayed                     // a packet seen before, or older than the replay window
	DropCookie                       // a hello with a wrong or expired cookie
	DropHandshakes                   // a hello beyond the rate of handshakes allowed
	DropBacklog                      // a packet for a hub that has too many waiting
	DropDuplicate                    // a message received before
	DropStale                        // a Latest message overtaken by a newer one
	DropUnreliable                   // an Unreliable message that found a queue full
	dropReasons
)

var dropNames = [dropReasons]string{
	"malformed", "unknown", "forged", "replayed", "cookie",
	"handshakes", "backlog", "duplicate", "stale", "unreliable",
}

// String returns one lower-case word, fit for a metric's label.
func (r DropReason) String() string { return dropNames[r] }

// Drops counts drops, indexed by [DropReason].
type Drops [dropReasons]uint64

// endpoint is what the hubs of one server or client share.
type endpoint struct {
	config Config
	drops  [dropReasons]atomic.Uint64
	totals [carriers]trafficTotals
}

func (e *endpoint) drop(reason DropReason) { e.drops[reason].Add(1) }

// Drops returns the counts so far. Any goroutine may call it.
func (e *endpoint) Drops() (drops Drops) {
	for reason := range drops {
		drops[reason] = e.drops[reason].Load()
	}
	return drops
}
