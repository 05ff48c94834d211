package cluster

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// A place whose owner has turned its mail away is looked up again after a wait
	// that doubles between these.
	firstRest, longestRest = 2 * time.Millisecond, 100 * time.Millisecond
	// itemOverhead is roughly what an item costs beyond its Size.
	itemOverhead = 512
)

// Item is mail for a place. Items from one sender to one place arrive in order
// and at most once. A Letter arrives exactly once.
type Item struct {
	To, From Place
	// Epoch must be durable before the item leaves this node.
	Epoch uint64
	// Letter is the item's ID in the store, or 0.
	Letter uint64
	Size   int
	// IfOwned drops the item if no node has the place, rather than claim it.
	IfOwned bool

	// Here delivers the item on this node, under the rules of Tenant.Receive.
	Here func(Hold)
	// Encode is called, once, if the item is to leave. Should it end up here after
	// all, Tenant.Receive gets that in place of a call to Here.
	Encode func() []byte
	// Waits, which may be nil, is called with the node locked if the item cannot be
	// delivered at once.
	Waits func()
	// Lost, which may be nil, is called if the item is dropped, or may have been.
	Lost func()

	data []byte
	// asked says that the lookup under way began after the item came.
	asked bool
	// inherited items stay ahead of all others.
	inherited bool
	// opens says that it only opens its room, so that nothing is lost with it.
	opens bool
	// void says that the letter has come back by another way.
	void bool
}

func (item *Item) encode() {
	if item.Encode != nil {
		item.data, item.Here, item.Encode = item.Encode(), nil, nil
	}
}

type standing uint8

const (
	unknown standing = iota
	mine
	// theirs is only a guess, which the owner corrects.
	theirs
	// leaving is still this node's in the database, but takes no more mail.
	leaving
)

// place is what this node knows of a Place. The clerk alone makes it mine.
type place struct {
	Place
	standing standing
	owner    int64
	// queue has the items that wait. flying says that earlier ones are on a link.
	queue   []*Item
	flying  bool
	seekers []*seeker
	holds   atomic.Int32

	// listed says that the clerk will look the place up, and resting that it is about to be told to.
	listed, resting bool
	rest            time.Duration
	// idle counts the sweeps since it was last used.
	idle int
}

// Hold is a place that this node owns, and will not give up until Release.
type Hold struct{ place *place }

// Place says which.
func (h Hold) Place() Place { return h.place.Place }

// Keep makes a Hold that was only lent, to Here or Receive, last until Release.
func (h Hold) Keep() Hold {
	h.place.holds.Add(1)
	return h
}

// Release does nothing to the zero Hold.
func (h Hold) Release() {
	if h.place != nil {
		h.place.holds.Add(-1)
	}
}

func (n *Node) place(at Place) *place {
	p := n.places[at]
	if p == nil {
		p = &place{Place: at}
		n.places[at] = p
	}
	p.idle = 0
	return p
}

// Send takes an item to its place, wherever that is. It does not wait.
func (n *Node) Send(item *Item) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.place(item.To)
	if p.standing == mine && !p.flying {
		n.deliver(p, item)
		return
	}
	if item.Waits != nil {
		item.Waits()
	}
	n.enqueue(p, item)
}

func (n *Node) enqueue(p *place, item *Item) {
	n.count(item, 1)
	p.queue = append(p.queue, item)
	n.advance(p)
}

func (n *Node) deliver(p *place, item *Item) {
	if item.Here != nil {
		item.Here(Hold{p})
	} else {
		n.tenant.Receive(Hold{p}, item.data)
	}
}

func (n *Node) count(item *Item, step int) {
	if !item.opens {
		n.queuedBytes.Add(int64(step * (item.Size + itemOverhead)))
	}
	if n.unsent[item.From] += step; n.unsent[item.From] == 0 {
		delete(n.unsent, item.From)
	}
}

func (n *Node) drop(item *Item) {
	if n.count(item, -1); item.Lost != nil {
		n.spawn(item.Lost)
	}
}

// putBack returns items to the front of the queue.
func (p *place) putBack(items []*Item) {
	at := 0
	for len(items) > 0 && !items[0].inherited && at < len(p.queue) && p.queue[at].inherited {
		at++
	}
	p.queue = slices.Insert(p.queue, at, items...)
}

// advance does whatever a place is ready for. Call it after any change to one.
func (n *Node) advance(p *place) {
	switch p.standing {
	case mine:
		// Once an account has joined a room, that room's mail would overtake what may yet bounce.
		if p.flying && slices.ContainsFunc(p.seekers, func(s *seeker) bool { return s.purpose == Bring }) {
			return
		}
		if !p.flying {
			for _, item := range p.queue {
				n.deliver(p, item)
				n.count(item, -1)
			}
			p.queue = nil
		}
		p.answer(true, func(*seeker) found { return found{hold: Hold{p}.Keep()} })
		return
	case leaving:
		// Other nodes' mail is turned away, since a link must not wait for a handover.
		p.seekers = slices.DeleteFunc(p.seekers, func(s *seeker) bool {
			if s.purpose == ask {
				s.answer <- found{}
			}
			return s.purpose == ask
		})
		return
	}
	waits := len(p.queue) > 0 && !p.flying
	if waits && p.standing == theirs {
		if l := n.link(p.owner); l != nil {
			l.list(p)
		} else {
			p.standing = unknown
		}
	}
	if !p.listed && !p.resting && (len(p.seekers) > 0 || waits && p.standing == unknown) {
		p.listed, n.clerk.lookups = true, append(n.clerk.lookups, p)
		n.clerk.wake.ring()
	}
}

// restFrom has a place looked up again in a while.
func (n *Node) restFrom(p *place) {
	if p.standing == theirs {
		p.standing = unknown
	}
	if p.resting {
		return
	}
	p.resting, p.rest = true, min(max(2*p.rest, firstRest), longestRest)
	time.AfterFunc(p.rest, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if p.resting = false; n.life.Err() == nil {
			n.advance(p)
		}
	})
}
