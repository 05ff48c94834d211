package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/store"
)

const (
	// sweepEvery is how soon a place that has left memory is given up.
	sweepEvery = time.Second
	// guessSweeps is how many sweeps an unused guess at an owner lasts.
	guessSweeps = 30
	// auditSweeps is how often the database is asked for places that were given
	// to this node for a client that never came.
	auditSweeps = 30
	// maxLookups bounds one statement.
	maxLookups = 4096
)

// clerk is the work of the one goroutine that changes ownership, in the database
// and then in memory, so that the two never cross.
type clerk struct {
	wake       bell
	lookups    []*place
	departures []*departure
	// arrivals says that cargo waits, and bereaved that a lease has run out.
	arrivals, bereaved bool
	errands            []func()
}

// MainRoom is kept open somewhere at all times.
const MainRoom = "main"

func (n *Node) keepBooks() {
	sweeps := time.NewTicker(min(sweepEvery, 2*n.config.Beat))
	defer sweeps.Stop()
	for count := 0; ; {
		n.mu.Lock()
		c := &n.clerk
		departures, arrivals, bereaved, errands := c.departures, c.arrivals, c.bereaved, c.errands
		c.departures, c.arrivals, c.bereaved, c.errands = nil, false, false, nil
		n.mu.Unlock()
		// The store tries until it succeeds, so these fail only when the node stops.
		if bereaved && n.inheritExpired() != nil || n.seeOff(departures) != nil || n.lookUp(arrivals) != nil {
			return
		}
		for _, errand := range errands {
			errand()
		}
		select {
		case <-c.wake:
		case <-n.life.Done():
			return
		case <-sweeps.C:
			if count++; count%auditSweeps == 0 {
				n.audit()
			}
			n.sweep()
		}
	}
}

// onClerk runs an errand once what the clerk has begun is done. It may still run after an error.
func (n *Node) onClerk(ctx context.Context, errand func() error) error {
	done := make(chan error, 1)
	n.mu.Lock()
	n.clerk.errands = append(n.clerk.errands, func() { done <- errand() })
	n.clerk.wake.ring()
	n.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.life.Done():
		return ErrStopped
	}
}

// Gather returns once the mail that this node has inherited or been handed is in
// its queues, and so ahead of what it sends next.
func (n *Node) Gather(ctx context.Context) error {
	return n.onClerk(ctx, func() error {
		_, err := n.claim(nil, nil)
		return err
	})
}

func (n *Node) expectArrivals() { n.alertClerk(&n.clerk.arrivals) }

func (n *Node) alertClerk(flag *bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	*flag = true
	n.clerk.wake.ring()
}

// purpose returns the most that anyone wants done about a place with no owner.
// It notes who is waiting, since the answer is only for them.
func (p *place) purpose() (purpose Purpose) {
	for _, s := range p.seekers {
		s.asked, purpose = true, max(purpose, s.purpose)
	}
	for _, item := range p.queue {
		if item.asked = true; !item.IfOwned {
			purpose = max(purpose, Open)
		}
	}
	return purpose
}

// lookUp finds the owners of the places that wait for one, and takes any cargo.
func (n *Node) lookUp(arrivals bool) error {
	n.mu.Lock()
	c := &n.clerk
	places := c.lookups[:min(len(c.lookups), maxLookups)]
	if c.lookups = c.lookups[len(places):]; len(c.lookups) > 0 {
		c.wake.ring()
	}
	var names []Place
	var purposes []Purpose
	for _, p := range places {
		names, purposes = append(names, p.Place), append(purposes, p.purpose())
	}
	n.mu.Unlock()

	owners, err := n.readOwners(n.life, names)
	var claims []Place
	var wanted []int64
	for i, at := range names {
		if owner := owners[at]; err == nil && (owner == n.lease.Node || owner == 0 && purposes[i] != ask) {
			claims, wanted = append(claims, at), append(wanted, n.ownerFor(at, owner, purposes[i]))
		}
	}
	if len(claims) > 0 || arrivals {
		claimed, err := n.claim(claims, wanted)
		if err != nil {
			return err
		}
		for _, at := range claims {
			owners[at] = claimed[at]
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	for i, p := range places {
		switch owner := owners[p.Place]; {
		case p.standing == mine || p.standing == leaving:
		case owner == n.lease.Node:
			p.standing = mine
		case err != nil || owner == 0 && purposes[i] != ask:
			n.restFrom(p)
		case owner == 0:
			n.nobodyHas(p)
		default:
			p.standing, p.owner = theirs, owner
			p.answer(false, func(*seeker) found { return found{owner: owner} })
		}
		p.listed = false
		n.advance(p)
	}
	return nil
}

// readOwners also brings the roster up to date, if it lacks any of them.
func (n *Node) readOwners(ctx context.Context, names []Place) (owners map[Place]int64, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	n.counters.lookups.Add(1)
	ctx, cancel := context.WithTimeout(ctx, n.config.Term)
	defer cancel()
	if owners, err = n.lease.Owners(ctx, names); err != nil {
		return nil, err
	}
	for _, owner := range owners {
		if peer, _, dead := n.roster.peer(owner); !peer.Ready && !dead {
			return owners, n.pulse()
		}
	}
	return owners, nil
}

func (n *Node) ownerFor(at Place, owner int64, purpose Purpose) int64 {
	if owner == 0 && purpose == Open && (at.Room != "" || n.Self().Draining) {
		return n.roster.lightest(1)
	}
	return n.lease.Node
}

func (n *Node) claim(places []Place, wanted []int64) (map[Place]int64, error) {
	n.counters.trades.Add(1)
	owners, arrivals, err := n.lease.Claim(n.life, places, wanted)
	n.tenant.Continue(n.lease.HighestID())
	for _, cargo := range arrivals {
		n.unpack(cargo)
	}
	return owners, err
}

func (n *Node) nobodyHas(p *place) {
	p.standing = unknown
	p.answer(false, func(*seeker) found { return found{} })
	p.queue = slices.DeleteFunc(p.queue, func(item *Item) bool {
		if item.asked && item.IfOwned {
			n.drop(item)
		}
		return item.asked && item.IfOwned
	})
}

func (p *place) quiet() bool {
	return len(p.queue)+len(p.seekers) == 0 && !p.flying && !p.listed && !p.resting && p.holds.Load() == 0
}

// sweep gives up the places that have left memory, and sees that main is open.
func (n *Node) sweep() {
	n.mu.Lock()
	defer n.mu.Unlock()
	var unused []*place
	for at, p := range n.places {
		switch p.idle++; {
		case !p.quiet() || p.standing == leaving:
		case p.standing != mine:
			if p.standing == unknown || p.idle > guessSweeps {
				delete(n.places, at)
			}
		// A sender keeps its place until its mail has gone, which a successor's could overtake.
		case n.unsent[at]+n.unsent[heirloom] == 0 && !n.tenant.Has(at):
			unused = append(unused, p)
		}
	}
	n.release(unused, func() bool { return n.config.Store.Wait(n.life) == nil })
	if self := n.Self(); self.Ready && !self.Draining {
		n.open(MainRoom)
	}
}

// open needs n.mu held.
func (n *Node) open(room string) {
	if p := n.place(Place{Room: room}); len(p.queue) == 0 && !p.flying {
		n.enqueue(p, &Item{To: p.Place, opens: true})
	}
}

// release gives places up once ready has returned, or keeps them if that says no.
// It needs n.mu held.
func (n *Node) release(places []*place, ready func() bool) {
	if len(places) == 0 {
		return
	}
	for _, p := range places {
		p.standing = leaving
		n.advance(p)
	}
	n.spawn(func() {
		if ready() {
			// It fails only when the node stops.
			_, _ = n.depart(places, store.Handover{})
		} else {
			n.keep(places)
		}
	})
}

// audit gives up what this node owns without knowing it. It returns how many
// places it owned, or -1 if the database could not say.
func (n *Node) audit() int {
	owned, cargo, err := n.lease.Holdings(n.life)
	if err == nil && cargo {
		_, err = n.claim(nil, nil)
	}
	if err != nil {
		return -1
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var unused []*place
	for at := range owned {
		if p := n.place(at); p.quiet() && p.standing != mine && p.standing != leaving {
			unused = append(unused, p)
		}
	}
	n.release(unused, func() bool { return true })
	return len(owned)
}
