package gateway_test

import (
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// Once a flush is due, a room saves up its changes. In these tests the first change of a call makes one due.

func TestAnActionGoesToThoseWhoAreNearAfterItsCall(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	moos := make(chan int64, 4)
	bob := f.enterWith("bob", func(c *client.Client) {
		client.OnAction(c, func(_ client.Object, m farm.Moo) { moos <- m.N })
	})
	bob.run(func(tx *plugin.Tx) {
		placeDog(tx, "bob", 0)
		placeDog(tx, "stray", 1000)
	})
	for n, x := range []float32{10, 1000, 10} {
		bob.run(func(tx *plugin.Tx) {
			farm.NewCow(tx, int64(n))
			stray := farm.EnsureDog(tx, "stray")
			stray.SetAt(abi.Vec2{X: x})
			tx.Act(stray.Ref(), farm.Moo{N: int64(n)})
		})
		bob.synced()
	}
	wantNext(t, moos, 0)
	wantNext(t, moos, 2)
}

func TestAReplyFollowsChangesThatWereSavedUp(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	ann := f.enterWith("ann", nil)
	// The second is more than are saved up, and more than a reply waits for one by one.
	for _, count := range []int64{20, 3000} {
		ann.run(func(tx *plugin.Tx) {
			for tag := range count {
				farm.EnsureCow(tx, tag)
			}
		})
		ann.synced()
		ann.run(func(tx *plugin.Tx) {
			for tag := range count {
				c := farm.EnsureCow(tx, tag)
				c.SetWeight(count)
				c.SetBrand(strings.Repeat("x", int(10_000/count)))
			}
		})
		for _, c := range client.All[farm.CowFields](ann.Mirror()) {
			if c.Fields.Weight != count {
				t.Fatalf("after the reply, cow %d of %d weighs %d", c.Fields.Tag, count, c.Fields.Weight)
			}
		}
	}
}

func TestChangesThatWereSavedUpOutlastAReload(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{}), steered: make(chan struct{}, 1)}
	f.install(f.plugin())
	ann := f.enterWith("ann", nil)
	ann.run(func(tx *plugin.Tx) { placeDog(tx, "ann", 0) })
	const lastField = `<field name="speed" type="vec2" precision="0.01"/>`
	fields := lastField
	for round := range 8 {
		fields += `<field name="f` + string(rune('a'+round)) + `" type="int"/>`
		p := f.plugin(lastField, fields)
		speed := abi.Vec2{X: float32(round)}
		for speed.Y = 1; speed.Y <= 3; speed.Y++ {
			f.must(ann.Send(farm.Steer{Speed: speed}))
			next(t, f.steered)
		}
		f.install(p)
		if dogs := client.All[farm.DogFields](ann.synced()); len(dogs) != 1 || dogs[0].Fields.Speed != (abi.Vec2{X: speed.X, Y: 3}) {
			t.Fatalf("round %d: ann sees %+v", round, dogs)
		}
	}
}

func TestChangesThatWereSavedUpArriveUnasked(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann, bob := f.enterWith("ann", nil), f.enterWith("bob", nil)
	ann.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1) })
	// A reply would have the room catch up, so the change follows in a message of its own.
	ann.run(func(tx *plugin.Tx) {
		tx.After(0, f.job(func(tx *plugin.Tx) {
			farm.NewCow(tx, 2)
			farm.EnsureCow(tx, 1).SetWeight(7)
		}))
	})
	f.eventually("bob sees the weight", func() bool {
		cows := client.All[farm.CowFields](bob.Mirror())
		return len(cows) == 2 && cows[0].Fields.Weight == 7
	})
}
