package gateway_test

import (
	"math"
	"slices"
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

// inOnePass runs jobs as calls of their own, with no reply or flush between them, once a flush is due.
func (p *farmer) inOnePass(jobs ...func(*plugin.Tx)) {
	p.rig.Helper()
	done := make(chan bool, 1)
	p.run(func(tx *plugin.Tx) {
		tx.After(0, p.farm.job(func(tx *plugin.Tx) { farm.NewCow(tx, -1) }))
		for _, job := range jobs {
			tx.After(0, p.farm.job(job))
		}
		tx.After(0, p.farm.job(func(*plugin.Tx) { done <- true }))
	})
	next(p.rig, done)
}

func TestAViewpointStaysWhereItsObjectLastWas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		owner string
		part  func(*plugin.Tx, farm.Dog)
	}{
		"destroyed":  {"bob", func(_ *plugin.Tx, dog farm.Dog) { dog.Destroy() }},
		"given away": {"bob", func(_ *plugin.Tx, dog farm.Dog) { dog.SetOwner("ann") }},
		"unfollowed": {"ann", func(tx *plugin.Tx, _ farm.Dog) { tx.Follow("bob", 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bob := start(t, gateway.Config{}).farm().enterWith("bob", nil)
			bob.run(func(tx *plugin.Tx) {
				placeDog(tx, "stray", 1010)
				if dog := placeDog(tx, c.owner, 0); c.owner != "bob" {
					tx.Follow("bob", dog.Ref())
				}
			})
			bob.inOnePass(
				func(tx *plugin.Tx) { farm.EnsureDog(tx, c.owner).SetAt(abi.Vec2{X: 1000}) },
				func(tx *plugin.Tx) { c.part(tx, farm.EnsureDog(tx, c.owner)) },
			)
			dogs := client.All[farm.DogFields](bob.synced())
			if !slices.ContainsFunc(dogs, func(dog client.Typed[farm.DogFields]) bool { return dog.Fields.At.X > 1005 }) {
				t.Errorf("bob sees %d dogs, and not the stray", len(dogs))
			}
		})
	}
}

func TestADyingObjectKeepsItsLastSecretFromItsFormerOwner(t *testing.T) {
	t.Parallel()
	r, s := startBank(t)
	f := &farmRig{rig: r}
	f.install(f.plugin(`name="Well"`, `name="Well" persist="true"`))
	ann := f.enterWith("ann", func(c *client.Client) {
		client.Watch(c, func(_ client.EventKind, o client.Typed[farm.CowFields]) {
			if o.Fields.Price == "for bob" {
				t.Error("ann has seen bob's price")
			}
		})
	})
	ann.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1).SetOwner("ann") })
	s.shown.Store(s.Stored())
	ann.inOnePass(
		func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).SetPrice("for ann") },
		func(tx *plugin.Tx) {
			// The action waits for the store, and keeps the cow in the scene.
			farm.EnsureWell(tx).SetDepth(1)
			c := farm.EnsureCow(tx, 1)
			c.SetOwner("bob")
			c.SetPrice("for bob")
			tx.Act(c.Ref(), farm.Moo{})
			c.Destroy()
		},
	)
	f.eventually("the room is flushed", func() bool { return len(client.All[farm.CowFields](ann.Mirror())) == 2 })
	s.shown.Store(math.MaxUint64)
	r.engine.Wake()
	if left := ann.cows(); len(left) != 1 {
		t.Errorf("%d cows are left", len(left))
	}
}
