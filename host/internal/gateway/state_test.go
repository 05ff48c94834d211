package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/plain"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestAHiddenFieldFollowsTheOwner(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann, bob := f.enter("ann"), f.enter("bob")
	ann.run(func(tx *plugin.Tx) {
		c := farm.NewCow(tx, 1)
		c.SetOwner("ann")
		c.SetPrice("dear")
		c.SetLedger("for no client")
	})
	ann.want(cow("add", 1, `,"price":"dear"`))
	bob.want(cow("add", 1, ""))
	if c := bob.cows()[0]; c.Visible("price") || !c.Visible("tag") || c.Fields.Price != "unknown" || c.Fields.Ledger != "" || c.Fields.Tag != 1 {
		t.Errorf("a stranger has %+v", c.Fields)
	}
	ann.run(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).SetOwner("bob") })
	ann.want(cow("change", 1, ""))
	bob.want(cow("change", 1, `,"price":"dear"`))
	ann.run(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).SetPrice("cheap") })
	bob.want(cow("change", 1, `,"price":"cheap"`))
	ann.run(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).Destroy() })
	ann.want(cow("remove", 1, ""))
	ann.wantNoMore()
}

func TestALateJoinerSeesRelationsAndRefs(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	ann := f.enter("ann")
	ann.run(func(tx *plugin.Tx) {
		one, two := farm.NewCow(tx, 1), farm.NewCow(tx, 2)
		one.SetFriend(two.Ref())
		two.SetFriend(one.Ref())
		one.SetMeals([]int64{4})
		farm.NewBarn(tx, "old").AddToCows(one)
	})
	ann.run(func(tx *plugin.Tx) { farm.NewBarn(tx, "new").AddToCows(farm.EnsureCow(tx, 1)) })
	for _, p := range []*farmer{ann, f.enter("bob")} {
		cows, barns := p.cows(), client.All[farm.BarnFields](p.Mirror())
		if len(cows) != 2 || len(barns) != 2 {
			t.Fatalf("%s has %d cows and %d barns", p.Account(), len(cows), len(barns))
		}
		if len(barns[0].Fields.Cows) != 0 || !slices.Equal(barns[1].Fields.Cows, []abi.Ref{cows[0].ID}) || cows[0].Fields.Barn != barns[1].ID {
			t.Errorf("%s has %s in %s and %s", p.Account(), cows[0].JSON(), barns[0].JSON(), barns[1].JSON())
		}
		for i, c := range cows {
			if friend, ok := client.Get[farm.CowFields](p.Mirror(), c.Fields.Friend); !ok || friend.ID != cows[1-i].ID {
				t.Errorf("%s cannot resolve the friend of %s", p.Account(), c.JSON())
			}
		}
		if _, ok := client.Get[farm.CowFields](p.Mirror(), barns[0].ID); ok || !slices.Equal(cows[0].Fields.Meals, []int64{4}) {
			t.Errorf("a barn was read as a cow (%v), or the meals are %v", ok, cows[0].Fields.Meals)
		}
	}
	ann.run(func(tx *plugin.Tx) { farm.EnsureBarn(tx, "new").Destroy() })
	if cows := client.All[farm.CowFields](ann.Mirror()); len(cows) != 1 || cows[0].Fields.Tag != 2 {
		t.Errorf("%d cows outlived the barn", len(cows))
	}
}

func TestARefResolvesWhileItsObjectIsInView(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann := f.enter("ann")
	ann.run(func(tx *plugin.Tx) {
		placeDog(tx, "ann", 0)
		farm.NewCow(tx, 1).SetFriend(placeDog(tx, "far", 500).Ref())
	})
	far := ann.cows()[0].Fields.Friend
	for i, step := range []struct {
		seen bool
		job  func(*plugin.Tx)
	}{
		{false, func(*plugin.Tx) {}},
		{true, func(tx *plugin.Tx) { placeDog(tx, "ann", 480) }},
		{false, func(tx *plugin.Tx) { tx.LookFrom("ann", abi.Vec3{}) }},
		{true, func(tx *plugin.Tx) { tx.Follow("ann", far) }},
	} {
		ann.run(step.job)
		if dog, seen := client.Get[farm.DogFields](ann.synced(), far); seen != step.seen || seen && dog.Fields.At.X != 500 {
			t.Errorf("at step %d, seen is %v and the dog is %s", i, seen, dog.JSON())
		}
	}
}

func TestSetsAndAnAccountsObjects(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann, bob := f.enter("ann"), f.enter("bob")
	ann.run(func(tx *plugin.Tx) {
		c := farm.NewCow(tx, 1)
		c.SetPlan("graze")
		c.ShowTo("red")
		tx.JoinGroup("red", "ann")
		tx.JoinGroup("blue", "bob")
	})
	ann.want(cow("add", 1, `,"plan":"graze"`))
	bob.want(cow("add", 1, ""))
	ann.run(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).ShowTo("blue") })
	ann.want(cow("change", 1, ""))
	bob.want(cow("change", 1, `,"plan":"graze"`))
	ann.run(func(tx *plugin.Tx) { tx.LeaveGroup("blue", "bob") })
	bob.want(cow("change", 1, ""))

	ann.run(func(tx *plugin.Tx) { farm.MyHat(tx).SetSize(7) })
	bob.want(`add farm.Hat{"size":7}`)
	ann.Close()
	bob.want(`remove farm.Hat{"size":7}`)
	ann = f.enter("ann")
	bob.want(`add farm.Hat{"size":7}`)
	cellar := f.join("ann", "cellar")
	bob.want(`remove farm.Hat{"size":7}`)
	ann.wantClosed(client.ErrReplaced, "")
	if f.must(cellar.Sync(f.ctx)); len(cellar.Mirror().All("farm.Hat")) != 1 || len(cellar.Mirror().All("")) != 1 {
		t.Errorf("the other room shows %d objects", len(cellar.Mirror().All("")))
	}
}

func TestThePlainestSchemaShowsNothingUntilItHasAGroup(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{})}
	p := plugin.New(plugin.Info{Schema: plain.Schema})
	plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, _ plugin.Join) error {
		root, leaf := plain.NewNode(tx), plain.NewNode(tx)
		leaf.SetCount(-1 << 63)
		leaf.SetBlob([]byte{0, 255})
		leaf.SetLabel("leaf")
		root.AddToChildren(leaf)
		return nil
	}, plugin.In(p))
	f.install(p)
	ann := f.enter("ann")
	if ann.wantNoMore(); ann.Types().ByName("plain.Node") != nil {
		t.Error("a client was told of a class that has no group")
	}
	f.install(declare("plain", strings.NewReplacer(`<class name="Node">`, `<class name="Node"><group name="all" to="room">`, "</class>", "</group></class>").Replace(plain.Schema.Text)))
	nodes := client.All[plain.NodeFields](ann.synced())
	if len(nodes) != 2 {
		t.Fatalf("there are %d nodes", len(nodes))
	}
	if root, leaf := nodes[0], nodes[1].Fields; !slices.Equal(root.Fields.Children, []abi.Ref{nodes[1].ID}) || leaf.Parent != root.ID ||
		leaf.Count != -1<<63 || string(leaf.Blob) != "\x00\xff" || leaf.Label != "leaf" {
		t.Errorf("the nodes are %s and %s", root.JSON(), nodes[1].JSON())
	}
}

// These are pairs for farmRig.plugin.
var (
	hatsGainAField = []string{`<field name="size" type="int64"/>`, `<field name="size" type="int64"/><field name="colour" type="string" default="red"/>`}
	wellsAreShown  = []string{`<field name="depth" type="int64"/>`, `<group name="all" to="room"><field name="depth" type="int64"/></group>`}
)

func TestOldClientsCarryOnThroughReloads(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	ann := f.enter("ann")
	ann.run(func(tx *plugin.Tx) {
		farm.MyHat(tx).SetSize(7)
		farm.NewWell(tx).SetDepth(30)
	})
	ann.want(`add farm.Hat{"size":7}`)
	f.install(f.plugin(hatsGainAField...))
	ann.want(`change farm.Hat{"size":7,"colour":"red"}`)
	ann.run(func(tx *plugin.Tx) { farm.MyHat(tx).SetSize(8) })
	if hats := client.All[farm.HatFields](ann.Mirror()); len(hats) != 1 || hats[0].Fields.Size != 8 {
		t.Errorf("the old code reads %+v", hats)
	}
	ann.want(`change farm.Hat{"size":8,"colour":"red"}`)
	f.install(f.plugin(slices.Concat(hatsGainAField, wellsAreShown)...))
	ann.want(`add farm.Well{"depth":30}`)
	f.install(f.plugin(hatsGainAField...))
	ann.want(`remove farm.Well{"depth":30}`)
	f.install(f.plugin())
	ann.want(`change farm.Hat{"size":8}`)
	f.install()
	ann.want(`remove farm.Hat{"size":8}`)
	f.install(f.plugin())
	ann.want(`add farm.Hat{"size":8}`)
	ann.wantNoMore()
}

func TestAClientWithAnotherTypeOfFieldIsOutdated(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{})}
	f.install(declare("farm", `<schema name="farm"><class name="Hat"><group name="g" to="room"><field name="size" type="string"/></group></class></schema>`))
	_, err := f.dial(client.Options{Token: f.token("ann"), Schemas: []*abi.Schema{farm.Schema}})
	wantError(t, err, client.ErrOutdated, "farm.Hat.size")
}

func TestFiftyJoinAtOnceIntoOverAMegabyte(t *testing.T) {
	t.Parallel()
	const herd, joiners = 1200, 50
	f := start(t, gateway.Config{StateBytesPerSecond: 4 << 20}).farm()
	ann, brand := f.enterWith("ann", nil), strings.Repeat("x", 1000)
	for first := int64(0); first < herd; first += 100 {
		ann.run(func(tx *plugin.Tx) {
			for tag := range int64(100) {
				farm.NewCow(tx, first+tag).SetBrand(brand)
			}
		})
	}
	var joining sync.WaitGroup
	for i := range joiners {
		joining.Go(func() {
			c, err := f.dial(client.Options{Token: f.token(fmt.Sprint("p", i))})
			if err == nil {
				err = c.Sync(f.ctx)
			}
			if err != nil {
				t.Error(err)
			} else if cows := client.All[farm.CowFields](c.Mirror()); len(cows) != herd || cows[herd-1].Fields.Brand != brand {
				t.Errorf("a joiner has %d cows", len(cows))
			}
		})
	}
	defer joining.Wait()
	for size := range int64(20) {
		ann.run(func(tx *plugin.Tx) { farm.MyHat(tx).SetSize(size) })
		if got := client.All[farm.HatFields](ann.Mirror())[0].Fields.Size; got != size {
			t.Errorf("the player has the size %d, want %d", got, size)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestWhatAnOperatorHasInspectedStaysHiddenFromAStranger(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	f.enter("ann").run(func(tx *plugin.Tx) {
		c := farm.NewCow(tx, 1)
		c.SetOwner("ann")
		c.SetPrice("dear")
	})
	inspect := f.job(func(tx *plugin.Tx) { _ = f.note("%v", tx.Describe(farm.EnsureCow(tx, 1).Ref())["price"]) })
	_, err := f.engine.Emit(f.ctx, []dispatch.Order{{Type: inspect.TypeInfo().ID, Data: inspect.AppendMsgpack(nil)}})
	f.must(err)
	f.want("dear")
	bob := f.enter("bob")
	bob.want(cow("add", 1, ""))
	bob.wantNoMore()
}
