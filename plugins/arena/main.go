// Arena is a top-down shooter. Every spawn, hit, kill, pickup and point is a
// message, so other plugins can watch, change or stop it. docs/bundled.md
// lists them.
package main

import (
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

var settings arenatypes.Settings

func init() {
	plugin.Declare(plugin.Info{Schema: arenatypes.Schema, Version: "1.0"})
	arenatypes.OnSettings(func(s arenatypes.Settings) error {
		settings = s
		return nil
	})

	plugin.OnJoin(plugin.Handle, join)
	plugin.OnLeave(plugin.Handle, leave)
	plugin.OnLoad(plugin.Handle, load)
	plugin.OnTick(plugin.Handle, tick)
	arenatypes.OnSteer(plugin.Handle, steer)
	arenatypes.OnSpawn(plugin.Handle, spawn)
	arenatypes.OnDamage(plugin.Handle, damage)
	arenatypes.OnKill(plugin.Handle, kill)
	arenatypes.OnCollect(plugin.Handle, collect)
	arenatypes.OnAward(plugin.Handle, award)
}

// later returns the time, as objects hold it, some seconds from now.
func later(tx *plugin.Tx, seconds float32) int64 {
	return tx.Now().UnixMilli() + int64(seconds*1000)
}

// A plugin's main never runs.
func main() {}
