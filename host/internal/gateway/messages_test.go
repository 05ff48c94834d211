package gateway_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// frameOf makes a call if tag is not zero.
func frameOf(m abi.Message, tag uint64) []byte {
	frame := session.Frame{Kind: session.KindMessage, Tag: tag, Type: m.TypeInfo().ID, Body: m.AppendMsgpack(nil)}
	if tag != 0 {
		frame.Kind = session.KindCall
	}
	return frame.Append(nil)
}

func TestOrderedMessagesArriveOnceAndInOrderOnARoughLink(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	r.installGame(nil)
	ann := r.join("ann", "")
	for n := range 3000 {
		r.must(ann.Send(game.Ping{N: int64(n)}))
	}
	for n := range 3000 {
		ann.want(pong(n))
	}
	ann.wantNoMore()
}

func TestARequestReturnsItsReplyOrTheRefusal(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	p, in := r.game(nil)
	game.OnAsk(plugin.Guard, func(_ *plugin.Tx, m game.Ask) error {
		if m.Text == "veto" {
			return plugin.Veto("not you")
		}
		return nil
	}, in)
	r.install(p)
	ann := r.join("ann", "")
	var callers sync.WaitGroup
	for n := range int64(200) {
		callers.Go(func() {
			if answer, err := client.Call(r.ctx, ann.Client, game.Ask{N: n, Text: "hi"}); err != nil || answer != (game.Answer{N: n, Text: "hi"}) {
				t.Errorf("call %d returned %v and %v", n, answer, err)
			}
		})
	}
	callers.Wait()
	for text, reason := range map[string]plugin.Refusal{"reject": plugin.RefusalRejected, "veto": plugin.RefusalVetoed, "panic": plugin.RefusalFailed} {
		_, err := client.Call(r.ctx, ann.Client, game.Ask{Text: text})
		if refused, ok := errors.AsType[*client.RefusedError](err); !ok || refused.Reason != reason || refused.Type != "game.Ask" {
			t.Errorf("%s: got %v", text, err)
		}
	}
	reply, err := ann.CallJSON(r.ctx, "game.Ask", []byte(`{"n":7}`))
	if err != nil || string(reply) != `{"n":7,"text":""}` {
		t.Errorf("got %s and %v", reply, err)
	}
	ann.wantNoMore()

	r.must(ann.Send(game.Ask{N: 8}))
	ann.want(`game.Answer{"n":8,"text":""}`)
	r.must(ann.Send(game.Ask{Text: "reject"}))
	ann.want(`thwonk.Refused{"type":"game.Ask","reason":"rejected","text":"not today"}`)
}

func TestWhatAClientMayNotSendNeverRunsAndIsExplained(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	p, in := r.game(nil)
	game.OnPong(plugin.Observe, func(*plugin.Tx, game.Pong) error { return r.note("a Pong ran") }, in)
	game.OnPaint(plugin.Observe, func(*plugin.Tx, game.Paint) error { return r.note("a Paint ran") }, in)
	r.install(p, r.door())
	b, _ := r.joinBare("ann")
	unknown := session.Frame{Kind: session.KindCall, Tag: 9, Type: 5}
	for _, c := range []struct {
		frame []byte
		tag   uint64
		kind  session.Kind
		text  string
	}{
		{frameOf(game.Pong{}, 0), 0, session.KindNotice, "clients may not send game.Pong"},
		{frameOf(plugin.Join{Account: "bob"}, 0), 0, session.KindNotice, "may not send thwonk.Join"},
		{frameOf(game.Paint{Coats: 4}, 0), 0, session.KindNotice, "coats: 4 is outside"},
		{frameOf(game.Ping{}, 0)[:9], 0, session.KindNotice, "cut short"},
		{frameOf(game.Ask{N: 1 << 40}, 0), 0, session.KindMessage, "outside the range"},
		{frameOf(game.Ask{N: 1 << 40}, 300), 300, session.KindCall, "outside the range"},
		{frameOf(game.Paint{}, 1), 1, session.KindCall, "is no request"},
		{unknown.Append(nil), 9, session.KindCall, "no message has the type ID"},
	} {
		b.send(c.frame)
		got := b.upTo(c.kind)[0]
		if got.Kind != c.kind || got.Tag != c.tag || !strings.Contains(string(got.Body), c.text) ||
			c.kind != session.KindNotice && got.Type != abi.IDOf("thwonk.Refused") {
			t.Errorf("want %q, got kind %d, tag %d and %q", c.text, got.Kind, got.Tag, got.Body)
		}
	}
	for range 500 {
		b.send(frameOf(game.Pong{}, 0))
	}
	for range 500 {
		b.upTo(session.KindNotice)
	}
	if lines := strings.Count(r.log.String(), "message was refused"); lines == 0 || lines > 50 {
		t.Errorf("the log has %d lines about 508 messages", lines)
	}
	b.send(session.SignIn{Token: r.token("bob")}.Append(nil))
	b.until(func() bool { return b.Conn.Err() != nil })
	r.want("ann joined main", "ann left: a client that has signed in may not send a frame of kind 4")
}

func TestSendSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.install(r.gameWith("</schema>", `<message name="Pair" from="client"><field name="a" type="string" length="600000"/>`+
		`<field name="b" type="string" length="600000"/></message></schema>`))
	ann := r.join("ann", "")
	wantError(t, ann.Send(game.Pong{}), nil, `add from="client"`)
	wantError(t, ann.Send(game.Paint{Coats: 9}), nil, "game.Paint: coats: 9 is outside the range 0 to 3")
	wantError(t, ann.Send(game.Ping{Text: "\xff"}), nil, "UTF-8")
	wantError(t, ann.SendJSON("game.Pint", nil), nil, "did you mean")
	wantError(t, ann.SendJSON("game.Paint", []byte(`{"colour":"gren"}`)), nil, "green")
	long := strings.Repeat("x", 600000)
	wantError(t, ann.SendJSON("game.Pair", fmt.Appendf(nil, `{"a":%q,"b":%q}`, long, long)), nil, "the limit is 1048576")
	_, err := ann.CallJSON(r.ctx, "game.Ping", nil)
	wantError(t, err, nil, "no request")
	ann.wantNoMore()
	ann.Close()
	wantError(t, ann.Send(game.Ping{}), client.ErrClosed, "this client closed it")
	wantError(t, ann.Sync(r.ctx), client.ErrClosed, "this client closed it")
}

func TestSyncCoversEveryLaneInBothDirections(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	p, in := r.game(nil)
	game.OnSide(plugin.Handle, func(tx *plugin.Tx, m game.Side) error {
		tx.Reply(game.Loose(m))
		return nil
	}, in)
	game.OnLoose(plugin.Handle, func(tx *plugin.Tx, m game.Loose) error {
		tx.Reply(game.Side(m))
		return nil
	}, in)
	r.install(p)
	var seen atomic.Int64
	c := r.joinWith("ann", func(c *client.Client) { c.OnJSON("", func(string, []byte) { seen.Add(1) }) })
	long := strings.Repeat("x", 3000)
	messages := []abi.Message{game.Ping{Text: long}, game.Ask{Text: long}, game.Side{}, game.Loose{}}
	var sent int64
	for mix := 1; mix < 1<<len(messages); mix++ {
		for i, m := range messages {
			for range 5 * (mix >> i & 1) {
				r.must(c.Send(m))
				sent++
			}
		}
		if r.must(c.Sync(r.ctx)); seen.Load() != sent {
			t.Fatalf("after the sync of mix %b, %d of %d answers had been handled", mix, seen.Load(), sent)
		}
	}
}

func TestLatestKeepsTypesAndKeysApart(t *testing.T) {
	t.Parallel()
	// More keys than a connection numbers.
	const keys, rounds = 700, 3
	r := start(t, gateway.Config{Transport: rough})
	p, in := r.game(nil)
	game.OnSpot(plugin.Handle, func(tx *plugin.Tx, m game.Spot) error {
		tx.Reply(game.Spot{Who: m.Who, N: m.N - 1})
		tx.Broadcast(m)
		tx.Reply(game.Mood{Who: m.Who, N: -m.N})
		return nil
	}, in)
	r.install(p)
	spots, moods, arrived := map[int64]int64{}, map[int64]int64{}, 0
	c := r.joinWith("ann", func(c *client.Client) {
		client.On(c, func(m game.Spot) { spots[m.Who], arrived = m.N, arrived+1 })
		client.On(c, func(m game.Mood) { moods[m.Who] = m.N })
	})
	for n := range int64(rounds) {
		for who := range int64(keys) {
			r.must(c.Send(game.Spot{Who: who, N: 10 * (n + 1)}))
		}
	}
	r.must(c.Sync(r.ctx))
	for who := range int64(keys) {
		if spots[who] != 10*rounds || moods[who] != -10*rounds {
			t.Fatalf("key %d ended at %d and %d", who, spots[who], moods[who])
		}
	}
	if arrived > keys*rounds {
		t.Errorf("%d spots arrived, so the older of two was not replaced", arrived)
	}
}

func TestWhatWasSentBeforeCloseStillRuns(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{MessagesPerSecond: 1000})
	p, in := r.game(nil)
	game.OnSide(plugin.Handle, func(_ *plugin.Tx, m game.Side) error { return r.note("%d", m.N) }, in)
	r.install(p, r.door())
	ann := r.join("ann", "")
	for n := range int64(1300) {
		r.must(ann.Send(game.Side{N: n}))
	}
	ann.Close()
	r.want("ann joined main")
	for n := range 1300 {
		r.want(fmt.Sprint(n))
	}
	r.want("ann left: the client left")
}

func TestAThousandMessagesAtJoinAreNotMissed(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	p, in := r.game(nil)
	plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, m plugin.Join) error {
		for n := range int64(1000) {
			tx.Send(m.Account, game.Side{N: n})
		}
		return nil
	}, in)
	r.install(p)
	got := make(chan int64, 1000)
	r.joinWith("ann", func(c *client.Client) { client.On(c, func(m game.Side) { got <- m.N }) })
	for n := range int64(1000) {
		wantNext(t, got, n)
	}
}

func TestAMessageTooLargeToSendIsReported(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	p := declare("big", `<schema name="big"><message name="Get" from="client" reply="Got"/><message name="Got">`+
		`<field name="a" type="string" length="600000"/><field name="b" type="string" length="600000"/></message></schema>`)
	plugin.On("big.Get", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		long := strings.Repeat("x", 600000)
		tx.Reply(plugin.Dynamic{Type: "big.Got", Fields: map[string]any{"a": long, "b": long}})
		return nil
	}, plugin.In(p))
	r.install(p)
	ann := r.join("ann", "")
	_, err := ann.CallJSON(r.ctx, "big.Get", nil)
	wantError(t, err, nil, "big.Get was refused (failed)")
	ann.wantNoMore()
}

func TestTheClientKnowsItsLink(t *testing.T) {
	t.Parallel()
	const latency = 10 * time.Millisecond
	r := start(t, gateway.Config{Transport: udp.Config{Impair: netsim.Conditions{Latency: latency, Loss: 0.15}}})
	r.installGame(nil)
	c := r.joinWith("ann", nil)
	r.eventually("loss was measured", func() bool {
		_, err := client.Call(r.ctx, c, game.Ask{Text: strings.Repeat("x", 10000)})
		r.must(err)
		return c.Stats().Loss > 0
	})
	if rtt := c.Stats().RTT; rtt < latency {
		t.Errorf("the round trip is %v", rtt)
	}
	if off := c.ServerTime().Sub(time.Unix(0, int64(udp.Now()))); off.Abs() > 5*time.Second {
		t.Errorf("the server's clock is %v off", off)
	}
}

func TestNothingCrossesTheNetworkInTheClear(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(nil)
	var ann *player
	link := r.relayed(func() { ann = r.join("annabel-lee", "private-room") })
	_, err := client.Call(r.ctx, ann.Client, game.Ask{Text: "between ourselves"})
	r.must(err)
	ann.Close()
	for _, text := range []string{"annabel-lee", "private-room", "between ourselves", r.token("annabel-lee")[:30]} {
		if carried := link.carried.String(); carried == "" || strings.Contains(carried, text) {
			t.Errorf("%q is among the %d bytes carried", text, len(carried))
		}
	}
}
