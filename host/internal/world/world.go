// Package world holds objects and changes them in transactions. It knows
// nothing of messages or plugins, and has no locks: a World belongs to one
// worker.
//
// It imports abi, registry and intmap.
package world

import (
	"iter"
	"maps"

	"github.com/thwonk-host/thwonk/internal/intmap"
)

// World is the objects within reach of one room: its own, and those of the
// accounts that it holds. The zero value is an empty world.
type World struct {
	// Room holds the room's own objects.
	Room Space
	// Only, if not nil, keeps every other space out of reach.
	Only   *Space
	byID   intmap.Map[Object]
	lastID uint64
	spaces map[*Space]struct{}
}

// Get returns the object with that ID, or nil.
func (w *World) Get(id uint64) *Object { return w.byID.Get(id) }

// Reaches reports whether a transaction may use an object that Get returned.
func (w *World) Reaches(object *Object) bool { return w.Only == nil || object.Space() == w.Only }

// Attach brings a space's objects within reach: an account's, or the room's own
// once they have been restored.
func (w *World) Attach(space *Space) {
	if w.spaces == nil {
		w.spaces = map[*Space]struct{}{}
	}
	w.spaces[space] = struct{}{}
	for object := range space.All() {
		w.byID.Set(object.ID, object)
		if object.ID < firstLastingID {
			w.lastID = max(w.lastID, object.ID)
		}
	}
}

// LastID returns the highest ID that the room has given to an object of its own.
func (w *World) LastID() uint64 { return w.lastID }

// ContinueFrom takes the LastID that the room had on another node.
func (w *World) ContinueFrom(lastID uint64) { w.lastID = max(w.lastID, lastID) }

// Detach undoes Attach.
func (w *World) Detach(space *Space) {
	delete(w.spaces, space)
	for object := range space.All() {
		w.byID.Delete(object.ID)
	}
}

// Spaces yields the attached spaces, in no particular order.
func (w *World) Spaces() iter.Seq[*Space] { return maps.Keys(w.spaces) }
