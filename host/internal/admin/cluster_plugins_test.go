package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func TestARolloutReachesEveryNodeOrNone(t *testing.T) {
	f := newFleet(t)
	first, second := string(wasmtest.Build(t, probe)), string(wasmtest.Build(t, probe, "-X main.version=2"))
	runs := func(version string, nodes ...*server) {
		t.Helper()
		for _, s := range nodes {
			s.want("GET /api/plugins", "", 200, `"name":"probe","version":"`+version+`","state":"running"`)
		}
	}
	// The same code, with a custom section of 1 MiB and an empty name.
	padded := second + "\x00\x80\x80\x40" + strings.Repeat("\x00", 1<<20)
	a, b := f.node("a", "probe.wasm", first), f.prepare("b")
	b.config.Limits.ModuleMiB = (len(second) + 1<<20 - 1) >> 20
	b.start()
	runs("1", a, b)
	ada := b.join("ada", "den")
	b.send(ada, "probe.Ping", `{}`)

	a.want("PUT /api/plugins/probe.wasm", padded, 409, "nothing was changed", "on the node b", "module_mib")
	a.want("PUT /api/plugins/probe.wasm", "not Wasm", 409, "nothing was changed", "on the node a")
	runs("1", a, b)
	b.want("PUT /api/plugins/probe.wasm", second, 200, `"version":"2"`, `"can_roll_back":true`)
	runs("2", a, b)
	// The player and the room's objects are still there, and mail of the new generation crosses.
	b.send(ada, "probe.Ping", `{}`)
	b.send(ada, "probe.Put", `{"key": 0}`)
	b.send(ada, "probe.Put", `{"key": 1}`)
	a.want("GET /api/objects?room=den&class=probe.Thing", "", 200, `"total":2`)
	for key, s := range []*server{a, b} {
		s.want("POST /api/emit", fmt.Sprintf(`{"type":"probe.Drop","room":"den","data":{"key":%d}}`, key), 200, `"ok":true`)
	}
	a.want("GET /api/objects?room=den", "", 200, `"total":1`, `"data":{"count":2}`)
	a.want("POST /api/plugins/probe/rollback", "", 200, `"version":"1"`)
	runs("1", a, b)
	if kept := f.query("SELECT count(*)::text FROM thwonk_shared WHERE topic = 'plugins' AND name <> 'set'"); kept != "2" {
		t.Errorf("the store keeps %s files, want the two versions", kept)
	}
	if copied, _ := os.ReadFile(filepath.Join(b.config.Data, "cluster-plugins", "probe.wasm")); string(copied) != first {
		t.Error("b's data folder has no copy of what runs")
	}

	small := f.prepare("small")
	small.config.Limits.ModuleMiB = 1
	if _, err := host.New(small.config); err == nil || !strings.Contains(err.Error(), "may not join: probe.wasm: the file is over") {
		t.Errorf("a node that cannot run the set started with %v", err)
	}

	a.want("POST /api/plugins/probe/pause", "", 200, `"paused":true`)
	b.want("GET /api/plugins/probe", "", 200, `"paused":true`)
	a.Close()
	b.want("POST /api/plugins/probe/resume", "", 200, `"paused":false`)
	a.start()
	a.want("GET /api/plugins/probe", "", 200, `"paused":false`)

	b.want("DELETE /api/plugins/probe", "", 200, `"state":"absent"`)
	b.want("GET /api/plugins", "", 200, "[]")
	a.want("GET /api/plugins", "", 200, `"state":"unused"`, "thwonk plugins adopt probe.wasm")
}

func TestAPluginThatCannotStartOnOneNodeRunsOnNone(t *testing.T) {
	f := newFleet(t)
	a, b := f.node("a"), f.prepare("b")
	b.config.Limits.MemoryMiB = 3
	b.start()
	a.want("PUT /api/plugins/probe.wasm", string(wasmtest.Build(t, probe)), 409, "nothing was changed", "on the node b", "could not start")
	b.want("PUT /api/plugins/notes.xml", notes("one"), 200)
	for _, s := range []*server{a, b} {
		if files := s.Plugins(); len(files) != 1 || files[0].File != "notes.xml" {
			t.Errorf("%s has %+v", s.config.Cluster.Name, files)
		}
	}
}

func TestAFolderProposesOnlyWhatChangesInIt(t *testing.T) {
	f := newFleet(t)
	// An empty folder seeds nothing, so the second node's does.
	empty, a, b := f.node("empty"), f.node("a", "notes.xml", notes("one")), f.node("b", "notes.xml", notes("one"))
	all := []*server{empty, a, b}
	at := func(generation int, example string) {
		t.Helper()
		for _, s := range all {
			s.shows("/api/types", example)
			s.await(fmt.Sprint("generation ", generation), func() bool { return s.self().Report.Generation == generation })
		}
	}
	at(1, `{"one":0}`)

	for _, s := range all {
		s.write("notes.xml", notes("one", "two"))
	}
	for _, s := range all {
		s.Refresh()
	}
	at(2, `{"one":0,"two":0}`)
	migrated := func() int {
		return empty.logged("migrated the store") + a.logged("migrated the store") + b.logged("migrated the store")
	}
	before := migrated()
	a.want("PUT /api/plugins/notes.xml", notes("one", "two", "three"), 200)
	at(3, `"three":0`)
	if steps := migrated() - before; steps != 1 {
		t.Errorf("adding a column took %d steps on all nodes, want 1", steps)
	}

	b.start()
	b.want("GET /api/plugins", "", 200, `"state":"running"`, "another version than the cluster runs")
	if b.logged("the plugins folder differs") != 1 {
		t.Error("the stale folder was not reported at the start")
	}
	if kept, _ := os.ReadFile(filepath.Join(b.config.Plugins, "notes.xml")); string(kept) != notes("one", "two") {
		t.Errorf("the folder's file became %s", kept)
	}
	b.must(os.Remove(filepath.Join(b.config.Plugins, "notes.xml")))
	b.await("the warning", func() bool { return b.logged("than the one that was removed") > 0 })
	at(3, `"three":0`)

	// A node that never ran the earlier version goes back to it too.
	b.want("POST /api/plugins/notes.xml/rollback", "", 200)
	at(4, `{"one":0,"two":0}`)

	a.write("notes.xml", "<schema")
	a.shows("/api/plugins", `"state":"stale"`)
	b.want("PUT /api/plugins/notes.xml", notes("one", "two", "three"), 200)
	a.shows("/api/plugins", `"state":"running"`)
	a.want("POST /api/plugins/notes.xml/adopt", "", 409, "nothing was changed")
	empty.want("POST /api/plugins/notes.xml/adopt", "", 200)
	at(6, `{"one":0,"two":0}`)

	empty.must(os.Remove(filepath.Join(empty.config.Plugins, "notes.xml")))
	b.shows("/api/plugins", "[]")
}

func TestChangedSettingsDoNotBringBackStaleCode(t *testing.T) {
	f := newFleet(t)
	a := f.node("a", "chat.wasm", string(wasmtest.Build(t, "plugins/chat")))
	b := f.node("b", "chat.wasm", "stale, and not even Wasm")
	b.write("chat.toml", "no_such_setting = 1")
	b.shows("/api/plugins", "no_such_setting")
	b.write("chat.toml", "lines_per_minute = 7")
	a.await("the rollout", func() bool { return a.self().Report.Generation == 2 })
	if copied, _ := os.ReadFile(filepath.Join(a.config.Data, "cluster-plugins", "chat.toml")); string(copied) != "lines_per_minute = 7" {
		t.Errorf("a runs with the settings %q", copied)
	}
}

func TestRolloutsAndJoinsTakeTurns(t *testing.T) {
	f := newFleet(t)
	a, b, late := f.node("a"), f.node("b"), f.prepare("late")
	var busy sync.WaitGroup
	for i := range 8 {
		s := []*server{a, b}[i%2]
		busy.Go(func() {
			if status, _, text := s.ask(fmt.Sprintf("PUT /api/plugins/s%d.xml", i), fmt.Sprintf(`<schema name="s%d"><message name="M"/></schema>`, i)); status != 200 {
				t.Errorf("upload %d: %s", i, text)
			}
		})
	}
	late.start()
	busy.Wait()
	for _, s := range []*server{a, b, late} {
		if files, generation := len(s.Plugins()), s.self().Report.Generation; files != 8 || generation != 8 {
			t.Errorf("%s has %d files at generation %d, want 8 of each", s.config.Cluster.Name, files, generation)
		}
	}

	endTurn := f.stallTurn()
	done := make(chan int)
	go func() {
		status, _, _ := a.ask("PUT /api/plugins/notes.xml", notes("one"))
		done <- status
	}()
	select {
	case <-done:
		t.Fatal("a rollout did not wait for another node's turn")
	case <-time.After(300 * time.Millisecond):
	}
	endTurn()
	if status := <-done; status != 200 {
		t.Fatalf("after the leader's death the upload gave %d", status)
	}
	late.want("GET /api/plugins/notes", "", 200, `"state":"running"`)

	// A node that could not give up its turn does so later.
	f.giveTurn(b.self().Number)
	a.want("DELETE /api/plugins/s0", "", 200)
}

func TestWithoutNATS(t *testing.T) {
	f := newFleet(t)
	a := f.node("a", "notes.xml", notes("one"))
	eve := a.join("eve", "den")
	b := f.node("b")
	meet(a, b)
	f.nats.Kill()
	a.await("the loss of NATS", func() bool { return !a.self().Report.NATS })
	if nodes := get[[]nodeEntry](a, "/api/nodes"); nodes[1].Name != "b" || nodes[1].Report != nil {
		t.Errorf("the nodes are %+v, want b without a report", nodes)
	}
	a.want("GET /api/rooms", "", 200, `"silent":["b"]`)
	a.want("GET /api/plugins?node=b", "", 503, "the node b does not answer")
	a.want("PUT /api/plugins/notes.xml", notes("one", "two"), 409, "cannot reach NATS")
	b.want("POST /api/ban", `{"account":"eve"}`, 200)
	a.shows("/api/bans", "eve")
	a.awaitBan(eve)

	// As if its leader had died between the commit and telling the others.
	f.query(`UPDATE thwonk_shared SET value = '{"generation":2,"files":{}}' WHERE topic = 'plugins' AND name = 'set' RETURNING name`)
	b.shows("/api/plugins", "[]")
	// Otherwise a node that stops would wait to send its kick.
	f.nats.Restart()
}
