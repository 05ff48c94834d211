package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

const crowdRooms = 10

// crowd makes a node the last choice for a room.
func (n *node) crowd() {
	for i := range crowdRooms {
		n.open(fmt.Sprint("crowd", n.Lease().Node, "-", i))
	}
	n.rig.must(n.Refresh())
}

func TestNoRoomGoesToANodeThatHasDrainedMeanwhile(t *testing.T) {
	r, nodes := start(t, 2)
	stays, drained := nodes[0], nodes[1]
	stays.crowd()
	// Only its drain reads the roster.
	r.beat = time.Hour
	slow := r.add()
	slow.open("match")
	slow.emit(room("match"), realm.Ring{})

	resume, done := slow.stall(), make(chan error, 1)
	go func() { done <- slow.empty() }()
	r.eventually("the first drain has begun", func() bool { return stays.Peers()[2].Draining })
	r.must(drained.empty())
	resume()
	r.must(<-done)
	slow.stop()
	drained.stop()
	stays.reads(room("match"), realm.Reading{Rings: 1})
}

func TestANodeThatHasDrainedGetsNothingNew(t *testing.T) {
	r, nodes := start(t, 2)
	stays, drained := nodes[0], nodes[1]
	stays.crowd()
	r.beat = time.Hour
	stale := r.add()
	stale.crowd()
	stays.emit(account("ada"), realm.Gift{To: "ada", N: 3})
	r.must(drained.empty())

	// This is a join whose room has left.
	if _, err := drained.Find(r.Context(), account("ada"), cluster.Bring); !errors.Is(err, cluster.ErrStopped) {
		t.Errorf("bringing an account gave %v", err)
	}
	hold, err := stale.Find(r.briefly(), room("new"), cluster.Open)
	if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); ok && elsewhere.Peer.Node == drained.Lease().Node {
		t.Error("it was given a new room")
	}
	hold.Release()
	drained.stop()
	stays.reads(account("ada"), realm.Reading{Pebbles: 3})
}

func TestARoomMovesAgainOnlyOnceItsClientsHaveCome(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match")
	ada, bob := a.join("ada", "match"), a.join("bob", "match")
	ada.send(realm.Mark{})
	ada.hears(`{"text":"mark 1"}`)
	ada.gate.Lock()
	a.drain()
	bob.arrives().send(realm.Mark{})
	bob.hears(`{"text":"mark 2"}`)

	r.add()
	if err := b.Drain(r.briefly()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second drain ended with %v", err)
	}
	ada.gate.Unlock()
	ada.arrives().hears(`{"text":"mark 2"}`)
	b.drain()
	ada.arrives()
}
