package dispatch_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/gamev2"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/kinds"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// The model is a list in order of creation, copied to roll back.
func TestTransactionsMatchAModel(t *testing.T) {
	type item struct {
		name  string
		count int32
	}
	run(t, dispatch.Config{}, func(r *rig) {
		var committed []item
		g, _ := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, seed int64) error {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			model := slices.Clone(committed)
			handles := map[string]game.Item{}
			for range random.IntN(300) {
				name := fmt.Sprint(strings.Repeat("n", 200), random.IntN(150))
				at := slices.IndexFunc(model, func(i item) bool { return i.name == name })
				found, ok := game.FindItem(tx, name)
				if ok != (at >= 0) || (ok && found.Count() != model[at].count) {
					r.Errorf("seed %d: finding %s disagrees with the model", seed, name)
				}
				switch earlier, held := handles[name]; {
				case !ok:
					handles[name] = game.NewItem(tx, name)
					model = append(model, item{name: name})
				case random.IntN(4) == 0:
					found.SetCount(1)
					found.Destroy()
					delete(handles, name)
					model = slices.Delete(model, at, at+1)
				case held:
					model[at].count++
					earlier.SetCount(earlier.Count() + 1)
					if found.Count() != model[at].count {
						r.Errorf("seed %d: two handles on %s differ", seed, name)
					}
				default:
					handles[name], _ = game.GetItem(tx, found.Ref())
				}
			}
			var seen []item
			for i := range game.EachItem(tx) {
				seen = append(seen, item{i.Name(), i.Count()})
			}
			if !slices.Equal(seen, model) {
				r.Errorf("seed %d: iterating gives %d items, the model %d", seed, len(seen), len(model))
			}
			if random.IntN(3) == 0 {
				return errors.New("roll back")
			}
			committed = model
			return nil
		}})
		r.install(g)
		ann := r.join("ann", "main")
		for seed := range int64(200) {
			ann.say("go", seed)
		}
		if r.log.Len() > 0 || len(committed) < 50 {
			r.Errorf("%d items; log: %s", len(committed), &r.log)
		}
	})
}

func TestBrokenRulesUndoTheWholeCall(t *testing.T) {
	var kept game.Counter
	breaks := map[string]func(tx *plugin.Tx){
		"already exists":       func(tx *plugin.Tx) { game.NewItem(tx, "a"); game.NewItem(tx, "a") },
		"game.Item.count":      func(tx *plugin.Tx) { game.NewItem(tx, "a").SetCount(-1) },
		"has been destroyed":   func(tx *plugin.Tx) { i := game.NewItem(tx, "a"); i.Destroy(); i.SetCount(1) },
		"is not in this room":  func(tx *plugin.Tx) { game.EnsureStats(tx, "stranger") },
		"keep its Ref":         func(*plugin.Tx) { kept.SetN(9) },
		"objects_test.go":      func(tx *plugin.Tx) { game.FindStats(tx, "stranger") },
		"raise limits.objects": func(tx *plugin.Tx) { repeat(21, func(s string) { game.NewItem(tx, s) }) },
		"raise limits.effects": func(tx *plugin.Tx) { repeat(101, func(string) { tx.Broadcast(game.Note{}) }) },
		"raise limits.timers":  func(tx *plugin.Tx) { repeat(4, func(s string) { tx.SetTimer(s, 1, game.Secret{}) }) },
		"raise limits.state":   func(tx *plugin.Tx) { repeat(10, func(s string) { game.NewItem(tx, s+strings.Repeat("x", 1000)) }) },
	}
	limits := dispatch.Limits{Objects: 20, Effects: 100, Timers: 3, StateBytes: 12_000}
	run(t, dispatch.Config{Limits: limits}, func(r *rig) {
		g, in := newGame()
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
			counter := game.EnsureCounter(tx)
			if broken := breaks[do.What]; broken != nil {
				counter.SetN(1000)
				tx.Broadcast(game.Note{})
				broken(tx)
				return nil
			}
			// What fits only if every failed call was refunded.
			game.NewItem(tx, strings.Repeat("x", 1000)).Destroy()
			r.note(fmt.Sprint(counter.N(), len(slices.Collect(game.EachItem(tx)))))
			kept = counter
			return nil
		}, in)
		r.install(g)
		ann := r.join("ann", "main")
		for _, want := range slices.Sorted(maps.Keys(breaks)) {
			ann.say("show", 0)
			r.want("0 0")
			ann.say(want, 0)
			r.wantLog(want)
		}
	})
}

func repeat(n int, f func(string)) {
	for i := range n {
		f(fmt.Sprint(i))
	}
}

func TestGoingBackKeepsNewerFields(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		v1, _ := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, n int64) error {
			counter := game.EnsureCounter(tx)
			r.note(fmt.Sprint(counter.N(), counter.Spot()))
			counter.SetN(n)
			counter.SetSpot(game.Spot{X: int16(n)})
			return nil
		}})
		v2 := plugin.New(plugin.Info{Schema: gamev2.Schema})
		gamev2.OnDo(plugin.Handle, func(tx *plugin.Tx, _ gamev2.Do) error {
			counter := gamev2.EnsureCounter(tx)
			r.note(fmt.Sprint(counter.N(), counter.Spot(), counter.Label()))
			counter.SetLabel("kept")
			counter.SetSpot(gamev2.Spot{X: 2, Y: 3})
			return nil
		}, plugin.In(v2))
		ann := r.join("ann", "main")
		for i, version := range []*plugin.Plugin{v1, v2, v1, v2} {
			r.install(version)
			ann.say("go", int64(i+1))
		}
		r.want("0 {0}", "1 {1 7}new", "1 {2}", "3 {3 3}kept")
	})
}

func TestEveryKindSurvivesAnObject(t *testing.T) {
	label := kinds.Label{Text: "é", Points: []kinds.Point{{X: -1, Y: 2}}}
	all := kinds.All{
		Flag: true, I8: -8, I16: -16, I32: -32, I64: -1 << 63, U8: 255, U16: 65535, U32: 1 << 31, U64: 1<<64 - 1,
		F32: 0.1, F64: -1e300, Color: kinds.ColorLightBlue, Link: 12, At: plugin.Vec2{X: 1, Y: 2}, Place: plugin.Vec3{X: 3, Y: 4, Z: 5},
		Point: kinds.Point{X: 6, Y: 7}, Text: strings.Repeat("t", 300), Late: 9, Blob: []byte{0, 0xff}, OwnerID: "ann",
		Numbers: []int16{1, -2}, Labels: []kinds.Label{label, {}}, ByName: map[string]kinds.Label{"a": label, "b": {}},
		ByColor: map[kinds.Color]float64{kinds.ColorRed: 0.5}, Free: map[string]any{"k": []any{int64(-1), "v", nil, 1.5}}, PostToField: true,
	}
	run(t, dispatch.Config{}, func(r *rig) {
		p := plugin.New(plugin.Info{Schema: kinds.Schema})
		// read copies each getter's value into the field of the same name.
		read := func(box kinds.Box) (m kinds.All) {
			for field, value := range reflect.ValueOf(&m).Elem().Fields() {
				value.Set(reflect.ValueOf(box).MethodByName(strings.TrimSuffix(field.Name, "Field")).Call(nil)[0])
			}
			return m
		}
		var got []kinds.All
		kinds.OnAll(plugin.Handle, func(tx *plugin.Tx, m kinds.All) error {
			box := kinds.EnsureBox(tx)
			got = append(got, read(box), m)
			for field, value := range reflect.ValueOf(m).Fields() {
				reflect.ValueOf(box).MethodByName("Set" + strings.TrimSuffix(field.Name, "Field")).Call([]reflect.Value{value})
			}
			got = append(got, read(box))
			return nil
		}, plugin.In(p))
		r.install(p)
		ann := r.join("ann", "main")
		defaults := kinds.DefaultAll()
		ann.send(all)
		ann.send(defaults)
		r.want()
		// They are compared only now, after their buffers have been reused.
		if want := []kinds.All{defaults, all, all, all, defaults, defaults}; !reflect.DeepEqual(got, want) || defaults.Late != -5 {
			r.Errorf("got  %+v\nwant %+v\n%s", got, want, &r.log)
		}
	})
}

// The host soon offers each listener the item that its message or its account
// names. The listener must not be able to tell, whatever it then does.
func TestOffersChangeNothing(t *testing.T) {
	t.Run("by a field", func(t *testing.T) { testOffers(t, func(_ *plugin.Tx, do game.Do) string { return do.What }) })
	t.Run("by the account", func(t *testing.T) { testOffers(t, func(tx *plugin.Tx, _ game.Do) string { return tx.Account() }) })
}

func testOffers(t *testing.T, keyOf func(*plugin.Tx, game.Do) string) {
	run(t, dispatch.Config{}, func(r *rig) {
		model := map[string]int32{}
		g, in := newGame()
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
			name := keyOf(tx, do)
			if do.N%7 == 1 {
				name = "other"
			}
			item := game.EnsureItem(tx, name)
			if item.Count() != model[name] || item.Name() != name {
				r.Errorf("step %d: %s has %d, want %s with %d", do.N, item.Name(), item.Count(), name, model[name])
			}
			item.SetCount(item.Count() + 1)
			switch do.N % 7 {
			case 2:
				return errors.New("roll back")
			case 3:
				item.Destroy()
				if _, ok := game.FindItem(tx, name); ok {
					r.Errorf("step %d: a destroyed item was found", do.N)
				}
				model[name] = -1
			case 4:
				for other := range game.EachItem(tx) {
					other.SetCount(other.Count() + 10)
					model[other.Name()] += 10
				}
			}
			model[name]++
			return nil
		}, in)
		game.OnKill(plugin.Handle, func(tx *plugin.Tx, kill game.Kill) error {
			counter := game.EnsureCounter(tx)
			r.note(fmt.Sprint(counter.N()))
			counter.SetN(counter.N() - 1<<40)
			if kill.Damage > 0 {
				panic("roll back")
			}
			return nil
		}, in)
		r.install(g)
		ann, bob := r.join("ann", "main"), r.join("bob", "main")
		for step := range int64(300) {
			ann.say(fmt.Sprint("item", step%5), step)
			bob.say(fmt.Sprint("item", step%5), step+3)
		}
		for _, damage := range []int32{0, 0, 1, 0} {
			ann.send(game.Kill{Damage: damage})
		}
		r.want("0", "-1099511627776", "-2199023255552", "-2199023255552")
	})
}

func TestHandlesOnOneObjectAgreeAmongMany(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
			items := make([]game.Item, 300)
			for i := range items {
				items[i] = game.NewItem(tx, fmt.Sprint(do.What, i))
			}
			for i, item := range slices.Backward(items) {
				again, _ := game.GetItem(tx, item.Ref())
				if again.SetCount(int32(i + 1)); item.Count() != int32(i+1) {
					r.Errorf("item %d has %d through its first handle", i, item.Count())
				}
			}
			r.note("checked")
			return nil
		}, in)
		r.install(g)
		ann := r.join("ann", "main")
		ann.say("first", 0)
		ann.say("second", 0)
		r.want("checked", "checked")
	})
}
