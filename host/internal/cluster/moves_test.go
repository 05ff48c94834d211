package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

func TestAPlayerTakesItsObjectsToAnotherNode(t *testing.T) {
	_, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here")
	b.open("there")
	ada := b.join("ada", "here")
	for i := range int64(4) {
		ada.send(realm.Mark{})
		ada.hears(fmt.Sprintf(`{"text":"mark %d"}`, i/2+1))
		a.emit(room("main"), realm.Post{Account: "ada", Count: 200, Stored: i%2 == 0})
		ada.send(realm.Go{Room: []string{"there", "here"}[i%2]})
		ada.arrives()
	}
	b.reads(account("ada"), realm.Reading{Notes: 800, Marks: 2, Pebbles: 4, Comings: 5})

	b.join("ada", "there")
	ada.hears(replaced)
	b.reads(account("ada"), realm.Reading{Notes: 800, Marks: 2, Pebbles: 4, Comings: 5})
}

// Within a room mail needs no mailbox, and must not overtake what is in one.
func TestMailStaysInOrderAsAnAccountJoinsItsSender(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here", "near")
	b.open("there")
	ada, guest := a.join("ada", "here"), b.join(greeted, "there")
	var stopping atomic.Bool
	var posting sync.WaitGroup
	notes := int64(1)
	posting.Go(func() {
		for ; !stopping.Load(); time.Sleep(100 * time.Microsecond) {
			ada.send(realm.Post{Account: greeted, Count: 1})
			notes++
		}
	})
	const moves = 30
	for i := range moves {
		guest.send(realm.Go{Room: []string{"here", "there", "here", "near"}[i%4]})
		guest.arrives()
	}
	stopping.Store(true)
	posting.Wait()
	r.eventually("the notes arrive", func() bool { return a.read(account(greeted)).Notes >= notes+moves })
	if got := a.read(account(greeted)); got.Disorder > 0 || got.Notes != notes+moves {
		t.Fatalf("%d notes gave %+v", notes+moves, got)
	}
}

func TestTimersFollowAnAccount(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	b.open("there", "beyond")
	for _, name := range []string{"ada", "bob"} {
		a.emit(account(name), realm.Wind{Ms: hour / 2})
		a.emit(account(name), realm.Wind{Ms: hour, Stored: true})
	}
	b.join("bob", "beyond")
	ada := b.join("ada", "there")
	ada.send(realm.Wind{Ms: -1})
	ada.send(realm.Mark{})
	ada.hears(`{"text":"mark 1"}`)
	a.kill()
	for range 2 {
		r.passHour()
		b.reads(account("bob"), realm.Reading{Rings: 2, Comings: 1})
		b.reads(account("ada"), realm.Reading{Rings: 1, Marks: 1, Pebbles: 1, Comings: 1})
	}
}

func TestDrainingEndsNoMatch(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match")
	ada, bob := a.join("ada", "match"), a.join("bob", "match")
	ada.send(realm.Mark{})
	ada.hears(`{"text":"mark 1"}`)
	ada.send(realm.Wind{Ms: hour})
	ada.send(realm.Wind{Ms: hour, Stored: true})
	ada.sendOnce("k", realm.Gift{To: "away", N: 5})
	ada.hears(`{"total":5}`)

	a.drain()
	ada.arrives()
	bob.arrives().send(realm.Mark{})
	ada.hears(`{"text":"mark 2"}`)
	ada.sendOnce("k", realm.Gift{To: "away", N: 5})
	ada.hears(`{"total":5}`)
	r.passHour()
	b.reads(account("ada"), realm.Reading{Marks: 2, Pebbles: 1, Rings: 2, Comings: 2})
	b.reads(account("away"), realm.Reading{Pebbles: 5})

	if err := b.Drain(r.Context()); !errors.Is(err, cluster.ErrAlone) {
		t.Fatalf("the last node drained with %v", err)
	}
}

func TestPlayersOfAPoolMeetFromAnyNode(t *testing.T) {
	r, nodes := start(t, 3)
	for _, n := range nodes {
		r.must(n.Refresh())
	}
	rooms, workers := map[string]int{}, map[*dispatch.Worker]bool{}
	var players []*player
	for i := range 12 {
		p := nodes[i%3].join(fmt.Sprint("p", i), "duel")
		players = append(players, p)
		rooms[p.stay.Room().Name]++
		workers[p.stay.Room().Worker()] = true
	}
	if len(rooms) != 6 || len(workers) <= 2 {
		t.Fatalf("12 players got the rooms %v, on %d workers", rooms, len(workers))
	}
	// A full room takes its own players back.
	mine := players[0].stay.Room()
	owner, err := nodes[0].Owner(r.Context(), room(mine.Name))
	r.must(err)
	r.nodeOf(owner).drain()
	if got := players[0].arrives().stay.Room().Name; got != mine.Name {
		t.Fatalf("the player came back to %s, not %s", got, mine.Name)
	}
}

func TestAPoolIsKeptWhileItsRoomOpens(t *testing.T) {
	r, nodes := start(t, 1)
	n, blocker := nodes[0], r.connect()
	defer blocker.Close(r.Context())
	// A new room waits for its number.
	_, err := blocker.Exec(r.Context(), "BEGIN; ALTER SEQUENCE thwonk_numbers INCREMENT 1")
	r.must(err)
	seated := make(chan error, 1)
	go func() {
		_, err := n.engine.FindSeat(r.Context(), "duel", "ada")
		seated <- err
	}()
	r.eventually("it waits", func() bool {
		return r.number("SELECT count(*) FROM pg_locks WHERE relation = 'thwonk_numbers'::regclass AND NOT granted") > 0
	})
	owned := func(name string) bool {
		return r.number("SELECT count(*) FROM thwonk_owners WHERE room = '"+name+"'") > 0
	}
	hold, err := n.Find(r.Context(), room("unused"), cluster.Keep)
	r.must(err)
	hold.Release()
	if r.eventually("a sweep has come", func() bool { return !owned("unused") }); !owned("duel") {
		t.Error("the pool was given up, so the next player may be seated elsewhere")
	}
	r.must(errors.Join(blocker.Close(r.Context()), <-seated))
}

func TestNewRoomsGoToTheLeastLoadedNode(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("r1", "r2", "r3", "r4", "r5")
	r.must(errors.Join(b.Refresh(), a.Refresh()))
	a.join("ada", "new")
	if owner, err := a.Owner(r.Context(), room("new")); err != nil || owner.Node != b.Lease().Node {
		t.Fatalf("the room went to %q: %v", owner.Name, err)
	}
}

func TestAClientIsSentToANewNodeWithItsAddress(t *testing.T) {
	r, _ := start(t, 0)
	r.beat = time.Hour
	old := r.add()
	old.loseNATS()
	r.joining = func() { r.must(old.Refresh()) }
	r.add().open("new")
	_, err := old.Find(r.Context(), room("new"), cluster.Open)
	if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); !ok || !elsewhere.Peer.Ready {
		t.Fatalf("got %#v", err)
	}
}

func TestANewNodeIsKnownBeforeTheNextBeat(t *testing.T) {
	r, _ := start(t, 0)
	r.beat = time.Hour
	told, untold := r.add(), r.add()
	untold.loseNATS()
	r.add().open("new")
	r.eventually("word of it comes", func() bool { return len(told.Peers()) == 3 && told.Peers()[2].Ready })
	if owner, err := untold.Owner(r.Context(), room("new")); err != nil || owner.Name != "n2" {
		t.Fatalf("the room's node is %q: %v", owner.Name, err)
	}
}

func TestStoredStateAndTimersOutliveTheirNode(t *testing.T) {
	r, nodes := startWithTerm(t, 2, cluster.DefaultTerm)
	a, b := nodes[0], nodes[1]
	a.open("from", "to", "idle")
	a.emit(room("from"), realm.Wind{Ms: hour, Stored: true})
	a.emit(room("from"), realm.Post{Room: "to", Count: 1000, Stored: true})
	a.crash()
	b.emit(room("from"), realm.Post{Room: "to", Count: 1, Stored: true})
	b.reads(room("to"), realm.Reading{Notes: 1001})
	r.eventually("the idle room reopens", func() bool { return b.has("idle") })
	b.open("from")
	r.passHour()
	b.reads(room("from"), realm.Reading{Rings: 1})

	// The whole cluster stops, and another begins.
	b.emit(room("from"), realm.Wind{Ms: hour, Stored: true})
	b.stop()
	r.passHour()
	r.add().reads(room("from"), realm.Reading{Rings: 1})
}

func TestAFencedNodeStoresNothing(t *testing.T) {
	r, nodes := startWithTerm(t, 1, cluster.DefaultTerm)
	frozen, err := store.Open(store.Config{URL: r.postgres, Shared: true})
	r.must(err)
	_, err = frozen.Lease().Renew(r.Context(), 0, []byte("{}"))
	r.must(err)
	r.eventually("it is inherited from", func() bool {
		r.must(nodes[0].Refresh())
		return len(nodes[0].Peers()) == 1
	})
	frozen.Append(&store.Changes{Keys: []store.Key{{Name: "late"}}})
	<-frozen.Lease().Lost()
	if err := frozen.Close(r.Context()); err == nil {
		t.Fatal("it closed as if all were stored")
	}
	if keys, err := nodes[0].store.OperatorKeys(r.Context(), []string{"late"}); err != nil || len(keys) > 0 {
		t.Fatalf("it stored %v: %v", keys, err)
	}

	if alone, err := store.Open(store.Config{URL: r.postgres}); err == nil || !strings.Contains(err.Error(), "another server is using it") {
		t.Fatalf("a server opened the cluster's store for itself: %v, %v", alone, err)
	}
}

// Rooms post to each other and to accounts while nodes drain, die and join. Every
// stored note must arrive once and in order.
func TestStoredMailSurvivesChurn(t *testing.T) {
	r, nodes := start(t, 3)
	steady, others := nodes[0], nodes[1:]
	chance := rand.New(rand.NewPCG(1, 2))
	const senders, perPost = 6, 5
	var posts [senders]int64
	target := func(i int) cluster.Place {
		if i%3 == 2 {
			return account(fmt.Sprint("a", i))
		}
		return room(fmt.Sprint("r", (i+1)%senders))
	}
	stop := make(chan struct{})
	var posting sync.WaitGroup
	for i := range senders {
		nodes[i%3].open(fmt.Sprint("r", i))
		if to := target(i); to.Account != "" {
			others[i%2].emit(to, realm.Gift{To: to.Account})
		}
	}
	for i := range senders {
		posting.Go(func() {
			for to := target(i); ; {
				o := order(room(fmt.Sprint("r", i)), realm.Post{Room: to.Room, Account: to.Account, Count: perPost, Stored: true})
				o.Key = fmt.Sprint(i, "/", posts[i])
				if answers, err := steady.engine.Emit(r.Context(), []dispatch.Order{o}); err != nil || answers[0].Invalid != nil || answers[0].Refused != nil {
					continue
				}
				posts[i]++
				select {
				case <-stop:
					return
				case <-time.After(2 * time.Millisecond):
				}
			}
		})
	}
	for round := range 6 {
		time.Sleep(time.Duration(100+chance.IntN(200)) * time.Millisecond)
		which := chance.IntN(len(others))
		if round%2 == 0 {
			others[which].drain()
		} else {
			others[which].kill()
		}
		others[which] = r.add()
	}
	close(stop)
	posting.Wait()
	for i, count := range posts {
		steady.reads(target(i), realm.Reading{Notes: count * perPost})
	}
}
