package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// faulty is a real store that can seem slow or down, or lose all that follows.
type faulty struct {
	*store.Store
	// shown caps what Stored says, unless it is negative.
	shown atomic.Int64
	// appendsLeft counts down to a crash, unless it is negative.
	appendsLeft atomic.Int64
	down        atomic.Bool
	// slowLoads and slowQueries make each take an hour.
	slowLoads, slowQueries atomic.Bool
}

func linger(ctx context.Context, slow *atomic.Bool) {
	if slow.Load() {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		<-ctx.Done()
	}
}

func (f *faulty) Query(ctx context.Context, q store.Query) ([]store.Row, int, error) {
	linger(ctx, &f.slowQueries)
	return f.Store.Query(ctx, q)
}

func (f *faulty) Stored() uint64 { return min(f.Store.Stored(), uint64(f.shown.Load())) }

func (f *faulty) Append(changes *store.Changes) uint64 {
	if f.appendsLeft.Load() == 0 {
		return 1 << 60
	}
	f.appendsLeft.Add(-1)
	return f.Store.Append(changes)
}

func (f *faulty) Err() error {
	if f.down.Load() {
		return errors.New("down")
	}
	return nil
}

func (f *faulty) Load(ctx context.Context, space store.Space) ([]store.Row, []store.Key, error) {
	linger(ctx, &f.slowLoads)
	if err := f.Err(); err != nil {
		return nil, nil, err
	}
	return f.Store.Load(ctx, space)
}

// vault is a server with the plugin bank that can be restarted.
type vault struct {
	*rig
	path    string
	store   *faulty
	limits  dispatch.Limits
	pools   map[string]int
	actions map[string]func(tx *plugin.Tx, who string) int64
}

func withBank(t *testing.T, test func(v *vault)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store.db")
	synctest.Test(t, func(t *testing.T) {
		v := &vault{rig: &rig{T: t}, path: path}
		add := func(tx *plugin.Tx, _ string) int64 {
			purse := bank.MyPurse(tx)
			purse.SetCoins(purse.Coins() + 1)
			return purse.Coins()
		}
		v.actions = map[string]func(*plugin.Tx, string) int64{
			"earn":  add,
			"coins": func(tx *plugin.Tx, _ string) int64 { return bank.MyPurse(tx).Coins() },
			"idle":  func(*plugin.Tx, string) int64 { return 0 },
			"steps": func(tx *plugin.Tx, _ string) int64 { return bank.MyPurse(tx).Steps() },
			"walk": func(tx *plugin.Tx, _ string) int64 {
				purse := bank.MyPurse(tx)
				purse.SetSteps(purse.Steps() + 1)
				return purse.Steps()
			},
			"pay": func(tx *plugin.Tx, who string) int64 {
				tx.Emit(bank.Credit{Who: who})
				return add(tx, "")
			},
		}
		v.start(v.bank())
		defer func() { v.stop() }()
		test(v)
	})
}

func (v *vault) bank() *plugin.Plugin {
	p := plugin.New(plugin.Info{Schema: bank.Schema})
	in := plugin.In(p)
	bank.OnDo(plugin.Handle, func(tx *plugin.Tx, do bank.Do) error {
		tx.Reply(bank.Done{N: v.actions[do.What](tx, do.Who)})
		return nil
	}, in)
	bank.OnCredit(plugin.Observe, func(tx *plugin.Tx, _ bank.Credit) error { v.actions["earn"](tx, ""); return nil }, bank.CreditAtWho, in)
	bank.OnNote(plugin.Handle, func(tx *plugin.Tx, note bank.Note) error { tx.Broadcast(note); return nil }, in)
	bank.OnDue(plugin.Handle, func(tx *plugin.Tx, due bank.Due) error { v.note(due.Text, "in", tx.Room()); return nil }, in)
	bank.OnPurseFound(func(_ *plugin.Tx, found plugin.Found, rows []plugin.Row[bank.PurseFields]) error {
		text := fmt.Sprint(found.Tag, ":", found.Number, found.Failed)
		for _, row := range rows {
			text += fmt.Sprint(" ", row.Owner, "=", row.Fields.Coins)
		}
		v.note(text)
		return nil
	}, in)
	return p
}

func (v *vault) start(programs ...abi.Program) {
	var engine atomic.Pointer[dispatch.Engine]
	log := slog.New(slog.NewTextHandler(&v.log, nil))
	real, err := store.Open(store.Config{Path: v.path, Log: log, Wake: func() {
		if e := engine.Load(); e != nil {
			e.Wake()
		}
	}})
	if err != nil {
		v.Fatal(err)
	}
	v.store, v.plugins = &faulty{Store: real}, map[abi.Program]*dispatch.Plugin{}
	v.store.shown.Store(-1)
	v.store.appendsLeft.Store(-1)
	if v.engine, err = dispatch.New(dispatch.Config{Workers: 2, Store: v.store, Limits: v.limits, RoomSizes: v.pools, Log: log}); err != nil {
		v.Fatal(err)
	}
	engine.Store(v.engine)
	v.install(programs...)
}

func (v *vault) stop() {
	v.engine.Close()
	if err := v.store.Close(context.Background()); err != nil {
		v.Error(err)
	}
	v.take()
}

func (v *vault) restart() {
	v.stop()
	v.start(v.bank())
}

func (v *vault) crash() {
	synctest.Wait()
	v.store.appendsLeft.Store(0)
	v.restart()
}

func (v *vault) stall() {
	synctest.Wait()
	v.store.shown.Store(int64(v.store.Stored()))
}

func (v *vault) resume() {
	v.store.shown.Store(-1)
	v.engine.Wake()
}

func done(account string, n int) string { return fmt.Sprintf(`%s <- bank.Done{"n":%d}`, account, n) }

// ask signs in afresh and checks the answer to one action.
func (v *vault) ask(account, what string, want int) {
	v.Helper()
	c := v.join(account, "main")
	v.take()
	c.send(bank.Do{What: what})
	v.want(done(account, want))
	c.leave()
}

func TestOutputWaitsForTheStoreAndHoldsItsLane(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["boast"] = func(tx *plugin.Tx, _ string) int64 {
			tx.Emit(bank.Note{Text: fmt.Sprint(bank.MyPurse(tx).Coins())})
			return 0
		}
		v.actions["aside"] = func(tx *plugin.Tx, _ string) int64 { tx.Send(tx.Account(), bank.Aside{}); return 0 }
		v.ask("bob", "earn", 1)
		ann, bob := v.join("ann", "main"), v.join("bob", "main")
		v.stall()
		ann.send(bank.Do{What: "earn"})
		ann.send(bank.Do{What: "aside"})
		bob.send(bank.Do{What: "coins"})
		v.want("ann <- bank.Aside{}", done("bob", 1))
		// It only reads what is not yet stored, and another listener tells of it.
		ann.send(bank.Do{What: "boast"})
		bob.send(bank.Do{What: "idle"})
		v.want()
		v.resume()
		v.want(done("ann", 1), done("ann", 0), done("ann", 0), `ann <- bank.Note{"text":"1"}`, `bob <- bank.Note{"text":"1"}`, done("bob", 0))
	})
}

func TestAccountsAreLetGoAndComeBack(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["mine"] = func(tx *plugin.Tx, _ string) int64 { bank.MyPurse(tx).AddToGems(bank.NewGem(tx, "")); return 0 }
		v.actions["gems"] = func(tx *plugin.Tx, _ string) int64 { return int64(len(bank.MyPurse(tx).Gems())) }
		v.actions["give"] = func(tx *plugin.Tx, who string) int64 {
			bank.EnsurePurse(tx, who).AddToGems(bank.MyPurse(tx).Gems()[0])
			return 0
		}
		v.ask("ann", "mine", 0)
		v.ask("ann", "mine", 0)
		time.Sleep(time.Minute)
		// With the store unreadable, only an account still in memory could join.
		v.store.down.Store(true)
		v.join("ann", "main")
		time.Sleep(6 * time.Second)
		v.want("ann dismissed: the server cannot read its store at the moment; try again")
		v.store.down.Store(false)
		time.Sleep(2 * time.Second)

		v.join("bob", "main")
		v.join("ann", "main").send(bank.Do{What: "give", Who: "bob"})
		v.crash()
		v.ask("ann", "gems", 1)
		v.ask("bob", "gems", 1)
	})
}

func TestNamedRoomsKeepTheirObjects(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["bank"] = func(tx *plugin.Tx, _ string) int64 {
			vault := bank.EnsureVault(tx)
			vault.SetCoins(vault.Coins() + 1)
			return vault.Coins()
		}
		for n := 1; n <= 3; n++ {
			for _, room := range []string{"main", "side"} {
				c := v.join("ann", room)
				c.send(bank.Do{What: "bank"})
				v.want(done("ann", n))
				c.leave()
			}
			if time.Sleep(2 * time.Minute); n == 2 {
				v.crash()
			}
		}
	})
}

func TestLazyGroupsAreSavedSoonAndNeverWaitedFor(t *testing.T) {
	for name, save := range map[string]func(*vault, *client){
		"in a while":   func(*vault, *client) { time.Sleep(3 * time.Second) },
		"with a write": func(_ *vault, c *client) { c.send(bank.Do{What: "earn"}) },
		"on leaving":   func(_ *vault, c *client) { c.leave() },
		"on stopping":  func(v *vault, _ *client) { v.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			withBank(t, func(v *vault) {
				v.ask("ann", "earn", 1)
				ann := v.join("ann", "main")
				v.stall()
				ann.send(bank.Do{What: "walk"})
				v.want(done("ann", 1))
				save(v, ann)
				v.crash()
				v.ask("ann", "steps", 1)
			})
		})
	}
}

// The server crashes after each number of appends in turn.
func TestMailTakesEffectExactlyOnceAcrossCrashes(t *testing.T) {
	for appends, want := range []int{0, 1, 1, 1} {
		withBank(t, func(v *vault) {
			ann := v.join("ann", "main")
			v.store.appendsLeft.Store(int64(appends))
			ann.send(bank.Do{What: "pay", Who: "offline"})
			v.crash()
			v.crash()
			v.ask("ann", "coins", want)
			v.ask("offline", "coins", want)
		})
	}
}

func TestKeysMakeARetryCountOnce(t *testing.T) {
	withBank(t, func(v *vault) {
		earn := bank.Do{What: "earn"}
		id, data := earn.TypeInfo().ID, earn.AppendMsgpack(nil)
		retry := func(key string, want string) {
			t.Helper()
			c := v.join("ann", "main")
			v.take()
			c.do(func() {
				if err := c.player.SubmitOnce(key, id, data, 1); err != nil {
					t.Error(err)
				}
			})
			v.want(want)
		}
		orders := func(keys ...string) (got string) {
			var list []dispatch.Order
			for _, key := range keys {
				list = append(list, dispatch.Order{Account: "bob", Type: id, Data: data, Key: key})
			}
			answers, err := v.engine.Emit(v.Context(), list)
			if err != nil {
				t.Fatal(err)
			}
			for _, a := range answers {
				got += fmt.Sprint(string(a.Type.Body.ToJSON(nil, a.Data)), a.Repeated, " ")
			}
			return got
		}
		retry("a", done("ann", 1))
		retry("a", done("ann", 1))
		first := orders("a", "b", "a")
		v.crash()
		retry("a", done("ann", 1))
		if got := first + orders("b", "c"); got != `{"n":1}false {"n":2}false {"n":1}true {"n":2}true {"n":3}false ` {
			t.Error(got)
		}
		// A failure spends no key.
		v.join("ann", "main")
		v.store.down.Store(true)
		retry("b", `ann <- thwonk.Refused{"type":"bank.Do","reason":"failed","text":"the server cannot store anything at the moment; try again"}`)
		v.store.down.Store(false)
		retry("b", done("ann", 2))
	})
}

func TestWritesAreRefusedCleanlyWhileTheStoreIsDown(t *testing.T) {
	withBank(t, func(v *vault) {
		v.ask("ann", "earn", 1)
		ann := v.join("ann", "main")
		v.store.down.Store(true)
		for range 30 {
			ann.send(bank.Do{What: "earn"})
		}
		if got := slices.Compact(v.take()); len(got) != 1 || !strings.Contains(got[0], "cannot store anything") {
			t.Errorf("got %q", got)
		}
		ann.send(bank.Do{What: "coins"})
		ann.send(bank.Do{What: "walk"})
		v.store.down.Store(false)
		ann.send(bank.Do{What: "earn"})
		v.want(done("ann", 1), done("ann", 1), done("ann", 2))
	})
}

func TestPersistentTimers(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["set"] = func(tx *plugin.Tx, _ string) int64 {
			tx.After(time.Hour, bank.Due{Text: "once"})
			tx.Every("beat", 100*time.Minute, bank.Due{Text: "beat"})
			tx.SetTimer("stopped", time.Hour, bank.Due{Text: "stopped"})
			tx.StopTimer("stopped")
			return 0
		}
		v.join("ann", "side").send(bank.Do{What: "set"})
		v.crash()
		time.Sleep(59 * time.Minute)
		v.restart()
		v.want()
		time.Sleep(2 * time.Minute)
		v.want("once in side")
		v.crash()
		time.Sleep(40 * time.Minute)
		v.want("beat in side")
		v.crash()
		time.Sleep(100 * time.Minute)
		v.want("beat in side")
		v.install()
		v.crash()
		time.Sleep(10 * time.Hour)
		v.want()
	})
}

func TestQueriesReachBeyondTheRoom(t *testing.T) {
	withBank(t, func(v *vault) {
		for i, name := range []string{"a", "b", "c", "d"} {
			v.actions["set"] = func(tx *plugin.Tx, _ string) int64 {
				purse := bank.MyPurse(tx)
				purse.SetCoins([]int64{5, 9, 7, 7}[i])
				purse.SetLeague(uint8(i % 2))
				return 0
			}
			v.ask(name, "set", 0)
		}
		v.restart()
		ann := v.join("ann", "main")
		for want, ask := range map[string]func(*plugin.Tx){
			"1:1 false b=9":         func(tx *plugin.Tx) { bank.PurseByCoins().Top(1).Find(tx, 1) },
			"2:2 false c=7 d=7":     func(tx *plugin.Tx) { bank.PurseByCoins().Page(1, 2).Find(tx, 2) },
			"3:3 false":             func(tx *plugin.Tx) { bank.PurseByCoins().From(6).Count(tx, 3) },
			"4:2 false":             func(tx *plugin.Tx) { bank.PurseByCoins().Descending().Rank(tx, 4, 7) },
			"5:2 false c=7 a=5":     func(tx *plugin.Tx) { bank.PurseByCoins().Descending().Where(bank.PurseByLeague().Is(0)).Find(tx, 5) },
			"7:3 false a=5 c=7 d=7": func(tx *plugin.Tx) { bank.PurseByCoins().To(7).Find(tx, 7) },
			"8:2 false c=7 d=7":     func(tx *plugin.Tx) { bank.PurseByCoins().Equal(7).Find(tx, 8) },
			"9:0 false":             func(tx *plugin.Tx) { bank.PurseByCoins().From(8).To(6).Count(tx, 9) },
			"6:3 false a=5 b=9 c=7": func(tx *plugin.Tx) { bank.StoredPurse().Page(0, 3).Find(tx, 6) },
		} {
			v.actions["ask"] = func(tx *plugin.Tx, _ string) int64 { ask(tx); return 0 }
			ann.send(bank.Do{What: "ask"})
			v.want(done("ann", 0), want)
		}
	})
}

func TestErasedAccountIsGone(t *testing.T) {
	withBank(t, func(v *vault) {
		v.ask("bob", "earn", 1)
		ann := v.join("ann", "main")
		ann.send(bank.Do{What: "earn"})
		ann.send(bank.Do{What: "walk"})
		v.take()
		if err := v.engine.Erase(v.Context(), "ann"); err != nil {
			t.Fatal(err)
		}
		v.want("ann dismissed: the account has been erased")
		time.Sleep(time.Minute)
		v.crash()
		v.ask("ann", "steps", 0)
		v.ask("bob", "coins", 1)
	})
}

func TestClassThatBecomesPersistentKeepsItsObjectsForGood(t *testing.T) {
	withBank(t, func(v *vault) {
		version := func(persist bool) *plugin.Plugin {
			schema := *game.Schema
			if persist {
				schema.Text = strings.NewReplacer(`name="Counter"`, `name="Counter" persist="true"`, `name="Stats"`, `name="Stats" persist="true"`).Replace(schema.Text)
			}
			p := plugin.New(plugin.Info{Schema: &schema})
			plugin.On("game.Do", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
				counter, stats := game.EnsureCounter(tx), game.MyStats(tx)
				counter.SetN(counter.N() + 1)
				stats.SetKills(stats.Kills() + 1)
				v.note(fmt.Sprint(counter.N(), stats.Kills()))
				return nil
			}, plugin.In(p))
			return p
		}
		count := func(want string) {
			t.Helper()
			c := v.join("ann", "main")
			c.say("", 0)
			v.want(want)
			c.leave()
		}
		v.install(version(false))
		count("1 1")
		v.install(version(true))
		v.stop()
		v.start()
		v.install(version(false))
		count("2 2")
		v.stop()
		v.start(version(true))
		count("3 3")
	})
}
