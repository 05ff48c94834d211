package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestResumingUnderTrafficLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(unlimited))
	p, _ := r.game(nil)
	r.install(p, r.door())
	ann, random := r.joinWeb("ann", ""), rand.New(rand.NewPCG(1, 2))
	binding, sent, echoed := bytes.Clone(ann.binding), 0, 0
	for round := range 40 {
		for range random.IntN(200) {
			ann.say(game.Ping{N: int64(sent), Text: large[:sent%7*sent%3000]})
			sent++
		}
		for range random.IntN(sent - echoed + 1) {
			ann.wantPong(echoed)
			echoed++
		}
		// The server may or may not know that the old socket is dead.
		if old := *ann; round%2 == 0 {
			ann.cut()
		} else {
			defer old.cut()
		}
		ann.resume()
	}
	for ; echoed < sent; echoed++ {
		ann.wantPong(echoed)
	}
	ann.sync()
	if r.want("ann joined main"); len(r.notes) > 0 || !bytes.Equal(binding, ann.binding) {
		t.Errorf("the door saw %d more, and the binding went from %x to %x", len(r.notes), binding, ann.binding)
	}
}

func TestOnlyTheSecretAndATrueCountResume(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	r.installGame(nil)
	ann := r.joinWeb("ann", "")
	for _, guess := range [][]byte{ann.binding, append([]byte{^ann.secret[0]}, ann.secret[1:]...)} {
		other := r.browse()
		other.write(record(openRecord, append([]byte{1}, guess...), ann.received))
		other.wantClosed(transport.CodeReset, "connect again")
	}
	ann.sync()
	ann.cut()
	r.eventually("the link was lost", func() bool { return r.link("ann").Lost })
	ann.received += 100
	ann.resume()
	ann.wantClosed(transport.CodeProtocol, "a count of")
}

func TestTrackedSendsToABrowser(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	to := func(m plugin.Message, tracking plugin.Tracking) func(*plugin.Tx) {
		return func(tx *plugin.Tx) { tx.Send("ann", plugin.Tracked(m, tracking)) }
	}
	p, _ := r.tracker(script{
		"twice":   to(game.Pong{N: 1}, plugin.Tracking{Tag: 1, Tries: 2, Interval: 5 * time.Millisecond}),
		"forever": to(game.Pong{N: 2}, plugin.Tracking{Tag: 2}),
		"cancel":  func(tx *plugin.Tx) { tx.CancelSend(2) },
		"last":    to(game.Pong{N: 3}, plugin.Tracking{Tag: 3}),
		"check":   to(game.Pong{N: 4}, plugin.Tracking{Tag: 4, Tries: 1, Kick: true}),
	})
	r.install(p)
	ann, bob := r.joinWeb("ann", ""), r.join("bob", "")
	ann.sync()
	bob.do("twice")
	r.want("1 missed ann: unconfirmed")
	for _, what := range []string{"forever", "cancel", "last"} {
		bob.do(what)
		r.must(bob.Sync(r.ctx))
	}
	// All three are on their way, and only the last is worth sending again.
	ann.cut()
	ann.resume()
	ann.wantPong(3)
	r.want("3 reached ann")
	bob.do("check")
	r.want("4 missed ann: unconfirmed")
	ann.wantClosed(transport.CodeUndelivered, "not acknowledged")
}

func TestABrowserIsSlowedWithoutLoss(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{BytesPerSecond: 1e9}))
	r.installGame(nil)
	ann := r.joinWeb("ann", "")
	// More than both the window and the server's queue hold.
	const count = 24
	for n := range count {
		ann.say(game.Ping{N: int64(n), Text: large})
	}
	for n := range count {
		ann.wantPong(n)
	}
}

func TestABrowserThatStopsReadingGetsTheLatestAndIsThenClosed(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(unlimited))
	const rounds, each = 40, 500
	mood := 0
	p, _ := r.game(script{
		"moods": func(tx *plugin.Tx) {
			for range each {
				mood++
				tx.Send("ann", game.Mood{N: int64(mood)})
				tx.Send("ann", plugin.Tracked(game.Pong{Text: large[:500]}, plugin.Tracking{Untracked: true}))
			}
		},
		"large": func(tx *plugin.Tx) { tx.Send("ann", game.Pong{Text: large}) },
	})
	r.install(p, r.door())
	ann, bob := r.joinWeb("ann", ""), r.join("bob", "")
	ann.sync()
	for range rounds {
		bob.do("moods")
		r.must(bob.Sync(r.ctx))
	}
	if link := r.link("ann"); link.Queued > 300<<10 || link.BytesSent > 100<<10 {
		t.Errorf("after 10 MB that may be dropped, %d bytes wait and %d were sent", link.Queued, link.BytesSent)
	}
	for moods, last := 0, (struct{ Who, N int }{}); last.N < rounds*each; {
		if frame := ann.next(session.KindMessage); frame.Type == (game.Mood{}).TypeInfo().ID {
			r.must(msgpack.Unmarshal(frame.Body, &last))
			if moods++; moods > rounds {
				t.Fatalf("%d moods came before the latest", moods)
			}
		}
	}
	for range 12 {
		bob.do("large")
	}
	r.want("ann joined main", "bob joined main", "ann left: the receiver fell more than 4194304 bytes behind")
	ann.wantClosed(transport.CodeOverflow, "behind")
}

func TestASlowBrowserGetsFreshStateAndNoBacklog(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: startOn(t, onWeb(gateway.Config{}), dispatch.Config{TickRate: 100})}
	const cows, ticks = 200, 200
	random, left := rand.New(rand.NewPCG(3, 4)), 0
	p := f.plugin()
	plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, _ plugin.Tick) error {
		if left == 0 {
			return nil
		}
		for tag := range int64(cows) {
			farm.EnsureCow(tx, tag).SetWeight(random.Int64())
		}
		if left--; left%(ticks/2) == 0 {
			return f.note("%d ticks left", left)
		}
		return nil
	}, plugin.In(p))
	f.install(p)
	ann, quick := f.joinWeb("ann", ""), f.enterWith("bob", nil)
	ann.sync()
	quick.run(func(*plugin.Tx) { left = ticks })
	// First she reads slowly, and then not at all.
	ann.until(func() bool {
		time.Sleep(150 * time.Millisecond)
		return len(f.notes) > 0
	})
	f.want("100 ticks left", "0 ticks left")
	queued := f.link("ann").Queued
	check := func() {
		t.Helper()
		ann.sync()
		for _, cow := range quick.cows() {
			seen := ann.mirror.Object(uint64(cow.ID))
			if row := seen.Class.Body.ToJSON(nil, seen.Row); !bytes.Contains(row, fmt.Append(nil, cow.Fields.Weight)) {
				t.Fatalf("the browser has %s, and the weight is %d", row, cow.Fields.Weight)
			}
		}
	}
	check()
	slow, all := f.link("ann").BytesSent, f.link("bob").BytesSent
	if t.Logf("%d bytes waited; %d were sent, and %d to a quick client", queued, slow, all); queued > 160<<10 || slow > all/2 {
		t.Error("the slow client was sent a backlog")
	}

	quick.run(func(*plugin.Tx) { left = 20 })
	for len(f.notes) == 0 {
		before := ann.states
		ann.until(func() bool { return ann.states > before || len(f.notes) > 0 })
		ann.cut()
		ann.resume()
	}
	check()
}

func TestACutAnywhereInAMessageCanBeResumed(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	r.installGame(nil)
	ann, ping := r.joinWeb("ann", ""), frameOf(game.Ping{N: 1}, 0)
	message := record(frameRecord, ping)
	// A WebSocket message in two fragments, masked with zeros.
	const binary, final, masked = 2, 0x80, 0x80
	wire := slices.Concat([]byte{binary, masked | 3, 0, 0, 0, 0}, message[:3], []byte{final, masked | byte(len(message)-3), 0, 0, 0, 0}, message[3:])
	for size := range wire {
		_, err := ann.tcp.Write(wire[:size])
		r.must(err)
		r.must(ann.tcp.(*net.TCPConn).CloseWrite())
		_, _ = io.Copy(io.Discard, ann.tcp)
		ann.cut()
		ann.resume()
		ann.send(ping)
		ann.wantPong(1)
	}
	ann.sync()
}
