package world

import "iter"

// Mask says which parts of an object have changed: a bit for each group of its
// class, in the live schema's order, and these.
type Mask uint64

// The parts of an object that are no group.
const (
	AllGroups Mask = 1<<32 - 1
	Ungrouped Mask = 1 << 32
	Owner     Mask = 1 << 33
	Set       Mask = 1 << 34

	Everything = AllGroups | Ungrouped | Owner | Set
)

// Change is all that one transaction did to one object of an observed class.
// If it was created, every bit of Mask is set. If it was destroyed, it is Dead.
type Change struct {
	Object  *Object
	Class   *Class
	Mask    Mask
	Created bool
	// From is the account that the object has moved from, if it has.
	From *Space
}

// Notable reports whether Commit may return changes.
func (t *Txn) Notable() bool { return t.notable }

// Commit makes every change final. The result is valid until the next commit.
func (t *Txn) Commit() (changes []Change) {
	if t.notable {
		changes = t.conclude()
	}
	t.Forget()
	return changes
}

// Forget is Commit for a transaction that is not Notable.
func (t *Txn) Forget() { t.log, t.saved, t.work = t.log[:0], t.saved[:0], 0 }

func (t *Txn) conclude() []Change {
	clear(t.changes)
	changes := t.changes[:0]
	for i := range t.log {
		s := &t.log[i]
		object := s.object
		if s.kind == destroyed {
			object.table.sweep()
		}
		if !s.class.Observed {
			continue
		}
		if int(object.change) >= len(changes) || changes[object.change].Object != object {
			object.change = int32(len(changes))
			object.Version++
			changes = append(changes, Change{Object: object, Class: s.class, Created: s.kind == created})
		}
		c := &changes[object.change]
		if c.Mask |= s.mask; c.From == nil {
			c.From = s.from
		}
	}
	// An object that lived only within the transaction was never there.
	kept := changes[:0]
	for _, c := range changes {
		if !c.Created || !c.Object.dead {
			kept = append(kept, c)
		}
	}
	clear(t.log)
	clear(t.undos)
	t.changes, t.undos, t.notable = changes, t.undos[:0], false
	return kept
}

// Pending visits the class of each step since mark that changed an observed object.
func (t *Txn) Pending(mark int, visit func(*Class, Mask)) {
	for i := range t.log[mark:] {
		if s := &t.log[mark+i]; s.class.Observed {
			visit(s.class, s.mask)
		}
	}
}

// Touch is one step of a transaction. Field is -1 for one that creates or
// destroys the object, or changes its owner or its set.
type Touch struct {
	Object *Object
	Class  *Class
	Field  int
}

// Touches yields the steps since mark.
func (t *Txn) Touches(mark int) iter.Seq[Touch] {
	return func(yield func(Touch) bool) {
		for _, s := range t.log[mark:] {
			touch := Touch{s.object, s.class, -1}
			if s.kind <= spliced {
				touch.Field = int(s.field)
			}
			if !yield(touch) {
				return
			}
		}
	}
}
