// Mod changes the arena's rules with nothing of the arena but its .wasm. The
// package that it imports was made by:
//
//	thwonk gen --from arena.wasm arena
package main

import (
	"github.com/thwonk-host/thwonk/examples/mod/arena"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// wanted is the streak that puts a price on a fighter's head.
const wanted = 3

func init() {
	plugin.Declare(plugin.Info{Name: "mod", Version: "1.0"})

	// A guard runs before the arena sees the message, and may change it.
	arena.OnDamage(plugin.Guard, func(tx *plugin.Tx, hit arena.Damage) error {
		hit.Amount *= 2
		tx.Rewrite(hit)
		return nil
	})

	// An observer hears only of kills that took place.
	arena.OnKill(plugin.Observe, func(tx *plugin.Tx, kill arena.Kill) error {
		if kill.Ended >= wanted && kill.Killer != kill.Victim {
			tx.Emit(arena.Award{Account: kill.Killer, Points: kill.Ended, Reason: "bounty"})
		}
		return nil
	})
}

// A plugin's main never runs.
func main() {}
