package gateway_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func moveTo(tx *plugin.Tx, room string) { tx.Move(tx.Sender(), room) }

func (r *rig) wantOnTwoWorkers(one, other string) {
	r.Helper()
	workers := map[int]bool{}
	for _, name := range []string{one, other} {
		room, err := r.engine.FindSeat(r.ctx, name, "")
		r.must(err)
		r.Cleanup(room.Unseat)
		workers[room.Worker().Index()] = true
	}
	if len(workers) != 2 {
		r.Fatalf("%s and %s share a worker", one, other)
	}
}

func TestAnAccountsStoredObjectsFollowAMove(t *testing.T) {
	t.Parallel()
	for name, link := range map[string]udp.Config{"clean": {}, "rough": rough} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, _ := startBankWith(t, gateway.Config{Transport: link}, bankScript{"move": func(tx *plugin.Tx, room string) {
				bank.MyPurse(tx).SetCoins(bank.MyPurse(tx).Coins() + 1)
				moveTo(tx, room)
			}})
			r.wantOnTwoWorkers("main", "cellar")
			ann := r.join("ann", "")
			ann.OnMove(func(room string) { ann.seen <- room })
			ann.OnObject("", func(e client.Event) {
				if e.Kind != client.Changed {
					ann.seen <- string(e.Kind)
				}
			})
			_, err := client.Call(r.ctx, ann.Client, bank.Do{})
			r.must(err)
			ann.want("add")
			for trip := range int64(8) {
				room := []string{"cellar", "main"}[trip%2]
				done, err := client.Call(r.ctx, ann.Client, bank.Do{What: "move", Who: room})
				r.must(err)
				ann.want("remove", room, "add")
				ann.wantNoMore()
				purses := client.All[bank.PurseFields](ann.Mirror())
				if done.N != trip+2 || ann.Room() != room || len(purses) != 1 || purses[0].Fields.Coins != done.N {
					t.Fatalf("after trip %d the reply is %d, the room %s and the purses %+v", trip, done.N, ann.Room(), purses)
				}
			}
		})
	}
}

func TestMovesAmidSteadyStateNeverMixRooms(t *testing.T) {
	t.Parallel()
	const herd = 20
	f := &farmRig{rig: start(t, gateway.Config{Transport: rough})}
	p := f.plugin()
	plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, _ plugin.Tick) error {
		for tag := range int64(herd) {
			c := farm.EnsureCow(tx, tag)
			c.SetWeight(c.Weight() + 1)
			c.SetBrand(tx.Room() + strings.Repeat(fmt.Sprint(c.Weight()%10), 200))
			tx.Act(c.Ref(), farm.Moo{Text: tx.Room()})
		}
		return nil
	}, plugin.In(p))
	f.install(p)
	f.wantOnTwoWorkers("main", "cellar")
	// Only the handlers use these.
	here, inView := "main", 0
	moves := make(chan string, 1)
	ann := f.enterWith("ann", func(c *client.Client) {
		client.Watch(c, func(kind client.EventKind, o client.Typed[farm.CowFields]) {
			inView += map[client.EventKind]int{client.Added: 1, client.Removed: -1}[kind]
			if !strings.HasPrefix(o.Fields.Brand, here) {
				t.Errorf("in %s came the %s of %.10s", here, kind, o.Fields.Brand)
			}
		})
		client.OnAction(c, func(_ client.Object, m farm.Moo) {
			if m.Text != here {
				t.Errorf("in %s came an action of %s", here, m.Text)
			}
		})
		c.OnMove(func(room string) {
			here = room
			moves <- fmt.Sprint(room, inView)
		})
	})
	for trip := range 8 {
		room := []string{"cellar", "main"}[trip%2]
		input, err := ann.SendInput(farm.Steer{})
		f.must(err)
		f.eventually("the whole herd is in view", func() bool { return len(ann.cows()) == herd })
		ann.run(func(tx *plugin.Tx) {
			farm.MyHat(tx).SetSize(int64(trip))
			moveTo(tx, room)
		})
		wantNext(t, moves, room+"0")
		if hats := client.All[farm.HatFields](ann.synced()); len(hats) != 1 || hats[0].Fields.Size != int64(trip) || ann.Mirror().Input() != input {
			t.Fatalf("after trip %d the hats are %+v, and the input is %d of %d", trip, hats, ann.Mirror().Input(), input)
		}
	}
}

func TestEveryRequestIsAnsweredAcrossAMove(t *testing.T) {
	t.Parallel()
	r, s := startBankWith(t, gateway.Config{}, bankScript{"move": moveTo})
	ann := r.join("ann", "")
	_, err := client.Call(r.ctx, ann.Client, bank.Do{})
	r.must(err)
	s.shown.Store(s.Stored())
	// earn returns the epoch of a coin that is stored but does not show.
	earn := func(send func()) uint64 {
		before := s.Store.Stored()
		send()
		r.eventually("a coin is stored", func() bool { return s.Store.Stored() > before })
		return s.Store.Stored()
	}
	first := earn(func() { r.must(ann.Send(bank.Do{})) })
	r.must(ann.Send(bank.Do{What: "move", Who: "cellar"}))
	second := earn(func() { r.must(ann.Send(bank.Do{})) })
	s.show(r, first)
	ann.want(`bank.Done{"n":2}`, `bank.Done{"n":2}`)
	for _, worker := range r.engine.Workers() {
		r.must(worker.Do(func() {}))
	}
	// The move now waits for the second coin only, and so overtakes the third.
	overtaken := make(chan error, 1)
	earn(func() {
		go func() {
			_, err := client.Call(r.ctx, ann.Client, bank.Do{})
			overtaken <- err
		}()
	})
	s.show(r, second)
	wantError(t, next(t, overtaken), nil, "may have run")
	s.show(r, math.MaxUint64)
	r.eventually("ann is in the cellar", func() bool { return ann.Room() == "cellar" })
	if done, err := client.Call(r.ctx, ann.Client, bank.Do{}); err != nil || done.N != 5 {
		t.Errorf("in the cellar there are %d coins: %v", done.N, err)
	}
}

func TestAMoveThatEndsEarlyLeavesNobodySeated(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{Transport: rough})}
	p := f.plugin()
	plugin.OnJoin(plugin.Guard, func(tx *plugin.Tx, _ plugin.Join) error {
		if tx.Room() == "vault" {
			return errors.New("members only")
		}
		return nil
	}, plugin.In(p))
	f.install(p)
	ann := f.enterWith("ann", nil)
	ann.run(func(tx *plugin.Tx) { moveTo(tx, "vault") })
	ann.wantClosed(client.ErrDenied, "members only")
	for range 5 {
		bob := f.enterWith("bob", nil)
		bob.run(func(tx *plugin.Tx) { moveTo(tx, "cellar") })
		bob.Close()
	}
	f.eventually("every seat is free", func() bool {
		return !slices.ContainsFunc(f.engine.Rooms(""), func(room dispatch.RoomInfo) bool { return room.Players != 0 })
	})
}

func TestAMovingClientGivesWayToANewerSignIn(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	var older *farmer
	link := f.relayed(func() { older = f.enterWith("ann", nil) })
	// The move waits for the client to acknowledge the reply.
	f.must(older.Send(f.job(func(tx *plugin.Tx) {
		link.cut.Store(true)
		moveTo(tx, "cellar")
	})))
	f.eventually("the move has begun", func() bool { return len(f.engine.Rooms("cellar")) == 1 })
	newer := f.enterWith("ann", nil)
	link.cut.Store(false)
	older.wantClosed(client.ErrReplaced, "elsewhere")
	newer.synced()
	f.eventually("the seat is free", func() bool { return f.engine.Rooms("cellar")[0].Players == 0 })
}

func TestWhatAClientSentBeforeClosingInMidMoveStillRuns(t *testing.T) {
	t.Parallel()
	// The close arrives together with the acknowledgement that the move waits for.
	r := start(t, gateway.Config{Transport: udp.Config{Impair: netsim.Conditions{Latency: 30 * time.Millisecond}}})
	p := plugin.New(plugin.Info{Schema: game.Schema})
	var ran, inCellar atomic.Int64
	game.OnPing(plugin.Handle, func(tx *plugin.Tx, m game.Ping) error {
		if ran.Add(1); tx.Room() == "cellar" {
			inCellar.Add(1)
		} else if m.N == 0 {
			tx.Reply(game.Pong{})
			moveTo(tx, "cellar")
		}
		return nil
	}, plugin.In(p))
	r.install(p)
	// That is more than one turn's worth.
	const count = 400
	ann := r.join("ann", "")
	for n := range int64(count) {
		r.must(ann.Send(game.Ping{N: n}))
	}
	ann.Close()
	r.eventually("every message has run", func() bool { return ran.Load() == count })
	r.eventually("every seat is free", func() bool {
		return !slices.ContainsFunc(r.engine.Rooms(""), func(room dispatch.RoomInfo) bool { return room.Players != 0 })
	})
	if inCellar.Load() == 0 {
		t.Error("no message waited for the move")
	}
}
