package gateway_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// wantPong returns the text of the next message, which must be a Pong with that number.
func (b *browser) wantPong(n int) string {
	var got struct {
		N    int
		Text string
	}
	frame := b.next(session.KindMessage)
	if b.must(msgpack.Unmarshal(frame.Body, &got)); frame.Type != (game.Pong{}).TypeInfo().ID || got.N != n {
		b.must(fmt.Errorf("got the number %d in a message of type %v, want Pong %d", got.N, frame.Type, n))
	}
	return got.Text
}

func (r *rig) link(account string) (link gateway.Link) {
	for _, link := range r.gateway.Links() {
		if link.Account == account {
			return link
		}
	}
	return link
}

func TestABrowserAndAUDPClientShareARoom(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	p, _ := r.game(script{"shout": func(tx *plugin.Tx) { tx.Broadcast(game.Pong{N: 7}) }})
	r.install(p, r.door())
	ann, bob := r.joinWeb("ann", "hall"), r.join("bob", "hall")
	r.want("ann joined hall", "bob joined hall")
	ann.say(game.Do{What: "shout"})
	bob.want(pong(7))
	bob.do("shout")
	bob.want(pong(7))
	ann.wantPong(7)
	ann.wantPong(7)
	ann.send(frameOf(game.Ask{N: 1}, 9))
	if answer := ann.next(session.KindCall); answer.Tag != 9 {
		t.Errorf("the answer has the tag %d", answer.Tag)
	}
	ann.say(game.Ping{N: 1, Text: large})
	if ann.wantPong(1) != large {
		t.Error("a large message came back changed")
	}
	ann.write(record(pingRecord, nil, 1<<53-1))
	if ann.until(func() bool { return len(ann.pongs) > 0 }); ann.pongs[0] != 1<<53-1 {
		t.Errorf("the pong has %d", ann.pongs[0])
	}

	web, other := r.link("ann"), r.link("bob")
	if web.Carrier != transport.WebSocket || web.Room != "hall" || web.Address.String() != ann.tcp.LocalAddr().String() ||
		web.RTT <= 0 || other.Carrier != transport.UDP {
		t.Errorf("the links are %+v and %+v", web, other)
	}
	totals := r.gateway.Totals()
	if w, u := totals.Traffic[transport.WebSocket], totals.Traffic[transport.UDP]; totals.Online != 2 ||
		min(w.BytesSent, w.BytesReceived) < uint64(len(large)) || min(u.BytesSent, u.PacketsReceived) == 0 || u.BytesSent > w.BytesSent {
		t.Errorf("the totals are %+v", totals)
	}

	r.join("ann", "hall")
	ann.wantClosed(session.CodeReplaced, "")
}

func TestAGuestSignsTheBindingOfItsOwnWebSocket(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{Guests: true}))
	r.install(r.door())
	_, key, _ := ed25519.GenerateKey(nil)
	guest, thief := r.browse().open(), r.browse().open()
	var request session.SignIn
	request.SignAsGuest(key, [32]byte(guest.binding))
	thief.send(request.Append(nil))
	thief.wantClosed(session.CodeUnauthorized, "signature")
	guest.signIn(request)
	if note := next(t, r.notes); !strings.HasPrefix(note, "guest:") {
		t.Error(note)
	}
}

func TestHowABrowserLeaves(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{Transport: udp.Config{Config: transport.Config{Timeout: 2 * time.Second, Grace: time.Millisecond}}}))
	p, _ := r.game(script{"last": func(*plugin.Tx) { _ = r.note("last words") }})
	r.install(p, r.door())
	ann := r.joinWeb("ann", "")
	ann.write(append(record(frameRecord, frameOf(game.Do{What: "last"}, 0)), record(closeRecord, []byte{0})...))
	r.want("ann joined main", "last words", "ann left: the client left")

	r.must(r.joinWeb("bob", "").socket.Close(websocket.StatusGoingAway, ""))
	r.want("bob joined main", "bob left: the client left")

	cy := r.joinWeb("cy", "")
	cy.cut()
	r.want("cy joined main", "cy left: the link was lost")
	cy.resume()
	cy.wantClosed(transport.CodeReset, "connect again")
}

func TestABrowserThatOnlyAnswersStaysConnected(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	r := start(t, onWeb(gateway.Config{Transport: udp.Config{Config: transport.Config{Timeout: timeout, Grace: time.Second}}}))
	r.installGame(nil)
	ann, began := r.joinWeb("ann", ""), time.Now()
	ann.until(func() bool { return time.Since(began) > timeout+1500*time.Millisecond })
	ann.say(game.Ping{N: 1})
	ann.wantPong(1)
}

func TestABrowserMovesBetweenWorkersAndLearnsNewTypes(t *testing.T) {
	t.Parallel()
	f := start(t, onWeb(gateway.Config{})).farm()
	f.wantOnTwoWorkers("main", "cellar")
	ann, cows := f.joinWeb("ann", ""), map[string]int{}
	for trip := range 6 {
		room := []string{"cellar", "main"}[trip%2]
		ann.say(f.job(func(tx *plugin.Tx) { moveTo(tx, room) }))
		ann.next(session.KindMessage)
		if trip >= 4 {
			ann.cut()
			ann.resume()
		}
		if welcome, _ := session.ParseWelcome(ann.next(session.KindWelcome).Body); welcome.Room != room {
			t.Fatalf("moved to %s, not %s", welcome.Room, room)
		}
		cows[room]++
		ann.say(f.job(func(tx *plugin.Tx) { farm.NewCow(tx, int64(trip)) }))
		ann.next(session.KindMessage)
		if ann.sync(); ann.mirror.Len() != cows[room] {
			t.Fatalf("%d cows in %s, want %d", ann.mirror.Len(), room, cows[room])
		}
	}
	before := ann.taught
	f.install(f.plugin(), herald("news"))
	if ann.next(session.KindMessage); ann.taught == before {
		t.Error("a new type's message came before its schema")
	}
}

func TestBadInputClosesAWebSocketWithTheCause(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	r.installGame(nil)
	opening := record(openRecord, []byte{1})
	fresh, opened := r.browse, func() *browser { return r.browse().open() }
	joined := func() *browser { return r.joinWeb("ann", "") }
	for _, c := range []struct {
		from    func() *browser
		message []byte
		code    transport.Code
		text    string
	}{
		{fresh, record(frameRecord, []byte{4}), 2, "one open record"},
		{fresh, append(opening, opening...), 2, "one open record"},
		{fresh, nil, 2, "one open record"},
		{fresh, make([]byte, 2000), 2, "one open record"},
		{fresh, record(openRecord, []byte{2}), 8, "version 1"},
		{fresh, record(openRecord, append([]byte{1}, make([]byte, 32)...), 0), 7, "connect again"},
		{opened, record(frameRecord, []byte{0}), 2, "sign-in"},
		{opened, record(frameRecord, make([]byte, 16<<10)), 2, "window"},
		{opened, record(frameRecord, make([]byte, 20<<10)), 2, "17408 bytes"},
		{joined, opening, 2, "after the first"},
		{joined, nil, 2, "empty"},
		{joined, []byte{frameRecord, 5, 1}, 2, "cut short"},
		{joined, record(ackRecord, nil, 1000, 0), 2, "1000 frames"},
		{joined, bytes.Repeat(record(pingRecord, nil, 1), 9), 2, "more than 8"},
		{joined, bytes.Repeat(record(frameRecord, session.TypesFrame(nil)), 30_000), 2, "window"},
		{joined, record(frameRecord, make([]byte, transport.MaxPayload+1)), 2, "1048832 bytes"},
		{joined, make([]byte, 1_500_001), 2, "1500000 bytes"},
		{joined, record(frameRecord, []byte{byte(session.KindState)}), 2, "kind 9"},
	} {
		b := c.from()
		b.write(c.message)
		b.wantClosed(c.code, c.text)
	}
	ann := joined()
	ann.write(append(record(200, []byte("from the future")), record(pingRecord, nil, 1, 2)...))
	ann.sync()
	r.must(ann.socket.Write(r.ctx, websocket.MessageText, []byte("hello")))
	ann.wantClosed(transport.CodeProtocol, "binary")
}

func TestBrowsersThatDoNotSignInAreBounded(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{Transport: udp.Config{Config: transport.Config{MaxPending: 2, AdmitTimeout: patience}}}))
	oldest := r.browse().open()
	r.browse().open()
	r.joinWeb("ann", "")
	oldest.wantClosed(transport.CodeBusy, "too many")

	r = start(t, onWeb(gateway.Config{Transport: udp.Config{Config: transport.Config{AdmitTimeout: 2 * time.Second}}}))
	mute := r.browse()
	r.browse().open().wantClosed(transport.CodeTimeout, "no sign-in")
	if _, _, err := mute.socket.Read(r.ctx); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("a WebSocket with no open was not hung up on: %v", err)
	}
}

func TestImpairmentDelaysABrowser(t *testing.T) {
	t.Parallel()
	const latency = 30 * time.Millisecond
	r := start(t, onWeb(gateway.Config{Transport: udp.Config{Impair: netsim.Conditions{Latency: latency, Jitter: latency}}}))
	r.installGame(nil)
	ann, began := r.joinWeb("ann", ""), time.Now()
	for n := range 50 {
		ann.say(game.Ping{N: int64(n)})
	}
	for n := range 50 {
		if ann.wantPong(n); time.Since(began) < 2*latency {
			t.Fatal("a round trip took only ", time.Since(began))
		}
	}
}

func TestADrainWarnsEverybodyAndWaitsForThem(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	r.installGame(nil)
	ann, bob := r.joinWeb("ann", ""), r.join("bob", "")
	if r.gateway.Draining() {
		t.Fatal("draining from the start")
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		r.gateway.Drain(t.Context(), time.Hour)
	}()
	const warning = "the server will stop within "
	notice := ann.next(session.KindNotice)
	if line := next(t, bob.seen); notice.Type != 0 || !strings.HasPrefix(string(notice.Body), warning) || !strings.Contains(line, warning) {
		t.Errorf("the warnings are %q and %q", notice.Body, line)
	}
	late := r.browse().open()
	late.send(session.SignIn{Token: r.token("cy")}.Append(nil))
	late.wantClosed(session.CodeShutdown, "takes no more players")
	_, err := r.dial(client.Options{Token: r.token("cy")})
	wantError(t, err, nil, "takes no more players")

	bob.Close()
	ann.cut()
	ann.resume()
	ann.say(game.Ping{N: 1})
	ann.wantPong(1)
	select {
	case <-drained:
		t.Fatal("the drain ended with a player left")
	default:
	}
	ann.write(record(closeRecord, []byte{0}))
	next(t, drained)
}

func TestBrowsersAreToldWhyTheServerStops(t *testing.T) {
	t.Parallel()
	r := start(t, onWeb(gateway.Config{}))
	r.installGame(nil)
	ann, waiting, _ := r.joinWeb("ann", ""), r.browse().open(), r.browse()
	r.gateway.Drain(t.Context(), 10*time.Millisecond)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	r.gateway.Drain(over, time.Hour)
	// Nobody reads meanwhile, and one has not even sent its open.
	r.gateway.Close()
	ann.wantClosed(session.CodeShutdown, "the server is stopping")
	waiting.wantClosed(session.CodeShutdown, "the server is stopping")
}
