//go:build linux

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

//go:embed arena_achievements.toml
var arenaAchievements []byte

func init() { children["arena-server"] = runArenaServer }

func buildArena(plugins string) error {
	if err := errors.Join(os.Mkdir(plugins, 0o755), os.WriteFile(filepath.Join(plugins, "achievements.toml"), arenaAchievements, 0o644)); err != nil {
		return err
	}
	for _, name := range []string{"arena", "achievements"} {
		if err := gen.Build(sourcePath("..", "..", "plugins", name), filepath.Join(plugins, name+".wasm")); err != nil {
			return err
		}
	}
	return nil
}

// startThwonkMatch starts a server with a new store.
func startThwonkMatch(dir, plugins string) (*match, error) {
	self, selfErr := os.Executable()
	data, err := os.MkdirTemp(dir, "data")
	if err := errors.Join(selfErr, err); err != nil {
		return nil, err
	}
	return startMatch([]string{self, "arena-server", plugins, data}, []string{self, "arena-bots"})
}

func runArenaServer(args []string) error {
	server, err := host.New(host.Config{Plugins: args[0], Data: args[1], Listen: ":0", Log: quietLog()})
	if err != nil {
		return err
	}
	defer server.Close()
	hello := arenaHello{URL: server.Info().URL}
	for i := range slices.Max(steps) * arenaRoomSize {
		token, err := server.Token(fmt.Sprintf("room%d-bot%d", i/arenaRoomSize, i%arenaRoomSize), time.Hour)
		if err != nil {
			return err
		}
		hello.Tokens = append(hello.Tokens, token)
	}
	if err := json.NewEncoder(os.Stdout).Encode(hello); err != nil {
		return err
	}
	before, ticks := &host.Stats{}, 0.0
	return answer(func(any) serverCounts {
		used := processTime()
		stats, statsErr := server.Stats(context.Background())
		plugins, err := server.PluginReports(context.Background())
		fatal(errors.Join(statsErr, err))
		if stats.Faults > 0 {
			fatal(fmt.Errorf("the plugins had %d faults", stats.Faults))
		}
		// One core has one worker, and each of its ticks is one for every room.
		delays := stats.TickDelays.Since(&before.TickDelays)
		before, ticks = stats, ticks+float64(delays.Count())*float64(stats.Players)/arenaRoomSize
		return serverCounts{
			Microseconds: float64(used.Microseconds()), Inputs: steers(plugins), Ticks: ticks, P99MS: delays.Quantile(0.99).Seconds() * 1000,
		}
	})
}

func steers(plugins []host.PluginReport) (count float64) {
	for _, plugin := range plugins {
		for _, listener := range plugin.Listeners {
			if listener.Type == "arena.Steer" {
				count += float64(listener.Calls)
			}
		}
	}
	return count
}
