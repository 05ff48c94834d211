package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/store"
)

const (
	topicArrivals = "arrivals"
	// handoverPoll is how often a handover looks whether holds and flights have ended.
	handoverPoll = 500 * time.Microsecond
)

// ErrStays says that the tenant keeps a place for now.
var ErrStays = errors.New("it stays where it is")

var (
	errNotHere = errors.New("the node does not have it")
	errHeldUp  = errors.New("it cannot leave until some mail has")
)

// Cargo is what a place takes along besides its stored state.
type Cargo struct {
	// Data is for Unpack, or nil if there is nothing.
	Data []byte
	// Letters are the stored timers in Data.
	Letters []uint64
	// Players counts towards the load of the node that gets it.
	Players int
	// Gone, which may be nil, is told which node has it now.
	Gone func(Peer)
}

// Seize adds accounts to the handover of the room that holds them, if none of them
// is busy and quiet agrees. No mail reaches the tenant while quiet runs.
type Seize func(accounts []string, quiet func() bool) bool

// convoy is a cargo as the database holds it.
type convoy struct {
	Generation uint64
	Places     []Place
	Letters    []uint64
	// Mail is what the places had sent, and no owner had taken.
	Mail []entry
	Data []byte
}

// departure is a handover that waits for the clerk.
type departure struct {
	store.Handover
	places []*place
	went   chan int64
}

// Shed hands a place to the least loaded node, and returns that unless it is this one.
func (n *Node) Shed(at Place) (Peer, bool) {
	if to := n.roster.lightest(1); to != n.lease.Node {
		peer, err := n.handOver(at, to, "")
		return peer, err == nil && peer.Node == to
	}
	return Peer{}, false
}

// handOver moves a place to a node. With none named it goes to the least loaded,
// or is only given up if it has nothing in memory. Once begun it is seen through.
func (n *Node) handOver(at Place, to int64, visit string) (Peer, error) {
	n.mu.Lock()
	p := n.places[at]
	if p == nil || p.standing != mine {
		n.mu.Unlock()
		return Peer{}, errNotHere
	}
	if n.heldUp(at) {
		n.mu.Unlock()
		return Peer{}, errHeldUp
	}
	p.standing = leaving
	n.mu.Unlock()

	places := []*place{p}
	if !n.await(func() bool { return p.holds.Load() == 0 }) {
		return Peer{}, ErrStopped
	}
	cargo, err := n.tenant.Pack(n.life, at, visit, func(accounts []string, quiet func() bool) bool {
		seized := n.seize(accounts, quiet)
		places = append(places, seized...)
		return seized != nil
	})
	if errors.Is(err, ErrStays) {
		n.keep(places)
	} else if err == nil {
		err = n.config.Store.Wait(n.life)
	}
	if err != nil {
		return Peer{}, err
	}
	c := convoy{Generation: n.sent.Load(), Letters: cargo.Letters, Data: cargo.Data}
	for _, p := range places {
		c.Places = append(c.Places, p.Place)
	}
	for _, item := range n.recall(c.Places) {
		if item.encode(); item.Letter != 0 {
			c.Letters = append(c.Letters, item.Letter)
		}
		c.Mail = append(c.Mail, entry{To: item.To, From: item.From, Letter: item.Letter, IfOwned: item.IfOwned, Data: item.data})
	}
	h := store.Handover{To: to, Letters: c.Letters}
	if c.Data != nil || c.Mail != nil {
		if h.Cargo = Pack(c); to == 0 {
			h.To = n.roster.lightest(1 + cargo.Players)
		}
	}
	if to, err = n.depart(places, h); err != nil {
		return Peer{}, err
	}
	if to == n.lease.Node {
		n.expectArrivals()
	} else if h.Cargo != nil {
		n.tell(to, entry{Topic: topicArrivals})
	}
	peer, _, _ := n.roster.peer(to)
	if cargo.Gone != nil {
		cargo.Gone(peer)
	}
	return peer, nil
}

// keep takes back places that were leaving.
func (n *Node) keep(places []*place) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range places {
		if n.life.Err() == nil {
			p.standing = mine
			n.advance(p)
		}
	}
}

// heldUp keeps a place running here while its mail could neither go along nor be
// left behind. It needs n.mu held.
func (n *Node) heldUp(at Place) bool {
	for _, l := range n.links {
		if l.holdsUp(at) {
			return true
		}
	}
	return n.unsent[heirloom] > 0
}

func (n *Node) await(done func() bool) bool {
	for !done() {
		if !sleep(n.life, handoverPoll) {
			return false
		}
	}
	return true
}

// seize returns nil if it cannot.
func (n *Node) seize(accounts []string, quiet func() bool) []*place {
	n.mu.Lock()
	defer n.mu.Unlock()
	places := []*place{}
	for _, account := range accounts {
		p := n.place(Place{Account: account})
		if p.standing != mine || p.holds.Load() > 0 {
			return nil
		}
		places = append(places, p)
	}
	if !quiet() {
		return nil
	}
	for _, p := range places {
		p.standing = leaving
	}
	return places
}

// recall takes back all that some senders have waiting, so that it can go along
// with them and stay ahead of what they send next.
func (n *Node) recall(senders []Place) (items []*Item) {
	isSender := map[Place]bool{}
	for _, from := range senders {
		isSender[from] = true
	}
	n.await(func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		left := 0
		for _, from := range senders {
			left += n.unsent[from]
		}
		if left == 0 {
			return true
		}
		var sources []*place
		for _, p := range n.places {
			before := left
			for _, item := range p.queue {
				if isSender[item.From] {
					left--
				}
			}
			if left < before {
				sources = append(sources, p)
			}
		}
		// The rest is in flight, and may yet come back.
		if left > 0 {
			return false
		}
		for _, p := range sources {
			p.queue = slices.DeleteFunc(p.queue, func(item *Item) bool {
				if isSender[item.From] {
					n.count(item, -1)
					items = append(items, item)
				}
				return isSender[item.From]
			})
		}
		return true
	})
	return items
}

// depart has the clerk carry out a handover, and returns the node that got it.
func (n *Node) depart(places []*place, h store.Handover) (int64, error) {
	d := &departure{h, places, make(chan int64, 1)}
	for _, p := range places {
		d.Spaces = append(d.Spaces, p.Place)
	}
	n.mu.Lock()
	n.clerk.departures = append(n.clerk.departures, d)
	n.clerk.wake.ring()
	n.mu.Unlock()
	select {
	case to := <-d.went:
		return to, nil
	case <-n.life.Done():
		return 0, ErrStopped
	}
}

func (n *Node) seeOff(departures []*departure) error {
	if len(departures) == 0 {
		return nil
	}
	handovers := make([]store.Handover, len(departures))
	for i, d := range departures {
		handovers[i] = d.Handover
	}
	n.counters.trades.Add(1)
	went, err := n.lease.HandOver(n.life, handovers)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, d := range departures {
		for _, p := range d.places {
			p.standing = unknown
			n.advance(p)
		}
		d.went <- went[i]
	}
	return nil
}

// unpack makes a convoy's places this node's.
func (n *Node) unpack(cargo []byte) {
	var c convoy
	if err := msgpack.Unmarshal(cargo, &c); err != nil {
		n.config.Log.Error("what another node handed over cannot be read, so only its stored state is kept", "error", err)
		return
	}
	patience, cancel := context.WithTimeout(n.life, n.config.Term)
	defer cancel()
	n.await(func() bool { return n.reached.Load() >= c.Generation || patience.Err() != nil })
	n.lease.NoteLetters(c.Letters)

	// Its earlier mail is queued before it can send more.
	n.custody.Lock()
	n.voidFlights(c.Letters)
	n.custody.Unlock()
	for _, e := range c.Mail {
		n.Send(&Item{To: e.To, From: e.From, Letter: e.Letter, IfOwned: e.IfOwned, Size: len(e.Data), data: e.Data})
	}
	if c.Data != nil {
		n.tenant.Unpack(c.Data)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, at := range c.Places {
		p := n.place(at)
		p.standing = mine
		n.advance(p)
	}
}
