package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// A draining node hands over this many rooms, or accounts, at once. Few rooms
	// keep each one's pause short.
	roomsAtOnce, accountsAtOnce = 4, 256
	// drainPoll is the first wait before it looks for anything that is left.
	drainPoll = 20 * time.Millisecond
)

// ErrAlone says that no other node could take this one's rooms.
var ErrAlone = errors.New("no other node is open")

// Drain hands all that this node owns to the others, and takes no new rooms.
func (n *Node) Drain(ctx context.Context) error {
	n.roster.change(func(self *Peer) { self.Draining = true })
	for rest := drainPoll; ; rest = min(rest+drainPoll, n.config.Beat) {
		if err := n.pulse(); err != nil {
			if n.life.Err() != nil || !sleep(ctx, n.config.Beat) {
				return err
			}
			continue
		}
		peers := n.Peers()
		rooms, accounts := n.owned()
		switch {
		case !slices.ContainsFunc(peers, func(p Peer) bool { return p.Ready && !p.Draining }):
			return ErrAlone
		case !slices.ContainsFunc(peers, func(p Peer) bool { return p.Open() }):
			// All are lagging or late, as when the database has just come back. That seldom lasts.
		case len(rooms) > 0:
			// A room takes its players' accounts along.
			n.handOverAll(ctx, rooms, roomsAtOnce)
		default:
			n.handOverAll(ctx, accounts, accountsAtOnce)
		}
		if len(rooms)+len(accounts) == 0 && n.QueuedBytes() == 0 && n.onClerk(ctx, n.seal) == nil {
			return nil
		}
		if !sleep(ctx, rest) {
			return ctx.Err()
		}
	}
}

func (n *Node) owned() (rooms, accounts []Place) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for at, p := range n.places {
		switch {
		case p.standing != mine:
		case at.Room != "":
			rooms = append(rooms, at)
		default:
			accounts = append(accounts, at)
		}
	}
	return rooms, accounts
}

// handOverAll may leave handovers under way when ctx ends.
func (n *Node) handOverAll(ctx context.Context, places []Place, atOnce int) {
	turns := make(chan struct{}, atOnce)
	var moving sync.WaitGroup
	done := make(chan struct{})
	for _, at := range places {
		select {
		case turns <- struct{}{}:
		case <-ctx.Done():
			return
		}
		moving.Go(func() {
			// One that has gone meanwhile needs nothing, and the next round sees any other.
			_, _ = n.handOver(at, 0, "")
			<-turns
		})
	}
	go func() {
		moving.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

var errNotEmpty = errors.New("the node may still own something")

// seal succeeds once the node owns nothing, and can be given nothing by one whose
// roster is stale.
func (n *Node) seal() error {
	if !n.sealed.Swap(true) {
		if err := n.lease.Seal(n.life); err != nil {
			return err
		}
	}
	if n.audit() != 0 {
		return errNotEmpty
	}
	return nil
}
