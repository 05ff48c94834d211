package dispatch_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCascadeCapHoldsAcrossHolders(t *testing.T) {
	run(t, dispatch.Config{Limits: dispatch.Limits{Cascade: 200}}, func(r *rig) {
		var calls atomic.Int64
		g, in := script(map[string]func(*plugin.Tx, int64) error{
			"spread": func(tx *plugin.Tx, _ int64) error {
				for i := range 99 {
					tx.EmitTo(fmt.Sprint("a", i), game.Do{What: "local"})
				}
				return nil
			},
			"local": func(tx *plugin.Tx, _ int64) error {
				for range 99 {
					tx.Emit(game.Note{})
				}
				return nil
			},
		})
		game.OnNote(plugin.Handle, func(*plugin.Tx, game.Note) error { calls.Add(1); return nil }, in)
		r.install(g)
		r.join("ann", "main").say("spread", 0)
		synctest.Wait()
		if calls.Load() > 200 {
			t.Errorf("one message led to %d others under a cap of 200", calls.Load())
		}
	})
}

func TestFirstTickAfterIdle(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, tick plugin.Tick) error {
			if tick.Number == 1 && tx.Room() == "duel" && tick.Seconds > 1 {
				t.Errorf("the first tick of a new room says %v seconds", tick.Seconds)
			}
			return nil
		}, in)
		r.install(g)
		time.Sleep(10 * time.Minute)
		r.join("ann", "duel")
		time.Sleep(time.Second)
	})
}

func TestTimerSetOfflineCanBeStopped(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		var fired atomic.Int64
		g, _ := script(map[string]func(*plugin.Tx, int64) error{
			"mail":  func(tx *plugin.Tx, _ int64) error { tx.EmitTo("bob", game.Do{What: "start"}); return nil },
			"start": func(tx *plugin.Tx, _ int64) error { tx.Every("t", time.Second, game.Do{What: "fire"}); return nil },
			"fire":  func(tx *plugin.Tx, _ int64) error { fired.Add(1); tx.StopTimer("t"); return nil },
		})
		r.install(g)
		r.join("ann", "main").say("mail", 0)
		r.join("bob", "main")
		time.Sleep(10500 * time.Millisecond)
		if fired.Load() != 1 {
			t.Errorf("a timer that stops itself fired %d times", fired.Load())
		}
	})
}

func TestSendThenReplyKeepOrder(t *testing.T) {
	for _, buyer := range []string{"ann", "offline", "bob"} {
		run(t, dispatch.Config{}, func(r *rig) {
			g, in := newGame()
			game.OnBuy(plugin.Handle, func(tx *plugin.Tx, _ game.Buy) error {
				tx.Send("ann", game.Note{Text: "before"})
				tx.Reply(game.Bought{})
				tx.Send("ann", game.Note{Text: "after"})
				return nil
			}, in, game.BuyAtBuyer)
			r.install(g)
			r.join("bob", "other")
			r.join("ann", "main").send(game.Buy{Buyer: buyer})
			if got := r.take(); len(got) != 3 || !strings.Contains(got[1], "Bought") {
				t.Errorf("at %s: %q", buyer, got)
			}
		})
	}
}

func TestClientWaitsForItsMessageAtAnotherHolder(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		game.OnKill(plugin.Handle, func(*plugin.Tx, game.Kill) error { return nil }, in, game.KillAtKiller)
		game.OnKill(plugin.Observe, func(_ *plugin.Tx, k game.Kill) error { r.note(fmt.Sprint(k.Damage)); return nil }, in)
		r.install(g)
		ann := r.join("ann", "main")
		ann.do(func() {
			m := game.Kill{Killer: "offline"}
			if err := ann.player.Submit(m.TypeInfo().ID, m.AppendMsgpack(nil), 0); err != nil || ann.player.Wait() == 0 {
				t.Errorf("the client may be read while its message is at another holder: %v", err)
			}
		})
		r.want("0")
		if wait := ann.wait(); wait != 0 {
			t.Errorf("the client is still left unread for %v", wait)
		}
	})
}

func TestRetiringAClassThatAnotherPluginKnows(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := newGame()
		mod, _ := newMod("mod")
		r.install(g, mod)
		text := strings.Replace(game.Schema.Text, `<class name="Counter"`, `<class name="Counter" retired="true"`, 1)
		r.install(plugin.New(plugin.Info{Schema: &abi.Schema{Name: "game", Text: text}}), mod)
	})
}

func TestAccountsAreChargedToTheBudget(t *testing.T) {
	run(t, dispatch.Config{Limits: dispatch.Limits{StateBytes: 8 << 20}}, func(r *rig) {
		g, _ := script(map[string]func(*plugin.Tx, int64) error{
			"spread": func(tx *plugin.Tx, n int64) error {
				for i := range 4000 {
					tx.EmitTo(fmt.Sprint(n, "-", i), game.Do{What: "make"})
				}
				return nil
			},
			"make": func(tx *plugin.Tx, _ int64) error { game.MyStats(tx); return nil },
		})
		r.install(g)
		ann := r.join("ann", "main")
		before := heap()
		for n := range 10 {
			ann.say("spread", int64(n))
		}
		synctest.Wait()
		if grown := (heap() - before) >> 20; grown > 16 {
			t.Errorf("a budget of 8 MiB holds %d MiB", grown)
		}
	})
}

func TestOneMessageIsOneStrike(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := script(map[string]func(*plugin.Tx, int64) error{"blast": func(tx *plugin.Tx, _ int64) error {
			for range 20 {
				tx.Emit(game.Note{})
			}
			return nil
		}})
		mod, in := newMod("mod")
		game.OnNote(plugin.Observe, func(*plugin.Tx, game.Note) error { panic("bug") }, in)
		r.install(g, mod)
		r.join("ann", "main").say("blast", 0)
		if got := r.take(); slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, "dismissed") }) {
			t.Errorf("after one honest message: %q", got)
		}
	})
}

// costly is a plugin whose every call is charged 40 ms.
type costly struct{ abi.Program }
type costlyGuest struct{ abi.Guest }

func (p costly) Start(slow func()) (abi.Guest, error) {
	g, err := p.Program.Start(slow)
	return costlyGuest{g}, err
}

func (g costlyGuest) Handle(call *abi.Call) ([]byte, error) {
	call.Spent += 40 * time.Millisecond
	return g.Guest.Handle(call)
}

func TestCascadeTimeStopsQueuedMessages(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{"fan": func(tx *plugin.Tx, _ int64) error {
			for range 9000 {
				tx.Emit(game.Note{})
			}
			return nil
		}})
		calls := 0
		game.OnNote(plugin.Handle, func(*plugin.Tx, game.Note) error { calls++; return nil }, in)
		r.install(costly{g})
		r.join("ann", "main").say("fan", 0)
		if calls > 7 {
			t.Errorf("one message kept the worker for %v", time.Duration(calls)*40*time.Millisecond)
		}
	})
}

func TestOutboxIsBounded(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := script(map[string]func(*plugin.Tx, int64) error{
			"fan": func(tx *plugin.Tx, _ int64) error {
				for range 25 {
					tx.Emit(game.Do{What: "cast"})
				}
				return nil
			},
			"cast": func(tx *plugin.Tx, _ int64) error {
				for range 20000 {
					tx.SendGroup("nobody", game.Secret{})
				}
				return nil
			},
		})
		r.install(g)
		ann := r.join("ann", "main")
		before := heap()
		ann.say("fan", 0)
		if grown := (heap() - before) >> 20; grown > 32 {
			t.Errorf("1.5 MB of messages to nobody still hold %d MiB afterwards", grown)
		}
	})
}
