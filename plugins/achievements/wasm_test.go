package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func (r *rig) save(settings string) {
	path := filepath.Join(r.Config.Plugins, "achievements.toml")
	r.Must(os.WriteFile(path+".new", []byte(settings), 0o644))
	r.Must(os.Rename(path+".new", path))
}

// openWasm starts the rig with the plugin as Wasm, and with deadlines that a
// loaded machine can meet.
func (r *rig) openWasm(settings string) {
	r.Must(gen.Build(".", filepath.Join(r.Config.Plugins, "achievements.wasm")))
	r.save(settings)
	r.Config.Limits = host.Limits{DeadlineMS: 10_000, StartDeadlineMS: 60_000}
	r.Must(r.Open(""))
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s: %+v", what, r.Plugins())
		}
	}
}

func TestProgressReachesItsOwnerAcrossReloads(t *testing.T) {
	r := newRig(t)
	r.Config.Native, r.Config.Data, r.Config.Listen = r.Config.Native[1:], t.TempDir(), ":0"
	rules := "time_zone = 'Asia/Tokyo'" + onKill("secret") + "hidden = true\ngoal = 50" + onKill("a")
	r.openWasm(rules + "goal = 3")
	token, err := r.Token("ada", time.Hour)
	r.Must(err)
	c, err := client.Dial(t.Context(), r.Info().URL, client.Options{Token: token, Timeout: time.Minute})
	r.Must(err)
	defer c.Close()
	kill := func(shown string) {
		t.Helper()
		_, err := r.Emit(t.Context(), "main", message("game.Kill", `"by":"ada"`))
		r.Must(err)
		want := []string{`{"value":0,"goal":0,"tier":0,"tiers":0,"ends":0,"achievement":""}`, `{` + shown + `,"tiers":1,"ends":0,"achievement":"a"}`}
		r.await(shown, func() bool {
			var got []string
			for _, object := range c.Mirror().All("achievements.Progress") {
				got = append(got, string(object.JSON()))
			}
			return slices.Equal(slices.Sorted(slices.Values(got)), want)
		})
	}
	problem := func(text string) func() bool {
		return func() bool {
			return slices.ContainsFunc(r.Plugins(), func(p host.PluginStatus) bool { return strings.Contains(p.Problem, text) })
		}
	}
	kill(`"value":1,"goal":3,"tier":0`)
	r.save(rules + "where = 'colour == 1'")
	r.await("the refusal", problem(`achievement "a": game.Kill has no field "colour"`))
	kill(`"value":2,"goal":3,"tier":0`)
	r.save(rules + "goal = 4")
	r.await("the new goal", func() bool { return r.list("ada", "").Entries[0].Goal == 4 })
	kill(`"value":3,"goal":4,"tier":0`)
	kill(`"value":4,"goal":4,"tier":1`)
	kill(`"value":4,"goal":4,"tier":1`)
	r.expect("five kills", "ada a/1")
}

// BenchmarkKill has each kill count for two rules. The others are for another
// message, or for another value of a field. It runs with no store, so that the
// wait for the disk hides nothing.
func BenchmarkKill(b *testing.B) {
	for _, rules := range []int{10, 5000} {
		var settings strings.Builder
		settings.WriteString(onKill("kills") + "goal = 1e12" + onKill("damage") + "kind = 'sum'\nfield = 'damage'\ngoal = 1e12")
		for i := range rules/2 - 1 {
			fmt.Fprintf(&settings, "%swhere = \"match == 'm%d'\"\n[achievement.s%[2]d]\non = 'game.Start'", onKill(fmt.Sprint("k", i)), i)
		}
		b.Run(fmt.Sprint("rules=", rules), func(b *testing.B) {
			r := newRig(b)
			r.Config.Native, r.Config.Workers = nil, 1
			r.openWasm(settings.String())
			ada, err := r.Join("ada", "main", nil)
			r.Must(err)
			kills := slices.Repeat([]host.Message{message("game.Kill", `"by":"ada","damage":3,"match":"other"`)}, b.N)
			b.ResetTimer()
			r.Must(ada.Send(kills...))
			b.StopTimer()
			if got := r.list("ada", "").Entries[0].Value; got != 3*float64(b.N) {
				b.Fatalf("%d kills made %v damage", b.N, got)
			}
		})
	}
}
