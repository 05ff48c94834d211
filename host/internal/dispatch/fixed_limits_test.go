package dispatch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fetch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestACallPastAFixedLimitIsUndoneAndTheLogNamesIt(t *testing.T) {
	// It has no host, so nothing can be fetched even if a limit fails.
	const nowhere = "http:///"
	long, full := strings.Repeat("x", 1<<20), game.Note{Text: strings.Repeat("x", 1024)}
	times := func(n int, do func(*plugin.Tx)) func(*plugin.Tx) {
		return func(tx *plugin.Tx) {
			for range n {
				do(tx)
			}
		}
	}
	for _, c := range []struct {
		want string
		do   func(*plugin.Tx)
	}{
		{"a period of at least 1ms", func(tx *plugin.Tx) { tx.Every("t", time.Microsecond, game.Note{}) }},
		{"a timer for more than 87600h", func(tx *plugin.Tx) { tx.After(100*365*24*time.Hour, game.Note{}) }},
		{"128", func(tx *plugin.Tx) { tx.SetTimer(long, time.Second, game.Note{}) }},
		{"128", func(tx *plugin.Tx) { tx.JoinGroup(long, "ann") }},
		{"128", func(tx *plugin.Tx) { tx.EmitIn(long, game.Note{}) }},
		{"128", func(tx *plugin.Tx) { tx.EmitTo(long, game.Note{}) }},
		{"the limit is 1024", func(tx *plugin.Tx) { tx.Act(game.NewCounter(tx).Ref(), full) }},
		{"over 67108864 bytes", times(50_000, func(tx *plugin.Tx) { tx.Send("ann", full) })},
		{"over 10000 queries", times(20_000, func(tx *plugin.Tx) { tx.ListRooms(1, "") })},
		{"headers are over 16384 bytes", func(tx *plugin.Tx) { tx.Fetch(1, plugin.HTTPRequest{URL: nowhere + long}) }},
		{"the limit is 262144", func(tx *plugin.Tx) { tx.Fetch(1, plugin.HTTPRequest{URL: nowhere, Body: []byte(long)}) }},
	} {
		run(t, dispatch.Config{Grants: map[string]dispatch.Grant{"game": {HTTP: new(fetch.Client)}}}, func(r *rig) {
			g, _ := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, _ int64) error {
				tx.Send("ann", game.Note{Text: "kept"})
				c.do(tx)
				return nil
			}})
			r.install(g)
			r.join("ann", "main").say("go", 0)
			if got := strings.Join(r.take(), "\n"); strings.Contains(got, "kept") || len(got) > 1000 {
				t.Errorf("past %q the client got %.200q", c.want, got)
			}
			if r.log.Len() > 2000 {
				t.Fatalf("past %q the log has %d bytes: %.500s", c.want, r.log.Len(), &r.log)
			}
			r.wantLog(dispatch.FaultLogMessage, c.want)
		})
	}
}
