package world

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxCopiedBytes bounds what one transaction keeps in order to roll back.
const maxCopiedBytes = 64 << 20

var errCopiedTooMuch = fmt.Errorf("one call rewrote more than %d bytes of objects: spread the work over several messages", maxCopiedBytes)

// Txn changes a world in place and remembers how to undo it, so reads see the
// transaction's own writes at no cost. One Txn is reused for all of a worker's
// transactions.
type Txn struct {
	World *World
	// MaxObjects bounds the objects of one class in one space.
	MaxObjects int

	log []change
	// saved holds the bytes that in-place writes replaced.
	saved  []byte
	copied int
}

type changeKind uint8

const (
	patched changeKind = iota
	resized
	created
	destroyed
)

type change struct {
	object *Object
	// oldRow is set for resized.
	oldRow []byte
	// start and length place a patch in the row.
	start, length int32
	kind          changeKind
}

// Create adds an object with default fields. key is canonical, and nil if the
// class has none.
func (t *Txn) Create(space *Space, class *Class, key []byte) (*Object, error) {
	layout := class.Layout
	tab := space.table(layout.ID)
	if tab == nil {
		tab = &table{class: layout.ID, space: space, budget: class.Budget}
		if space.tables == nil {
			space.tables = map[abi.TypeID]*table{}
		}
		space.tables[layout.ID] = tab
	}
	if key != nil && tab.find(key) != nil {
		return nil, fmt.Errorf("a %s with the key %s already exists", layout.Name, layout.Body.Fields[layout.Key].Shape.ToJSON(nil, key))
	}
	if len(tab.objects)-tab.dead >= t.MaxObjects {
		return nil, fmt.Errorf("there are already %d objects of %s here: destroy some, or raise limits.objects", t.MaxObjects, layout.Name)
	}
	object := &Object{layout: layout, table: tab, row: defaultRow(layout, key)}
	if err := t.copy(object.cost()); err != nil {
		return nil, err
	}
	if err := tab.budget.Charge(object.cost()); err != nil {
		return nil, err
	}
	object.ID = t.World.nextID(space)
	tab.objects = append(tab.objects, object)
	tab.link(object)
	t.World.index(object)
	t.log = append(t.log, change{kind: created, object: object})
	return object, nil
}

func defaultRow(layout *registry.Type, key []byte) []byte {
	size := abi.StructHeadSize + len(key)
	for _, field := range layout.Body.Fields {
		size += len(field.Default)
	}
	row := abi.Append16(make([]byte, 0, size), abi.Array16, uint16(len(layout.Body.Fields)))
	for i, field := range layout.Body.Fields {
		if i == layout.Key {
			row = append(row, key...)
		} else {
			row = append(row, field.Default...)
		}
	}
	return row
}

// Write sets a field to a value that is canonical in that layout.
func (t *Txn) Write(object *Object, layout *registry.Type, field int, value []byte) error {
	row := object.Row(layout)
	start, end := layout.Body.FieldAt(row, field)
	old := row[start:end]
	if bytes.Equal(old, value) {
		return nil
	}
	if field == layout.Key {
		return fmt.Errorf("%s is the key of %s and cannot change: destroy the object and create another", layout.Body.Fields[field].Name, layout.Name)
	}
	if len(value) == len(old) {
		if err := t.copy(len(old)); err != nil {
			return err
		}
		t.saved = append(t.saved, old...)
		t.log = append(t.log, change{kind: patched, object: object, start: int32(start), length: int32(len(old))})
		copy(old, value)
		return nil
	}
	growth := len(value) - len(old)
	if len(row)+growth > registry.MaxCanonicalBytes {
		return fmt.Errorf("a %s would take %d bytes; the limit is %d", layout.Name, len(row)+growth, registry.MaxCanonicalBytes)
	}
	if err := t.copy(len(row)); err != nil {
		return err
	}
	if err := object.table.budget.Charge(growth); err != nil {
		return err
	}
	t.log = append(t.log, change{kind: resized, object: object, oldRow: row})
	object.row = slices.Concat(row[:start], value, row[end:])
	return nil
}

func (t *Txn) copy(n int) error {
	if t.copied += n; t.copied > maxCopiedBytes {
		return errCopiedTooMuch
	}
	return nil
}

// Destroy removes an object.
func (t *Txn) Destroy(object *Object) {
	t.remove(object)
	t.log = append(t.log, change{kind: destroyed, object: object})
}

func (t *Txn) remove(object *Object) {
	object.dead = true
	object.table.dead++
	object.table.unlink(object)
	object.table.budget.Refund(object.cost())
	delete(t.World.byID, object.ID)
}

// Mark returns a point that Rollback can return to. An untouched transaction
// is at 0.
func (t *Txn) Mark() int { return len(t.log) }

// Rollback undoes the changes made since mark.
func (t *Txn) Rollback(mark int) {
	for _, c := range slices.Backward(t.log[mark:]) {
		object := c.object
		switch c.kind {
		case patched:
			keep := len(t.saved) - int(c.length)
			copy(object.row[c.start:], t.saved[keep:])
			t.saved = t.saved[:keep]
		case resized:
			object.table.budget.Refund(len(object.row) - len(c.oldRow))
			object.row = c.oldRow
		case created:
			t.remove(object)
			// Whatever was created after it has been undone, so it is the last.
			tab := object.table
			tab.objects = slices.Delete(tab.objects, len(tab.objects)-1, len(tab.objects))
			tab.dead--
		case destroyed:
			object.dead = false
			object.table.dead--
			object.table.link(object)
			object.table.budget.Refund(-object.cost())
			t.World.index(object)
		}
	}
	clear(t.log[mark:])
	t.log = t.log[:mark]
	if mark == 0 {
		t.copied = 0
	}
}

// Commit makes every change final.
func (t *Txn) Commit() {
	for i := range t.log {
		c := &t.log[i]
		if c.kind == destroyed {
			c.object.table.sweep()
		}
		c.object, c.oldRow = nil, nil
	}
	t.log, t.saved, t.copied = t.log[:0], t.saved[:0], 0
}
