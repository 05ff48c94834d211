package dispatch_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAPausedPluginVetoesAndCarriesOnWhenResumed(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g := fragile(r)
		newVersion := func() *plugin.Plugin {
			mod, in := newMod("mod")
			game.OnKill(plugin.Guard, noting[game.Kill](r, "guard"), in)
			game.OnDo(plugin.Guard, noting[game.Do](r, "optional"), in, plugin.Optional())
			game.OnNote(plugin.Handle, noting[game.Note](r, "timer"), in)
			plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, _ plugin.Join) error {
				tx.After(time.Second, game.Note{})
				r.note("join")
				return nil
			}, in)
			return mod
		}
		r.install(g, newVersion())
		r.engine.Pause("mod", true)
		r.install(g, newVersion())
		ann := r.join("ann", "main")
		ann.send(game.Kill{})
		ann.say("fine", 0)
		time.Sleep(time.Hour)
		r.want("join", "fine")
		r.engine.Pause("mod", false)
		time.Sleep(time.Second)
		ann.send(game.Kill{})
		r.want("timer", "guard", "kill")
	})
}

func TestTheReportCountsCallsAndKeepsFaultsAcrossAReload(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.install(fragile(r))
		clients := []*client{r.join("a", "main"), r.join("b", "side"), r.join("c", "main")}
		for range 700 {
			clients[0].say("refuse", 0)
			clients[1].say("refuse", 0)
		}
		for _, c := range clients {
			c.say("panic", 0)
		}
		p := must(r.engine.Report(r.Context())).Plugins[0]
		if do, kill := p.Listeners[0], p.Listeners[1]; p.Calls != 1403 || do.Faults != 3 || do.State != "faulted" || kill.Calls != 0 || kill.State != "active" {
			r.Errorf("got %+v", p)
		}
		r.install(fragile(r))
		p = must(r.engine.Report(r.Context())).Plugins[0]
		if faults := p.LastFaults(); p.Calls != 0 || len(faults) != 3 || faults[0].Account != "c" || !strings.Contains(faults[0].Text, "faults_test.go:") {
			r.Errorf("got %d calls and %+v", p.Calls, faults)
		}
		for range 30 {
			time.Sleep(time.Minute)
			clients[0].say("panic", 0)
		}
		if stats := must(r.engine.Stats(r.Context())); len(p.LastFaults()) != 20 || stats.Faults != 33 || stats.Players != 3 || stats.Rooms != 2 || stats.Messages != 1436 {
			r.Errorf("got %d faults, and in all %d, with %d messages", len(p.LastFaults()), stats.Faults, stats.Messages)
		}
	})
}

func TestSlowTicksAndSlowCallsAreTimed(t *testing.T) {
	run(t, dispatch.Config{TickRate: 10}, func(r *rig) {
		g, in := newGame()
		plugin.OnTick(plugin.Handle, func(_ *plugin.Tx, tick plugin.Tick) error {
			if time.Sleep(20 * time.Millisecond); tick.Number == 5 {
				time.Sleep(330 * time.Millisecond)
			}
			return nil
		}, in)
		r.install(g)
		time.Sleep(1050 * time.Millisecond)
		stats := must(r.engine.Stats(r.Context()))
		got := fmt.Sprint(stats.Ticks.Count(), stats.SkippedTicks, stats.Ticks.Sum(), slices.Max(stats.Busy), stats.TickDelays.Sum(),
			must(r.engine.Report(r.Context())).Plugins[0].Time)
		// The fifth runs from 500 to 850, so the one due at 600 ends at 870.
		if want := "8 2 490ms 490ms 740ms 490ms"; got != want {
			r.Errorf("got %s, want %s", got, want)
		}
	})
}

func drain(trace *dispatch.Trace) (lines []string) {
	for synctest.Wait(); len(trace.Events()) > 0; {
		e := <-trace.Events()
		line := fmt.Sprint(e.Room, " ", e.Account, " ", e.Type.Name, " ", e.Outcome)
		for _, call := range e.Calls {
			line += " " + call.Plugin + ":" + call.Outcome
		}
		lines = append(lines, line)
	}
	return lines
}

func TestATraceTellsWhatCameOfEachMessage(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{
			"no": func(*plugin.Tx, int64) error { return errors.New("no") },
			"kill": func(tx *plugin.Tx, _ int64) error {
				tx.Emit(game.Kill{})
				tx.Broadcast(game.Note{})
				return nil
			},
		})
		plugin.OnTick(plugin.Handle, func(*plugin.Tx, plugin.Tick) error { return nil }, in)
		game.OnBuy(plugin.Handle, func(tx *plugin.Tx, _ game.Buy) error { tx.Reply(game.Bought{}); return nil }, in, plugin.At("buyer"))
		mod, in := newMod("mod")
		game.OnKill(plugin.Guard, func(*plugin.Tx, game.Kill) error { return plugin.Veto("peace") }, in)
		game.OnNote(plugin.Approve, func(*plugin.Tx, game.Note) error { return plugin.Veto("hush") }, in)
		r.install(g, mod)
		ann, bob := r.join("ann", "main"), r.join("bob", "side")
		all := []string{
			"main ann game.Do ok game:ok", "main ann game.Kill vetoed mod:vetoed", "main  game.Note sent", "main ann game.Note withheld mod:vetoed",
			"side bob game.Do rejected game:rejected", "side bob game.Secret invalid",
			"main ann game.Buy forwarded", "side ann game.Buy forwarded game:ok", "side ann game.Bought sent", "main ann game.Buy ok",
		}
		for _, c := range []struct {
			filter dispatch.TraceFilter
			want   []string
		}{
			{dispatch.TraceFilter{}, all},
			{dispatch.TraceFilter{Types: []string{"game.*"}, Account: "bob"}, all[4:6]},
			{dispatch.TraceFilter{Types: []string{"game.Do", "game.Kill", "game.Note"}, Room: "main", Account: "ann"}, all[:4]},
			{dispatch.TraceFilter{Plugin: "mod"}, []string{all[1], all[3]}},
			{dispatch.TraceFilter{Types: []string{"thwonk.Tick"}, Room: "main"}, []string{"main  thwonk.Tick ok game:ok"}},
		} {
			trace := must(r.engine.Trace(c.filter))
			ann.say("kill", 0)
			bob.say("no", 0)
			_ = bob.try(game.Secret{})
			ann.send(game.Buy{Buyer: "bob"})
			time.Sleep(time.Second / 30)
			if got := drain(trace); !slices.Equal(got, c.want) {
				r.Errorf("with %+v\ngot  %q\nwant %q", c.filter, got, c.want)
			}
			trace.Close()
		}
	})
}

func TestASlowReaderOfATraceIsToldWhatItMissed(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		r.install(fragile(r))
		ann := r.join("ann", "main")
		var traces []*dispatch.Trace
		for range 8 {
			traces = append(traces, must(r.engine.Trace(dispatch.TraceFilter{})))
		}
		_, err := r.engine.Trace(dispatch.TraceFilter{})
		wantError(r, err, "8 traces")
		for _, trace := range traces[1:] {
			trace.Close()
		}
		for range 5000 {
			ann.say("refuse", 0)
		}
		if kept, dropped := len(drain(traces[0])), traces[0].Dropped(); kept != 4096 || dropped != 5000-4096 || len(drain(traces[1])) > 0 {
			r.Errorf("%d were kept and %d dropped", kept, dropped)
		}
		must(r.engine.Trace(dispatch.TraceFilter{})).Close()
	})
}
