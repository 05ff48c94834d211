//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/internal/natstest"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

const (
	courierFolder = "../../testdata/plugins/courier"
	// Each tierStep posts, to or from an account, unlock one of tierCount tiers.
	tierStep, tierCount = 15, 32
)

var gameFolders = []string{courierFolder, "../../plugins/arena", "../../plugins/achievements", "../../plugins/chat", "../../plugins/leaderboard"}

// farm is three nodes, each a process of its own. Its site is the first of them.
type farm struct {
	*site
	nats  *natstest.Server
	nodes []*site
}

// newFarm starts none of its nodes.
func newFarm(t *testing.T, tickRate int, folders ...string) *farm {
	f := &farm{nats: natstest.Start(t), site: onPostgres(t, newEmptySite)}
	for _, folder := range folders {
		name := filepath.Base(folder)
		f.must(gen.Build(folder, filepath.Join(f.plugins, name+".wasm")))
		if text := gameSettings(name); text != "" {
			f.must(os.WriteFile(filepath.Join(f.plugins, name+".toml"), []byte(text), 0o600))
		}
	}
	f.nodes = []*site{f.site, newEmptySite(t), newEmptySite(t)}
	compiled := filepath.Join(f.dir, "compiled")
	f.must(os.Mkdir(compiled, 0o700))
	for i, n := range f.nodes {
		if n.postgres, n.flags = f.postgres, []string{"--nats", f.nats.URL}; i > 0 {
			f.must(os.CopyFS(n.plugins, os.DirFS(f.plugins)))
		}
		// A call that a pause interrupts is not the plugin's fault.
		settings := fmt.Sprintf("tick_rate = %d\n[cluster]\nname = '%d'\n[limits]\ndeadline_ms = 60000\nstart_deadline_ms = 60000", tickRate, i)
		f.must(errors.Join(
			os.WriteFile(filepath.Join(n.dir, settingsFile), []byte(settings), 0o600),
			os.Mkdir(n.data, 0o700), os.Symlink(compiled, filepath.Join(n.data, "cache")),
		))
	}
	return f
}

func gameSettings(plugin string) string {
	var tiers []string
	for i := range tierCount {
		tiers = append(tiers, fmt.Sprintf("{goal = %d}", (i+1)*tierStep))
	}
	return strings.ReplaceAll(map[string]string{
		"arena": "width = 500\nheight = 500\npillars = 0\nsafe_seconds = 0\nrespawn_seconds = 0.5",
		"chat":  "burst = 1000\nlines_per_minute = 60000",
		"achievements": `achievement.sender = {on = 'courier.Post', tiers = [TIERS]}
			achievement.payee = {on = 'courier.Post', account = 'payee', tiers = [TIERS]}
			achievement.hits = {on = 'arena.Damage', account = 'attacker', tiers = [{goal = 1}, {goal = 5}, {goal = 20}, {goal = 50}]}
			achievement.kills = {on = 'arena.Kill', account = 'killer', tiers = [{goal = 1}, {goal = 3}, {goal = 10}]}`,
		"leaderboard": `board = [{name = 'paid', message = 'courier.Post', account = 'payee'},
			{name = 'unlocks', message = 'achievements.Unlocked', account = 'account'}, {name = 'kills', message = 'arena.Kill', account = 'killer'}]`,
	}[plugin], "TIERS", strings.Join(tiers, ", "))
}

func (f *farm) startAll() {
	for _, n := range f.nodes {
		n.start()
	}
}

// ownerOf waits until a room has a node that serves.
func (f *farm) ownerOf(room string) *site {
	var node int64
	f.await("an owner of "+room, func() bool {
		node = f.number(`SELECT coalesce(max((report::json->>'name')::int), -1) FROM thwonk_owners JOIN thwonk_leases USING (node)
			WHERE expires > now() AND room = '` + room + "'")
		return node >= 0
	})
	return f.nodes[node]
}

// besides returns another node than those.
func (f *farm) besides(nodes ...*site) *site {
	return f.nodes[slices.IndexFunc(f.nodes, func(n *site) bool { return !slices.Contains(nodes, n) })]
}

// tally is a courier.Totals.
type tally struct{ Posts, Comings, Life, Disorder, Gaps, Murmurs, Crates int64 }

// ask repeats a request until it is answered, as a game does that gives it a key.
func ask(ctx context.Context, c *client.Client, request, fields string, options ...client.SendOption) (got tally, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		reply, err := c.CallJSON(ctx, request, []byte("{"+fields+"}"), options...)
		if err == nil {
			return got, json.Unmarshal(reply, &got)
		}
		if _, refused := errors.AsType[*client.RefusedError](err); !refused || ctx.Err() != nil {
			return got, fmt.Errorf("%s of %s: %w", request, c.Account(), err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (f *farm) ask(c *client.Client, request, fields string) tally {
	f.Helper()
	got, err := ask(f.Context(), c, request, fields)
	f.must(err)
	return got
}
