package host_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// newTeller returns a native plugin, which keeps its recordings small enough to fuzz.
func newTeller() []abi.Program {
	p := plugin.New(plugin.Info{Schema: bank.Schema})
	bank.OnDo(plugin.Handle, func(tx *plugin.Tx, do bank.Do) error {
		purse := bank.MyPurse(tx)
		purse.AddToGems(bank.NewGem(tx, tx.Account()))
		bank.EnsureVault(tx).SetCoins(purse.Coins())
		tx.Emit(bank.Credit{Who: do.Who})
		tx.Reply(bank.Done{N: int64(len(purse.Gems()))})
		return nil
	}, plugin.In(p))
	bank.OnCredit(plugin.Handle, func(tx *plugin.Tx, _ bank.Credit) error {
		purse := bank.MyPurse(tx)
		purse.SetCoins(purse.Coins() + 1)
		tx.Send(tx.Account(), bank.Note{Text: "credited"})
		return nil
	}, plugin.In(p), bank.CreditAtWho)
	return []abi.Program{p}
}

// A recording may come from anywhere, so no content may crash or hang a replay.
func FuzzReplay(f *testing.F) {
	quiet, dir := slog.New(slog.DiscardHandler), f.TempDir()
	path := filepath.Join(dir, "match.rec")
	server, err := host.New(host.Config{Native: newTeller(), Data: dir, Record: path, Workers: 1, Log: quiet})
	if err != nil {
		f.Fatal(err)
	}
	for _, room := range []string{"main", "side"} {
		ada, err := server.Join("ada", room, nil)
		if err == nil {
			err = ada.Send(host.Encode(bank.Do{Who: "bob"}))
		}
		if err != nil {
			f.Fatal(err)
		}
	}
	server.Close()
	recorded, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(recorded)
	f.Fuzz(func(t *testing.T, recording []byte) {
		inputs, difference, err := host.Replay(bytes.NewReader(recording), host.ReplayConfig{Native: newTeller(), Log: quiet})
		if bytes.Equal(recording, recorded) && (inputs < 6 || difference != nil || err != nil) {
			t.Fatalf("the whole recording replayed %d inputs, with %+v and %v", inputs, difference, err)
		}
		if err == nil && difference == nil && inputs == 0 {
			t.Fatal("a recording with nothing in it passed")
		}
	})
}
