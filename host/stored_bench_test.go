package host_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// BenchmarkManyStored has a room of many stored objects, and an account whose
// stored list has half as many members.
func BenchmarkManyStored(b *testing.B) {
	for _, objects := range []int{10_000, 100_000} {
		var next func(*plugin.Tx)
		p := plugin.New(plugin.Info{Schema: bank.Schema})
		bank.OnDo(plugin.Handle, func(tx *plugin.Tx, _ bank.Do) error {
			next(tx)
			tx.Reply(bank.Done{})
			return nil
		}, plugin.In(p))
		r := &hosttest.Rig{TB: b, Plugin: "bank", Config: host.Config{
			Data: b.TempDir(), Native: []abi.Program{p}, Limits: host.Limits{DeadlineMS: 60_000}, Log: slog.New(slog.DiscardHandler),
		}}
		inRoom := func(run func(*plugin.Tx)) {
			next = run
			_, err := r.Emit(b.Context(), "vaults", host.Encode(bank.Do{}))
			r.Must(err)
		}
		addGems := func(n int) {
			next = func(tx *plugin.Tx) {
				purse := bank.MyPurse(tx)
				for range n {
					purse.AddToGems(bank.NewGem(tx, ""))
				}
			}
			_, err := r.EmitTo(b.Context(), "ann", host.Encode(bank.Do{}))
			r.Must(err)
		}
		r.Must(r.Open(""))
		inRoom(func(tx *plugin.Tx) {
			for range objects {
				bank.NewVault(tx)
			}
		})
		addGems(objects / 2)
		b.Run(fmt.Sprint("link", objects/2), func(b *testing.B) {
			for b.Loop() {
				addGems(1)
			}
		})
		b.Run(fmt.Sprint("restartAndOpen", objects), func(b *testing.B) {
			for b.Loop() {
				r.Must(r.Open(""))
				inRoom(func(tx *plugin.Tx) { bank.EnsureVault(tx) })
			}
		})
	}
}
