package sandbox

import (
	"math"
	"time"
)

// WASI's clocks. The two after these measure processor time, and read as the
// monotonic one.
const (
	wallClock = iota
	monotonicClock
	clockCount = 4
)

// guestClock is a guest's monotonic clock. It moves only between calls and in
// sleeps: if Go's runtime sees time pass while it collects garbage, it stops
// collecting to save processor time, and runs out of memory.
type guestClock struct {
	elapsed uint64
	// latest is the highest room time so far, once begun.
	latest int64
	begun  bool
}

func (c *guestClock) advanceTo(now int64) {
	if !c.begun {
		c.begun, c.latest = true, now
	} else if now > c.latest {
		c.elapsed += uint64(now - c.latest)
		c.latest = now
	}
}

func (in *instance) now(clock uint32) uint64 {
	switch {
	case clock != wallClock:
		return uint64(time.Second) + in.clock.elapsed // a reading of 0 is fatal to Go
	case in.call == nil:
		return uint64(time.Now().UnixNano())
	default:
		return uint64(in.call.Now)
	}
}

func (in *instance) clockTime(args []uint64) errno {
	return in.putTime(args[0], args[2], in.now(uint32(args[0])))
}

func (in *instance) clockResolution(args []uint64) errno { return in.putTime(args[0], args[1], 1) }

func (in *instance) putTime(clock, pointer, nanoseconds uint64) errno {
	if uint32(clock) >= clockCount {
		return invalidArgument
	}
	little.PutUint64(in.bytes(pointer, 8), nanoseconds)
	return success
}

// The layout of poll_oneoff's subscriptions and events. Both begin with eight
// bytes that belong to the guest.
const (
	subscriptionBytes   = 48
	subscriptionKind    = 8 // 0 for a clock
	subscriptionClock   = 16
	subscriptionTimeout = 24
	subscriptionFlags   = 40 // 1 for an absolute time

	eventBytes = 32
	eventError = 8
	eventKind  = 10
)

// poll reports the subscription that is due first, after a virtual sleep. One
// that waits for a file fails at once.
func (in *instance) poll(args []uint64) errno {
	if count := uint32(args[2]); count == 0 || count > maxVectors {
		return invalidArgument
	}
	var event [eventBytes]byte
	shortest := uint64(math.MaxUint64)
	for s := in.array(args[0], args[2], subscriptionBytes); len(s) > 0; s = s[subscriptionBytes:] {
		wait, result := little.Uint64(s[subscriptionTimeout:]), success
		if s[subscriptionKind] != 0 {
			wait, result = 0, badDescriptor
		} else if s[subscriptionFlags]&1 != 0 {
			wait -= min(wait, in.now(little.Uint32(s[subscriptionClock:])))
		}
		if wait < shortest {
			shortest = wait
			copy(event[:eventError], s)
			event[eventError], event[eventKind] = byte(result), s[subscriptionKind]
		}
	}
	in.sleep(shortest)
	copy(in.bytes(args[1], eventBytes), event[:])
	little.PutUint32(in.bytes(args[3], 4), 1)
	return success
}
