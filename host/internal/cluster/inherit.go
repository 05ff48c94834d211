package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/store"
)

// headStart is the longest that a dead node's rooms stay shut while the letters
// that it had sent go ahead of whatever they will send next. After that they open
// on its heir, where their mail queues behind those.
const headStart = time.Second

// heirloom stands as the sender of inherited letters. No place has both names. Any
// place of the heir's may be their true sender, so none leaves while they wait.
var heirloom = Place{Room: "heir", Account: "heir"}

func (n *Node) inheritExpired() error {
	for _, node := range n.roster.expired(n.config.Term) {
		if err := n.inherit(node); err != nil {
			return err
		}
	}
	return nil
}

// inherit takes over from a node whose lease has run out.
func (n *Node) inherit(node int64) error {
	peer, _, _ := n.roster.peer(node)
	estate, err := n.takeEstate(node)
	if err != nil || estate == nil {
		return err
	}
	if node != 0 && !peer.ended {
		n.config.Log.Warn("a node's lease ran out, and this one has taken over from it", "node", peer.Name, "number", node, "places", len(estate.Spaces), "letters", len(estate.Letters))
	}
	// The next pulse would do as well, only later.
	_ = n.pulse()
	n.tenant.Continue(n.lease.HighestID())
	byPlace := map[Place][]*Item{}
	for _, item := range n.tenant.Adopt(estate.Letters) {
		item.From, item.inherited = heirloom, true
		byPlace[item.To] = append(byPlace[item.To], item)
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	var unused []*place
	for at := range estate.Spaces {
		if p := n.place(at); byPlace[at] != nil {
			p.standing = mine
		} else {
			unused = append(unused, p)
		}
	}
	for at, items := range byPlace {
		p := n.place(at)
		for _, item := range items {
			n.count(item, 1)
		}
		p.putBack(items)
		n.advance(p)
	}
	until := time.Now().Add(headStart)
	n.release(unused, func() (sent bool) {
		n.await(func() bool {
			n.mu.Lock()
			defer n.mu.Unlock()
			sent = n.unsent[heirloom] == 0
			return sent || time.Now().After(until)
		})
		return sent
	})
	// These wait for the release, and then go to the least loaded nodes.
	for _, p := range unused {
		if p.Room != "" && !peer.ended {
			n.open(p.Room)
		}
	}
	return nil
}

func (n *Node) takeEstate(node int64) (*store.Estate, error) {
	n.custody.Lock()
	defer n.custody.Unlock()
	n.counters.trades.Add(1)
	estate, err := n.lease.Inherit(n.life, node)
	if estate != nil {
		var ids []uint64
		for _, letter := range estate.Letters {
			ids = append(ids, letter.ID)
		}
		n.voidFlights(ids)
	}
	return estate, err
}

// takeLetters takes over the letters that a node still has. With this node's own
// number it finds those that a dead node never took.
func (n *Node) takeLetters(from int64, ids []uint64) (map[uint64]bool, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	n.custody.Lock()
	defer n.custody.Unlock()
	n.counters.trades.Add(1)
	taken, err := n.lease.TakeLetters(n.life, from, ids)
	if from != n.lease.Node {
		n.voidFlights(slices.Collect(maps.Keys(taken)))
		return taken, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(taken, func(id uint64, _ bool) bool { return n.flying[id] == nil })
	return taken, err
}

// voidFlights keeps letters that have come back from being sent twice, should the
// node that they first went to die before it answers. It needs n.custody held.
func (n *Node) voidFlights(letters []uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, id := range letters {
		if item := n.flying[id]; item != nil {
			item.void = true
			delete(n.flying, id)
		}
	}
}
