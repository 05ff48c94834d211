//go:build !race

// The race detector makes sync.Pool forget at random.

package transport

import (
	"runtime"
	"testing"
	"time"
)

func TestNoAllocationPerPacket(t *testing.T) {
	for _, lossy := range []bool{false, true} {
		l := newLoopback(t)
		client, server := l.connect(Config{})
		l.connect(Config{})
		hub, body, acks, packets := l.server.Lobby(), make([]byte, 700), 0, 0
		l.tap = func([]byte) bool {
			packets++
			return !lossy || packets%13 != 0
		}
		hub.Join("red", server)
		tracking := Tracking{Data: &acks, Ack: func(data any, _ *Conn) { *data.(*int)++ }}
		const ticks = 1000
		run := func() {
			for range ticks {
				for delivery := range Unreliable + 1 {
					message := Message{Header: body[:3], Body: body[:60], Delivery: delivery}
					_, _ = client.Send(message), hub.Send(ToEveryone(), message)
					_, _ = hub.Track(ToGroup("red"), message, tracking)
				}
				_, _ = hub.Track(To(server), Message{Body: body}, tracking)
				l.tick(time.Second / 30)
			}
		}
		// A few maps are made anew after each trim, which is every 300 ticks.
		if allocations := testing.AllocsPerRun(1, run); allocations > ticks/20 || acks < 8*ticks {
			t.Errorf("lossy %v: %v allocations for %d packets and %d acks", lossy, allocations, packets/2, acks/2)
		}
	}
}

func TestIdleClientCostsUnder16KiBEvenAfterABurst(t *testing.T) {
	const clients, limit = 100, 16 << 10
	live := func() int {
		runtime.GC()
		runtime.GC() // pools take two
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return int(memory.HeapAlloc)
	}
	before := live()
	l := newLoopback(t)
	for range clients {
		client, server := l.connect(Config{})
		for i := range 1000 {
			message := Message{Body: make([]byte, 100), Delivery: Delivery(i % 3), Key: uint64(i)}
			_, _ = client.Send(message), server.Send(message)
		}
	}
	for range 600 {
		l.tick(20 * time.Millisecond)
	}
	l.clients = nil
	each := (live() - before) / clients
	t.Logf("%d bytes for each idle client", each)
	if each > limit || l.server.Len() != clients {
		t.Errorf("%d connections of %d bytes each", l.server.Len(), each)
	}
}
