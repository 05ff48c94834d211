package client

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// parcel is a frame that has yet to be given to a connection.
type parcel struct {
	frame   []byte
	receipt *Receipt
}

func (p parcel) cost() int { return len(p.frame) + transport.MessageOverhead }

// parked is what waits, in order, for the client to reach its room's node.
type parked struct {
	// returned was handed back by the old node, and so was sent before the rest.
	returned, parcels []parcel
	cost              int
}

func (q *parked) push(p parcel) { q.parcels, q.cost = append(q.parcels, p), q.cost+p.cost() }

func (q *parked) takeBack(frame []byte) error {
	p := parcel{frame: bytes.Clone(frame)}
	if _, err := session.Parse(frame); err != nil || q.cost > maxBacklog {
		return errors.New("the server handed back what this client never sent")
	}
	q.returned, q.cost = append(q.returned, p), q.cost+p.cost()
	return nil
}

func (q *parked) cancel(r *Receipt) {
	if i := slices.IndexFunc(q.parcels, func(p parcel) bool { return p.receipt == r }); i >= 0 {
		q.cost -= q.parcels[i].cost()
		q.parcels = slices.Delete(q.parcels, i, i+1)
		close(r.done)
	}
}

func (q *parked) discard(why error) {
	for _, p := range q.parcels {
		p.receipt.fail(why)
	}
	*q = parked{}
}

// fail ends a send that no connection has taken. r may be nil.
func (r *Receipt) fail(why error) {
	if r != nil {
		r.err = why
		close(r.done)
	}
}

func (c *Client) queued() int    { return c.conn.Queued() + c.parked.cost }
func (c *Client) mustPark() bool { return c.journey != nil || c.parked.cost > 0 }

func (c *Client) park(o *outgoing, receipt *Receipt) {
	if o.typ.Delivery == registry.Unreliable && c.linkDown {
		receipt.fail(ErrUnconfirmed)
		return
	}
	c.parked.push(parcel{slices.Concat(o.header, o.value), receipt})
}

// unpark sends as much as the connection has room for.
func (c *Client) unpark() {
	q := &c.parked
	for c.journey == nil && c.err == nil && len(q.parcels) > 0 && c.conn.Queued() < maxQueued {
		p := q.parcels[0]
		frame, _ := session.Parse(p.frame) // it was checked, or made here
		if frame.Kind != session.KindSync {
			m := c.routeAgain(frame)
			m.Body = p.frame
			_ = c.transmit(m, p.receipt) // a failure comes as the Closed event
		} else if !c.router.Fence(c.conn, frame.Tag, 0) {
			return
		}
		q.parcels[0], q.parcels, q.cost = parcel{}, q.parcels[1:], q.cost-p.cost()
	}
}

// routeAgain leaves it to the server to refuse what its types no longer allow.
func (c *Client) routeAgain(frame session.Frame) transport.Message {
	typ, canonical, err := c.types.Load().validate(nil, frame.Type, frame.Body)
	if err != nil {
		return transport.Message{}
	}
	return c.router.Route(typ, canonical, c.conn.Queued() == 0)
}

// requeue puts what the old node handed back ahead of what has been sent since.
func (q *parked) requeue() { q.parcels, q.returned = slices.Concat(q.returned, q.parcels), nil }

// reclaimCalls settles the calls and syncs that went to a node which will never answer.
func (c *Client) reclaimCalls() {
	c.releaseAllHeld()
	q, unsent := &c.parked, map[uint64]session.Kind{}
	q.requeue()
	for _, p := range q.parcels {
		frame, _ := session.Parse(p.frame)
		unsent[frame.Tag] = frame.Kind
	}
	for _, tag := range slices.Sorted(maps.Keys(c.waiters)) {
		switch w := c.waiters[tag]; {
		case unsent[tag] == session.KindCall:
		case w.again != nil:
			_ = q.takeBack(w.again)
		default:
			// Even a sync that is unsent fails, since it would vouch for what is lost. The
			// tag stays counted as unanswered, so that it is never used again.
			delete(c.waiters, tag)
			w.err = ErrNodeLost
			w.answered <- struct{}{}
		}
	}
	q.requeue()
}

// settledInput is the number up to which no input will be sent again.
func (c *Client) settledInput() uint64 {
	settled := c.lastInput
	for _, p := range c.parked.parcels {
		if frame, _ := session.Parse(p.frame); frame.Input != 0 {
			settled = min(settled, frame.Input-1)
		}
	}
	return max(settled, c.mirror.Input())
}
