package dispatch

import (
	"bytes"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Most listeners begin by looking up one object, by a key that is in their
// message. Calling out of Wasm for it costs as much as all the rest of a short
// call. So the host notes each listener's first lookup, and from then on offers
// that object along with the message. A wrong guess only wastes a copy.

const (
	// maxLessons is how many of a listener's lookups are examined for a habit.
	maxLessons = 32
	// maxOfferBytes keeps a wrong guess cheap.
	maxOfferBytes = 1024
)

// The sources of a key that are not fields of the message.
const (
	noKey      = -1
	accountKey = -2
)

type habit struct {
	guess   atomic.Pointer[guess]
	lessons atomic.Int32
}

type guess struct {
	class  *classView
	layout *registry.Type
	// key is a field of the message, noKey or accountKey.
	key int
	// start and end place that field, if it has a fixed place and the object is the room's and not stored.
	start, end int
}

// learn looks for the source of a lookup's key.
func (tx *transaction) learn(class *classView, space *world.Space, key []byte) {
	h, m := &tx.listener.habit, tx.message
	if h.guess.Load() != nil || h.lessons.Load() >= maxLessons {
		return
	}
	h.lessons.Add(1)
	if !class.same || (space.Account != "" && space.Account != tx.account) {
		return
	}
	var sources []int
	switch {
	case key == nil:
		sources = append(sources, noKey)
	case bytes.Equal(key, abi.AppendString(nil, tx.account)):
		sources = append(sources, accountKey)
	default:
		for i, field := range m.route.typ.Body.Fields {
			start, end := m.route.typ.Body.FieldAt(m.data, i)
			if field.Shape.Kind == class.Layout.Body.Fields[class.Layout.Key].Shape.Kind && bytes.Equal(key, m.data[start:end]) {
				sources = append(sources, i)
			}
		}
	}
	if len(sources) != 1 {
		return
	}
	g := &guess{class: class, layout: class.Layout, key: sources[0]}
	if g.key >= 0 && !class.Layout.PerAccount && !class.Persistent {
		if field := m.route.typ.Body.Fields[g.key]; field.InPlace(g.key) {
			g.start, g.end = field.Offset, field.Offset+field.Shape.Size
		}
	}
	h.guess.Store(g)
}

// offer adds the guessed object to the call, if it exists.
func (tx *transaction) offer(g *guess) {
	var object *world.Object
	if g.end > 0 {
		object = tx.objects.World.Room.Find(g.layout.ID, tx.message.data[g.start:g.end])
	} else {
		object = tx.findGuessed(g)
	}
	if object != nil {
		if offer, class := object.Bytes(g.layout), g.class; len(offer) <= maxOfferBytes {
			tx.call.Offer, tx.offered, tx.offeredClass = offer, object, class
		}
	}
}

func (tx *transaction) findGuessed(g *guess) *world.Object {
	space := &tx.objects.World.Room
	if g.layout.PerAccount {
		a := tx.heldAccount()
		if a == nil {
			return nil
		}
		space = &a.space
	}
	if g.class.Persistent && space.Unstored > tx.worker.released {
		// Only a lookup shows that the call depends on what is not yet stored.
		return nil
	}
	switch g.key {
	case noKey:
		return space.First(g.layout.ID)
	case accountKey:
		return tx.findByAccount(g, space)
	}
	m := tx.message
	start, end := m.route.typ.Body.FieldAt(m.data, g.key)
	return space.Find(g.layout.ID, m.data[start:end])
}

// ownObject is the last of the room's objects that a player's account was the key of.
type ownObject struct {
	guess  *guess
	object *world.Object
}

// findByAccount spares a client's every input a lookup by text, in memory that has gone cold since the last.
func (tx *transaction) findByAccount(g *guess, space *world.Space) *world.Object {
	p := tx.message.player
	own := p != nil && p.room == tx.worker.cascade.room && !g.layout.PerAccount && p.Account == tx.account
	if own && p.own.guess == g && p.own.object != nil && !p.own.object.Dead() {
		return p.own.object
	}
	tx.scratch = abi.AppendString(tx.scratch[:0], tx.account)
	object := space.Find(g.layout.ID, tx.scratch)
	if own {
		p.own = ownObject{g, object}
	}
	return object
}
