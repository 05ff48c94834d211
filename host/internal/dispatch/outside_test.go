package dispatch_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestPoolsFillRoomsAndListThem(t *testing.T) {
	run(t, dispatch.Config{RoomSizes: map[string]int{"duel": 2}}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{
			"list": func(tx *plugin.Tx, _ int64) error { tx.ListRooms(1, "duel"); return nil },
			"duel": func(tx *plugin.Tx, _ int64) error { tx.Move(tx.Sender(), "duel"); return nil },
			"full": func(tx *plugin.Tx, _ int64) error { tx.Move(tx.Sender(), "duel-1"); return nil },
		})
		plugin.OnRooms(plugin.Handle, func(_ *plugin.Tx, m plugin.Rooms) error { r.note(fmt.Sprint(m.Rooms)); return nil }, in)
		r.install(g)
		ann := r.join("ann", "main")
		r.join("a", "duel")
		r.join("b", "duel")
		c := r.join("c", "duel")
		_, err := r.engine.FindSeat(r.Context(), "duel-1", "")
		wantError(r, err, "duel-1 is full")
		ann.say("full", 0)
		r.wantLog("could not be moved")
		ann.say("duel", 0)
		r.take()
		ann.say("list", 0)
		r.want("[{duel-1 2 2} {duel-2 2 2}]")
		c.leave()
		ann.leave()
		time.Sleep(2 * time.Minute)
		r.join("d", "duel").say("list", 0)
		r.want("[{duel-1 2 2} {duel-3 1 2}]")
	})
}

func TestObjectsFollowAMoveAfterItsOutput(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["travel"] = func(tx *plugin.Tx, _ string) int64 {
			tx.Move(tx.Account(), "side")
			return v.actions["earn"](tx, "")
		}
		v.actions["where"] = func(tx *plugin.Tx, _ string) int64 { v.note(tx.Room()); return bank.MyPurse(tx).Coins() }
		ann := v.join("ann", "main")
		v.stall()
		ann.send(bank.Do{What: "travel"})
		v.want()
		v.resume()
		v.want(done("ann", 1))
		ann.send(bank.Do{What: "where"})
		v.want("side", done("ann", 1))
	})
}

type banList map[string]time.Time

func (b banList) Ban(account string, until time.Time, _ string) { b[account] = until }
func (b banList) Banned(account string, now time.Time) (string, bool) {
	return "banned", now.Before(b[account])
}

func TestGrants(t *testing.T) {
	grants := map[string]dispatch.Grant{"trusted": {Kick: true, Ban: true, Write: []string{"game.Counter.n"}}}
	for _, name := range []string{"trusted", "plain"} {
		run(t, dispatch.Config{Grants: grants, Bans: banList{}}, func(r *rig) {
			g, inGame := newGame()
			game.OnKill(plugin.Handle, func(tx *plugin.Tx, _ game.Kill) error { r.note(fmt.Sprint(game.EnsureCounter(tx).N())); return nil }, inGame)
			mod, in := newMod(name)
			game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
				counter, _ := game.FindCounter(tx)
				map[string]func(){
					"n": func() { counter.SetN(5) }, "spot": func() { counter.SetSpot(game.Spot{X: 1}) }, "destroy": counter.Destroy,
					"kick": func() { tx.Kick("bob", "bye") }, "ban": func() { tx.Ban("bob", "go", time.Hour) },
					"fetch": func() { tx.Fetch(1, plugin.HTTPRequest{}) },
				}[do.What]()
				if do.N > 0 {
					return errors.New("roll back")
				}
				return nil
			}, in)
			r.install(g, mod)
			ann := r.join("ann", "main")
			r.join("bob", "side")
			ann.send(game.Kill{})
			closed := map[string]string{"spot": "not change it", "destroy": "not change it", "fetch": "no grant to use HTTP"}
			if name == "plain" {
				closed["n"], closed["kick"], closed["ban"] = "not change it", "no grant to kick", "no grant to ban"
			}
			for what, log := range closed {
				ann.say(what, 0)
				r.wantLog(log)
			}
			if r.want("0"); name == "plain" {
				return
			}
			ann.say("n", 0)
			ann.send(game.Kill{})
			ann.say("ban", 1)
			r.want("5")
			ann.say("kick", 0)
			r.want("bob dismissed: bye")
			r.join("bob", "main")
			ann.say("ban", 0)
			r.want("bob dismissed: go")
			r.join("bob", "main")
			time.Sleep(time.Hour)
			r.join("bob", "main")
			r.want("bob dismissed: banned")
		})
	}
}

func TestDynamicWatcherReadsObjectsAndNamesMissingFields(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := script(map[string]func(*plugin.Tx, int64) error{"": func(tx *plugin.Tx, n int64) error { game.EnsureCounter(tx).SetN(n); return nil }})
		watcher := func(path string) *plugin.Plugin {
			p := plugin.New(plugin.Info{Name: "watcher"})
			plugin.WatchClass("game.Counter", func(tx *plugin.Tx, m plugin.Changed) error {
				r.note(fmt.Sprint(tx.Describe(m.Object)))
				return nil
			}, plugin.Fields("n", path), plugin.In(p))
			return p
		}
		_, err := r.link(g, watcher("spot.z"))
		wantError(r, err, `game.Counter has no field "spot.z"`)
		r.install(g, watcher("spot.x"))
		r.join("ann", "main").say("", 3)
		r.want("map[n:3 spot:map[x:0]]")
	})
}
