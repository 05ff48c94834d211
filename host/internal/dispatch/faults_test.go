package dispatch_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func fragile(r *rig) *plugin.Plugin {
	g, in := script(map[string]func(*plugin.Tx, int64) error{
		"panic":  func(*plugin.Tx, int64) error { panic("boom") },
		"refuse": func(*plugin.Tx, int64) error { return errors.New("no") },
		"fine":   func(*plugin.Tx, int64) error { r.note("fine"); return nil },
	})
	game.OnKill(plugin.Handle, noting[game.Kill](r, "kill"), in)
	return g
}

func TestOneClientIsThrottledThenDisconnected(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.install(fragile(r))
		ann, bob := r.join("ann", "main"), r.join("bob", "main")
		for range 100 {
			ann.say("refuse", 0)
		}
		if wait := ann.wait(); wait != 0 {
			r.Errorf("refusals throttled the client for %v", wait)
		}
		for i := range 19 {
			ann.say("panic", 0)
			if wait, want := ann.wait(), time.Duration(i+1)*50*time.Millisecond; wait != want {
				r.Fatalf("throttled for %v, want %v", wait, want)
			}
		}
		r.wantLog("panic: boom", "faults_test.go:", "account=ann")
		ann.say("panic", 0)
		bob.say("fine", 0)
		const dismissed = "ann dismissed: too many of your messages have made a plugin fail"
		r.want(dismissed, "fine")
		r.join("ann", "side")
		r.want(dismissed)
		time.Sleep(11 * time.Second)
		r.join("ann", "main").say("fine", 0)
		r.want("fine")
	})
}

func TestFaultsFromSeveralAccountsPauseOneListenerWithBackoff(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.install(fragile(r))
		clients := []*client{r.join("a", "main"), r.join("b", "side"), r.join("c", "main")}
		for _, pause := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			for _, c := range clients {
				c.say("panic", 0)
			}
			time.Sleep(pause - time.Millisecond)
			clients[1].say("fine", 0)
			clients[1].send(game.Kill{})
			r.want("kill")
			time.Sleep(time.Millisecond)
			clients[1].say("fine", 0)
			r.want("fine")
		}
	})
}

func TestFaultsInTheHostsOwnMessagesPauseTheListener(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		plugin.OnTick(plugin.Handle, func(*plugin.Tx, plugin.Tick) error { r.note("tick"); panic("boom") }, in)
		r.install(g)
		time.Sleep(time.Second)
		r.want("tick", "tick", "tick")
	})
}

// trapping is a plugin whose instances die when asked, and may start slowly.
type trapping struct {
	*plugin.Plugin
	startTime time.Duration
	trap      atomic.Bool
	open      atomic.Int32
	// effects, if not nil, is returned in place of the plugin's own.
	effects []byte
}

type trappingGuest struct {
	abi.Guest
	program *trapping
}

func (p *trapping) Start(slow func()) (abi.Guest, error) {
	if p.startTime > 0 {
		slow()
		time.Sleep(p.startTime)
	}
	p.open.Add(1)
	guest, err := p.Plugin.Start(nil)
	return trappingGuest{guest, p}, err
}

func (g trappingGuest) Handle(call *abi.Call) ([]byte, error) {
	if g.program.trap.Swap(false) {
		return nil, errors.New("trapped")
	}
	if g.program.effects != nil {
		return g.program.effects, nil
	}
	return g.Guest.Handle(call)
}

func (g trappingGuest) Close() { g.program.open.Add(-1) }

func TestTrappedInstanceIsReplacedWithoutHoldingTheWorker(t *testing.T) {
	for startTime, want := range map[time.Duration][]string{0: {"fine", "fine"}, 3 * time.Second: {"fine"}} {
		run(t, dispatch.Config{}, func(r *rig) {
			p := &trapping{Plugin: fragile(r), startTime: startTime}
			r.install(p)
			ann := r.join("ann", "main")
			time.Sleep(startTime + time.Millisecond)
			began := time.Now()
			for range 2 {
				p.trap.Store(true)
				ann.say("fine", 0)
				ann.say("fine", 0)
			}
			r.want(want...)
			if held := time.Since(began); held > 0 {
				r.Errorf("the worker waited %v for a start-up", held)
			}
			time.Sleep(startTime + time.Millisecond)
			ann.say("fine", 0)
			r.want("fine")
			r.install()
			if open := p.open.Load(); open != 0 {
				r.Errorf("%d instances were left open", open)
			}
		})
	}
}

// Whatever bytes a guest returns, the host stays up and serves the next message.
func FuzzEffects(f *testing.F) {
	note := game.Note{Text: "x"}
	item := []any{abi.IDOf("game.Item"), "", "key"}
	for op := range abi.OpListRooms + 1 {
		for _, arguments := range [][]any{
			{note.TypeInfo().ID, "ann", 1000000, []any{"x"}}, {1, 0, 5}, {1}, {"name"}, {0, true}, item,
			{1, 1, 1, 1, true, false}, {"group", "ann", true},
		} {
			f.Add(abi.AppendAny(nil, append([]any{op}, arguments...)))
		}
	}
	f.Fuzz(func(t *testing.T, effects []byte) {
		run(t, dispatch.Config{Limits: dispatch.Limits{Cascade: 20}}, func(r *rig) {
			g := fragile(r)
			game.OnSecret(plugin.Handle, noting[game.Secret](r, "secret"), plugin.In(g))
			plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, _ plugin.Join) error { game.EnsureCounter(tx); return nil }, plugin.In(g))
			p := &trapping{Plugin: g}
			r.install(p)
			ann := r.join("ann", "main")
			p.effects = effects
			ann.say("fine", 0)
			r.take()
			r.install(fragile(r))
			r.join("bob", "fresh").say("fine", 0)
			r.want("fine")
		})
	})
}
