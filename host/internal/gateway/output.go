package gateway

import (
	"errors"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// maxCopiedBytes is the largest frame that is copied for each of its recipients,
// which needs no allocation. They share one allocation of a larger frame.
const maxCopiedBytes = 1024

var refusedType = registry.System().Type("thwonk.Refused")

// encoding is an Output as a frame. Its space serves again for the next.
type encoding struct {
	frame    []byte
	prepared *transport.Prepared
	// held is the entry that every recipient who must wait for it can share.
	held *heldEntry
}

func (h *hub) encode(out *dispatch.Output) *encoding {
	if e, ok := out.Encoded.(*encoding); ok {
		return e
	}
	e := &h.single
	if out.Shared {
		e = &h.shared
		out.Encoded = e
	}
	header := session.Frame{Kind: session.KindMessage, Type: out.Type.ID, Mark: uint32(out.Mark)}
	if out.Tag != 0 && out.Tag != untagged {
		header.Kind, header.Tag = session.KindCall, out.Tag
	}
	// Dispatch has checked that it fits.
	*e = encoding{frame: registry.Compact(header.Append(e.frame[:0]), out.Data)}
	if out.Shared && len(e.frame) > maxCopiedBytes {
		e.prepared = transport.Prepare(nil, e.frame)
	}
	return e
}

// Deliver implements dispatch.Client.
func (c *client) Deliver(out *dispatch.Output) {
	if c.finished {
		out.Receipt.Undelivered(dispatch.Offline)
		return
	}
	h := c.hub
	h.follow()
	e := h.encode(out)
	c.lastMark = max(c.lastMark, out.Mark)
	if out.Tag != 0 {
		if c.unanswered[out.Tag]--; c.unanswered[out.Tag] <= 0 {
			delete(c.unanswered, out.Tag)
		}
		if c.syncTag != 0 {
			c.attend()
		}
	}
	// An answer is reliable: no schema can make a reply anything else, and no plugin can track one.
	m := c.router.Route(out.Type, out.Data, c.conn.Queued() == 0 && c.held.empty())
	m.Body, m.Prepared = e.frame, e.prepared
	tracking := out.Tracking
	if tracking != nil && tracking.Untracked {
		m.Delivery, tracking = transport.Unreliable, nil
	}
	switch schema := out.Type.Schema.Name; {
	case c.mayTransmit(schema):
		c.transmit(&m, tracking, out.Receipt)
	case e.held != nil:
		c.hold(e.held)
	default:
		if e.prepared == nil {
			e.prepared = transport.Prepare(nil, e.frame)
		}
		m.Body, m.Prepared = nil, e.prepared
		entry := &heldEntry{catalog: h.catalog, schema: schema, message: m, size: len(e.frame), tracking: tracking, receipt: out.Receipt}
		// Only a receipt or a latest key makes an entry one client's own.
		if c.hold(entry); out.Receipt == nil && m.Delivery != transport.Latest {
			e.held = entry
		}
	}
}

// mayTransmit tells whether a frame that needs the named schema can leave at once.
func (c *client) mayTransmit(schema string) bool {
	return c.held.empty() && c.teacher.knows(c.hub.catalog, schema)
}

func (c *client) transmit(m *transport.Message, tracking *dispatch.Tracking, receipt *dispatch.Receipt) {
	c.router.Sent(m)
	if tracking == nil {
		// It fails only on a connection that is closing, which ends the stay.
		if c.conn.Send(*m) != nil {
			c.attend()
		}
		return
	}
	ticket, err := c.hub.transport.Track(transport.To(c.conn), *m, transport.Tracking{
		Data: receipt, Ack: delivered, Fail: undelivered,
		Tries: tracking.Tries, Interval: tracking.Interval, MaxInterval: tracking.MaxInterval, CloseOnFail: tracking.Kick,
	})
	if err != nil {
		receipt.Undelivered(dispatch.Unconfirmed)
	} else if receipt != nil {
		receipt.Stop = ticket.Cancel
	}
}

func delivered(receipt any, _ *transport.Conn) { receipt.(*dispatch.Receipt).Delivered() }

func undelivered(receipt any, to *transport.Conn, why error) {
	mishap := dispatch.Unconfirmed
	switch {
	case errors.Is(why, transport.ErrReplaced):
		mishap = dispatch.Superseded
	case errors.Is(why, transport.ErrClosed):
		mishap = dispatch.Offline
	}
	receipt.(*dispatch.Receipt).Undelivered(mishap)
	// A kicked client may never confirm the close, and its room should not wait for that.
	if to.Err() != nil {
		to.Data.(*client).attend()
	}
}

// refusal is the gateway's own answer to a request.
func refusal(typeName string, tag uint64, cause error) *dispatch.Output {
	data := abi.AppendString(abi.Append16(nil, abi.Array16, uint16(len(refusedType.Body.Fields))), typeName)
	data = abi.AppendString(abi.Append16(data, abi.Uint16, uint16(dispatch.Failed)), causeText(cause))
	return &dispatch.Output{Type: refusedType, Data: data, Tag: tag}
}
