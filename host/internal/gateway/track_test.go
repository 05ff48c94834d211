package gateway_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// tracker is the game, noting the fate of its sends.
func (r *rig) tracker(actions script) (*plugin.Plugin, plugin.Option) {
	p, in := r.game(actions)
	plugin.OnDelivered(plugin.Handle, func(_ *plugin.Tx, m plugin.Delivered) error {
		return r.note("%d reached %s", m.Tag, m.Account)
	}, in)
	plugin.OnUndelivered(plugin.Handle, func(_ *plugin.Tx, m plugin.Undelivered) error {
		return r.note("%d missed %s: %s", m.Tag, m.Account, m.Reason)
	}, in)
	return p, in
}

func (r *rig) wantInAnyOrder(notes ...string) {
	r.Helper()
	var got []string
	for range notes {
		got = append(got, next(r, r.notes))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(notes))) {
		r.Fatalf("got %q, want %q", got, notes)
	}
}

func TestAPluginHearsOfEachRecipient(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	tagged := func(tag uint64, m plugin.Message) plugin.Message { return plugin.Tracked(m, plugin.Tracking{Tag: tag}) }
	p, in := r.tracker(script{
		"enlist": func(tx *plugin.Tx) { tx.JoinGroup("reds", tx.Account()) },
		"send": func(tx *plugin.Tx) {
			tx.Broadcast(tagged(1, game.Pong{N: 1}))
			tx.SendGroup("reds", tagged(2, game.Pong{N: 2}))
			tx.Send("far", tagged(3, game.Pong{N: 3}))
			tx.Send("nobody", tagged(4, game.Pong{N: 4}))
			tx.Broadcast(game.Pong{N: 5, Text: large[:5000]})
		},
		"replace": func(tx *plugin.Tx) {
			tx.Send("ann", tagged(6, game.Mood{N: 1}))
			tx.Send("ann", tagged(7, game.Mood{N: 2}))
		},
	})
	game.OnPong(plugin.Approve, func(tx *plugin.Tx, m game.Pong) error {
		if tx.Account() == "cy" && m.N == 1 {
			return plugin.Veto("not for cy")
		}
		return nil
	}, in)
	r.install(p)
	ann, bob, cy, far := r.join("ann", ""), r.join("bob", ""), r.join("cy", ""), r.join("far", "cellar")
	bob.do("enlist")
	bob.do("send")
	r.wantInAnyOrder("1 reached ann", "1 reached bob", "1 missed cy: vetoed", "2 reached bob", "3 reached far", "4 missed nobody: offline")
	shared := `game.Pong{"n":5,"text":"` + large[:5000] + `"}`
	ann.want(pong(1), shared)
	bob.want(pong(1), pong(2), shared)
	cy.want(shared)
	far.want(pong(3))
	bob.do("replace")
	r.want("6 missed ann: replaced", "7 reached ann")
	ann.want(`game.Mood{"who":0,"n":2}`)
	for _, p := range []*player{ann, bob, cy, far} {
		p.wantNoMore()
	}
}

func TestSendsThatEndEarlyDoNotBlockTheirLane(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	to := func(n int64, tracking plugin.Tracking) func(*plugin.Tx) {
		return func(tx *plugin.Tx) { tx.Send("ann", plugin.Tracked(game.Pong{N: n}, tracking)) }
	}
	actions := script{
		"twice":     to(1, plugin.Tracking{Tag: 1, Tries: 2, Interval: 5 * time.Millisecond}),
		"forever":   to(2, plugin.Tracking{Tag: 2}),
		"cancel":    func(tx *plugin.Tx) { tx.CancelSend(2) },
		"untracked": to(3, plugin.Tracking{Untracked: true}),
		"last":      to(4, plugin.Tracking{Tag: 4}),
	}
	for _, held := range []bool{false, true} {
		p, _ := r.tracker(actions)
		r.install(p)
		var ann *player
		link := r.relayed(func() { ann = r.join("ann", "") })
		bob := r.join("bob", "")
		ann.wantNoMore()
		link.cut.Store(true)
		if held {
			// A message of a schema that she cannot learn holds up the rest.
			r.install(p, herald("news"))
		} else {
			bob.do("twice")
			r.want("1 missed ann: unconfirmed")
			bob.do("untracked")
		}
		for _, what := range []string{"forever", "cancel", "last"} {
			bob.do(what)
			r.must(bob.Sync(r.ctx))
		}
		link.cut.Store(false)
		r.want("4 reached ann")
		r.must(ann.Sync(r.ctx))
		var pongs []string
		for len(ann.seen) > 0 {
			if line := <-ann.seen; line[:4] == "game" {
				pongs = append(pongs, line)
			}
		}
		if !slices.Equal(pongs, []string{pong(4)}) {
			t.Errorf("held %v: got %v", held, pongs)
		}
		ann.Close()
	}
}

func TestAPluginCanKickWhoeverDoesNotConfirm(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	p, _ := r.tracker(script{"check": func(tx *plugin.Tx) {
		tx.Send("ann", plugin.Tracked(game.Pong{}, plugin.Tracking{Tag: 1}))
		tx.Send("ann", plugin.Tracked(game.Pong{}, plugin.Tracking{Tag: 2, Tries: 1, Interval: time.Millisecond, Kick: true}))
	}})
	r.install(p, r.door())
	var ann *player
	link := r.relayed(func() { ann = r.join("ann", "") })
	bob := r.join("bob", "")
	ann.wantNoMore()
	link.cut.Store(true)
	bob.do("check")
	r.wantInAnyOrder("ann joined main", "bob joined main", "2 missed ann: unconfirmed", "1 missed ann: offline",
		"ann left: a message that had to arrive was not acknowledged")
	link.cut.Store(false)
	ann.wantClosed(client.ErrClosed, "")
}

func TestAClientTracksItsOwnSends(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(nil)
	var ann *player
	link := r.relayed(func() { ann = r.join("ann", "") })
	track := func(n int64, tracking client.Tracking) *client.Receipt {
		receipt, err := ann.Track(game.Ping{N: n}, tracking)
		r.must(err)
		return receipt
	}
	r.must(track(1, client.Tracking{}).Wait(r.ctx))
	ann.want(pong(1))

	link.cut.Store(true)
	cancelled, patient := track(2, client.Tracking{}), track(3, client.Tracking{})
	cancelled.Cancel()
	wantError(t, cancelled.Wait(r.ctx), client.ErrCancelled, "")
	wantError(t, track(4, client.Tracking{Tries: 2, Interval: 20 * time.Millisecond}).Wait(r.ctx), client.ErrUnconfirmed, "")
	link.cut.Store(false)
	r.must(patient.Wait(r.ctx))
	ann.want(pong(3))
	ann.wantNoMore()
	ann.Close()
}
