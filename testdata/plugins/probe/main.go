// Probe is a plugin that lets a client try the host's promises.
package main

import (
	"errors"
	"os"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// version is set with -ldflags "-X main.version=2".
var version = "1"

func init() {
	plugin.Declare(plugin.Info{Schema: Schema, Version: version})

	OnPing(plugin.Handle, func(tx *plugin.Tx, ping Ping) error {
		tx.Reply(count(tx, 1, ping.N, ping.Text))
		return nil
	})
	OnLater(plugin.Handle, func(tx *plugin.Tx, later Later) error {
		tx.After(time.Duration(later.Ms)*time.Millisecond, Due{N: later.N})
		return nil
	})
	OnDue(plugin.Handle, func(tx *plugin.Tx, due Due) error {
		tx.Send(tx.Account(), count(tx, 1, due.N, ""))
		return nil
	})
	OnPut(plugin.Handle, func(tx *plugin.Tx, put Put) error {
		thing := EnsureThing(tx, put.Key)
		thing.SetOwner(tx.Account())
		thing.SetX(put.X)
		thing.SetSecret(put.Secret)
		return nil
	})
	OnDrop(plugin.Handle, func(tx *plugin.Tx, drop Drop) error {
		if thing, ok := FindThing(tx, drop.Key); ok {
			thing.Destroy()
		}
		return nil
	})
	OnEarn(plugin.Handle, func(tx *plugin.Tx, _ Earn) error {
		wallet := MyWallet(tx)
		wallet.SetTotal(wallet.Total() + 1)
		tx.Reply(Earned{Total: wallet.Total()})
		return nil
	})
	OnFail(plugin.Handle, func(tx *plugin.Tx, fail Fail) error {
		tx.Reply(count(tx, 1000, 0, ""))
		// A query hands the host these effects, so it has something to undo.
		EnsureCounter(tx)
		return failBy(fail.How)
	})
}

func count(tx *plugin.Tx, add, n int64, text string) Pong {
	counter := EnsureCounter(tx)
	counter.SetCount(counter.Count() + add)
	return Pong{N: n, Text: text, Count: counter.Count(), Version: version}
}

var (
	hoard [][]byte
	turns uint64
)

func failBy(how Failure) error {
	switch how {
	case FailurePanic:
		panic("probe was told to panic")
	case FailureExit:
		os.Exit(3)
	case FailureSpin:
		for {
			turns++
		}
	case FailureRecurse:
		turns = descend(turns + 1)
	case FailureHog:
		for {
			hoard = append(hoard, make([]byte, 4<<20))
		}
	case FailureSleep:
		time.Sleep(time.Hour)
		return nil
	}
	return errors.New("probe was told to fail")
}

func descend(depth uint64) uint64 {
	if depth == 0 {
		return 0
	}
	return descend(depth+1) + 1
}

func main() {}
