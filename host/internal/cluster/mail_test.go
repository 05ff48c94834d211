package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

func TestMailCrossesInOrder(t *testing.T) {
	_, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("from")
	b.open("to", "home")
	b.join("ada", "home")
	for _, stored := range []bool{false, true, false, true} {
		a.emit(room("from"), realm.Post{Room: "to", Count: 300, Stored: stored})
		a.emit(room("from"), realm.Post{Account: "ada", Count: 300, Stored: stored})
		a.emit(room("from"), realm.Post{Account: "away", Count: 300, Stored: stored})
	}
	// Each of these is more than NATS takes at once.
	a.emit(room("from"), realm.Post{Room: "to", Count: 3, Padding: 1_000_000})
	a.reads(room("to"), realm.Reading{Notes: 1203})
	a.reads(account("ada"), realm.Reading{Notes: 1200, Comings: 1})
	b.reads(account("away"), realm.Reading{Notes: 1200})
}

func TestMailOutlastsNATS(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("from")
	b.open("to")
	for round := range 6 {
		a.emit(room("from"), realm.Post{Room: "to", Count: 500, Stored: round%2 == 0})
		if round%3 == 1 {
			r.nats.Restart()
		}
	}
	b.reads(room("to"), realm.Reading{Notes: 3000})
}

func TestRequestsAreAnsweredFromAnotherNode(t *testing.T) {
	_, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here")
	b.open("there")
	ada, bob := a.join("ada", "here"), a.join("bob", "there")
	ada.send(realm.Gift{To: "bob", N: 2})
	ada.hears(`{"total":2}`)
	ada.send(realm.Gift{To: "bob", N: -1})
	ada.hears(`{"type":"realm.Gift","reason":"rejected","text":"that is theft"}`)
	for range 2 {
		ada.sendOnce("k", realm.Gift{To: "bob", N: 3})
		ada.hears(`{"total":5}`)
	}
	for i, n := range nodes {
		if got, want := jsonOf(n.emit(room("here"), realm.Gift{To: "bob", N: 1})), fmt.Sprintf(`{"total":%d}`, 6+i); got != want {
			t.Fatalf("the operator got %s, want %s", got, want)
		}
	}

	ada.send(realm.Whisper{To: "bob"})
	bob.hears(`{"text":"psst"}`)
	ada.hears(`{"text":"reached bob"}`)
	ada.send(realm.Whisper{To: "nobody"})
	ada.hears(`{"text":"nobody is offline"}`)

	a.engine.Kick("bob", "bye")
	bob.hears("dismissed: bye")
}

func TestASendIsCancelledOnAnotherNode(t *testing.T) {
	_, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here")
	b.open("there")
	ada, bob := a.join("ada", "here"), b.join("bob", "there")
	bob.silent.Store(true)
	ada.send(realm.Whisper{To: "bob"})
	bob.hears(`{"text":"psst"}`)
	ada.send(realm.Whisper{})
	bob.hears("cancelled")
	ada.send(realm.Whisper{To: "nobody"})
	ada.hears(`{"text":"nobody is offline"}`)
}

func TestAKeyRunsOnceThroughAnyNode(t *testing.T) {
	r, nodes := start(t, 3)
	nodes[0].open("from")
	var sending sync.WaitGroup
	for _, n := range nodes {
		sending.Go(func() {
			var orders []dispatch.Order
			for i := range 50 {
				orders = append(orders, order(room("from"), realm.Post{Room: "to", Count: 1, Stored: true}))
				orders[i].Key = fmt.Sprint(i)
			}
			if _, err := n.engine.Emit(r.Context(), orders); err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	nodes[0].emit(room("from"), realm.Post{Room: "to", Count: 1000, Stored: true})
	nodes[1].reads(room("to"), realm.Reading{Notes: 1050})

	answers, err := nodes[1].engine.Emit(r.Context(), []dispatch.Order{order(room("bad\n"), realm.Read{})})
	if err != nil || answers[0].Invalid == nil || !strings.Contains(answers[0].Invalid.Error(), "room name") {
		t.Fatalf("a bad name gave %v, %v", answers, err)
	}
}

func TestErasingReachesTheOwner(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	b.open("there")
	ada := b.join("ada", "there")
	ada.send(realm.Mark{})
	a.emit(room("main"), realm.Post{Account: "ada", Count: 2, Stored: true})
	a.reads(account("ada"), realm.Reading{Notes: 2, Marks: 1, Pebbles: 1, Comings: 1})
	r.must(a.engine.Erase(r.Context(), "ada"))
	ada.hears(`{"text":"mark 1"}`, "dismissed: the account has been erased")
	a.reads(account("ada"), realm.Reading{})
}

func TestErasingEndsTimersAndTheLettersOfADeadNode(t *testing.T) {
	r, nodes := start(t, 3)
	a, b := nodes[0], nodes[1]
	a.open("from")
	b.emit(account("ada"), realm.Wind{Ms: hour, Stored: true})
	a.loseNATS()
	a.emit(room("from"), realm.Post{Account: "ada", Count: 5, Stored: true})
	if letters := r.number("SELECT count(*) FROM thwonk_letters"); letters != 6 {
		t.Fatalf("%d letters are stored", letters)
	}
	a.kill()
	r.must(b.engine.Erase(r.Context(), "ada"))
	b.reads(account("ada"), realm.Reading{})
	// A timer that was left in memory would be stored again on the way.
	b.drain()
	if letters := r.number("SELECT count(*) FROM thwonk_letters"); letters != 0 {
		t.Fatalf("%d letters are left", letters)
	}
}

func TestACascadeIsCappedAcrossNodes(t *testing.T) {
	r, nodes := start(t, 2)
	rooms := []string{"r0", "r1"}
	for i, n := range nodes {
		n.open(rooms[i])
	}
	nodes[0].emit(room("r0"), realm.Flood{Rooms: []string{"r0", "r1", "r1"}})
	rings := func() int64 { return nodes[0].read(room("r0")).Rings + nodes[0].read(room("r1")).Rings }
	r.eventually("the flood spreads", func() bool { return rings() >= 10 })
	last := int64(-1)
	r.eventually("the flood ends", func() bool {
		before := last
		last = rings()
		return last == before && nodes[0].QueuedBytes()+nodes[1].QueuedBytes() == 0
	})
	if last > 2*2000 {
		t.Fatalf("%d messages ran, under a cap of 2,000 on each of two nodes", last)
	}
}

func TestRoomsAreListedFromAllNodes(t *testing.T) {
	r, nodes := start(t, 2)
	nodes[0].open("r0")
	nodes[1].open("r1")
	ada := nodes[0].join("ada", "r0")
	// A list leaves out a node that is slow to answer.
	r.eventually("both rooms are listed", func() bool {
		ada.send(realm.Survey{})
		return <-ada.heard == `{"text":"[{r0 1 0} {r1 0 0}]"}`
	})
}

func TestUnusedPlacesAreGivenUp(t *testing.T) {
	r, nodes := start(t, 1)
	nodes[0].read(account("ada"))
	r.eventually("ada has no owner", func() bool {
		_, err := nodes[0].Owner(r.Context(), account("ada"))
		return err == cluster.ErrNowhere //nolint:errorlint // It is not wrapped.
	})
}
