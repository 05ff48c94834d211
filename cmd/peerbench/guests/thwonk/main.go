// Thwonk is the dispatch workload as an ordinary Thwonk plugin.
package main

import (
	"github.com/thwonk-host/thwonk/cmd/peerbench/kill"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func init() {
	plugin.Declare(plugin.Info{Schema: Schema})

	OnKill(plugin.Handle, func(tx *plugin.Tx, k Kill) error {
		tally := EnsureTally(tx, k.Killer)
		count := tally.Count() + 1
		if tally.SetCount(count); count%kill.UnlockEvery == 0 {
			tx.Reply(Unlock{Killer: k.Killer, Count: count})
		}
		return nil
	})

	OnAccountKill(plugin.Observe, func(tx *plugin.Tx, k AccountKill) error {
		stats := MyStats(tx)
		count := stats.Count() + 1
		if stats.SetCount(count); count%kill.UnlockEvery == 0 {
			tx.Send(k.Account, Unlock{Killer: k.Killer, Count: count})
		}
		return nil
	}, AccountKillAtAccount)
}

func main() {}
