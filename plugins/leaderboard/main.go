// Leaderboard ranks accounts across all rooms by the messages of any game,
// which its settings name. docs/bundled.md lists its messages and settings.
package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	types "github.com/thwonk-host/thwonk/plugins/leaderboard/leaderboardtypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// board is one board's settings.
type board struct {
	types.Board
	zone *time.Location
}

// boards holds them by name.
type boards map[string]board

func init() {
	plugin.Declare(plugin.Info{Schema: types.Schema, Version: "1.0"})
	types.OnSettings(configure)
	plugin.OnLoad(plugin.Handle, forgetQuestions)
}

func configure(s types.Settings) error {
	zone, err := time.LoadLocation(s.TimeZone)
	if err != nil {
		return fmt.Errorf("time_zone: %q is not known: give a name such as Europe/Paris", s.TimeZone)
	}
	all := boards{}
	for i, settings := range s.Board {
		b := board{settings, zone}
		if err := all.add(b); err != nil {
			return fmt.Errorf("board[%d] %q: %w", i, b.Name, err)
		}
	}
	types.OnTop(plugin.Handle, all.top)
	types.OnEntryFound(all.found)
	return nil
}

func (all boards) add(b board) error {
	_, taken := all[b.Name]
	switch {
	case b.Name == "" || strings.Contains(b.Name, "/"):
		return errors.New("give it a name, with no slash")
	case taken:
		return errors.New("another board has that name")
	case !strings.Contains(b.Message, "."):
		return errors.New(`give it a message's qualified name, as in message = "arena.Kill"`)
	case b.Keep != types.KeepSum && b.Value == "":
		return fmt.Errorf("name the field whose %v value it keeps, as value", b.Keep)
	}
	if len(b.Periods) == 0 {
		b.Periods = []types.Period{types.PeriodEver}
	}
	slices.Sort(b.Periods)
	b.Periods = slices.Compact(b.Periods)
	all[b.Name] = b

	setting := fmt.Sprintf("board %q", b.Name)
	fields := slices.DeleteFunc([]plugin.Requirement{
		{Field: b.Account, Kind: "account", For: setting},
		{Field: b.Value, Kind: "number", For: setting},
		{Field: b.Unless, Kind: "account", For: setting},
	}, func(r plugin.Requirement) bool { return r.Field == "" })
	plugin.On(b.Message, plugin.Observe, b.count, plugin.Name("board "+b.Name), plugin.At(b.Account),
		plugin.Require(append(fields, plugin.Requirement{Kind: "message", For: setting})...))
	return nil
}

// A plugin's main never runs.
func main() {}
