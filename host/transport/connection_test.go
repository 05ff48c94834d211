package transport_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// record keeps what is offered to a link.
func record(link *netsim.Link) *[][]byte {
	packets := new([][]byte)
	link.Drop = func(packet []byte) bool {
		*packets = append(*packets, bytes.Clone(packet))
		return false
	}
	return packets
}

func TestKickReasonArrivesAfterQueuedMessages(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, seed, transport.Config{})
		p := r.connect(netsim.Conditions{Latency: 25 * ms, Jitter: 20 * ms, Loss: 0.2})
		for i := range 20 {
			r.send(p.server, transport.Message{Body: numbered(i, 500)})
		}
		p.server.Close(transport.CodeApplication+1, "kicked")
		if err := p.server.Send(text("late")); !errors.Is(err, transport.ErrClosed) {
			t.Fatal(err)
		}
		r.until("both ends close", 20*time.Second, func() bool { return p.client.closed() && p.server.closed() })
		wantNumbered(t, p.client.got, 20, 500)
		if got := p.client.Reason(); got != (transport.Reason{Code: transport.CodeApplication + 1, Text: "kicked", Remote: true}) {
			t.Fatalf("seed %d: %v", seed, got)
		}
	}
}

func TestReasonTextIsBoundedAndSafeToPrint(t *testing.T) {
	r, p := connected(t, clean)
	p.client.Close(transport.CodeNormal, "\x1b[2J\n"+strings.Repeat("é", 1000))
	r.Run(time.Second)
	reason := p.server.Reason()
	if len(reason.Text) != 511 || !utf8.ValidString(reason.Text) || strings.ContainsAny(reason.Error(), "\x1b\n") {
		t.Errorf("%d bytes: %q", len(reason.Text), reason.Error())
	}
}

func TestUnreadMessagesSurviveCloseAndMove(t *testing.T) {
	r, p := connected(t, clean)
	p.server.paused = true
	r.send(p.client, text("last words"))
	p.client.Close(transport.CodeNormal, "")
	r.until("it closes", time.Second, p.server.closed)
	p.server.events, p.server.paused = nil, false
	p.server.Move(r.server.NewHub(r.pass))
	r.Run(ms)
	wantTexts(t, p.server.texts(), "last words")
	if !slices.Equal(p.server.events, []transport.EventKind{transport.Arrived, transport.Closed}) {
		t.Errorf("events %v", p.server.events)
	}
}

func TestCloseDoesNotWaitForeverForAReader(t *testing.T) {
	r, p := connected(t, clean)
	p.client.paused = true
	for range 3 {
		r.send(p.server, transport.Message{Body: make([]byte, 1<<20)})
	}
	p.server.Close(transport.CodeApplication, "bye")
	r.Run(11 * time.Second)
	wantCode(t, p.client, transport.CodeApplication)
}

func TestIdleConnectionStaysOpenCheaply(t *testing.T) {
	r, p := connected(t, clean)
	r.Run(10 * time.Minute)
	if p.client.saw(transport.LinkLost) || p.server.saw(transport.LinkLost) || p.host.Up.Bytes+p.host.Down.Bytes > 600*150 {
		t.Errorf("events %v and %v, %d bytes", p.client.events, p.server.events, p.host.Up.Bytes+p.host.Down.Bytes)
	}
}

func TestSilenceLosesTheLinkAndThenTheConnection(t *testing.T) {
	r := newRig(t, 1, transport.Config{Timeout: 3 * time.Second, Grace: 7 * time.Second})
	r.config = transport.Config{} // the client learns them
	p := r.connect(clean)
	r.Run(100 * ms)
	p.set(netsim.Conditions{Loss: 1})
	for _, step := range []struct {
		wait         time.Duration
		lost, closed bool
	}{{2800 * ms, false, false}, {400 * ms, true, false}, {6600 * ms, true, false}, {400 * ms, true, true}} {
		r.Run(step.wait)
		for _, e := range []*end{p.client, p.server} {
			if e.saw(transport.LinkLost) != step.lost || e.closed() != step.closed {
				t.Fatalf("events %v at step %+v", e.events, step)
			}
		}
	}
	wantCode(t, p.server, transport.CodeTimeout)
}

func TestResumeFromANewAddress(t *testing.T) {
	r, p := connected(t, clean)
	for i := range 300 {
		switch i {
		case 50:
			p.host.Up.Loss = 1 // some arrive whose acks do not
		case 60:
			p.host.Down.Loss = 1
		case 250:
			p.host.Rebind()
			p.set(clean)
		}
		r.send(p.client, transport.Message{Body: numbered(i, 100)})
		r.send(p.server, transport.Message{Body: numbered(i, 100)})
		r.Run(100 * ms)
	}
	for _, e := range []*end{p.client, p.server} {
		wantNumbered(t, e.got, 300, 100)
		if got := e.events[len(e.events)-2:]; !slices.Equal(got, []transport.EventKind{transport.LinkLost, transport.Resumed}) {
			t.Errorf("events %v", e.events)
		}
	}
	if p.server.RemoteAddr() != p.host.Addr() {
		t.Errorf("the server sends to %v", p.server.RemoteAddr())
	}
}

func TestUnprovenAddressGetsNoMoreThanItSent(t *testing.T) {
	r, p := connected(t, clean)
	home := p.host.Addr()
	other := r.NewHost(r.NewLink(clean), r.NewLink(clean), func([]byte) {})
	p.host.Up.Drop = func(packet []byte) bool {
		other.WritePacket(packet, transport.Path{})
		return true
	}
	r.send(p.server, transport.Message{Body: numbered(0, 200_000)})
	r.Run(10 * time.Second)
	wantNumbered(t, p.client.got, 1, 200_000)
	if other.Down.Bytes == 0 || other.Down.Bytes > other.Up.Bytes || p.server.RemoteAddr() != home {
		t.Errorf("it sent %d bytes and got %d", other.Up.Bytes, other.Down.Bytes)
	}
}

func TestServerRestartIsNoticedBeforeTheGracePeriodEnds(t *testing.T) {
	r, p := connected(t, clean)
	r.start()
	r.Run(4 * time.Second)
	if p.client.closed() {
		t.Fatal("a reset was believed while the link seemed fine")
	}
	r.Run(3 * time.Second)
	wantCode(t, p.client, transport.CodeReset)
}

func TestLargePacketsVanish(t *testing.T) {
	narrow := netsim.Conditions{Latency: 25 * ms, MTU: 1000}
	r, p := connected(t, clean)
	p.set(narrow)
	r.send(p.client, text("small"))
	r.send(p.server, transport.Message{Body: make([]byte, 50_000)})
	late := r.dial(r.NewLink(narrow), r.NewLink(narrow))
	r.Run(45 * time.Second)
	wantTexts(t, p.server.texts(), "small")
	wantCode(t, p.client, transport.CodeStalled)
	wantCode(t, late.client, transport.CodeTimeout)
}

func TestDamagedAndReplayedPacketsAreCountedAndHarmless(t *testing.T) {
	r, p := connected(t, clean)
	sent := record(p.host.Up)
	r.send(p.client, transport.Message{Body: []byte("once"), Delivery: transport.Unreliable})
	r.Run(100 * ms)
	genuine := (*sent)[0]
	hugeNumber, noSuchID := bytes.Clone(genuine), bytes.Clone(genuine)
	hugeNumber[5] = 0x7F
	noSuchID[1]++
	for _, packet := range [][]byte{genuine, hugeNumber, noSuchID, {}, genuine[:20], make([]byte, 1201)} {
		p.host.WritePacket(packet, transport.Path{})
	}
	r.send(p.client, text("after"))
	r.Run(time.Second)
	wantTexts(t, p.server.texts(), "once", "after")
	want := transport.Drops{transport.DropReplayed: 1, transport.DropForged: 1, transport.DropUnknown: 1, transport.DropMalformed: 3}
	if got := r.server.Drops(); got != want || p.client.closed() {
		t.Errorf("drops %v, want %v", got, want)
	}
}

func TestFaultyPeerIsClosed(t *testing.T) {
	fragment := func(id byte, total ...byte) []byte {
		return slices.Concat([]byte{0xA0, 0, 0, id}, total, []byte{0}, make([]byte, transport.MaxUnfragmented))
	}
	for name, packets := range map[string][][]byte{
		"unknown frame":     {{0x7F, 0, 0, 0, 0}},
		"ack of the future": {{2, 0, 0, 1, 0, 0, 0, 0, 1}},
		"two acks":          {{2, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 1}},
		"size changes":      {fragment(0, 0x80, 0x10), fragment(0, 0x81, 0x10)},
		"past the window":   {fragment(0, 0x80, 0x80, 0x40), fragment(1, 0x80, 0x80, 0x40)},
	} {
		t.Run(name, func(t *testing.T) {
			r, p := connected(t, clean)
			for _, frames := range packets {
				p.client.SendFrames(frames, r.Now())
			}
			r.Run(time.Second)
			wantCode(t, p.client, transport.CodeProtocol)
			wantCode(t, p.server, transport.CodeProtocol)
		})
	}
}

func TestBusyHubHoldsABoundedShareOfOneClientsPackets(t *testing.T) {
	r, p := connected(t, clean)
	other := r.connect(clean)
	sent := record(p.host.Up)
	r.send(p.client, transport.Message{Body: make([]byte, 1000)})
	r.send(other.client, text("not crowded out"))
	r.Run(0)
	flood := slices.Repeat([]transport.Packet{{Data: (*sent)[0], From: transport.Path{Remote: p.host.Addr()}}}, 20_000)
	r.server.Deliver(flood, r.Now(), p.host)
	r.Run(time.Second)
	wantTexts(t, other.server.texts(), "not crowded out")
	if dropped := r.server.Drops()[transport.DropBacklog]; dropped < 18_000 {
		t.Errorf("only %d were dropped", dropped)
	}
}
