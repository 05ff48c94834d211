package dispatch_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	turnedAway  = " dismissed: the server cannot read its store at the moment; try again"
	unavailable = ` <- thwonk.Refused{"type":"bank.Do","reason":"failed","text":"the server cannot store anything at the moment; try again"}`
)

func (c *client) sendOnce(key string, m abi.Message) {
	c.do(func() {
		if err := c.player.SubmitOnce(key, m.TypeInfo().ID, m.AppendMsgpack(nil), 1); err != nil {
			c.rig.Error(err)
		}
	})
}

// fail leaves one change of ann's unstored, and the store refusing more.
func (v *vault) fail(ann *client) {
	v.stall()
	ann.send(bank.Do{What: "earn"})
	v.store.down.Store(true)
}

func (v *vault) mend() {
	v.store.down.Store(false)
	v.resume()
}

func TestAnswersThatStoreNothingDoNotWaitForOthers(t *testing.T) {
	withBank(t, func(v *vault) {
		ann, bob := v.join("ann", "main"), v.join("bob", "main")
		v.fail(ann)
		bob.sendOnce("a", bank.Do{What: "earn"})
		v.want("bob" + unavailable)
		ctx, cancel := context.WithTimeout(v.Context(), time.Minute)
		defer cancel()
		idle := bank.Do{What: "idle"}
		if _, err := v.engine.Emit(ctx, []dispatch.Order{{Type: idle.TypeInfo().ID, Data: idle.AppendMsgpack(nil)}}); err != nil {
			t.Error(err)
		}
	})
}

func TestNothingNewPilesUpWhileTheStoreIsDown(t *testing.T) {
	for name, try := range map[string]func(*vault, *client){
		"keys": func(v *vault, bob *client) {
			bob.sendOnce("a", bank.Do{What: "idle"})
			v.want("bob" + unavailable)
		},
		"new timers": func(v *vault, bob *client) {
			bob.send(bank.Do{What: "beat"})
			v.want("bob" + unavailable)
		},
		"repeating timers": func(v *vault, _ *client) {
			time.Sleep(10 * time.Minute)
			v.want()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBank(t, func(v *vault) {
				v.actions["beat"] = func(tx *plugin.Tx, _ string) int64 { tx.Every("beat", time.Minute, bank.Due{Text: "beat"}); return 0 }
				bob := v.join("bob", "main")
				bob.send(bank.Do{What: "beat"})
				v.want(done("bob", 0))
				v.store.down.Store(true)
				before := v.store.appendsLeft.Load()
				if try(v, bob); v.store.appendsLeft.Load() != before {
					t.Error("the store was given more")
				}
				v.mend()
				time.Sleep(time.Minute)
				v.want("beat in main")
			})
		})
	}
}

func TestOutputForThoseWhoLeftIsNotKept(t *testing.T) {
	withBank(t, func(v *vault) {
		heap := func() int64 {
			var stats runtime.MemStats
			synctest.Wait()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		v.actions["chatter"] = func(tx *plugin.Tx, _ string) int64 {
			for range 500 {
				tx.Send(tx.Account(), bank.Note{Text: fmt.Sprint(bank.MyPurse(tx).Coins())})
			}
			return 0
		}
		v.fail(v.join("ann", "main"))
		before := heap()
		for range 300 {
			v.join("ann", "main").send(bank.Do{What: "chatter"})
		}
		if grown := heap() - before; grown > 8<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
	})
}

func TestPlayersAreTurnedAwayWhileLoadsHang(t *testing.T) {
	withBank(t, func(v *vault) {
		synctest.Wait()
		v.store.slowLoads.Store(true)
		before := runtime.NumGoroutine()
		for i := range 100 {
			v.join(fmt.Sprint("guest", i), "main")
		}
		time.Sleep(6 * time.Second)
		if got := strings.Count(strings.Join(v.take(), ""), turnedAway); got != 100 {
			t.Fatalf("%d were turned away", got)
		}
		if more := runtime.NumGoroutine() - before; more > 20 {
			t.Errorf("%d goroutines still load for them", more)
		}
		v.store.slowLoads.Store(false)
		v.ask("guest1", "earn", 1)
	})
}

func TestSlowQueriesDoNotHoldUpSigningIn(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["top"] = func(tx *plugin.Tx, _ string) int64 { bank.PurseByCoins().Top(1).Find(tx, 1); return 0 }
		ann := v.join("ann", "main")
		v.store.slowQueries.Store(true)
		for range 20 {
			ann.send(bank.Do{What: "top"})
		}
		synctest.Wait()
		if v.join("bob", "main").player == nil {
			t.Error("bob is waiting")
		}
	})
}

func TestAbsenceIsNotToldBeforeItIsStored(t *testing.T) {
	withBank(t, func(v *vault) {
		var gem abi.Ref
		v.actions["mine"] = func(tx *plugin.Tx, _ string) int64 { gem = bank.NewGem(tx, "").Ref(); return 0 }
		v.actions["smash"] = func(tx *plugin.Tx, _ string) int64 { bank.MyGem(tx).Destroy(); return 0 }
		spy := plugin.New(plugin.Info{Name: "spy", Uses: []*abi.Schema{bank.Schema}, Schema: &abi.Schema{Name: "spy", Text: `<schema name="spy"><message name="Gone" lane="2"/></schema>`}})
		bank.OnDo(plugin.Observe, func(tx *plugin.Tx, _ bank.Do) error {
			if _, ok := bank.GetGem(tx, gem); !ok {
				tx.Broadcast(plugin.Dynamic{Type: "spy.Gone"})
			}
			return nil
		}, plugin.In(spy))
		v.install(v.bank(), spy)
		v.ask("ann", "mine", 0)
		ann := v.join("ann", "main")
		v.stall()
		ann.send(bank.Do{What: "smash"})
		v.want()
		// The account takes what it waits for to another worker.
		ann.leave()
		v.join("ann", "side").send(bank.Do{What: "idle"})
		v.want(done("ann", 0))
		v.resume()
		v.want("ann <- spy.Gone{}")
	})
}

func TestTimerKeepsTheWaitOfAnotherWorker(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["relay"] = func(tx *plugin.Tx, who string) int64 {
			tx.EmitTo(who, bank.Do{What: "repeat", Who: fmt.Sprint(bank.MyPurse(tx).Coins())})
			return 0
		}
		v.actions["repeat"] = func(tx *plugin.Tx, text string) int64 {
			tx.Every("again", time.Second, bank.Note{Text: text})
			return 0
		}
		ann := v.join("ann", "main")
		v.join("bob", "side")
		v.stall()
		ann.send(bank.Do{What: "earn"})
		ann.send(bank.Do{What: "relay", Who: "bob"})
		time.Sleep(2500 * time.Millisecond)
		v.want()
		v.resume()
		if got := strings.Count(strings.Join(v.take(), ""), `bob <- bank.Note{"text":"1"}`); got != 2 {
			t.Errorf("bob was told %d times", got)
		}
	})
}

func TestErasureIsNotToldBeforeItIsStored(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["has"] = func(tx *plugin.Tx, _ string) int64 { bank.FindPurse(tx, ""); return 0 }
		v.ask("ann", "earn", 1)
		v.stall()
		go func() { _ = v.engine.Erase(v.Context(), "ann") }()
		v.take()
		v.join("ann", "main").send(bank.Do{What: "has"})
		v.want()
	})
}

func TestKeysLastWithoutAnyPersistentClass(t *testing.T) {
	withBank(t, func(v *vault) {
		v.stop()
		v.path += "2"
		for _, want := range [][]string{{"ran"}, nil} {
			p, in := newGame()
			game.OnDo(plugin.Handle, noting[game.Do](v.rig, "ran"), in)
			v.start(p)
			v.join("ann", "main").sendOnce("a", game.Do{})
			v.want(want...)
			v.stop()
		}
		v.start()
	})
}

// payRoom has ann pay the room side, which notes the payments in order.
func (v *vault) payRoom() {
	v.actions["remit"] = func(tx *plugin.Tx, _ string) int64 {
		tx.EmitIn("side", bank.Due{Text: fmt.Sprint(v.actions["earn"](tx, ""))})
		return 0
	}
}

func TestStoredMailWaitsForItsRoomToOpen(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		v.limits.Rooms = 2
		v.restart()
		ann, bob := v.join("ann", "main"), v.join("bob", "other")
		ann.send(bank.Do{What: "remit"})
		ann.send(bank.Do{What: "remit"})
		v.want(done("ann", 0), done("ann", 0))
		bob.leave()
		time.Sleep(5 * time.Minute)
		v.want("1 in side", "2 in side")
		v.restart()
		v.want()
	})
}

func TestRecoveredMailIsNotOvertaken(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		ann := v.join("ann", "main")
		v.store.appendsLeft.Store(1)
		ann.send(bank.Do{What: "remit"})
		synctest.Wait()
		v.stop()
		v.start()
		synctest.Wait()
		p := v.bank()
		plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, _ plugin.Load) error {
			if tx.Room() == "main" {
				tx.EmitIn("side", bank.Due{Text: "2"})
			}
			return nil
		}, plugin.In(p))
		v.install(p)
		v.want("1 in side", "2 in side")
	})
}

func TestKeyRepeatedInOneBatchGetsTheFirstOutcome(t *testing.T) {
	withBank(t, func(v *vault) {
		note := dispatch.Order{Type: abi.IDOf("bank.Note"), Data: []byte{abi.FixMap}, Key: "a"}
		invalid := note
		invalid.Data = []byte{abi.Nil, abi.Nil}
		answers, err := v.engine.Emit(v.Context(), []dispatch.Order{invalid, note})
		if err != nil || answers[0].Invalid == nil || answers[1].Invalid == nil {
			t.Errorf("nothing ran, yet the answers are %+v, %v", answers, err)
		}
	})
}

func TestANewMatchInheritsNothingAfterARestart(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["bank"] = func(tx *plugin.Tx, _ string) int64 {
			vault := bank.EnsureVault(tx)
			vault.SetCoins(vault.Coins() + 1)
			return vault.Coins()
		}
		v.pools = map[string]int{"duel": 2}
		for range 3 {
			v.crash()
			v.join("ann", "duel").send(bank.Do{What: "bank"})
			v.want(done("ann", 1))
		}
	})
}

func TestAQueryWithNoStoreFailsAndIsNoFault(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		v := &vault{rig: r, actions: map[string]func(*plugin.Tx, string) int64{
			"ask": func(tx *plugin.Tx, _ string) int64 { bank.PurseByCoins().Top(1).Find(tx, 1); return 0 },
		}}
		r.install(v.bank())
		r.join("ann", "main").send(bank.Do{What: "ask"})
		r.want(done("ann", 0), "1:0 true")
		r.wantLog("has no store")
	})
}
