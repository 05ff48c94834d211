package dispatch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/town"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// wantFault runs a call that must fault for that cause, and be undone.
func (s *stage) wantFault(cause string, f func(*plugin.Tx)) {
	s.Helper()
	s.try(func(tx *plugin.Tx) error {
		town.NewClub(tx)
		f(tx)
		return nil
	})
	s.wantLog(dispatch.FaultLogMessage, cause)
	s.equal(s.try(func(tx *plugin.Tx) error {
		_, kept := town.FindClub(tx)
		s.note(fmt.Sprint(kept))
		return nil
	}), []string{"false"})
}

func TestASearchReturnsAtMost16MiB(t *testing.T) {
	const people = 9000
	kilobyte := strings.Repeat("x", 1000)
	inTown(t, nil, func(s *stage) {
		s.do(func(tx *plugin.Tx) {
			repeat(people, func(n string) { town.NewPerson(tx, kilobyte+n).SetPlan(kilobyte) })
			s.equal(len(town.PersonAgeBetween(tx, 0, 0, 7500)), 7500)
		})
		s.wantFault("found over 16777216 bytes of objects: narrow it", func(tx *plugin.Tx) { town.PersonAgeBetween(tx, 0, 0, 0) })
	})
}

func TestACallCreatesAtMost64MiB(t *testing.T) {
	// Each takes about 1,330 bytes.
	create := func(people int) func(*plugin.Tx) {
		kilobyte := strings.Repeat("x", 1000)
		return func(tx *plugin.Tx) {
			repeat(people, func(n string) { town.NewPerson(tx, kilobyte+n).Destroy() })
		}
	}
	inTown(t, nil, func(s *stage) {
		s.do(create(30_000))
		s.wantFault("more than 67108864 bytes of objects", create(55_000))
	})
}

func TestACascadeAnnouncesAtMost250000Changes(t *testing.T) {
	const perCall = 10_000
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := script(map[string]func(*plugin.Tx, int64) error{"go": func(tx *plugin.Tx, calls int64) error {
			repeat(perCall, func(name string) {
				item := game.EnsureItem(tx, name)
				item.SetCount(item.Count() + 1)
			})
			if calls > 1 {
				tx.Emit(game.Do{What: "go", N: calls - 1})
			}
			return nil
		}})
		heard := 0
		game.WatchItem(func(*plugin.Tx, plugin.Changed) error { heard++; return nil }, in)
		r.install(g)
		r.join("ann", "main").say("go", 30)
		r.wantLog("over 250000 changes to watched objects", "game.Do")
		if heard != 250_000 {
			t.Errorf("the watcher heard of %d changes", heard)
		}
	})
}

// described is a program that is only its manifest.
type described struct {
	abi.Program
	manifest abi.Manifest
}

func (d *described) Manifest() *abi.Manifest { return &d.manifest }

func TestAPluginHasAtMost100000Listeners(t *testing.T) {
	program := &described{manifest: abi.Manifest{Name: "many"}}
	add := func(name string) {
		program.manifest.Listeners = append(program.manifest.Listeners, abi.Listener{Name: name, Type: "game.Note", Phase: abi.Observe})
	}
	repeat(100_000, add)
	if _, err := dispatch.NewPlugin("many.wasm", program); err != nil {
		t.Fatal(err)
	}
	add("one more")
	_, err := dispatch.NewPlugin("many.wasm", program)
	wantError(t, err, "100001 listeners; the limit is 100000")
}
