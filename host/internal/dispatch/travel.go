package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// findSlack is how far a search outlasts the lease of a node that has died with the room or the account.
const findSlack = 10 * time.Second

// Traveller is a Client that can follow its room to another node.
type Traveller interface {
	// Redirect is the last call, like Dismiss. The client is to sign in to that
	// node, which may be this one, and ask for the room.
	Redirect(to cluster.Peer, room string)
}

// Visitor is a Client that names its visit: all the connections that it makes by
// itself, from node to node. That tells its return from a new sign-in.
type Visitor interface {
	// Visit sorts after those that began earlier. It is empty on a server that stands alone.
	Visit() string
	// Returning is false for the first connection of a visit.
	Returning() bool
}

func visitOf(client Client) string {
	if visitor, ok := client.(Visitor); ok {
		return visitor.Visit()
	}
	return ""
}

// checkVisit returns cluster.ErrStays if a later visit than that, if any, has the account.
func (e *Engine) checkVisit(ctx context.Context, name, visit string) error {
	later, done := false, make(chan struct{})
	look := letter{ifKnown: true, deliver: func(_ *Room, a *account) {
		later = a.inLaterVisit(visit)
		close(done)
	}}
	if visit == "" || !e.accounts.post(name, look) {
		return nil
	}
	if err := e.await(ctx, done); err != nil || !later {
		return err
	}
	return cluster.ErrStays
}

func (a *account) inLaterVisit(visit string) bool {
	return a.player != nil && visitOf(a.player.client) > visit
}

func (p *Player) redirect(to cluster.Peer, room string) {
	if traveller, ok := p.client.(Traveller); ok {
		traveller.Redirect(to, room)
	} else {
		p.client.Dismiss(Shutdown, fmt.Sprintf("the room %s is on another node", room))
	}
}

// findShut tells a client that its room has gone while it was joining.
func (p *Player) findShut() {
	e := p.room.worker.engine
	e.mu.Lock()
	moved := p.room.moved
	e.mu.Unlock()
	if moved {
		p.redirect(e.cluster.Self(), p.room.Name)
	} else {
		p.client.Dismiss(Shutdown, "the server is stopping")
	}
}

// Clustered reports whether the engine is one of several nodes.
func (e *Engine) Clustered() bool { return e.cluster != nil }

// FindSeat holds a room, and a place in it, for an account. Room.Join takes both
// over; otherwise call Unseat. Any goroutine may call it. In a cluster it may wait
// for seconds, and returns a *cluster.ElsewhereError if the client must go to another node.
func (e *Engine) FindSeat(ctx context.Context, name, account string) (*Room, error) {
	if e.cluster == nil {
		return e.seat(name, "")
	}
	if err := CheckName("room name", name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, e.cluster.Term()+findSlack)
	defer cancel()
	if turn := e.pools[name]; turn != nil && name != MainRoom {
		return e.seatInPool(ctx, name, turn)
	}
	return e.seatIn(ctx, name, account, cluster.Open)
}

func (e *Engine) seatIn(ctx context.Context, name, account string, purpose cluster.Purpose) (*Room, error) {
	hold, err := e.cluster.Find(ctx, cluster.Place{Room: name}, purpose)
	if err != nil {
		return nil, err
	}
	defer hold.Release()
	room, err := e.seat(name, account)
	if err != nil {
		return nil, SeatError{err}
	}
	return room, nil
}

// SeatError says that the room was found on this node, and has no seat to give.
type SeatError struct{ error }

func (e SeatError) Unwrap() error { return e.error }

// Followed reports whether the player came with the room from another node, and
// so has kept its seat.
func (p *Player) Followed() bool { return p.followed }

// poolTurn is this node's turn at seating a pool. One node at a time has it, as the
// owner of the pool's name, so that players who ask different nodes still meet.
type poolTurn struct {
	// seating is held by one player at a time, and guards opened.
	seating chan struct{}
	// opened says that it has opened a room, and may pass the next to a lighter node.
	opened bool
}

func (e *Engine) seatInPool(ctx context.Context, pool string, turn *poolTurn) (*Room, error) {
	select {
	case turn.seating <- struct{}{}:
		defer func() { <-turn.seating }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for at := (cluster.Place{Room: pool}); ; {
		hold, err := e.cluster.Find(ctx, at, cluster.Open)
		if err != nil {
			return nil, err
		}
		e.mu.Lock()
		name := e.fullestOpen(pool)
		e.mu.Unlock()
		if name == "" && turn.opened {
			hold.Release()
			turn.opened = false
			if peer, shed := e.cluster.Shed(at); shed {
				return nil, &cluster.ElsewhereError{Place: at, Peer: peer}
			}
			continue
		}
		var room *Room
		if name == "" {
			var number int
			number, err = e.cluster.Lease().Number(ctx)
			name, turn.opened = fmt.Sprint(pool, "-", number), err == nil
		}
		if err == nil {
			room, err = e.seatIn(ctx, name, "", cluster.Keep)
		}
		// Only now does a free seat keep the pool here, for the next player to find.
		if hold.Release(); !errors.Is(err, errFull) {
			return room, err
		}
	}
}

// bringAccount goes on with a join, once this node owns the account.
func (p *Player) bringAccount() {
	w, e := p.room.worker, p.room.worker.engine
	if p.room.closed {
		p.findShut()
		p.room.Unseat()
		return
	}
	// It must not take the account from a newer sign-in.
	if text, missed := p.missedKick(); missed {
		p.client.Dismiss(Denied, text)
		p.room.Unseat()
		return
	}
	e.reading.Go(func() {
		ctx, cancel := context.WithTimeout(e.ctx, e.cluster.Term()+findSlack)
		defer cancel()
		switch hold, err := e.cluster.BringBack(ctx, p.Account, p.resumes); {
		case errors.Is(err, cluster.ErrStays):
			w.Post(p.giveWay)
		case err != nil:
			w.Post(p.neverSeated)
		default:
			e.accounts.post(p.Account, letter{join: p})
			hold.Release()
		}
	})
}

// moveAcross leaves the client unread until it is known where its new room is.
func (p *Player) moveAcross(name string) {
	w, e := p.room.worker, p.room.worker.engine
	// A client that is yet to follow its room moves once it has.
	if p.onward = name; p.room.closed || p.awaited() {
		return
	}
	p.away.Add(1)
	e.reading.Go(func() {
		room, err := e.FindSeat(e.ctx, name, p.Account)
		if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); ok && e.fullOn(elsewhere.Peer, name) {
			err = fmt.Errorf("the room %s %w", name, errFull)
		}
		w.Post(func() {
			p.away.Add(-1)
			elsewhere, isElsewhere := errors.AsType[*cluster.ElsewhereError](err)
			switch {
			case !p.seated || p.room.closed || p.onward != name:
				if room != nil {
					room.Unseat()
				}
			case isElsewhere:
				p.redirect(elsewhere.Peer, elsewhere.Place.Room)
				p.Leave("moved to " + elsewhere.Place.Room)
			default:
				p.onward = ""
				p.takeSeat(room, err)
			}
		})
	})
}
