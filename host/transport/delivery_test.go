package transport_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// marked is a message that dropLarge(link, 300, n) can pick out.
func marked(message transport.Message) transport.Message {
	message.Header = message.Body
	message.Body = bytes.Repeat([]byte{' '}, 300)
	return message
}

func trimmed(e *end) (texts []string) {
	for _, payload := range e.got {
		texts = append(texts, string(bytes.TrimSpace(payload)))
	}
	return texts
}

func TestEverySizeArrivesWhole(t *testing.T) {
	const one = transport.MaxUnfragmented
	r, p := connected(t, netsim.Conditions{Latency: 10 * ms, Jitter: 2 * ms})
	for _, size := range []int{0, 1, 32, 33, 88, 89, one, one + 1, 2 * one, 2*one + 1, 2049, transport.MaxPayload} {
		for delivery := range transport.Unreliable + 1 {
			payload := numbered(size, size)
			p.server.got = nil
			r.send(p.client, transport.Message{
				Header: payload[:size/3], Body: payload[size/3:], Delivery: delivery, Lane: transport.Lanes - 1, Key: 1<<64 - 1,
			})
			r.until("it arrives", time.Minute, func() bool { return len(p.server.got) == 1 && p.client.Queued() == 0 })
			if !bytes.Equal(p.server.got[0], payload) {
				t.Fatalf("%d bytes by delivery %d were damaged", size, delivery)
			}
		}
		p.set(netsim.Conditions{Latency: 10 * ms}) // one try of a megabyte must not look lost
	}
}

func TestInvalidMessageIsRefusedAndHarmless(t *testing.T) {
	r, p := connected(t, clean)
	tooLarge := transport.Message{Header: []byte{0}, Body: make([]byte, transport.MaxPayload)}
	if err := p.client.Send(tooLarge); !errors.Is(err, transport.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	for _, message := range []transport.Message{tooLarge, {Lane: transport.Lanes}, {Delivery: transport.Unreliable + 1}} {
		_, err := r.worker.Track(transport.ToEveryone(), message, transport.Tracking{})
		if err == nil || r.worker.Send(transport.ToEveryone(), message) == nil || p.server.Send(message) == nil {
			t.Errorf("lane %d, delivery %d, %d bytes: accepted", message.Lane, message.Delivery, len(message.Body))
		}
	}
	r.send(p.server, text("still here"))
	r.Run(time.Second)
	wantTexts(t, p.client.texts(), "still here")
}

func TestLossStallsOnlyItsLane(t *testing.T) {
	r, p := connected(t, clean)
	dropLarge(p.host.Up, 300, 1)
	r.send(p.client, marked(text("lost")))
	r.Run(ms)
	r.send(p.client, text("same lane"))
	r.send(p.client, transport.Message{Body: []byte("other lane"), Lane: 1})
	r.send(p.client, transport.Message{Body: []byte("unordered"), Delivery: transport.Unordered})
	r.Run(time.Second)
	wantTexts(t, trimmed(p.server), "other lane", "unordered", "lost", "same lane")
}

func TestLatest(t *testing.T) {
	latest := func(key uint64, body string) transport.Message {
		return transport.Message{Body: []byte(body), Delivery: transport.Latest, Key: key}
	}
	t.Run("replaces what is unsent, by key", func(t *testing.T) {
		r, p := connected(t, clean)
		for _, message := range []transport.Message{latest(1, "a1"), latest(2, "b1"), latest(1, "a2")} {
			r.send(p.client, message)
		}
		r.Run(time.Second)
		wantTexts(t, p.server.texts(), "a2", "b1")
	})
	t.Run("resends the newest and no other", func(t *testing.T) {
		r, p := connected(t, clean)
		dropLarge(p.host.Up, 300, 3)
		for _, body := range []string{"old", "new"} {
			r.send(p.client, marked(latest(1, body)))
			r.Run(ms)
		}
		r.Run(2 * time.Second)
		wantTexts(t, trimmed(p.server), "new")
		if left := p.server.Leftovers() + p.client.Leftovers(); left != 0 {
			t.Errorf("%d left over", left)
		}
	})
	t.Run("ignores one that was overtaken", func(t *testing.T) {
		r, p := connected(t, clean)
		p.host.Up.Latency = 35 * ms
		r.send(p.client, latest(1, "old"))
		r.Run(ms)
		p.set(clean)
		r.send(p.client, latest(1, "new"))
		r.Run(time.Second)
		wantTexts(t, p.server.texts(), "new")
		if stale := r.server.Drops()[transport.DropStale]; stale != 1 {
			t.Errorf("%d stale drops", stale)
		}
	})
	t.Run("stays small behind a reader that has stopped", func(t *testing.T) {
		r, p := connected(t, clean)
		p.client.paused = true
		for i := range 10_000 {
			r.send(p.server, transport.Message{Body: numbered(i, 1000), Delivery: transport.Latest})
			r.Run(ms)
		}
		if queued := p.server.Queued(); queued > 2000 {
			t.Errorf("%d bytes are queued for one key", queued)
		}
	})
}

func TestSmallMessagesPassLargeOnesAndBack(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 25 * ms, Bandwidth: 500_000, Queue: 20 * ms})
	large, slowest := 0, time.Duration(0)
	p.client.onMessage = func(payload []byte) {
		if len(payload) > 64 {
			large++
		} else {
			slowest = max(slowest, r.Now().Sub(transport.Time(numberOf(payload))))
		}
	}
	r.send(p.server, transport.Message{Body: make([]byte, 1<<20), Lane: 1})
	r.send(p.server, transport.Message{Body: make([]byte, 1<<20), Lane: 2})
	r.send(p.server, transport.Message{Body: make([]byte, 1<<20), Delivery: transport.Unordered})
	for range 500 {
		r.send(p.server, transport.Message{Body: numbered(int(r.Now()), 64)})
		r.send(p.server, transport.Message{Body: numbered(int(r.Now()), 64), Delivery: transport.Unordered})
		r.Run(20 * ms)
	}
	if large != 3 || slowest > 300*ms {
		t.Errorf("%d large messages arrived, and a small one took %v", large, slowest)
	}
}

func TestLargeMessageGetsItsTurnAtASlowReader(t *testing.T) {
	r, p := connected(t, clean)
	p.client.paused = true
	for tick := range 2000 {
		for p.server.Queued() < 2<<20 {
			r.send(p.server, transport.Message{Body: make([]byte, 1000)})
		}
		if tick == 100 {
			r.send(p.server, transport.Message{Body: make([]byte, 1<<20), Lane: 1})
		}
		r.Run(10 * ms)
		for range 5 {
			if payload, _ := p.client.Receive(); len(payload) == 1<<20 {
				return
			}
		}
	}
	t.Fatal("small messages starved the large one")
}

func TestCountersCrossTheirWrapUnderLoss(t *testing.T) {
	// 2^32 is a wrap of both the 32 bits of a packet number and the 24 of a message ID.
	r := newRig(t, 1, transport.Config{}.StartingAt(1<<32-50))
	p := r.connect(netsim.Conditions{Latency: 25 * ms, Jitter: 30 * ms, Loss: 0.2})
	unordered := map[int]int{}
	p.client.onMessage = func(payload []byte) { unordered[numberOf(payload)]++ }
	for i := range 300 {
		r.send(p.client, transport.Message{Body: numbered(i, 500)})
		r.send(p.server, transport.Message{Body: numbered(i, 500), Delivery: transport.Unordered})
		r.Run(10 * ms)
	}
	r.until("all is acknowledged", time.Minute, func() bool { return p.client.Queued()+p.server.Queued() == 0 })
	wantNumbered(t, p.server.got, 300, 500)
	for i := range 300 {
		if unordered[i] != 1 {
			t.Fatalf("unordered message %d arrived %d times", i, unordered[i])
		}
	}
}

func TestReliableMessageAfterFortyThousandUnreliablePackets(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: ms})
	r.send(p.client, text("first"))
	before := p.host.Up.Packets
	for range 40_000 {
		r.send(p.client, transport.Message{Delivery: transport.Unreliable})
		r.Run(ms)
	}
	r.send(p.client, text("second"))
	r.Run(time.Second)
	got := p.server.texts()
	if packets := p.host.Up.Packets - before; packets < 40_000 || len(got) != 40_002 {
		t.Fatalf("%d messages in %d packets", len(got), packets)
	}
	wantTexts(t, []string{got[0], got[40_001]}, "first", "second")
}

func TestWithheldMessageWhileTheWindowFills(t *testing.T) {
	for _, delivery := range []transport.Delivery{transport.Ordered, transport.Unordered} {
		r, p := connected(t, netsim.Conditions{Latency: 5 * ms})
		const count = 25_000
		p.server.paused = true
		dropLarge(p.host.Up, 300, 1)
		withheld := marked(transport.Message{Body: []byte("withheld"), Delivery: delivery})
		r.track(p.host.Hub, transport.To(p.client.Conn), withheld, transport.Tracking{Interval: 4 * time.Second})
		r.Run(ms)
		for i := range count {
			r.send(p.client, transport.Message{Body: numbered(i, 8), Delivery: delivery})
		}
		r.Run(3 * time.Second)
		if held := p.server.Held(); held < transport.ReceiveWindow-1000 || held > transport.ReceiveWindow {
			t.Fatalf("the receiver holds %d bytes of a window of %d", held, transport.ReceiveWindow)
		}
		p.server.paused = false
		p.server.read()
		r.until("all arrive", time.Minute, func() bool { return len(p.server.got) == count+1 })
		if delivery == transport.Ordered {
			wantNumbered(t, p.server.got[1:], count, 8)
		}
	}
}

func TestLostFragmentOfAnUnreliableMessageFreesItsMemory(t *testing.T) {
	r, p := connected(t, clean)
	dropLarge(p.host.Up, 1000, 1)
	r.send(p.client, transport.Message{Body: make([]byte, 100_000), Delivery: transport.Unreliable})
	r.until("some of it is held", time.Second, func() bool { return p.server.Held() > 100_000 })
	r.Run(time.Second)
	if left := p.server.Leftovers() + p.client.Leftovers(); left != 0 || len(p.server.got) != 0 {
		t.Errorf("%d left over, %d delivered", left, len(p.server.got))
	}
}

func TestLargestMessageCrossesANarrowLossyLink(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 50 * ms, Bandwidth: 20_000, Queue: 100 * ms, Loss: 0.1})
	r.send(p.server, transport.Message{Body: numbered(0, transport.MaxPayload)})
	r.until("it arrives", 3*time.Minute, func() bool { return len(p.client.got) == 1 })
	wantNumbered(t, p.client.got, 1, transport.MaxPayload)
}

func TestClientThatConsumesNothing(t *testing.T) {
	r, p := connected(t, clean)
	p.client.paused = true
	sent, done := 0, 0
	tracking := transport.Tracking{Done: func(any) { done++ }}
	for ; p.server.Err() == nil; sent++ {
		r.track(r.worker, transport.ToEveryone(), transport.Message{Body: make([]byte, 10_000)}, tracking)
		_ = p.server.Send(transport.Message{Body: make([]byte, 1000), Delivery: transport.Unreliable})
		r.Run(100 * ms)
		if p.server.Queued() > 4<<20 || p.client.Leftovers() > transport.ReceiveWindow+256<<10 || p.server.LinkLost() {
			t.Fatalf("%d bytes are queued and %d held", p.server.Queued(), p.client.Leftovers())
		}
	}
	r.Run(time.Second)
	wantCode(t, p.server, transport.CodeOverflow)
	wantCode(t, p.client, transport.CodeOverflow)
	if p.server.Leftovers() != 0 || done != sent || r.server.Len() != 0 {
		t.Errorf("%d left over; %d of %d sends done", p.server.Leftovers(), done, sent)
	}
}

func TestReaderPausesThroughABurst(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 10 * ms, Loss: 0.01})
	p.server.paused = true
	sent := 0
	for range 100 {
		for ; p.client.HasRoom(1000); sent++ {
			r.send(p.client, transport.Message{Body: numbered(sent, 1000)})
		}
		r.Run(200 * ms)
	}
	if unread := p.server.Unread(); unread == 0 || unread == sent {
		t.Fatalf("%d of %d are unread", unread, sent)
	}
	p.server.paused = false
	p.server.read()
	r.until("the rest arrives", time.Minute, func() bool { return p.client.Queued() == 0 })
	wantNumbered(t, p.server.got, sent, 1000)
}

func TestThousandMessagesAtJoinOnALongReorderingLink(t *testing.T) {
	r := newRig(t, 1, transport.Config{})
	var pairs []*pair
	for range 5 {
		p := r.connect(netsim.Conditions{Latency: 300 * ms, Jitter: 200 * ms})
		for i := range 1000 {
			r.send(p.server, transport.Message{Body: numbered(i, 200)})
		}
		pairs = append(pairs, p)
	}
	r.Run(30 * time.Second)
	for _, p := range pairs {
		wantNumbered(t, p.client.got, 1000, 200)
		if len(p.client.events) != 1 {
			t.Errorf("events %v, want only Opened", p.client.events)
		}
	}
}

func TestLargeUnreliableMessagesAreDroppedRatherThanOverflow(t *testing.T) {
	for name, conditions := range map[string]netsim.Conditions{
		"outage": {Loss: 1},
		"narrow": {Latency: 25 * ms, Bandwidth: 50_000, Queue: 100 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			r, p := connected(t, clean)
			p.set(conditions)
			p.client.onMessage = func([]byte) {}
			for n := range 600 {
				r.send(p.server, transport.Message{Body: numbered(n, 16<<10), Delivery: transport.Unreliable})
				r.Run(33 * ms)
			}
			p.set(clean)
			r.until("the queue drains", time.Minute, func() bool { return p.server.Queued() == 0 })
			p.client.onMessage = nil
			r.send(p.server, transport.Message{Body: numbered(0, 1<<20), Delivery: transport.Unreliable})
			r.until("the next arrives", time.Minute, func() bool { return len(p.client.got) > 0 })
			wantNumbered(t, p.client.got, 1, 1<<20)
		})
	}
}
