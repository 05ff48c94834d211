package loader

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

// join makes the folder a node's. Nothing watches it, so a test calls Refresh.
func (f *folder) join(storeURL, natsURL string) error {
	log := slog.New(slog.NewTextHandler(&f.log, nil))
	shared, err := store.Open(store.Config{URL: storeURL, Shared: true})
	f.must(err)
	f.Cleanup(func() { f.must(shared.Close(context.Background())) })
	node, err := cluster.Join(cluster.Config{Store: shared, NATS: natsURL, Name: "node", Term: 20 * time.Second, Log: log})
	f.must(err)
	f.Cleanup(node.Close)
	box, err := sandbox.New(sandbox.Limits{StartDeadline: time.Minute}, "", log)
	f.must(err)
	f.Cleanup(box.Close)
	engine, err := dispatch.New(dispatch.Config{Workers: 1, Store: shared, Cluster: node, Log: log})
	f.must(err)
	f.Cleanup(engine.Close)
	f.loader, err = Join(Config{Dir: f.dir, MaxFileBytes: 1 << 20, Engine: engine, Sandbox: box, Log: log}, ClusterConfig{Node: node, Store: shared})
	if err != nil {
		return err
	}
	return f.loader.Admit(func() error { return errors.Join(node.Start(engine.Tenant()), node.Announce(cluster.Addresses{})) })
}

func TestAClusterRunsOnlyWhatANewNodeCouldStart(t *testing.T) {
	storeURL, natsURL := storetest.Postgres(t), natstest.Start(t).URL
	one, two := newFolder(t), newFolder(t)
	one.dir = filepath.Join(t.TempDir(), "lore")
	one.must(os.Mkdir(one.dir, 0o700))
	refused := func(err error, why string) {
		t.Helper()
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), why) {
			t.Fatalf("got %v, want a refusal with %q", err, why)
		}
	}
	runs := func(want string) {
		t.Helper()
		var got []string
		for _, s := range two.loader.Status() {
			got = append(got, strings.TrimSpace(s.File+" "+s.Name+" "+s.Version))
		}
		if strings.Join(got, "; ") != want {
			t.Fatalf("the other node runs %q, want %q\n%s", got, want, one.log.String())
		}
	}
	one.write("a.wasm", wasm("a", "1", hit, "b.Hit"))
	refused(one.join(storeURL, natsURL), "a.wasm needs b.Hit")
	one.write("b.wasm", wasm("b", "1", hit, "a.Hit"))
	// It states no name, so it has that of the folder that it came from.
	one.write("lore.xml", []byte("<schema>"+hit+"</schema>"))
	one.must(one.join(storeURL, natsURL))
	two.must(two.join(storeURL, natsURL))
	runs("a.wasm a 1; b.wasm b 1; lore.xml lore")

	refused(two.loader.Remove("b.wasm"), "a.wasm needs b.Hit")
	refused(two.loader.Upload("c.wasm", wasm("c", "1", "", "d.Hit")), "c.wasm needs d.Hit")
	refused(two.loader.Upload("a.wasm", wasm("z", "1", "")), "the file of that name runs a")
	refused(two.loader.Upload("twin.wasm", wasm("a", "2", hit)), "both claim the name a")
	refused(two.loader.Upload("A.wasm", wasm("z", "1", "")), "has a.wasm already")
	refused(two.loader.Upload("a.wasm", wasm("a", "2", strings.Replace(hit, "int", "string", 1))), "a.wasm")
	refused(two.loader.RollBack("a.wasm"), "no earlier version")
	runs("a.wasm a 1; b.wasm b 1; lore.xml lore")

	// Two that need each other come one after the other, and a broken one holds up no other.
	one.write("c.wasm", wasm("c", "1", hit, "d.Hit"))
	one.loader.Refresh()
	one.write("d.wasm", wasm("d", "1", hit, "c.Hit"))
	one.loader.Refresh()
	one.write("broken.wasm", []byte("no Wasm"))
	one.write("a.wasm", wasm("a", "2", hit, "b.Hit"))
	one.loader.Refresh()
	runs("a.wasm a 2; b.wasm b 1; c.wasm c 1; d.wasm d 1; lore.xml lore")

	// A refused change waits for a type, but does not undo an upload that came after it.
	one.write("a.wasm", wasm("a", "3", hit, "e.Hit"))
	one.write("b.wasm", wasm("b", "3", hit, "e.Hit"))
	one.loader.Refresh()
	two.must(two.loader.Upload("a.wasm", wasm("a", "4", hit)))
	two.must(two.loader.Upload("e.wasm", wasm("e", "1", hit)))
	one.loader.Refresh()
	runs("a.wasm a 4; b.wasm b 3; c.wasm c 1; d.wasm d 1; e.wasm e 1; lore.xml lore")
}

func TestANodeThatCannotSwitchTakesNoRoomsUntilItHas(t *testing.T) {
	storeURL, natsURL := storetest.Postgres(t), natstest.Start(t).URL
	one, two := newFolder(t), newFolder(t)
	one.must(one.join(storeURL, natsURL))
	two.must(two.join(storeURL, natsURL))
	leader, follower := one.loader.fleet, two.loader.fleet
	// place returns how many of some new rooms go to the follower.
	place := func(prefix string) (count int) {
		one.must(errors.Join(follower.Node.Refresh(), leader.Node.Refresh()))
		for _, name := range []string{"1", "2", "3", "4"} {
			hold, err := leader.Node.Find(t.Context(), cluster.Place{Room: prefix + name}, cluster.Open)
			if _, elsewhere := errors.AsType[*cluster.ElsewhereError](err); elsewhere {
				count++
				continue
			}
			one.must(err)
			_, err = one.loader.Engine.Hold(prefix + name)
			hold.Release()
			one.must(err)
		}
		return count
	}

	limit := two.loader.MaxFileBytes
	one.must(leader.lead(func(turn *turn) error {
		next := turn.propose()
		next.put("a.wasm", edition{Code: next.add(wasm("a", "1", hit))})
		err := leader.tryEverywhere(turn, next)
		if err == nil {
			_, err = leader.write(t.Context(), turn, next.set)
		}
		return errors.Join(err, leader.switchTo(turn.set))
	}))
	two.loader.busy.Lock()
	follower.forgetCompiled()
	two.loader.MaxFileBytes = 1
	two.loader.busy.Unlock()
	if err := follower.catchUp(); err == nil {
		t.Fatal("it switched")
	}
	if count := place("early"); count > 0 {
		t.Errorf("it got %d rooms while it ran the old plugins", count)
	}
	two.loader.MaxFileBytes = limit
	if two.must(follower.catchUp()); place("late") == 0 {
		t.Error("it got no room once it had switched")
	}
}
