package main

import (
	"fmt"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// judgeRoom decides every first, since one match's messages may come by way
	// of any room or account.
	judgeRoom = "achievements"
	// keptWins is how many firsts are remembered.
	keptWins = 50_000
)

func judge(tx *plugin.Tx, claim Claim) error {
	contest := fmt.Sprintf("%s %x", claim.Hit.Rule, claim.Hit.Match)
	won, taken := FindWon(tx, contest)
	if taken && claim.Hit.Reset {
		won.Destroy()
	}
	if taken || claim.Hit.Reset {
		return nil
	}
	judge := EnsureJudge(tx)
	judge.SetWins(judge.Wins() + 1)
	NewWon(tx, contest).SetNumber(judge.Wins())
	for _, oldest := range WonNumberBetween(tx, 0, judge.Wins()-keptWins, 1) {
		oldest.Destroy()
	}
	// Firsts add up from one match to the next.
	claim.Hit.Match = 0
	tx.EmitTo(claim.Account, Credit{Hits: []Hit{claim.Hit}})
	return nil
}
