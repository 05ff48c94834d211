// Package world holds objects and changes them in transactions. It knows
// nothing of messages or plugins, and has no locks: a World belongs to one
// worker.
//
// It imports abi, registry and intmap.
package world

import (
	"sync/atomic"

	"github.com/thwonk-host/thwonk/host/internal/intmap"
	"github.com/thwonk-host/thwonk/host/registry"
)

// firstAccountID keeps the IDs of accounts' objects, which travel between
// rooms, clear of every room's own. All IDs stay exact in a JavaScript number.
const firstAccountID = 1 << 48

// Class is what the world needs to know of a class.
type Class struct {
	// Layout is the widest version of the class, so that going back to an
	// older plugin loses no field.
	Layout *registry.Type
	// Budget is charged for the class's objects.
	Budget *Budget
}

// AccountIDs numbers the objects of all accounts on a server.
type AccountIDs struct{ last atomic.Uint64 }

// World is the objects within reach of one room: its own, and those of the
// accounts that it holds. The zero value is an empty world.
type World struct {
	// Room holds the room's own objects.
	Room   Space
	byID   intmap.Map[Object]
	lastID uint64
}

// Get returns the object with that ID, or nil.
func (w *World) Get(id uint64) *Object { return w.byID.Get(id) }

// Attach brings an account's objects within reach.
func (w *World) Attach(space *Space) {
	for object := range space.All() {
		w.byID.Set(object.ID, object)
	}
}

// Detach undoes Attach.
func (w *World) Detach(space *Space) {
	for object := range space.All() {
		w.byID.Delete(object.ID)
	}
}

func (w *World) nextID(space *Space) uint64 {
	if space.ids != nil {
		return firstAccountID + space.ids.last.Add(1)
	}
	w.lastID++
	return w.lastID
}
