package dispatch

import (
	"bytes"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/host/registry"
)

// spread is what the parts of one cascade share between holders.
type spread struct {
	messages atomic.Int64
	overran  atomic.Bool
}

// parcel is a message that has left its cascade, for another holder or a later
// time. It owns its bytes.
type parcel struct {
	message
	shared *spread
}

// wrap makes a parcel that still counts against the running cascade's cap.
func (w *Worker) wrap(m *message) *parcel {
	c := &w.cascade
	if c.shared == nil {
		c.shared = new(spread)
	}
	c.shared.messages.Add(1)
	p := &parcel{message: *m, shared: c.shared}
	p.data, p.parent = bytes.Clone(m.data), nil
	return p
}

// unwrap begins a cascade with the parcel's message, in the shape that the
// running build gives its type. If the type has gone, it returns nil.
func (w *Worker) unwrap(room *Room, a *account, p *parcel) *message {
	was := p.route.typ
	route := w.build.route(was.ID)
	if route == nil || room.closed {
		p.refused = &RefusedError{Type: was.Name, Reason: Failed, Text: "its plugin or its room has gone"}
		w.begin(room, p.route)
		w.settle(&p.message)
		w.drainFrom(1)
		return nil
	}
	m := w.begin(room, route)
	*m = p.message
	if m.route = route; route.typ != was {
		m.data = registry.Adapt(nil, was.Body, route.typ.Body, p.data)
	}
	w.cascade.shared, w.cascade.account = p.shared, a
	return m
}

// open dispatches a parcel in room. a is the account that it was mailed to.
func (w *Worker) open(room *Room, a *account, p *parcel) {
	if w.unwrap(room, a, p) != nil {
		w.drain()
	}
}
