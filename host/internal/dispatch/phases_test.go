package dispatch_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/gamev2"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestPhasesRunInOrder(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, inGame := newGame()
		a, inA := newMod("a")
		game.OnKill(plugin.Observe, noting[game.Kill](r, "a observes"), inA)
		game.OnKill(plugin.Handle, noting[game.Kill](r, "game handles"), inGame)
		game.OnKill(plugin.Handle, noting[game.Kill](r, "a handles"), inA)
		game.OnKill(plugin.Guard, noting[game.Kill](r, "game guards"), inGame)
		r.install(g, a)
		r.join("ann", "main").send(game.Kill{})
		r.want("game guards", "a handles", "game handles", "a observes")
	})
}

func TestOrderWithinAPhase(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := newGame()
		mod := func(name string, options ...plugin.Option) abi.Program {
			p, in := newMod(name)
			game.OnKill(plugin.Handle, noting[game.Kill](r, name), append(options, in)...)
			return p
		}
		a, b := mod("a"), mod("b")
		ann := r.join("ann", "main")

		r.install(g, a, b, mod("c", plugin.After("a"), plugin.Before("b", "absent")))
		ann.send(game.Kill{})
		r.want("a", "c", "b")

		x, y := mod("x", plugin.After("y")), mod("y", plugin.After("x"))
		_, err := r.link(g, a, x, y)
		wantError(r, err, "game.Kill", "x after y after x")

		r.order = []string{"y", "b"}
		r.install(g, a, b, x, y)
		ann.send(game.Kill{})
		r.want("y", "b", "a", "x")
	})
}

func TestVetoedKillEarnsNothingAndObserversCannotVeto(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, inGame := newGame()
		game.OnKill(plugin.Guard, func(tx *plugin.Tx, kill game.Kill) error {
			if kill.Damage == 0 {
				tx.Send(tx.Sender(), game.Note{Text: "no"})
				return plugin.Veto("harmless")
			}
			return nil
		}, inGame)
		a, inA := newMod("a")
		game.OnKill(plugin.Observe, func(*plugin.Tx, game.Kill) error { return plugin.Veto("too late") }, inA)
		b, inB := newMod("b")
		game.OnKill(plugin.Observe, noting[game.Kill](r, "earned"), inB)
		r.install(g, a, b)
		ann := r.join("ann", "main")
		ann.send(game.Kill{})
		r.want(`ann <- game.Note{"text":"no"}`)
		ann.send(game.Kill{Damage: 1})
		r.want("earned")
		r.wantLog("only a guard can veto")
	})
}

func TestGuardEffectsStandOnlyOnPassOrOwnVeto(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{"show": showCounter(r)})
		add := func(n int64, vetoAt int32) func(*plugin.Tx, game.Kill) error {
			return func(tx *plugin.Tx, kill game.Kill) error {
				counter := game.EnsureCounter(tx)
				counter.SetN(counter.N() + n)
				tx.Emit(game.Note{Text: fmt.Sprint(n)})
				switch kill.Damage {
				case vetoAt:
					return plugin.Veto("no")
				case vetoAt + 100:
					return errors.New("broken")
				}
				return nil
			}
		}
		game.OnKill(plugin.Guard, add(1, 1), in)
		game.OnKill(plugin.Guard, add(10, 2), in)
		game.OnNote(plugin.Handle, func(_ *plugin.Tx, note game.Note) error { r.note("from", note.Text); return nil }, in)
		r.install(g)
		ann := r.join("ann", "main")
		for _, step := range []struct {
			damage int32
			want   []string
		}{
			{2, []string{"from 10", "10"}},
			{1, []string{"from 1", "11"}},
			{102, []string{"11"}},
			{0, []string{"from 1", "from 10", "22"}},
		} {
			ann.send(game.Kill{Damage: step.damage})
			ann.say("show", 0)
			r.want(step.want...)
		}
	})
}

func showCounter(r *rig) func(*plugin.Tx, int64) error {
	return func(tx *plugin.Tx, _ int64) error {
		r.note(fmt.Sprint(game.EnsureCounter(tx).N()))
		return nil
	}
}

func TestFailingGuardVetoesUnlessOptional(t *testing.T) {
	for optional, want := range map[bool][]string{false: nil, true: {"handled"}} {
		run(t, dispatch.Config{}, func(r *rig) {
			g, in := newGame()
			options := []plugin.Option{in}
			if optional {
				options = append(options, plugin.Optional())
			}
			game.OnKill(plugin.Guard, func(*plugin.Tx, game.Kill) error { panic("oops") }, options...)
			game.OnKill(plugin.Handle, noting[game.Kill](r, "handled"), in)
			r.install(g)
			// The fourth meets the guard paused.
			for _, name := range []string{"a", "b", "c", "d"} {
				r.join(name, "main").send(game.Kill{})
				r.want(want...)
			}
			r.wantLog("listener paused")
		})
	}
}

func TestRewriteIsValidatedAndKeepsUnknownFields(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g := plugin.New(plugin.Info{Schema: gamev2.Schema})
		gamev2.OnKill(plugin.Handle, func(_ *plugin.Tx, kill gamev2.Kill) error { r.note(fmt.Sprint(kill)); return nil }, plugin.In(g))
		old, in := newMod("old")
		game.OnKill(plugin.Guard, func(tx *plugin.Tx, kill game.Kill) error {
			kill.Damage *= 2
			kill.Spot.X++
			tx.Rewrite(kill)
			return nil
		}, in)
		r.install(g, old)
		ann := r.join("ann", "main")
		ann.send(gamev2.Kill{Damage: 2000, Spot: gamev2.Spot{X: 1, Y: 2}, Weapon: "axe"})
		r.want("{ 4000 {2 2} axe}")
		ann.send(gamev2.Kill{Damage: 3000})
		r.want()
		r.wantLog("6000", "5000")
	})
}

func TestHandlersCommitIndependently(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		failAt := func(damage int32) func(*plugin.Tx, game.Kill) error {
			return func(tx *plugin.Tx, kill game.Kill) error {
				tx.Broadcast(game.Note{Text: fmt.Sprint(damage)})
				if kill.Damage == damage {
					return errors.New("no")
				}
				return nil
			}
		}
		g, inGame := newGame()
		game.OnKill(plugin.Handle, failAt(1), inGame)
		mod, inMod := newMod("mod")
		game.OnKill(plugin.Handle, failAt(2), inMod)
		game.OnKill(plugin.Observe, noting[game.Kill](r, "observed"), inMod)
		r.install(g, mod)
		ann := r.join("ann", "main")
		ann.send(game.Kill{Damage: 1})
		r.want(`ann <- game.Note{"text":"2"}`)
		ann.send(game.Kill{Damage: 2})
		r.want("observed", `ann <- game.Note{"text":"1"}`)
	})
}

func TestEmitsQueueBehindTheCurrentMessage(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, _ int64) error {
			tx.Emit(game.Note{Text: "1"})
			tx.Emit(game.Note{Text: "2"})
			return nil
		}})
		game.OnDo(plugin.Observe, noting[game.Do](r, "observed"), in)
		game.OnNote(plugin.Handle, func(tx *plugin.Tx, note game.Note) error {
			r.note(note.Text, fmt.Sprint(tx.Origin() == plugin.FromPlugin), tx.Sender(), tx.Account(), tx.Cause(), tx.Room())
			return nil
		}, in)
		r.install(g)
		r.join("ann", "side").say("go", 0)
		r.want("observed", "1 true game ann ann side", "2 true game ann ann side")
	})
}

func TestEndlessCascadeEndsAndIsNamed(t *testing.T) {
	for name, emit := range map[string]func(*plugin.Tx, plugin.Message){
		"in the room":      (*plugin.Tx).Emit,
		"between accounts": func(tx *plugin.Tx, m plugin.Message) { tx.EmitTo(fmt.Sprint(tx.Rand().Uint32()), m) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, dispatch.Config{Limits: dispatch.Limits{Cascade: 500}}, func(r *rig) {
				g, in := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, _ int64) error {
					emit(tx, game.Note{})
					return nil
				}})
				game.OnNote(plugin.Handle, func(tx *plugin.Tx, _ game.Note) error {
					r.note("again")
					emit(tx, game.Note{})
					emit(tx, game.Note{})
					return nil
				}, in)
				r.install(g)
				ann := r.join("ann", "main")
				ann.say("go", 0)
				// A call on the other worker may take the last two places as well.
				most := map[string]int{"in the room": 500, "between accounts": 502}[name]
				if n := len(r.take()); n < 200 || n > most {
					r.Errorf("the cascade ran %d messages, want nearly its cap of 500", n)
				}
				r.wantLog("over 500 others", "game.Note -> game.Note")
				if err := ann.try(game.Kill{}); err != nil {
					r.Errorf("one cascade cost the client its place: %v", err)
				}
			})
		})
	}
}

func TestSwitchingListenersCountsFromTheNextMessage(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		build := func() *plugin.Plugin {
			var extra plugin.Listener
			g, in := script(map[string]func(*plugin.Tx, int64) error{
				"on":   func(tx *plugin.Tx, _ int64) error { tx.Listen(extra); return nil },
				"off":  func(tx *plugin.Tx, _ int64) error { tx.Unlisten(extra); return nil },
				"fail": func(tx *plugin.Tx, _ int64) error { tx.Listen(extra); return errors.New("no") },
				"idle": func(*plugin.Tx, int64) error { return nil },
			})
			extra = game.OnDo(plugin.Observe, func(_ *plugin.Tx, do game.Do) error { r.note(do.What); return nil }, in, plugin.Dormant())
			return g
		}
		r.install(build())
		ann, bob := r.join("ann", "main"), r.join("bob", "side")
		for _, what := range []string{"fail", "idle", "on", "idle"} {
			ann.say(what, 0)
		}
		bob.say("idle", 0)
		r.want("idle")
		r.install(build())
		ann.say("off", 0)
		ann.say("idle", 0)
		r.want("off")
	})
}

func TestClosedByDefault(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, inGame := newGame()
		game.OnSecret(plugin.Handle, noting[game.Secret](r, "secret"), inGame)
		game.OnKill(plugin.Handle, func(tx *plugin.Tx, _ game.Kill) error { game.EnsureCounter(tx).SetN(5); return nil }, inGame)
		mod, in := newMod("mod")
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
			counter, _ := game.FindCounter(tx)
			switch do.What {
			case "emit":
				tx.Emit(game.Secret{})
			case "send":
				tx.Broadcast(game.Secret{})
			case "tick":
				tx.Emit(plugin.Tick{})
			case "write":
				counter.SetN(6)
			case "destroy":
				counter.Destroy()
			case "create":
				game.NewItem(tx, "x")
			default:
				r.note(fmt.Sprint(counter.N()))
			}
			return nil
		}, in)
		r.install(g, mod)
		ann := r.join("ann", "main")
		wantError(r, ann.try(game.Secret{}), "clients may not send game.Secret")
		wantError(r, ann.try(plugin.Join{}), "clients may not send thwonk.Join")
		wantError(r, ann.try(game.Kill{Damage: -1}), "game.Kill", "damage")
		ann.send(game.Kill{})
		for what, log := range map[string]string{
			"emit": "may not send game.Secret", "send": "may not send game.Secret", "tick": "may not send thwonk.Tick",
			"write": "may read game.Counter but not", "destroy": "may read game.Counter but not", "create": "may read game.Item but not",
		} {
			ann.say(what, 0)
			r.wantLog(log)
		}
		ann.say("read", 0)
		r.want("5")
	})
}

func TestListenersThatCannotWorkAreRefused(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, _ := newGame()
		listen := func(*plugin.Tx, plugin.Dynamic) error { return nil }
		for _, c := range []struct {
			typ    string
			phase  plugin.Phase
			option plugin.Option
			want   string
		}{
			{"thwonk.Tick", plugin.Guard, plugin.Dormant(), "cannot be guarded"},
			{"thwonk.Leave", plugin.Guard, plugin.Dormant(), "cannot be guarded"},
			{"thwonk.Load", plugin.Guard, plugin.Dormant(), "cannot be guarded"},
			{"thwonk.Unload", plugin.Guard, plugin.Dormant(), "cannot be guarded"},
			{"game.Kill", plugin.Guard, game.KillAtKiller, "cannot name an account field"},
			{"game.Kill", plugin.Handle, plugin.Optional(), "only a guard"},
			{"game.Kill", plugin.Handle, plugin.At("damage"), `no account field named "damage"`},
			{"game.Item", plugin.Guard, plugin.Dormant(), "can only be handled or observed"},
			{"game.Item", plugin.Handle, plugin.Groups("x"), `has no group "x"`},
		} {
			mod, in := newMod("mod")
			plugin.On(c.typ, c.phase, listen, c.option, in)
			_, err := r.link(g, mod)
			wantError(r, err, c.want, "mod")
		}
	})
}

func TestDynamicListenersAndEmits(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g := plugin.New(plugin.Info{Schema: gamev2.Schema})
		gamev2.OnKill(plugin.Handle, func(_ *plugin.Tx, kill gamev2.Kill) error { r.note(fmt.Sprint(kill)); return nil }, plugin.In(g))
		mod := plugin.New(plugin.Info{Name: "mod"})
		plugin.On("game.Kill", plugin.Guard, func(tx *plugin.Tx, m plugin.Dynamic) error {
			r.note(fmt.Sprint(m.Fields))
			m.Fields["damage"] = m.Fields["damage"].(int64) + 1
			tx.Rewrite(m)
			// The type has been renamed since.
			tx.Broadcast(plugin.Dynamic{Type: "game.Note", Fields: map[string]any{"text": m.Fields["weapon"]}})
			return nil
		}, plugin.In(mod))
		r.install(g, mod)
		r.join("ann", "main").send(game.Kill{Killer: "ann", Damage: 3})
		r.want("map[damage:3 killer:ann spot:map[x:0 y:7] weapon:fist]", "{ann 4 {0 7} fist}", `ann <- game.Memo{"text":"fist"}`)
	})
}
