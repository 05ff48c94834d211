package world

import (
	"iter"
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// tableOverhead is roughly what the first object of a class costs a space, and
// the space itself if that is an account.
const tableOverhead = 1024

// Space is the objects of one room or one account.
type Space struct {
	// Account is empty in a room's space.
	Account string
	// Unstored is for the observer of commits.
	Unstored uint64
	tables   map[abi.TypeID]*table
	// recent spares a map lookup, since a listener tends to stay with a class.
	recent *table
}

func (s *Space) table(class abi.TypeID) *table {
	if s.recent == nil || s.recent.class != class {
		s.recent = s.tables[class]
	}
	return s.recent
}

func (s *Space) ensureTable(class *Class) *table {
	id := class.Layout.ID
	if s.table(id) == nil {
		if s.tables == nil {
			s.tables = map[abi.TypeID]*table{}
		}
		class.Budget.Refund(-tableOverhead)
		s.tables[id] = &table{class: id, space: s, budget: class.Budget, stored: class.Persistent}
	}
	return s.table(id)
}

// Find returns the object with that canonical key, or nil.
func (s *Space) Find(class abi.TypeID, key []byte) *Object {
	if t := s.table(class); t != nil {
		if key[0] != abi.Str32 {
			return t.byNumber.Get(keyNumber(key))
		}
		return t.byText[string(key)]
	}
	return nil
}

// First returns the oldest object of a class, or nil.
func (s *Space) First(class abi.TypeID) *Object {
	t := s.table(class)
	switch {
	case t == nil || len(t.objects) == t.dead:
		return nil
	case t.objects[0].dead:
		return t.living()[0]
	}
	return t.objects[0]
}

// After returns the objects of a class whose IDs are above id, in ID order.
func (s *Space) After(class abi.TypeID, id uint64) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		t := s.table(class)
		if t == nil {
			return
		}
		objects := t.living()
		if id > t.goneThrough {
			objects = t.after(id)
		}
		for _, object := range objects {
			if !object.dead && !yield(object) {
				return
			}
		}
	}
}

// Classes yields the classes that the space has had objects of, in no particular order.
func (s *Space) Classes() iter.Seq[abi.TypeID] { return maps.Keys(s.tables) }

// All returns every object, class by class.
func (s *Space) All() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for _, class := range slices.Sorted(maps.Keys(s.tables)) {
			for object := range s.After(class, 0) {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// Empty reports whether the space has no objects.
func (s *Space) Empty() bool {
	for _, t := range s.tables {
		if len(t.objects) > t.dead {
			return false
		}
	}
	return true
}

// Discard drops every object and refunds its budget.
func (s *Space) Discard() {
	for object := range s.All() {
		object.table.budget.Refund(object.cost())
	}
	for _, t := range s.tables {
		t.budget.Refund(tableOverhead)
	}
	s.tables, s.recent = nil, nil
}

// Count returns how many objects of a class the space has.
func (s *Space) Count(class abi.TypeID) int {
	if t := s.table(class); t != nil {
		return len(t.objects) - t.dead
	}
	return 0
}
