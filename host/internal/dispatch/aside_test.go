package dispatch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func bankMod() (*plugin.Plugin, plugin.Option) {
	p := plugin.New(plugin.Info{Name: "mod", Uses: []*abi.Schema{bank.Schema}})
	return p, plugin.In(p)
}

func (v *vault) dueMod(phase abi.Phase) *plugin.Plugin {
	mod, in := bankMod()
	bank.OnDue(phase, func(tx *plugin.Tx, due bank.Due) error { v.note("mod", due.Text, tx.Room()); return nil }, in)
	return mod
}

func (v *vault) wantInAnyOrder(trace ...string) {
	v.Helper()
	if got := v.take(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(trace))) {
		v.Fatalf("got  %q\nwant %q", got, trace)
	}
}

func TestAPausedObserverGetsStoredMailLaterAndHoldsUpNobody(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		v.install(v.bank(), v.dueMod(plugin.Observe))
		ann := v.join("ann", "main")
		v.engine.Pause("mod", true)
		for _, n := range []int{1, 2} {
			ann.send(bank.Do{What: "remit"})
			v.wantInAnyOrder(fmt.Sprint(n, " in side"), done("ann", 0))
		}
		time.Sleep(time.Hour)
		v.engine.Pause("mod", false)
		v.want("mod 1 side", "mod 2 side")

		v.engine.Pause("mod", true)
		ann.send(bank.Do{What: "remit"})
		v.wantInAnyOrder("3 in side", done("ann", 0))
		for _, want := range [][]string{{"mod 3 side"}, nil} {
			v.stop()
			v.start(v.bank(), v.dueMod(plugin.Observe))
			v.want(want...)
		}
	})
}

func TestMailThatIsUnderWayAtAResumeOvertakesNone(t *testing.T) {
	withBank(t, func(v *vault) {
		v.actions["remit"] = func(tx *plugin.Tx, _ string) int64 {
			for range 2 {
				tx.EmitIn("side", bank.Due{Text: fmt.Sprint(v.actions["earn"](tx, ""))})
			}
			return 0
		}
		resumer := plugin.New(plugin.Info{Name: "resumer", Uses: []*abi.Schema{bank.Schema}})
		bank.OnDue(plugin.Observe, func(*plugin.Tx, bank.Due) error { v.engine.Pause("mod", false); return nil }, plugin.In(resumer))
		v.install(v.bank(), v.dueMod(plugin.Observe), resumer)
		ann := v.join("ann", "main")
		v.engine.Pause("mod", true)
		ann.send(bank.Do{What: "remit"})
		got := slices.DeleteFunc(v.take(), func(line string) bool { return !strings.HasPrefix(line, "mod") })
		if !slices.Equal(got, []string{"mod 1 side", "mod 2 side"}) {
			t.Fatalf("the listener got %q", got)
		}
	})
}

func TestMailForAPausedListenerStaysAheadOfWhatWaitsForItsRoom(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		v.limits.Rooms = 2
		v.stop()
		v.start(v.bank(), v.dueMod(plugin.Guard))
		ann := v.join("ann", "main")
		v.engine.Pause("mod", true)
		ann.send(bank.Do{What: "remit"})
		time.Sleep(5 * time.Minute)
		bob := v.join("bob", "other")
		ann.send(bank.Do{What: "remit"})
		v.want(done("ann", 0), done("ann", 0))
		v.engine.Pause("mod", false)
		bob.leave()
		time.Sleep(5 * time.Minute)
		v.want("mod 1 side", "1 in side", "mod 2 side", "2 in side")
	})
}

func TestStoredMailWaitsForAPausedGuardInOrder(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		v.install(v.bank(), v.dueMod(plugin.Guard))
		ann := v.join("ann", "main")
		v.engine.Pause("mod", true)
		ann.send(bank.Do{What: "remit"})
		ann.send(bank.Do{What: "remit"})
		v.want(done("ann", 0), done("ann", 0))
		v.engine.Pause("mod", false)
		v.want("mod 1 side", "1 in side", "mod 2 side", "2 in side")
	})
}

func TestStoredMailAndTimersOutwaitAPauseForFaults(t *testing.T) {
	withBank(t, func(v *vault) {
		v.payRoom()
		mod, in := bankMod()
		bank.OnDue(plugin.Guard, func(_ *plugin.Tx, due bank.Due) error {
			if due.Text == "poison" {
				panic("poison")
			}
			return nil
		}, in)
		v.actions["set"] = func(tx *plugin.Tx, _ string) int64 {
			tx.After(time.Millisecond, bank.Due{Text: "timer"})
			tx.SetTimer("stopped", time.Millisecond, bank.Due{Text: "stopped"})
			return 0
		}
		v.actions["stop"] = func(tx *plugin.Tx, _ string) int64 { tx.StopTimer("stopped"); return 0 }
		v.install(v.bank(), mod)
		ann := v.join("ann", "main")
		poison := dispatch.Order{Type: bank.Due{}.TypeInfo().ID, Data: bank.Due{Text: "poison"}.AppendMsgpack(nil)}
		if _, err := v.engine.Emit(v.Context(), []dispatch.Order{poison, poison, poison}); err != nil {
			t.Fatal(err)
		}
		v.wantLog("listener paused")
		ann.send(bank.Do{What: "remit"})
		time.Sleep(50 * time.Millisecond)
		ann.send(bank.Do{What: "set"})
		time.Sleep(500 * time.Millisecond)
		ann.send(bank.Do{What: "stop"})
		v.want(done("ann", 0), done("ann", 0), done("ann", 0))
		time.Sleep(time.Minute)
		v.want("1 in side", "timer in main")
	})
}

func TestStoredMailWaitsForAPluginThatLeftWhileItWasUnderWay(t *testing.T) {
	withBank(t, func(v *vault) {
		ann := v.join("ann", "main")
		v.store.slowLoads.Store(true)
		ann.send(bank.Do{What: "pay", Who: "bob"})
		v.want(done("ann", 1))
		v.store.slowLoads.Store(false)
		v.install()
		time.Sleep(2 * time.Hour)
		v.install(v.bank())
		v.ask("bob", "coins", 1)
		v.restart()
		v.ask("bob", "coins", 1)
	})
}

func TestMailThatWaitsForAnErasedAccountGoesWithIt(t *testing.T) {
	withBank(t, func(v *vault) {
		mod, in := bankMod()
		bank.OnCredit(plugin.Observe, func(tx *plugin.Tx, _ bank.Credit) error { v.note("credit", tx.Account()); return nil }, bank.CreditAtWho, in)
		v.install(v.bank(), mod)
		ann := v.join("ann", "main")
		v.engine.Pause("mod", true)
		ann.send(bank.Do{What: "pay", Who: "bob"})
		ann.send(bank.Do{What: "pay", Who: "cy"})
		v.want(done("ann", 1), done("ann", 2))
		if err := v.engine.Erase(v.Context(), "bob"); err != nil {
			t.Fatal(err)
		}
		v.engine.Pause("mod", false)
		v.want("credit cy")
	})
}
