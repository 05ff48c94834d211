// Subject is the plugin on which package plugintest is tested.
package main

import (
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// inMemory is the mistake that a reload must expose.
var inMemory, bonus int32

func init() {
	plugin.Declare(plugin.Info{Schema: Schema})
	OnSettings(func(s Settings) error {
		if bonus = s.Bonus; bonus < 0 {
			return errors.New("the bonus is negative")
		}
		return nil
	})
	OnEarn(plugin.Handle, func(tx *plugin.Tx, earn Earn) error {
		if earn.Coins <= 0 {
			return errors.New("earn something")
		}
		purse, tally, coins := MyPurse(tx), EnsureTally(tx), earn.Coins+bonus
		purse.SetCoins(purse.Coins() + coins)
		tally.SetCoins(tally.Coins() + coins)
		inMemory += coins
		tx.Reply(Earned{Stored: purse.Coins(), InRoom: tally.Coins(), InMemory: inMemory})
		return nil
	})
	OnWind(plugin.Handle, func(tx *plugin.Tx, wind Wind) error {
		tx.After(time.Duration(wind.Seconds)*time.Second, Ring{})
		return nil
	})
	OnRing(plugin.Handle, func(tx *plugin.Tx, _ Ring) error {
		tx.Broadcast(Rang{At: tx.Now().UnixNano()})
		return nil
	})
	plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, _ plugin.Tick) error {
		tally := EnsureTally(tx)
		tally.SetTicks(tally.Ticks() + 1)
		return nil
	})
	OnSpin(plugin.Handle, func(tx *plugin.Tx, spin Spin) error {
		tx.After(0, spin)
		return nil
	})
	OnCrash(plugin.Handle, func(*plugin.Tx, Crash) error { panic("ouch") })
	OnQuit(plugin.Handle, func(tx *plugin.Tx, _ Quit) error {
		tx.Kick(tx.Account(), "asked to")
		return nil
	})
}

func main() {}
