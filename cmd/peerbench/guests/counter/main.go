// Counter is the store workload as an ordinary Thwonk plugin.
package main

import "github.com/thwonk-host/thwonk/sdk/plugin"

func init() {
	plugin.Declare(plugin.Info{Schema: Schema})

	OnAdd(plugin.Handle, func(tx *plugin.Tx, _ Add) error {
		tally := MyTally(tx)
		tally.SetN(tally.N() + 1)
		tx.Reply(Total{N: tally.N()})
		return nil
	})
}

func main() {}
