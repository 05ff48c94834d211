package transport_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// saturate keeps the server's end of each pair busy, and returns the bytes that each client got.
func saturate(r *rig, d time.Duration, pairs ...*pair) []int {
	got := make([]int, len(pairs))
	for i, p := range pairs {
		p.client.onMessage = func(payload []byte) { got[i] += len(payload) }
	}
	chunk := transport.Prepare(nil, make([]byte, 1100))
	for range d / (20 * ms) {
		for _, p := range pairs {
			for p.server.Queued() < 512<<10 {
				r.send(p.server, transport.Message{Prepared: chunk})
			}
		}
		r.Run(20 * ms)
	}
	return got
}

func TestTwoFlowsShareABottleneck(t *testing.T) {
	const bandwidth, seconds = 500_000, 30
	for _, queue := range []time.Duration{10 * ms, 50 * ms, 200 * ms} {
		r := newRig(t, 1, transport.Config{})
		narrow := r.NewLink(netsim.Conditions{Latency: 25 * ms, Jitter: ms, Bandwidth: bandwidth, Queue: queue})
		first := r.open(r.dial(r.NewLink(clean), narrow))
		saturate(r, 5*time.Second, first)
		second := r.open(r.dial(r.NewLink(clean), narrow))
		offered := narrow.Bytes
		got := saturate(r, seconds*time.Second, first, second)
		total := float64(got[0] + got[1])
		share, use, waste := float64(got[1])/total, total/(bandwidth*seconds), float64(narrow.Bytes-offered)/total-1
		t.Logf("queue %v: the latecomer has %.2f, together they use %.2f and offer %.2f more", queue, share, use, waste)
		if share < 0.35 || share > 0.65 || use < 0.75 || waste > 0.12 {
			t.Fail()
		}
	}
}

func TestBurstIsPaced(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 100 * ms})
	perInstant := map[transport.Time]int{}
	p.host.Down.Drop = func([]byte) bool {
		perInstant[r.Now()]++
		return false
	}
	for range 2 {
		r.send(p.server, transport.Message{Body: make([]byte, 1<<20)})
		r.until("the message is acknowledged", 3*time.Second, func() bool { return p.server.Queued() == 0 })
	}
	for _, packets := range perInstant {
		if packets > 20 {
			t.Fatalf("%d packets left back to back", packets)
		}
	}
}

// trickle sends 60 small messages a second, and returns the 99th percentile of their delays and the bytes for each.
func trickle(t *testing.T, conditions netsim.Conditions) (p99 time.Duration, bytes int) {
	const seeds, count = 4, 2400
	var delays []time.Duration
	for seed := range uint64(seeds) {
		r := newRig(t, seed, transport.Config{})
		p := r.connect(conditions)
		p.server.onMessage = func(payload []byte) { delays = append(delays, r.Now().Sub(transport.Time(numberOf(payload)))) }
		bytes -= p.host.Up.Bytes + p.host.Down.Bytes
		for range count {
			r.send(p.client, transport.Message{Body: numbered(int(r.Now()), 64)})
			r.Run(time.Second / 60)
		}
		r.until("all have arrived", 5*time.Second, func() bool { return p.client.Queued() == 0 })
		bytes += p.host.Up.Bytes + p.host.Down.Bytes
	}
	slices.Sort(delays)
	return delays[len(delays)*99/100], bytes / len(delays)
}

func TestEarlyCopiesOnlyUnderLoss(t *testing.T) {
	for _, test := range []struct {
		loss, burst float64
		p99         time.Duration
		bytes       int
	}{
		{0, 0, 50 * ms, 105},
		{0.05, 0, 85 * ms, 270},
		{0.05, 3, 270 * ms, 270},
	} {
		p99, bytes := trickle(t, netsim.Conditions{Latency: 50 * ms, Loss: test.loss, Burst: test.burst})
		t.Logf("loss %v in bursts of %v: p99 %v, %d bytes a message", test.loss, test.burst, p99, bytes)
		if p99 > test.p99 || bytes > test.bytes {
			t.Errorf("want at most %v and %d", test.p99, test.bytes)
		}
	}
}

func TestAcksRideAboardAtThirtyHertz(t *testing.T) {
	r, p := connected(t, clean)
	const ticks = 300
	before := p.host.Up.Packets + p.host.Down.Packets
	for range ticks {
		for i := range 10 {
			r.send(p.server, transport.Message{Body: numbered(i, 64)})
		}
		r.Run(time.Second / 60)
		r.send(p.client, transport.Message{Body: numbered(0, 32)})
		r.Run(time.Second / 60)
	}
	if packets := p.host.Up.Packets + p.host.Down.Packets - before; packets != 2*ticks {
		t.Errorf("%d packets in %d ticks, want one each way a tick", packets, ticks)
	}
}

func TestRoundTripLossAndServerClock(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 40 * ms, Jitter: 10 * ms, Loss: 0.2})
	for range 600 {
		r.send(p.client, transport.Message{Body: []byte("x"), Delivery: transport.Unreliable})
		r.Run(20 * ms)
	}
	stats := p.client.Stats()
	if stats.RTT < 80*ms || stats.RTT > 100*ms || stats.Loss < 0.1 || stats.Loss > 0.3 {
		t.Errorf("round trip %v and loss %.2f, want about 90 ms and 0.2", stats.RTT, stats.Loss)
	}
	if off := p.client.ServerTime(r.Now()).Sub(r.Now()); off.Abs() > 5*ms {
		t.Errorf("the server's clock is read %v off", off)
	}
}
