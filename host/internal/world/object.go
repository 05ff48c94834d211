package world

import (
	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// objectOverhead is roughly what an object costs beyond its fields: itself
// and its entries in the indexes.
const objectOverhead = 160

// Object is one instance of a class.
type Object struct {
	ID     uint64
	layout *registry.Type
	// bytes is the object in the ABI's form, so a guest gets it by one copy.
	bytes []byte
	table *table
	dead  bool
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

// setRow gives the object new bytes, and leaves the old ones as they are.
func (o *Object) setRow(parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	o.bytes = abi.AppendObjectHead(make([]byte, 0, abi.ObjectHeadSize+length), o.layout.ID, o.ID, length)
	for _, part := range parts {
		o.bytes = append(o.bytes, part...)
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
