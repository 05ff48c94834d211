package world

import "github.com/thwonk-host/thwonk/host/registry"

// objectOverhead is roughly what an object costs beyond its fields: itself
// and its entries in the indexes.
const objectOverhead = 160

// Object is one instance of a class.
type Object struct {
	ID     uint64
	layout *registry.Type
	// row is the canonical form of the fields.
	row   []byte
	table *table
	dead  bool
}

// Layout is the version of its class that the object was last used with.
func (o *Object) Layout() *registry.Type { return o.layout }

// Space is the room or account that the object belongs to.
func (o *Object) Space() *Space { return o.table.space }

// Dead reports whether the object has been destroyed.
func (o *Object) Dead() bool { return o.dead }

// Row returns the canonical fields in the given layout, valid until the next
// write. Objects are widened here, one at a time, so that a reload need not
// visit them.
func (o *Object) Row(layout *registry.Type) []byte {
	if o.layout != layout {
		o.widen(layout)
	}
	return o.row
}

func (o *Object) widen(layout *registry.Type) {
	wider := registry.Adapt(nil, o.layout.Body, layout.Body, o.row)
	o.table.budget.Refund(len(o.row) - len(wider))
	o.layout, o.row = layout, wider
}

func (o *Object) key() []byte {
	if o.layout.Key < 0 {
		return nil
	}
	start, end := o.layout.Body.FieldAt(o.row, o.layout.Key)
	return o.row[start:end]
}

func (o *Object) cost() int { return objectOverhead + len(o.row) }
