package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/bank"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestAReplyFollowsItsStateAndHoldsItsLane(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	// Only the handlers use these.
	var weight, replies int64
	ann := f.enterWith("ann", func(c *client.Client) {
		client.Watch(c, func(_ client.EventKind, o client.Typed[farm.CowFields]) { weight = o.Fields.Weight })
		client.On(c, func(farm.Done) {
			if replies++; weight < replies {
				t.Errorf("reply %d came when the weight was %d", replies, weight)
			}
		})
		client.On(c, func(m farm.Note) {
			if m.N != replies {
				t.Errorf("note %d came after %d replies", m.N, replies)
			}
		})
	})
	const requests = 200
	for n := int64(1); n <= requests; n++ {
		f.must(ann.Send(f.job(func(tx *plugin.Tx) {
			c := farm.EnsureCow(tx, 1)
			c.SetWeight(n)
			// This fills the packet, so that the state and the reply have fates of their own.
			c.SetBrand(strings.Repeat(fmt.Sprint(n%10), 1000))
			tx.Send("ann", farm.Note{N: n})
		})))
		time.Sleep(time.Millisecond)
	}
	if ann.synced(); replies != requests {
		t.Errorf("a sync ended after %d replies", replies)
	}
}

func TestASyncEndsAmidSteadyStateAndSeveralLanes(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{Transport: udp.Config{Impair: netsim.Conditions{Latency: 60 * time.Millisecond}}})}
	p := f.plugin()
	plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, _ plugin.Tick) error {
		c := farm.EnsureCow(tx, 1)
		c.SetWeight(c.Weight() + 1)
		return nil
	}, plugin.In(p))
	f.install(p)
	ann := f.enterWith("ann", nil)
	ann.run(func(tx *plugin.Tx) { tx.Send("ann", farm.Aside{}) })
	f.must(ann.Send(f.job(func(tx *plugin.Tx) { tx.Send("ann", farm.Aside{}) })))
	before := ann.cows()[0].Fields.Weight
	f.eventually("state flows again", func() bool { return client.All[farm.CowFields](ann.Mirror())[0].Fields.Weight > before })
}

func TestActionsArriveOnceAndAfterTheirObjects(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	moos, added := make(chan string, 200), map[abi.Ref]bool{}
	bob := f.enterWith("bob", func(c *client.Client) {
		c.OnObject("farm.Cow", func(e client.Event) { added[e.ID] = true })
		client.OnAction(c, func(on client.Object, m farm.Moo) { moos <- fmt.Sprint(m.N, added[on.ID], on.Visible("tag")) })
	})
	bob.synced()
	ann := f.enterWith("ann", nil)
	for n := range int64(100) {
		f.must(ann.Send(f.job(func(tx *plugin.Tx) {
			tx.Act(placeDog(tx, "unseen", 0).Ref(), farm.Moo{N: -1})
			tx.Act(farm.NewCow(tx, n).Ref(), farm.Moo{N: n})
		})))
	}
	heard := map[string]bool{}
	for range 100 {
		heard[next(t, moos)] = true
	}
	for n := range 100 {
		if !heard[fmt.Sprint(n, true, true)] {
			t.Fatalf("action %d is not among %v", n, heard)
		}
	}
}

func TestAnActionOnADyingObjectArrives(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	const cows = 30
	moos := make(chan int64, cows)
	ann := f.enterWith("ann", func(c *client.Client) {
		client.OnAction(c, func(_ client.Object, m farm.Moo) { moos <- m.N })
	})
	ann.run(func(tx *plugin.Tx) {
		for n := range int64(cows) {
			farm.NewCow(tx, n)
		}
	})
	for n := range int64(cows) {
		f.must(ann.Send(f.job(func(tx *plugin.Tx) {
			c := farm.EnsureCow(tx, n)
			tx.Act(c.Ref(), farm.Moo{N: n})
			c.Destroy()
		})))
	}
	for n := range int64(cows) {
		wantNext(t, moos, n)
	}
	if left := ann.cows(); len(left) > 0 {
		t.Errorf("%d cows are left", len(left))
	}
}

func TestAnActionThatWaitsForTheStoreOutlivesItsObject(t *testing.T) {
	t.Parallel()
	r, s := startBank(t)
	f := &farmRig{rig: r}
	f.install(f.plugin(`name="Well"`, `name="Well" persist="true"`))
	moos := make(chan int64, 1)
	ann := f.enterWith("ann", func(c *client.Client) {
		client.OnAction(c, func(_ client.Object, m farm.Moo) { moos <- m.N })
	})
	ann.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1) })
	s.shown.Store(s.Stored())
	f.must(ann.Send(f.job(func(tx *plugin.Tx) {
		farm.EnsureWell(tx).SetDepth(1)
		tx.Act(farm.EnsureCow(tx, 1).Ref(), farm.Moo{N: 7})
	})))
	f.must(ann.Send(f.job(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).Destroy() })))
	ran := make(chan bool, 1)
	f.must(ann.Send(f.job(func(*plugin.Tx) { ran <- true })))
	next(t, ran)
	s.shown.Store(math.MaxUint64)
	r.engine.Wake()
	if wantNext(t, moos, 7); len(ann.cows()) > 0 {
		t.Error("the cow is left")
	}
}

func TestActionsAreApproved(t *testing.T) {
	t.Parallel()
	f := &farmRig{rig: start(t, gateway.Config{})}
	p := f.plugin()
	farm.OnMoo(plugin.Approve, func(tx *plugin.Tx, m farm.Moo) error {
		if m.Text == "not for "+tx.Account() {
			return plugin.Veto("no")
		}
		return nil
	}, plugin.In(p))
	f.install(p)
	hear := func(account string) (*farmer, chan string) {
		moos := make(chan string, 2)
		return f.enterWith(account, func(c *client.Client) {
			client.OnAction(c, func(_ client.Object, m farm.Moo) { moos <- m.Text })
		}), moos
	}
	ann, anns := hear("ann")
	bob, bobs := hear("bob")
	bob.synced()
	ann.run(func(tx *plugin.Tx) {
		c := farm.NewCow(tx, 1)
		tx.Act(c.Ref(), farm.Moo{Text: "not for bob"})
		tx.Act(c.Ref(), farm.Moo{Text: "for all"})
	})
	wantNext(t, anns, "not for bob", "for all")
	wantNext(t, bobs, "for all")
}

func TestAClientTooFarBehindItsActionsIsClosed(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{StateBytesPerSecond: 10_000}).farm()
	ann := f.enterWith("ann", nil)
	ann.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1) })
	for range 50 {
		_ = ann.Send(f.job(func(tx *plugin.Tx) { // it fails once the server has closed
			for range 100 {
				tx.Act(farm.EnsureCow(tx, 1).Ref(), farm.Moo{Text: strings.Repeat("o", 1000)})
			}
		}))
	}
	ann.wantClosed(client.ErrClosed, "too far behind")
}

func TestAResumedClientGetsWhatItMissed(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann, links := f.enterWith("ann", nil), make(chan bool, 16)
	var bob *farmer
	link := f.relayed(func() { bob = f.enter("bob") })
	bob.OnLink(func(up bool) { links <- up })
	ann.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1) })
	bob.want(cow("add", 1, ""))
	link.cut.Store(true)
	ann.run(func(tx *plugin.Tx) { farm.EnsureCow(tx, 1).Destroy() })
	wantNext(t, links, false)
	f.install(f.plugin(hatsGainAField...))
	for size := range int64(50) {
		ann.run(func(tx *plugin.Tx) { farm.MyHat(tx).SetSize(size) })
	}
	link.cut.Store(false)
	bob.synced()
	got := map[string]bool{next(t, bob.seen): true, next(t, bob.seen): true}
	if bob.wantNoMore(); !got[cow("remove", 1, "")] || !got[`add farm.Hat{"size":49,"colour":"red"}`] {
		t.Errorf("bob got %v", got)
	}
}

func TestInputNumbersAndSampling(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{Transport: rough}).farm()
	ann := f.enterWith("ann", func(c *client.Client) {
		client.Watch(c, func(_ client.EventKind, dog client.Typed[farm.DogFields]) {
			if input := dog.Input("speed"); float32(input) != dog.Fields.Speed.X {
				t.Errorf("the speed %v came with input %d", dog.Fields.Speed.X, input)
			}
		})
	})
	ann.run(func(tx *plugin.Tx) { placeDog(tx, "ann", 0) })
	for n := uint64(1); n <= 40; n++ {
		if number, err := ann.SendInput(farm.Steer{Speed: abi.Vec2{X: float32(n)}}); number != n || err != nil {
			t.Fatalf("input %d has the number %d: %v", n, number, err)
		}
		time.Sleep(3 * time.Millisecond)
	}
	if got := ann.synced().Input(); got != 40 {
		t.Errorf("the last input is %d", got)
	}
	x := func(m client.Mirror) float32 { return client.All[farm.DogFields](m)[0].Fields.At.X }
	if last, reckoned := x(ann.Mirror()), x(ann.Mirror().At(ann.ServerTime().Add(time.Minute))); last != 0 || reckoned != 40 {
		t.Errorf("the dog is at %v, and after the most reckoning at %v", last, reckoned)
	}

	ann = f.enterWith("ann", nil)
	ann.run(func(tx *plugin.Tx) { farm.EnsureDog(tx, "ann").SetSpeed(abi.Vec2{}) })
	ann.run(func(tx *plugin.Tx) { placeDog(tx, "ann", 10) })
	between, now := 0, ann.ServerTime()
	for ago := -time.Second; ago < 10*time.Second; ago += 500 * time.Microsecond {
		if at := x(ann.Mirror().At(now.Add(-ago))); at > 1 && at < 9 {
			between++
		}
	}
	if between == 0 {
		t.Error("the dog was never between its two places")
	}
}

// slowStore is a real store whose commits can be kept from showing.
type slowStore struct {
	*store.Store
	shown atomic.Uint64
}

func (s *slowStore) Stored() uint64 { return min(s.Store.Stored(), s.shown.Load()) }

func (s *slowStore) show(r *rig, epoch uint64) {
	s.shown.Store(epoch)
	r.engine.Wake()
}

type bankScript map[string]func(tx *plugin.Tx, who string)

func startBank(t *testing.T) (*rig, *slowStore) { return startBankWith(t, gateway.Config{}, nil) }

// startBankWith has Do run the script, or else walk or earn a coin.
func startBankWith(t *testing.T, config gateway.Config, actions bankScript) (*rig, *slowStore) {
	var engine atomic.Pointer[dispatch.Engine]
	opened, err := store.Open(store.Config{Path: filepath.Join(t.TempDir(), "store.db"), Log: slog.New(slog.DiscardHandler), Wake: func() {
		if e := engine.Load(); e != nil {
			e.Wake()
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := opened.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	s := &slowStore{Store: opened}
	s.shown.Store(math.MaxUint64)
	r := startOn(t, config, dispatch.Config{Store: s})
	engine.Store(r.engine)
	p := plugin.New(plugin.Info{Schema: bank.Schema})
	bank.OnDo(plugin.Handle, func(tx *plugin.Tx, do bank.Do) error {
		if purse := bank.MyPurse(tx); actions[do.What] != nil {
			actions[do.What](tx, do.Who)
		} else if do.What == "walk" {
			purse.SetSteps(purse.Steps() + 1)
		} else {
			purse.SetCoins(purse.Coins() + 1)
		}
		tx.Reply(bank.Done{N: bank.MyPurse(tx).Coins()})
		return nil
	}, plugin.In(p))
	r.install(p)
	return r, s
}

func TestOnlyStoredValuesShowWhileLazyOnesFlow(t *testing.T) {
	t.Parallel()
	r, s := startBank(t)
	ann := r.join("ann", "")
	purse := func() bank.PurseFields { return client.All[bank.PurseFields](ann.Mirror())[0].Fields }
	if _, err := client.Call(r.ctx, ann.Client, bank.Do{}); err != nil || purse().Coins != 1 {
		t.Fatal(purse(), err)
	}
	s.shown.Store(s.Stored())
	r.must(ann.Send(bank.Do{}))
	for steps := int64(1); steps <= 3; steps++ {
		r.must(ann.Send(bank.Do{What: "walk"}))
		r.eventually("a lazy group flows", func() bool { return purse().Steps == steps })
	}
	synced := make(chan error, 1)
	go func() { synced <- ann.Sync(r.ctx) }()
	if time.Sleep(100 * time.Millisecond); purse().Coins != 1 || len(ann.seen) > 0 || len(synced) > 0 {
		t.Errorf("before the commit there are %+v, %d messages and %d syncs", purse(), len(ann.seen), len(synced))
	}
	s.show(r, math.MaxUint64)
	if r.must(next(t, synced)); purse().Coins != 2 || purse().Steps != 3 || len(ann.seen) != 4 {
		t.Errorf("after the sync there are %+v and %d messages", purse(), len(ann.seen))
	}
}

func TestASyncWaitsForStateThatNoAnswerWaitsFor(t *testing.T) {
	t.Parallel()
	r, s := startBank(t)
	p := plugin.New(plugin.Info{Schema: bank.Schema})
	plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, _ plugin.Join) error {
		bank.MyPurse(tx).SetCoins(5)
		return nil
	}, plugin.In(p))
	r.install(p)
	s.shown.Store(s.Stored())
	ann := r.join("ann", "")
	defer time.AfterFunc(100*time.Millisecond, func() { s.show(r, math.MaxUint64) }).Stop()
	r.must(ann.Sync(r.ctx))
	if purses := client.All[bank.PurseFields](ann.Mirror()); len(purses) != 1 || purses[0].Fields.Coins != 5 {
		t.Errorf("after a sync the purses are %+v", purses)
	}
}

func TestARequestWithAKeyCountsOnce(t *testing.T) {
	t.Parallel()
	r, _ := startBank(t)
	for _, try := range []struct {
		key   string
		coins int64
	}{{"a", 1}, {"a", 1}, {"b", 2}, {"a", 1}, {"c", 3}} {
		if done, err := client.Call(r.ctx, r.join("ann", "").Client, bank.Do{}, client.Once(try.key)); err != nil || done.N != try.coins {
			t.Errorf("the key %s gave %d and %v, want %d", try.key, done.N, err, try.coins)
		}
	}
	ann := r.join("ann", "")
	for _, key := range []string{"", "new\nline", strings.Repeat("k", 129)} {
		_, err := client.Call(r.ctx, ann.Client, bank.Do{}, client.Once(key))
		wantError(t, err, nil, "key")
	}
	if done, err := client.Call(r.ctx, ann.Client, bank.Do{}); err != nil || done.N != 4 {
		t.Errorf("with no key there are %d coins: %v", done.N, err)
	}
}

func TestNothingStarvesOnALinkThatCannotCarryItAll(t *testing.T) {
	t.Parallel()
	narrow := netsim.Conditions{Latency: 10 * time.Millisecond, Bandwidth: 30_000, Queue: 100 * time.Millisecond}
	f := &farmRig{rig: start(t, gateway.Config{Transport: udp.Config{Impair: narrow}})}
	const herd = 400
	p := f.plugin()
	plugin.OnTick(plugin.Handle, func(tx *plugin.Tx, _ plugin.Tick) error {
		for tag := range int64(herd) {
			farm.EnsureCow(tx, tag).SetWeight(time.Now().UnixNano())
		}
		return nil
	}, plugin.In(p))
	f.install(p)
	ann := f.enterWith("ann", nil)
	for range 3 {
		since := time.Now().UnixNano()
		f.eventually("every cow is weighed anew", func() bool {
			cows := client.All[farm.CowFields](ann.Mirror())
			return len(cows) == herd && !slices.ContainsFunc(cows, func(c client.Typed[farm.CowFields]) bool { return c.Fields.Weight < since })
		})
		t.Log("a round took", time.Since(time.Unix(0, since)))
	}
	ann.run(func(tx *plugin.Tx) { farm.MyHat(tx) })
	if len(ann.Mirror().All("farm.Hat")) != 1 {
		t.Error("a reply came without its state")
	}
}
