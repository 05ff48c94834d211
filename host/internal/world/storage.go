package world

import (
	"cmp"
	"iter"
	"math"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// firstLastingID keeps the IDs of objects that outlast a room, or travel
// between rooms, clear of every room's own. All IDs stay exact in a JavaScript
// number.
const firstLastingID = 1 << 48

// IDs numbers such objects over a whole server. It is safe for concurrent use.
type IDs struct {
	count atomic.Uint64
	// others is how many IDs lie between two of these, for other nodes.
	others uint64
}

// Share leaves all but one slot of every so many IDs to others. Call it first.
func (ids *IDs) Share(slot, slots int) {
	ids.count.Store(uint64(slot))
	ids.others = uint64(slots - 1)
}

// Next returns an ID that has not been used.
func (ids *IDs) Next() uint64 { return firstLastingID + ids.count.Add(1+ids.others) }

// Last returns the highest ID so far.
func (ids *IDs) Last() uint64 { return firstLastingID + ids.count.Load() }

// Raise continues above an ID from an earlier run or another node, so that the
// order of IDs stays the order of making.
func (ids *IDs) Raise(seen uint64) {
	for step := 1 + ids.others; ; {
		count := ids.count.Load()
		last := firstLastingID + count
		if seen <= last || ids.count.CompareAndSwap(count, count+(seen-last+step-1)/step*step) {
			return
		}
	}
}

// Restore adds an object from the store or another node. Its budget is charged whatever the
// limit, since what was stored must load. Call Relate after the last.
func (s *Space) Restore(class *Class, layout *registry.Type, id, version uint64, owner, set string, fields []byte) {
	object := &Object{ID: id, layout: layout, table: s.ensureTable(class), Version: version}
	if object.setRow(fields); set != "" || (owner != "" && s.Account == "") {
		object.extra = &extras{owner: owner, set: set}
	}
	object.table.stored = class.Persistent
	object.table.budget.Refund(-object.cost())
	object.table.insert(object)
}

// Relate gives restored objects the holders that an ownsmany with no inverse implies.
func (s *Space) Relate(classes func(abi.TypeID) *Class) {
	for id := range s.tables {
		class := classes(id)
		for _, field := range class.relations {
			shape := class.Layout.Body.Fields[field].Shape
			if shape.Inverse >= 0 || s.tables[shape.Related.ID] == nil {
				continue
			}
			for object := range s.After(id, 0) {
				for _, refs := (end{object, class, field}).list(); len(refs) > 0; refs = refs[refSize:] {
					if rest := s.tables[shape.Related.ID].after(abi.Load64(refs) - 1); len(rest) > 0 && rest[0].ID == abi.Load64(refs) {
						rest[0].extras().holder = holder{object, field}
					}
				}
			}
		}
	}
}

// relink need not be undone, since too wide a span only costs time.
func (o *Object) relink(low, high uint64) {
	span := &o.extras().relinked
	span.low, span.high = min(cmp.Or(span.low, low), low), max(span.high, high)
}

// TakeRelinked returns IDs that span every member which the object's lists have
// gained or lost since it was last called, or zeros if there is none.
func (o *Object) TakeRelinked() (low, high uint64) {
	if o.extra != nil {
		span := &o.extra.relinked
		low, high, span.low, span.high = span.low, span.high, 0, 0
	}
	return low, high
}

// AllStored reports whether every object is of a class that the store keeps.
func (s *Space) AllStored() bool {
	for _, t := range s.tables {
		if !t.stored && len(t.objects) > t.dead {
			return false
		}
	}
	return true
}

// NeverStored says that the restored objects of a class are not from the store.
func (s *Space) NeverStored(class abi.TypeID) {
	if t := s.tables[class]; t != nil {
		t.stored = false
	}
}

// BeginStoring yields the objects that were made before their class, which is
// among classes, became persistent. The caller must store them.
func (s *Space) BeginStoring(classes map[abi.TypeID]*Class) iter.Seq2[*Class, *Object] {
	return func(yield func(*Class, *Object) bool) {
		for id, t := range s.tables {
			if class := classes[id]; class != nil && !t.stored {
				t.stored = true
				for object := range s.After(id, 0) {
					// Its lists may have been filled on another node.
					if len(class.relations) > 0 {
						object.relink(1, math.MaxInt64)
					}
					if !yield(class, object) {
						return
					}
				}
			}
		}
	}
}
