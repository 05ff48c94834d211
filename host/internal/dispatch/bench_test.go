package dispatch_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// counting runs use on a worker, with a function that has a native plugin add
// to an object.
func counting(t testing.TB, use func(submit func())) {
	g, in := newGame()
	game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
		item := game.EnsureItem(tx, do.What)
		item.SetCount(item.Count() + 1)
		tx.Reply(game.Secret{})
		return nil
	}, in)
	engine, err := dispatch.New(dispatch.Config{Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{engine: engine, plugins: map[abi.Program]*dispatch.Plugin{}}
	defer r.engine.Close()
	build, err := r.link(g)
	if err == nil {
		_, err = r.engine.Install(build)
	}
	if err != nil {
		t.Fatal(err)
	}
	room, _ := r.engine.FindSeat(t.Context(), dispatch.MainRoom, "")
	c := &countingClient{joined: make(chan *dispatch.Player, 1)}
	room.Join("ann", c)
	player, do := <-c.joined, game.Do{What: "sword"}
	id, payload, sent := do.TypeInfo().ID, registry.Compact(nil, do.AppendMsgpack(nil)), 0
	_ = room.Worker().Do(func() {
		use(func() {
			if err := player.Submit(id, payload, 0); err == nil {
				sent++
			}
		})
	})
	if sent == 0 || c.delivered != sent {
		t.Errorf("%d messages had %d replies", sent, c.delivered)
	}
}

type countingClient struct {
	joined    chan *dispatch.Player
	delivered int
}

func (c *countingClient) Joined(p *dispatch.Player)        { c.joined <- p }
func (c *countingClient) Deliver(*dispatch.Output)         { c.delivered++ }
func (*countingClient) Move(*dispatch.Room)                {}
func (*countingClient) Dismiss(dispatch.Dismissal, string) {}

func TestAMessageAllocatesNothing(t *testing.T) {
	counting(t, func(submit func()) {
		if allocs := testing.AllocsPerRun(1000, submit); allocs > 0 {
			t.Errorf("a message makes %v allocations", allocs)
		}
	})
}

func BenchmarkNativeMessage(b *testing.B) {
	counting(b, func(submit func()) {
		b.ResetTimer()
		for range b.N {
			submit()
		}
	})
}
