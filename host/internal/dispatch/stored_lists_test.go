package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// The store is told only which part of a list has changed.
func TestAStoredListOutlastsRandomChanges(t *testing.T) {
	withBank(t, func(v *vault) {
		random := rand.New(rand.NewPCG(1, 0))
		var gems []abi.Ref
		v.actions["change"] = func(tx *plugin.Tx, _ string) int64 {
			purse := bank.MyPurse(tx)
			for range random.IntN(4) {
				if len(gems) == 0 || random.IntN(4) == 0 {
					gems = append(gems, bank.NewGem(tx, "").Ref())
				}
				gem, ok := bank.GetGem(tx, gems[random.IntN(len(gems))])
				switch n := random.IntN(10); {
				case !ok || n < 2:
					purse.SetCoins(purse.Coins() + 1)
				case n < 7:
					purse.AddToGems(gem)
				case n < 9:
					purse.RemoveFromGems(gem)
				default:
					gem.Destroy()
				}
			}
			if random.IntN(8) == 0 {
				bank.NewGem(tx, "stranger") // a fault, which rolls back
			}
			return 0
		}
		var list string
		v.actions["look"] = func(tx *plugin.Tx, _ string) int64 {
			// A search would leave out a member that is listed and gone.
			list = fmt.Sprint(tx.Describe(bank.MyPurse(tx).Ref())["gems"])
			return 0
		}
		for round := range 12 {
			ann := v.join("ann", "main")
			before := list
			if ann.send(bank.Do{What: "look"}); round > 0 && list != before {
				t.Fatalf("round %d: stored %s, loaded %s", round, before, list)
			}
			// Without a wait between them, several fall into one commit.
			for i := range 30 {
				if ann.send(bank.Do{What: "change"}); i%(round+1) == 0 {
					v.take()
				}
			}
			ann.send(bank.Do{What: "look"})
			v.restart()
		}
		if strings.Count(list, " ") < 10 {
			t.Errorf("the list is only %s", list)
		}
	})
}
