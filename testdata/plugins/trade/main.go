// Trade is a plugin whose totals must add up however its server ends.
package main

import (
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func init() {
	plugin.Declare(plugin.Info{Schema: Schema, Version: "1"})

	OnLook(plugin.Handle, request(func(*plugin.Tx, Purse, Look) {}))
	OnEarn(plugin.Handle, request(func(tx *plugin.Tx, purse Purse, _ Earn) {
		purse.SetCoins(purse.Coins() + 1)
		tx.Emit(Minted{})
	}))
	OnPay(plugin.Handle, request(func(tx *plugin.Tx, purse Purse, pay Pay) {
		purse.SetPaid(purse.Paid() + 1)
		tx.EmitTo(pay.Who, Credit{Number: purse.Paid()})
	}))
	OnStock(plugin.Handle, request(func(tx *plugin.Tx, _ Purse, stock Stock) { addGem(tx, stock.Serial) }))
	OnGive(plugin.Handle, request(give))
	OnWalk(plugin.Handle, request(func(_ *plugin.Tx, purse Purse, _ Walk) { purse.SetSteps(purse.Steps() + 1) }))
	OnLater(plugin.Handle, request(func(tx *plugin.Tx, _ Purse, later Later) {
		tx.After(time.Duration(later.Ms)*time.Millisecond, Ring{})
	}))

	OnCredit(plugin.Handle, func(tx *plugin.Tx, credit Credit) error {
		purse := MyPurse(tx)
		if purse.SetReceived(purse.Received() + 1); purse.Received() != credit.Number {
			purse.SetMisordered(purse.Misordered() + 1)
		}
		return nil
	})
	OnPackage(plugin.Handle, func(tx *plugin.Tx, p Package) error {
		addGem(tx, p.Serial)
		return nil
	})
	OnMinted(plugin.Handle, counting[Minted](Mint.Minted, Mint.SetMinted))
	OnRing(plugin.Handle, counting[Ring](Mint.Rung, Mint.SetRung))
	OnClosed(plugin.Handle, counting[Closed](Mint.Closures, Mint.SetClosures))
	plugin.OnUnload(plugin.Handle, func(tx *plugin.Tx, _ plugin.Unload) error {
		if tx.Room() == "shop" {
			mint := EnsureMint(tx)
			mint.SetClosures(mint.Closures() + 1)
			tx.EmitIn("main", Closed{})
		}
		return nil
	})
}

// request makes a handler that acts, and replies with all the totals.
func request[M any](act func(*plugin.Tx, Purse, M)) func(*plugin.Tx, M) error {
	return func(tx *plugin.Tx, m M) error {
		purse := MyPurse(tx)
		act(tx, purse, m)
		totals := Totals{
			Coins: purse.Coins(), Paid: purse.Paid(), Received: purse.Received(),
			Misordered: purse.Misordered(), Given: purse.Given(), Steps: purse.Steps(),
		}
		for _, gem := range purse.Gems() {
			totals.Gems = append(totals.Gems, gem.Serial())
		}
		if mint, ok := FindMint(tx); ok {
			totals.Minted, totals.Rung, totals.Closures = mint.Minted(), mint.Rung(), mint.Closures()
		}
		tx.Reply(totals)
		return nil
	}
}

func counting[M any](get func(Mint) int64, set func(Mint, int64)) func(*plugin.Tx, M) error {
	return func(tx *plugin.Tx, _ M) error {
		mint := EnsureMint(tx)
		set(mint, get(mint)+1)
		return nil
	}
}

func addGem(tx *plugin.Tx, serial int64) {
	gem := NewGem(tx, "")
	gem.SetSerial(serial)
	MyPurse(tx).AddToGems(gem)
}

func give(tx *plugin.Tx, purse Purse, give Give) {
	gems := purse.Gems()
	if len(gems) == 0 {
		return
	}
	purse.SetGiven(purse.Given() + 1)
	if slices.Contains(tx.Players(), give.Who) {
		EnsurePurse(tx, give.Who).AddToGems(gems[0])
		return
	}
	tx.EmitTo(give.Who, Package{Serial: gems[0].Serial()})
	gems[0].Destroy()
}

func main() {}
