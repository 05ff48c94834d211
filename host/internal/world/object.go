package world

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// objectOverhead is roughly what an object costs beyond its fields: itself
// and its entries in the indexes.
const objectOverhead = 256

// shortBytes is the size up to which shifting an object's bytes costs next to nothing.
const shortBytes = 1024

// smallBytes is the most that an object has in its own allocation: one cache line.
const smallBytes = 64

// Object is one instance of a class.
type Object struct {
	ID     uint64
	layout *registry.Type
	// bytes is the object in the ABI's form, so a guest gets it by one copy.
	bytes []byte
	table *table
	// staleIn is the table that has the object in its stale list.
	staleIn *table
	dead    bool
	// Unsaved and Unshown are for the observer of commits.
	Unsaved bool
	Unshown uint16
	// change is the object's place in the last commit's changes.
	change int32
	// Version counts the commits that have changed an observed object.
	Version uint64
	extra   *extras
}

// extras is what most objects do without.
type extras struct {
	owner, set string
	holder     holder
	// entries is the object's place in each index of its table.
	entries []entry
	slack   slack[byte]
	// relinked spans the members that its lists have gained or lost since TakeRelinked.
	relinked struct{ low, high uint64 }
}

// holder is the ownsmany that has an object, where that has no inverse.
type holder struct {
	object *Object
	field  int
}

// newObject gives a small object its bytes in the same allocation, so that they reach the cache together.
func newObject(rowBytes int) *Object {
	if abi.ObjectHeadSize+rowBytes > smallBytes {
		return new(Object)
	}
	small := new(struct {
		bytes [smallBytes]byte
		Object
	})
	small.Object.bytes = small.bytes[:0]
	return &small.Object
}

func (o *Object) extras() *extras {
	if o.extra == nil {
		o.extra = new(extras)
	}
	return o.extra
}

// Owner returns the account that owns the object, if any does.
func (o *Object) Owner() string {
	if account := o.table.space.Account; account != "" || o.extra == nil {
		return account
	}
	return o.extra.owner
}

// Set returns what SetSet gave the object.
func (o *Object) Set() string {
	if o.extra == nil {
		return ""
	}
	return o.extra.set
}

// Field returns the canonical value of one field of the class's layout.
func (o *Object) Field(class *Class, index int) []byte {
	_, value := o.field(class, index)
	return value
}

// field also returns where the value starts in the object's bytes.
func (o *Object) field(class *Class, index int) (start int, value []byte) {
	row := o.Row(class.Layout)
	start, end := class.Layout.Body.FieldAt(row, index)
	return abi.ObjectHeadSize + start, row[start:end]
}

// replace puts value in place of length bytes at start.
func (o *Object) replace(start, length int, value []byte) {
	if len(value) == length {
		copy(o.bytes[start:], value)
		return
	}
	var held int
	if o.extra == nil && len(o.bytes) <= shortBytes {
		o.bytes = slices.Replace(o.bytes, start, start+length, value...)
	} else {
		o.bytes = o.extras().slack.replace(o.bytes, start, length, value...)
		held = len(o.extra.slack.array)
	}
	// The budget goes by length, so room left by a larger value is given back.
	if max(held, cap(o.bytes)) > 2*len(o.bytes)+objectOverhead {
		o.setRow(o.row())
	}
	abi.Store32(o.bytes[abi.ObjectLength:], uint32(len(o.row())))
}

// Layout is the version of its class that the object was last used with.
func (o *Object) Layout() *registry.Type { return o.layout }

// Space is the room or account that the object belongs to.
func (o *Object) Space() *Space { return o.table.space }

// Dead reports whether the object has been destroyed.
func (o *Object) Dead() bool { return o.dead }

// Bytes returns the object in the ABI's form and the given layout, valid until
// the next write. Objects are widened here, one at a time, so that a reload
// need not visit them.
func (o *Object) Bytes(layout *registry.Type) []byte {
	if o.layout != layout {
		o.widen(layout)
	}
	return o.bytes
}

// Row is Bytes without the head: the canonical struct of the fields.
func (o *Object) Row(layout *registry.Type) []byte { return o.Bytes(layout)[abi.ObjectHeadSize:] }

func (o *Object) row() []byte { return o.bytes[abi.ObjectHeadSize:] }

func (o *Object) setRow(parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	// parts may lie in the old bytes, so only the room of a new object is used.
	if len(o.bytes) > 0 || cap(o.bytes) < abi.ObjectHeadSize+length {
		o.bytes = make([]byte, 0, abi.ObjectHeadSize+length)
	}
	o.bytes = abi.AppendObjectHead(o.bytes, o.layout.ID, o.ID, length)
	for _, part := range parts {
		o.bytes = append(o.bytes, part...)
	}
	if o.extra != nil {
		o.extra.slack.array = nil
	}
}

func (o *Object) widen(layout *registry.Type) {
	before := o.cost()
	o.setRow(registry.Adapt(nil, o.layout.Body, layout.Body, o.row()))
	o.layout = layout
	o.table.budget.Refund(before - o.cost())
}

func (o *Object) key() []byte {
	if o.layout.Key < 0 {
		return nil
	}
	start, end := o.layout.Body.FieldAt(o.row(), o.layout.Key)
	return o.row()[start:end]
}

func (o *Object) cost() int { return objectOverhead + len(o.bytes) }
