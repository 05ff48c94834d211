package gateway_test

import (
	"cmp"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// It reads the heap, so it does not run in parallel.
func TestStateThatWaitsForTheStoreIsBoundedAndStaysHidden(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const bursts, actions = 400, 200
	var annsPurse abi.Ref
	acted := make(chan struct{}, bursts)
	r, s := startBankWith(t, gateway.Config{}, bankScript{"act": func(tx *plugin.Tx, _ string) {
		purse, here := bank.GetPurse(tx, annsPurse)
		for i := 0; here && i < actions; i++ {
			tx.Act(purse.Ref(), bank.Note{Text: strings.Repeat("o", 1000)})
		}
		acted <- struct{}{}
	}, "mark": func(tx *plugin.Tx, _ string) {
		annsPurse = cmp.Or(annsPurse, bank.MyPurse(tx).Ref())
		acted <- struct{}{}
	}})
	ann, bob := r.join("ann", ""), r.join("bob", "")
	coins := func() int64 { return client.All[bank.PurseFields](bob.Mirror())[0].Fields.Coins }
	_, err := client.Call(r.ctx, bob.Client, bank.Do{})
	r.must(err)
	s.shown.Store(s.Stored())
	earn := func(p *player) {
		r.must(p.Send(bank.Do{}))
		r.must(p.Send(bank.Do{What: "mark"}))
		next(t, acted)
	}
	earn(ann)
	earn(bob)
	before := heap()
	for range bursts {
		r.must(bob.Send(bank.Do{What: "act"}))
		next(t, acted)
	}
	earn(bob)
	if grown := heap() - before; grown > 32<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	if time.Sleep(100 * time.Millisecond); coins() != 1 {
		t.Errorf("%d coins show before they are stored", coins())
	}
	s.show(r, math.MaxUint64)
	if r.must(bob.Sync(r.ctx)); coins() != 3 {
		t.Errorf("%d coins show once 3 are stored", coins())
	}
	ann.wantClosed(client.ErrClosed, "too far behind")
}
