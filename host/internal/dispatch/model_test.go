package dispatch_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/town"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// stage runs functions as transactions of the plugin town.
type stage struct {
	*rig
	ann  *client
	next func(*plugin.Tx) error
}

func inTown(t *testing.T, declare func(*rig, plugin.Option), test func(s *stage)) {
	t.Helper()
	run(t, dispatch.Config{}, func(r *rig) {
		s := &stage{rig: r}
		p := plugin.New(plugin.Info{Schema: town.Schema})
		plugin.OnJoin(plugin.Handle, noting[plugin.Join](r, "joined"), plugin.In(p))
		town.OnWave(plugin.Handle, func(tx *plugin.Tx, _ town.Wave) error { return s.next(tx) }, plugin.In(p))
		town.OnRun(plugin.Handle, func(tx *plugin.Tx, _ town.Run) error { tx.Emit(town.Wave{}); tx.Reply(town.Done{}); return nil }, plugin.In(p))
		if declare != nil {
			declare(r, plugin.In(p))
		}
		r.install(p)
		s.ann = r.join("ann", "main")
		r.take()
		test(s)
	})
}

// try runs f and returns what was noted meanwhile.
func (s *stage) try(f func(*plugin.Tx) error) []string {
	s.next = f
	s.ann.send(town.Run{})
	return slices.DeleteFunc(s.take(), func(line string) bool { return line == "ann <- town.Done{}" })
}

func (s *stage) do(f func(*plugin.Tx)) []string {
	s.Helper()
	noted := s.try(func(tx *plugin.Tx) error { f(tx); return nil })
	if s.log.Len() > 0 {
		s.Fatal(&s.log)
	}
	return noted
}

func (s *stage) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func refs[T interface{ Ref() abi.Ref }](objects []T) (list []abi.Ref) {
	for _, object := range objects {
		list = append(list, object.Ref())
	}
	return list
}

func TestOwnedObjectsFollowAndGoWithTheirOwner(t *testing.T) {
	inTown(t, nil, func(s *stage) {
		s.do(func(tx *plugin.Tx) {
			amy, ben, club := town.NewPerson(tx, "amy"), town.NewPerson(tx, "ben"), town.NewClub(tx)
			amy.SetOwner("amy")
			ben.SetOwner("ben")
			bag, purse, pet := town.NewBag(tx), town.NewBag(tx), town.NewPet(tx)
			purse.SetInside(bag.Ref())
			amy.AddToBags(bag)
			amy.AddToPets(pet)
			club.AddToMembers(amy)
			ben.AddToClubs(club)
			s.equal([]any{bag.Carrier(), refs(bag.Bags()), purse.Owner(), pet.Owner(), club.Owner()}, []any{amy.Ref(), []abi.Ref{purse.Ref()}, "amy", "amy", ""})

			bag.SetCarrier(ben.Ref())
			ben.AddToPets(pet)
			s.equal([]any{len(amy.Bags()), len(amy.Pets()), len(ben.Bags()), purse.Owner()}, "[0 0 1 ben]")
			ben.SetOwner("cy")
			s.equal(purse.Owner()+pet.Owner(), "cycy")

			for p := range town.EachPerson(tx) {
				if p.Name() == "ben" {
					p.Destroy()
				}
			}
			purse.Destroy()
			s.equal([]int{len(slices.Collect(town.EachBag(tx))), len(slices.Collect(town.EachPet(tx)))}, "[0 0]")
			s.equal(refs(club.Members()), []abi.Ref{amy.Ref()})
			club.Destroy()
			s.equal(len(amy.Clubs()), 0)
		})
	})
}

// describe lists every relation in the room, and checks that its ends agree.
func (s *stage) describe(tx *plugin.Tx) (text string) {
	for bag := range town.EachBag(tx) {
		text += fmt.Sprint(bag.Ref(), bag.Carrier(), bag.Inside(), refs(bag.Bags()), bag.Owner(), ";")
		for _, inner := range bag.Bags() {
			s.equal(inner.Inside(), bag.Ref())
		}
		outer, ok := town.GetBag(tx, bag.Inside())
		s.equal(ok && slices.Contains(refs(outer.Bags()), bag.Ref()), bag.Inside() != 0)
		carrier, ok := town.GetPerson(tx, bag.Carrier())
		s.equal(ok && slices.Contains(refs(carrier.Bags()), bag.Ref()), bag.Carrier() != 0)
	}
	held := map[abi.Ref]bool{}
	for p := range town.EachPerson(tx) {
		text += fmt.Sprint(p.Name(), refs(p.Bags()), refs(p.Clubs()), refs(p.Pets()), p.Owner(), p.Age(), p.At(), ";")
		for _, club := range p.Clubs() {
			s.equal(slices.Contains(refs(club.Members()), p.Ref()), true)
		}
		for _, pet := range refs(p.Pets()) {
			s.equal(held[pet], false)
			held[pet] = true
		}
	}
	return text
}

// searchesAgree compares each index with a scan.
func (s *stage) searchesAgree(tx *plugin.Tx, random *rand.Rand) {
	all := slices.Collect(town.EachPerson(tx))
	scan := func(low, high float64, key func(town.Person) float64) []abi.Ref {
		found := slices.DeleteFunc(slices.Clone(all), func(p town.Person) bool { return key(p) < low || key(p) > high })
		slices.SortStableFunc(found, func(a, b town.Person) int { return cmp.Compare(key(a), key(b)) })
		return refs(found)
	}
	low, high := random.IntN(20)-10, random.IntN(20)-5
	s.equal(refs(town.PersonAgeBetween(tx, int16(low), int16(high), 0)), scan(float64(low), float64(high), func(p town.Person) float64 { return float64(p.Age()) }))
	s.equal(refs(town.PersonHeightBetween(tx, float32(low), float32(high), 0)), scan(float64(low), float64(high), func(p town.Person) float64 { return float64(p.Height()) }))
	s.equal(refs(town.PersonWithPlan(tx, fmt.Sprint(low))), scan(0, 0, func(p town.Person) float64 { return float64(cmp.Compare(p.Plan(), fmt.Sprint(low))) }))
	centre, radius := plugin.Vec2{X: float32(low), Y: float32(high)}, math.Pow(4, float64(random.IntN(7)-2))
	near := scan(0, radius*radius, func(p town.Person) float64 {
		x, y := float64(p.At().X-centre.X), float64(p.At().Y-centre.Y)
		return x*x + y*y
	})
	s.equal(refs(town.PersonNear(tx, centre, float32(radius), 0)), near)
	s.equal(refs(town.PersonNear(tx, centre, float32(radius), 2)), near[:min(2, len(near))])
}

func pick[T any](random *rand.Rand, all func(func(T) bool), create func() T) T {
	if list := slices.Collect(all); len(list) > 0 && random.IntN(len(list)+4) >= 4 {
		return list[random.IntN(len(list))]
	}
	return create()
}

func TestRelationsAndIndexesHoldUnderRandomChanges(t *testing.T) {
	inTown(t, nil, func(s *stage) {
		random, committed := rand.New(rand.NewPCG(4, 4)), ""
		for range 300 {
			s.try(func(tx *plugin.Tx) error {
				s.equal(s.describe(tx), committed)
				for range random.IntN(12) {
					p := town.EnsurePerson(tx, fmt.Sprint(random.IntN(25)))
					bag := pick(random, town.EachBag(tx), func() town.Bag { return town.NewBag(tx) })
					other := pick(random, town.EachBag(tx), func() town.Bag { return town.NewBag(tx) })
					club := pick(random, town.EachClub(tx), func() town.Club { return town.NewClub(tx) })
					pet := pick(random, town.EachPet(tx), func() town.Pet { return town.NewPet(tx) })
					n := random.IntN(20) - 10
					changes := []func(){
						func() { p.AddToBags(bag) }, func() { bag.SetInside(other.Ref()) }, func() { bag.SetCarrier(0) },
						func() { p.AddToClubs(club) }, func() { club.RemoveFromMembers(p) }, func() { p.AddToPets(pet) },
						func() { p.SetOwner(fmt.Sprint(n)) }, p.Destroy, bag.Destroy, club.Destroy, pet.Destroy,
						func() { p.SetAge(int16(n)); p.SetHeight(-float32(n) / 2); p.SetPlan(fmt.Sprint(n)) },
						func() { p.SetAt(plugin.Vec2{X: float32(n), Y: float32(random.IntN(40) - 20)}) },
						func() { s.searchesAgree(tx, random) },
					}
					changes[random.IntN(len(changes))]()
				}
				s.searchesAgree(tx, random)
				if state := s.describe(tx); random.IntN(3) > 0 {
					committed = state
					return nil
				}
				return errors.New("roll back")
			})
			if s.Failed() || s.log.Len() > 0 {
				s.Fatal(&s.log)
			}
		}
	})
}

func TestObjectsPassBetweenAccounts(t *testing.T) {
	inTown(t, nil, func(s *stage) {
		bob := s.join("bob", "main")
		holdings := func(tx *plugin.Tx) any {
			return []int{len(town.GemWithCarats(tx, "ann", 0)), len(town.GemWithCarats(tx, "bob", 0)), len(town.MyChest(tx).Gems())}
		}
		s.do(func(tx *plugin.Tx) {
			for serial := range int64(3) {
				town.MyChest(tx).AddToGems(town.MyGem(tx, serial))
			}
			town.NewGem(tx, "bob", 2)
			s.equal(holdings(tx), "[3 1 3]")
			town.MyGem(tx, 0).SetChest(town.EnsureChest(tx, "bob").Ref())
			s.equal(holdings(tx), "[2 2 2]")
		})
		for log, give := range map[string]func(*plugin.Tx){
			"already exists":      func(tx *plugin.Tx) { town.MyChest(tx).SetOwner("bob") },
			"is not in this room": func(tx *plugin.Tx) { town.MyGem(tx, 1).SetOwner("stranger") },
		} {
			s.try(func(tx *plugin.Tx) error { give(tx); return nil })
			s.wantLog(log)
		}
		s.do(func(tx *plugin.Tx) {
			s.equal(holdings(tx), "[2 2 2]")
			gem := town.MyGem(tx, 1)
			gem.SetOwner("bob")
			s.equal([]any{gem.Owner(), gem.Chest(), holdings(tx)}, "[bob 0 [1 3 1]]")
		})
		bob.leave()
		s.join("bob", "main")
		s.do(func(tx *plugin.Tx) { s.equal(holdings(tx), "[1 3 1]") })
	})
}

func TestWatchersHearOfEachCommitOnce(t *testing.T) {
	declare := func(r *rig, in plugin.Option) {
		watcher := func(name string) func(*plugin.Tx, plugin.Changed) error {
			return func(tx *plugin.Tx, m plugin.Changed) error {
				r.note(name, fmt.Sprintf("%v %d %v %s", m.Change, m.Version, m.Groups, tx.Account()))
				return nil
			}
		}
		town.WatchPerson(watcher("all"), in)
		town.WatchPerson(watcher("motion"), plugin.Groups("motion"), in)
		town.WatchMote(func(tx *plugin.Tx, m plugin.Changed) error {
			if mote, _ := town.GetMote(tx, m.Object); mote.Speed().X > 0 {
				mote.SetAt(plugin.Vec2{X: mote.At().X + 1})
			}
			return nil
		}, in)
	}
	inTown(t, declare, func(s *stage) {
		for _, step := range []struct {
			change func(town.Person)
			want   string
		}{
			{func(p town.Person) { p.SetOwner("amy") }, "[all created 1 [motion private plans] amy motion created 1 [motion private plans] amy]"},
			{func(p town.Person) { p.SetAge(1); p.SetPlan("x"); p.Owner(); p.SetAge(2) }, "[all updated 2 [private plans] amy]"},
			{func(p town.Person) { p.SetAge(2) }, "[]"},
			{func(p town.Person) { p.SetAt(plugin.Vec2{X: 1}) }, "[all updated 3 [motion] amy motion updated 3 [motion] amy]"},
			{func(p town.Person) { p.SetHeight(1) }, "[all updated 4 [] amy]"},
			{town.Person.Destroy, "[all destroyed 5 [motion private plans] amy motion destroyed 5 [motion private plans] amy]"},
			{town.Person.Destroy, "[]"},
		} {
			s.equal(s.do(func(tx *plugin.Tx) { step.change(town.EnsurePerson(tx, "amy")) }), step.want)
		}
		// More changes than the cap on a cascade are one step of it.
		s.do(func(tx *plugin.Tx) { repeat(15_000, func(string) { town.NewMote(tx) }) })
		s.try(func(tx *plugin.Tx) error { town.NewMote(tx).SetSpeed(plugin.Vec2{X: 1}); return nil })
		s.wantLog("thwonk.Changed -> thwonk.Changed")
	})
}
