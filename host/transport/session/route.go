package session

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
)

// TypesLane carries the server's own frames, such as schemas and the welcome. The lanes below
// it are those that a schema can name, and those above it are free.
const TypesLane = registry.MaxLane + 1

const (
	// maxNumberedKeys bounds the latest keys that a connection remembers in
	// order to keep them short.
	maxNumberedKeys = 1024
	// hashedKey sets the further keys apart from those.
	hashedKey = 1 << 63
	// noLane marks, among the lanes in use, a reliable message that has none.
	noLane = 1 << transport.Lanes
)

var keySeed = maphash.MakeSeed()

var deliveries = [...]transport.Delivery{
	registry.Ordered:    transport.Ordered,
	registry.Unordered:  transport.Unordered,
	registry.Latest:     transport.Latest,
	registry.Unreliable: transport.Unreliable,
}

// Router chooses how the messages that one connection sends are to travel. The
// zero value is ready to use.
type Router struct {
	keys map[string]uint64
	// used has a bit for each lane that may have messages under way.
	used uint32
}

// Route returns a transport message, without its payload, for a canonical value
// of typ. idle says that the connection has nothing under way or waiting, so that
// keys may be given out afresh.
func (r *Router) Route(typ *registry.Type, canonical []byte, idle bool) transport.Message {
	m := transport.Message{Delivery: deliveries[typ.Delivery], Lane: typ.Lane}
	if m.Delivery == transport.Latest {
		if idle && len(r.keys) == maxNumberedKeys {
			r.keys = nil
		}
		m.Key = r.key(typ, canonical)
	}
	return m
}

func (r *Router) key(typ *registry.Type, canonical []byte) uint64 {
	var space [160]byte // fits an account
	name := binary.BigEndian.AppendUint32(space[:0], uint32(typ.ID))
	if typ.Key >= 0 {
		start, end := typ.Body.FieldAt(canonical, typ.Key)
		name = append(name, canonical[start:end]...)
	}
	if key, known := r.keys[string(name)]; known {
		return key
	}
	if len(r.keys) == maxNumberedKeys || len(name) > len(space) {
		return maphash.Bytes(keySeed, name) | hashedKey
	}
	if r.keys == nil {
		r.keys = map[string]uint64{}
	}
	key := uint64(len(r.keys))
	r.keys[string(name)] = key
	return key
}

// Sent notes a message that was given to the connection, for the sake of Fence.
func (r *Router) Sent(m *transport.Message) {
	switch m.Delivery {
	case transport.Ordered:
		r.used |= 1 << m.Lane
	case transport.Unordered, transport.Latest:
		r.used |= noLane
	}
}

// Fence sends a sync frame that will be read after every reliable message sent
// so far. If no one lane can promise that, it sends nothing and returns false:
// hold further messages back, and ask again as acknowledgements come.
func (r *Router) Fence(conn *transport.Conn, tag uint64, mark uint32) bool {
	if conn.Queued() == 0 || r.used == 0 {
		r.used = 1
	}
	if r.used == noLane || bits.OnesCount32(r.used) > 1 {
		return false
	}
	// A send fails only on a closing connection, whose owner hears of that anyway.
	_ = conn.Send(transport.Message{Header: Frame{Kind: KindSync, Tag: tag, Mark: mark}.Append(nil), Lane: uint8(bits.TrailingZeros32(r.used))})
	return true
}
