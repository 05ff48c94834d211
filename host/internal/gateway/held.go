package gateway

import (
	"fmt"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
)

const (
	// heldOverhead is about what a heldEntry takes beyond its payload.
	heldOverhead = 192
	// maxHeldUnreliable is how much may be held before unreliable messages are dropped.
	maxHeldUnreliable = 256 << 10
)

// heldOutput is what waits, in order, for a client to learn its types or for a
// sync to go out. Lanes are independent, so only waiting puts one frame surely
// behind another. It is empty but for a round trip after a join, a change of
// types, a notice or a sync.
type heldOutput struct {
	entries []*heldEntry
	bytes   int
	latest  map[uint64]*heldEntry
	// fencing says that the first entry is a sync that waits for all that is under way.
	fencing bool
}

// heldEntry is a message, a notice or the echo of a sync.
type heldEntry struct {
	// catalog was current when the entry was made. A message needs only its own
	// schema from it, and the others need it all.
	catalog *catalog
	schema  string
	syncTag uint64
	mark    uint32

	message   transport.Message
	size      int
	tracking  *dispatch.Tracking
	receipt   *dispatch.Receipt
	cancelled bool
}

func (o *heldOutput) empty() bool { return len(o.entries) == 0 }

func (o *heldOutput) push(e *heldEntry) {
	o.bytes += e.size + heldOverhead
	if e.message.Delivery == transport.Latest {
		if old := o.latest[e.message.Key]; old != nil && old.catalog == e.catalog {
			old.receipt.Undelivered(dispatch.Superseded)
			o.bytes -= old.size + heldOverhead
			*old = *e
			old.watch()
			return
		}
		if o.latest == nil {
			o.latest = map[uint64]*heldEntry{}
		}
		o.latest[e.message.Key] = e
	}
	e.watch()
	o.entries = append(o.entries, e)
}

// watch lets a plugin cancel the send while it is held.
func (e *heldEntry) watch() {
	if receipt := e.receipt; receipt != nil {
		receipt.Stop = func() { e.cancelled = e.cancelled || e.receipt == receipt }
	}
}

func (o *heldOutput) pop() {
	e := o.entries[0]
	o.entries[0], o.entries = nil, o.entries[1:]
	o.bytes -= e.size + heldOverhead
	if o.latest[e.message.Key] == e {
		delete(o.latest, e.message.Key)
	}
	if o.empty() {
		*o = heldOutput{}
	}
}

func (o *heldOutput) discard() {
	for _, e := range o.entries {
		e.receipt.Undelivered(dispatch.Offline)
	}
	*o = heldOutput{}
}

func (c *client) hold(e *heldEntry) {
	c.attend()
	switch {
	case e.message.Delivery == transport.Unreliable && c.held.bytes > maxHeldUnreliable:
		e.receipt.Undelivered(dispatch.Unconfirmed)
	case c.conn.HasRoom(c.held.bytes + e.size):
		c.held.push(e)
	default:
		c.conn.Close(transport.CodeOverflow, fmt.Sprintf("the receiver fell more than %d bytes behind", c.hub.gateway.config.Transport.MaxQueue))
		e.receipt.Undelivered(dispatch.Offline)
	}
}

// release sends what need wait no longer, and teaches what the rest waits for.
// It returns when to go on, or Never if an acknowledgement will say.
func (c *client) release(now transport.Time) transport.Time {
	if c.conn.Err() != nil {
		c.held.discard()
		return transport.Never
	}
	for !c.held.empty() {
		switch e := c.held.entries[0]; {
		case !c.teacher.knows(e.catalog, e.schema):
			return c.teach(e.catalog, now)
		case e.syncTag != 0:
			if c.held.fencing = !c.router.Fence(c.conn, e.syncTag, e.mark); c.held.fencing {
				return transport.Never
			}
		case !e.cancelled:
			c.transmit(&e.message, e.tracking, e.receipt)
		}
		c.held.pop()
	}
	if c.player != nil && !c.teacher.knows(c.hub.catalog, "") {
		return c.teach(c.hub.catalog, now)
	}
	return transport.Never
}
