package world

import (
	"iter"

	"github.com/thwonk-host/thwonk/abi"
)

// Space is the objects of one room or one account.
type Space struct {
	// Account is empty in a room's space.
	Account string
	ids     *AccountIDs
	tables  map[abi.TypeID]*table
	// recent spares a map lookup, since a listener tends to stay with a class.
	recent *table
}

// NewAccountSpace returns an empty space for an account.
func NewAccountSpace(account string, ids *AccountIDs) Space {
	return Space{Account: account, ids: ids}
}

func (s *Space) table(class abi.TypeID) *table {
	if s.recent == nil || s.recent.class != class {
		s.recent = s.tables[class]
	}
	return s.recent
}

// Find returns the object with that canonical key, or nil.
func (s *Space) Find(class abi.TypeID, key []byte) *Object {
	if t := s.table(class); t != nil {
		return t.find(key)
	}
	return nil
}

// First returns the oldest object of a class, or nil.
func (s *Space) First(class abi.TypeID) *Object {
	if t := s.table(class); t != nil {
		for _, object := range t.objects {
			if !object.dead {
				return object
			}
		}
	}
	return nil
}

// After returns the objects of a class whose IDs are above id, in ID order.
func (s *Space) After(class abi.TypeID, id uint64) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		t := s.table(class)
		if t == nil {
			return
		}
		for _, object := range t.after(id) {
			if !object.dead && !yield(object) {
				return
			}
		}
	}
}

// All returns every object, with the classes in no particular order.
func (s *Space) All() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for class := range s.tables {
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
	for range s.All() {
		return false
	}
	return true
}

// Discard drops every object and refunds its budget.
func (s *Space) Discard() {
	for object := range s.All() {
		object.table.budget.Refund(object.cost())
	}
	s.tables, s.recent = nil, nil
}
