package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// quickRound is the settings for a round that bots finish within seconds.
const quickRound = "width = 500\nheight = 400\npillars = 2\nhealth = 40\nscore_limit = 3\nrespawn_seconds = 0.1\nsafe_seconds = 0\n"

// playRound has bots play a round over UDP, and returns its first kill.
func playRound(t *testing.T, server *host.Host) arenatypes.Kill {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var bots sync.WaitGroup
	defer bots.Wait()
	defer cancel()

	var first arenatypes.Kill
	kills := map[string]int32{}
	over := make(chan error, 1)
	watch := func(c *client.Client) {
		client.On(c, func(m arenatypes.Kill) {
			if len(kills) == 0 {
				first = m
			}
			kills[m.Killer]++
		})
		client.On(c, func(m arenatypes.RoundOver) {
			if m.Score < 3 || m.Winner != "" && kills[m.Winner] != m.Score {
				over <- fmt.Errorf("the result is %+v after the kills %v", m, kills)
			}
			close(over)
			c.Close()
		})
	}
	for i := range uint64(6) {
		c := hosttest.Dial(t, server, fmt.Sprint("bot", i), watch)
		watch = nil
		bots.Go(func() { _ = bot.Play(ctx, c, i) })
	}
	select {
	case err := <-over:
		if err != nil {
			t.Fatal(err)
		}
	case <-ctx.Done():
		t.Fatal("no bot reached the score limit")
	}
	return first
}

func TestAMatchOfBotsReplays(t *testing.T) {
	folder, path := t.TempDir(), filepath.Join(t.TempDir(), "match.rec")
	hosttest.Install(t, folder, ".", "arena", quickRound)
	server := hosttest.Start(t, host.Config{Plugins: folder, Listen: ":0", Record: path})
	first := playRound(t, server)
	server.Close()
	recording := read(t, path)
	all, firstKill := countInputs(t, recording)

	inputs, difference, err := host.Replay(bytes.NewReader(recording), host.ReplayConfig{})
	if err != nil || difference != nil || inputs != all {
		t.Fatalf("the replay ran %d of %d inputs, and gave %+v, %v", inputs, all, difference, err)
	}

	// A replay has one goroutine, and the race detector makes each compilation take many seconds.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return
	}

	// Neither change can show before someone is killed.
	differs := func(plugin string) *host.Difference {
		t.Helper()
		inputs, difference, err := host.Replay(bytes.NewReader(recording), host.ReplayConfig{Plugins: []string{plugin}})
		if err != nil || difference == nil || inputs != firstKill || !strings.HasPrefix(difference.Message, "thwonk.Tick ") {
			t.Fatalf("the replay stopped at input %d with %+v, %v; want the tick of the first kill, input %d", inputs, difference, err, firstKill)
		}
		return difference
	}

	slower := differs(hosttest.Install(t, t.TempDir(), ".", "arena", strings.Replace(quickRound, "respawn_seconds = 0.1", "respawn_seconds = 5", 1)))
	if now := slower.Time.UnixMilli(); !strings.HasSuffix(slower.Recorded, fmt.Sprint(" next_spawn to ", now+100)) ||
		!strings.HasSuffix(slower.Replayed, fmt.Sprint(" next_spawn to ", now+5000)) {
		t.Errorf("a longer wait after a death gave %+v", slower)
	}

	richer := differs(buildEdited(t, "combat.go", "Points: 1,", "Points: 2,"))
	const award = `arena emits arena.Award {"account":%q,"points":%d,"reason":"kill"}`
	if richer.Recorded != fmt.Sprintf(award, first.Killer, 1) || richer.Replayed != fmt.Sprintf(award, first.Killer, 2) {
		t.Errorf("two points for %+v gave %+v", first, richer)
	}
}

// countInputs returns how many inputs a recording has, and which led to its first kill.
func countInputs(t *testing.T, recording []byte) (all, firstKill int) {
	for line := range bytes.Lines(recording) {
		var entry struct{ Cascade *struct{ Effects []string } }
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatal(err)
		}
		if entry.Cascade == nil {
			continue
		}
		all++
		if firstKill == 0 && slices.ContainsFunc(entry.Cascade.Effects, func(effect string) bool { return strings.Contains(effect, " arena.Kill ") }) {
			firstKill = all
		}
	}
	return all, firstKill
}

// buildEdited builds the arena as if one of its files had been edited.
func buildEdited(t *testing.T, file, before, after string) string {
	folder := t.TempDir()
	edited, overlay, wasm := filepath.Join(folder, file), filepath.Join(folder, "overlay.json"), filepath.Join(folder, "arena.wasm")
	if err := errors.Join(
		os.WriteFile(edited, bytes.Replace(read(t, file), []byte(before), []byte(after), 1), 0o600),
		os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace":{%q:%q}}`, file, edited), 0o600),
		gen.Build(".", wasm, "-overlay", overlay),
	); err != nil {
		t.Fatal(err)
	}
	return wasm
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
