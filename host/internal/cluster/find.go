package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// Purpose says what Find is to do about a place that is not here.
type Purpose uint8

const (
	// ask changes nothing, and does not wait for a place that is on its way out.
	ask Purpose = iota
	// Open gives a place that has no owner to the least loaded node.
	Open
	// Keep gives it to this one.
	Keep
	// Bring does too, and takes an account away from another node.
	Bring
)

const topicBring = "bring"

// ElsewhereError says which node has a place.
type ElsewhereError struct {
	Place Place
	Peer  Peer
}

func (e *ElsewhereError) Error() string {
	return fmt.Sprintf("%q is on the node %s", e.Place.Room+e.Place.Account, e.Peer.Name)
}

// ErrNowhere says that no node has a place at the moment.
var ErrNowhere = errors.New("no node has it")

// seeker is a Find that waits for a lookup.
type seeker struct {
	purpose Purpose
	// asked says that the lookup under way began after the seeker came.
	asked  bool
	answer chan found
}

// found is a hold, another owner, or neither.
type found struct {
	hold  Hold
	owner int64
}

// answer ends the wait of the seekers who were asked for, or of all.
func (p *place) answer(all bool, with func(*seeker) found) {
	p.seekers = slices.DeleteFunc(p.seekers, func(s *seeker) bool {
		if all || s.asked {
			s.answer <- with(s)
		}
		return all || s.asked
	})
}

// seek returns the function that waits for the answer, which must be called.
func (n *Node) seek(at Place, purpose Purpose) func(context.Context) found {
	s := &seeker{purpose: purpose, answer: make(chan found, 1)}
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.place(at)
	p.seekers = append(p.seekers, s)
	n.advance(p)
	return func(ctx context.Context) found {
		select {
		case f := <-s.answer:
			return f
		case <-ctx.Done():
		case <-n.life.Done():
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if i := slices.Index(p.seekers, s); i >= 0 {
			p.seekers = slices.Delete(p.seekers, i, i+1)
			return found{}
		}
		return <-s.answer
	}
}

// Find returns a hold on a place if it is here, and otherwise an *ElsewhereError.
// It waits for a place that is moving, or whose node is starting or may be dead.
func (n *Node) Find(ctx context.Context, at Place, purpose Purpose) (Hold, error) {
	return n.find(ctx, at, purpose, "")
}

// BringBack is Find with Bring, but the node that has the account is told which
// visit wants it, if any, and may answer with ErrStays.
func (n *Node) BringBack(ctx context.Context, account, visit string) (Hold, error) {
	return n.find(ctx, Place{Account: account}, Bring, visit)
}

// summons asks for an account. An answer that is not empty says that it stays.
type summons struct{ Account, Visit string }

func (n *Node) find(ctx context.Context, at Place, purpose Purpose, visit string) (Hold, error) {
	for rest := firstRest; ; rest = min(2*rest, longestRest) {
		f := n.seek(at, purpose)(ctx)
		if f.hold.place != nil {
			return f.hold, nil
		}
		switch peer, _, _ := n.roster.peer(f.owner); {
		case n.life.Err() != nil, purpose == Bring && n.sealed.Load():
			return Hold{}, ErrStopped
		case !peer.Ready || peer.Late:
		case purpose != Bring:
			return Hold{}, &ElsewhereError{at, peer}
		default:
			if stays, err := n.Call(ctx, f.owner, topicBring, Pack(summons{at.Account, visit})); len(stays) > 0 {
				return Hold{}, ErrStays
			} else if err == nil {
				continue
			}
		}
		if !sleep(ctx, rest) {
			return Hold{}, fmt.Errorf("finding the node for %q: %w", at.Room+at.Account, ctx.Err())
		}
	}
}

// Owner returns the node that has a place now, or ErrNowhere. It opens nothing.
func (n *Node) Owner(ctx context.Context, at Place) (Peer, error) {
	owners, err := n.readOwners(ctx, []Place{at})
	peer, known, _ := n.roster.peer(owners[at])
	if err == nil && !known {
		err = ErrNowhere
	}
	return peer, err
}

// giveUp answers another node's Bring.
func (n *Node) giveUp(ctx context.Context, to int64, request []byte) ([]byte, error) {
	var s summons
	if err := msgpack.Unmarshal(request, &s); err != nil {
		return nil, err
	}
	at := Place{Account: s.Account}
	n.seek(at, ask)(ctx).hold.Release()
	_, err := n.handOver(at, to, s.Visit)
	if errors.Is(err, ErrStays) {
		return []byte("stays"), nil
	}
	return nil, err
}
