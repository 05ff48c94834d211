package dispatch_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/gamev2"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func lifecycle(r *rig) *plugin.Plugin {
	g, in := newGame()
	plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, m plugin.Load) error { r.note("load", tx.Room(), fmt.Sprint(m.Reload)); return nil }, in)
	plugin.OnUnload(plugin.Handle, func(tx *plugin.Tx, _ plugin.Unload) error { r.note("unload", tx.Room()); return nil }, in)
	plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, m plugin.Join) error {
		r.note("join", m.Account, fmt.Sprint(tx.Players()))
		return nil
	}, in)
	plugin.OnLeave(plugin.Handle, func(_ *plugin.Tx, m plugin.Leave) error { r.note("leave", m.Account, m.Reason); return nil }, in)
	return g
}

func TestLatePluginLearnsOfPlayersAndAReloadRepeatsNothing(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.join("ann", "main")
		bob := r.join("bob", "main")
		r.install(lifecycle(r))
		r.want("load main false", "join ann [ann bob]", "join bob [ann bob]")
		r.install(lifecycle(r))
		r.want("load main true")
		bob.leave()
		r.want("leave bob left")
		r.install()
		r.want("unload main")
	})
}

func TestRoomsOpenOnDemandAndCloseWhenEmpty(t *testing.T) {
	run(t, dispatch.Config{Limits: dispatch.Limits{Rooms: 2}}, func(r *rig) {
		r.install(lifecycle(r))
		r.take()
		r.join("ann", "side").leave()
		r.want("load side false", "join ann [ann]", "leave ann left")
		_, err := r.engine.Hold("third")
		wantError(r, err, "limit of 2 rooms")
		_, err = r.engine.Hold("a\nb")
		wantError(r, err, "control characters")

		time.Sleep(59 * time.Second)
		ann := r.join("ann", "side")
		time.Sleep(time.Hour)
		ann.leave()
		r.want("join ann [ann]", "leave ann left")
		time.Sleep(61 * time.Second)
		r.want("unload side")
		r.join("ann", "third")
		r.want("load third false", "join ann [ann]")
	})
}

func TestGuardTurnsAJoinAway(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g := lifecycle(r)
		plugin.OnJoin(plugin.Guard, func(*plugin.Tx, plugin.Join) error { return plugin.Veto("full") }, plugin.In(g))
		r.install(g)
		r.take()
		r.join("ann", "main")
		r.want("ann dismissed: full")
	})
}

func TestSecondSignInReplacesTheFirst(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.install(lifecycle(r))
		first := r.join("ann", "main")
		r.join("bob", "side")
		r.take()
		r.join("ann", "side")
		r.want("ann dismissed: the account has signed in elsewhere", "leave ann the account has signed in elsewhere", "join ann [bob ann]")
		wantError(r, first.try(game.Kill{}), "no longer in the room")
	})
}

func TestTicksCountAndCarryTheRoomsTime(t *testing.T) {
	run(t, dispatch.Config{TickRate: 10}, func(r *rig) {
		g, in := newGame()
		start := time.Now()
		plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, tick plugin.Tick) error {
			r.note(fmt.Sprint(tick, tx.Now().Sub(start)))
			return nil
		}, in)
		r.install(g)
		time.Sleep(250 * time.Millisecond)
		r.want("{1 0.1} 100ms", "{2 0.1} 200ms")
	})
}

func TestTimers(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		start := time.Now()
		g, in := script(map[string]func(*plugin.Tx, int64) error{
			"set": func(tx *plugin.Tx, _ int64) error {
				tx.After(3*time.Second, game.Note{Text: "once"})
				tx.After(3*time.Second, game.Note{Text: "and once"})
				tx.SetTimer("named", time.Second, game.Note{Text: "replaced"})
				tx.SetTimer("named", 5*time.Second, game.Note{Text: "named"})
				tx.SetTimer("stopped", time.Second, game.Note{Text: "stopped"})
				tx.StopTimer("stopped")
				tx.Every("beat", 2*time.Second, game.Note{Text: "beat"})
				return nil
			},
		})
		game.OnNote(plugin.Handle, func(tx *plugin.Tx, m game.Note) error {
			r.note(m.Text, tx.Now().Sub(start).String(), tx.Account())
			return nil
		}, in)
		r.install(g)
		r.join("ann", "main").say("set", 0)
		time.Sleep(4500 * time.Millisecond)
		r.want("beat 2s ann", "once 3s ann", "and once 3s ann", "beat 4s ann")

		v2 := plugin.New(plugin.Info{Schema: gamev2.Schema})
		gamev2.OnMemo(plugin.Handle, func(_ *plugin.Tx, m gamev2.Memo) error { r.note("v2", m.Text); return nil }, plugin.In(v2))
		r.install(v2)
		time.Sleep(2 * time.Second)
		r.want("v2 named", "v2 beat")

		r.install()
		r.install(g)
		time.Sleep(time.Minute)
		r.want()
	})
}

// Kills come from two rooms while their killers move between those rooms and
// offline.
func TestAccountObjectsFollowTheirAccount(t *testing.T) {
	const senders, kills = 8, 300
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		game.OnKill(plugin.Observe, func(tx *plugin.Tx, kill game.Kill) error {
			stats := game.MyStats(tx)
			if stats.SetKills(stats.Kills() + 1); stats.Kills() == senders*kills {
				r.note("all of", tx.Account())
			}
			return nil
		}, game.KillAtKiller, in)
		r.install(g)
		var clients []*client
		for i := range senders {
			clients = append(clients, r.join(fmt.Sprint("sender", i), []string{"main", "side"}[i%2]))
		}
		var busy sync.WaitGroup
		for _, c := range clients {
			busy.Go(func() {
				for i := range kills {
					c.send(game.Kill{Killer: "rover"})
					c.send(game.Kill{})
					if room, _ := r.engine.FindSeat(r.Context(), []string{"main", "side"}[i%2], ""); i%10 < 2 {
						rover := &client{rig: r, account: "rover", worker: room.Worker()}
						rover.do(func() { room.Join("rover", rover) })
						rover.do(func() {
							if rover.player != nil && i%20 == 0 {
								rover.player.Leave("left")
							}
						})
					}
				}
			})
		}
		busy.Wait()
		trace := slices.DeleteFunc(r.take(), func(s string) bool { return strings.Contains(s, "dismissed") })
		if !slices.Equal(trace, []string{"all of rover"}) || r.log.Len() > 0 {
			r.Errorf("got %q; log: %s", trace, &r.log)
		}
	})
}

func TestOfflineAccountsDoNotMeet(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		var refs []plugin.Ref
		g, in := newGame()
		game.OnKill(plugin.Observe, func(tx *plugin.Tx, kill game.Kill) error {
			refs = append(refs, game.MyStats(tx).Ref())
			_, ok := game.GetStats(tx, refs[0])
			r.note(kill.Killer, fmt.Sprint(ok), fmt.Sprintf("%q", tx.Room()))
			if kill.Damage > 0 {
				game.EnsureCounter(tx)
			}
			tx.SetTimer("remind", time.Second, game.Note{})
			return nil
		}, game.KillAtKiller, in)
		game.OnNote(plugin.Handle, func(tx *plugin.Tx, _ game.Note) error { r.note("remind", tx.Account(), tx.Room()); return nil }, in)
		r.install(g)
		ann := r.join("ann", "main")
		ann.send(game.Kill{Killer: "x"})
		r.want(`x true ""`)
		ann.send(game.Kill{Killer: "y"})
		ann.send(game.Kill{Killer: "y", Damage: 1})
		r.want(`y false ""`, `y false ""`)
		r.wantLog("no room to create a game.Counter")
		r.join("y", "main")
		time.Sleep(2 * time.Second)
		if got := slices.Sorted(slices.Values(r.take())); !slices.Equal(got, []string{"remind x ", "remind y main"}) {
			r.Errorf("got %q", got)
		}
	})
}
