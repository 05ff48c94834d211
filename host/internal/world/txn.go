package world

import (
	"bytes"
	"encoding/binary"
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
	// reshaped says that the log holds more than patches.
	reshaped bool
	oldBytes [][]byte
}

type changeKind uint8

const (
	// A nudge is a patch of the word that ends where a number does.
	nudged changeKind = iota
	patched
	resized
	created
	destroyed
)

type change struct {
	object *Object
	// old is what a nudge replaced.
	old uint64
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
	object := &Object{ID: t.World.nextID(space), layout: layout, table: tab}
	if defaults := layout.Body.Default(); key == nil {
		object.setRow(defaults)
	} else {
		start, end := layout.Body.FieldAt(defaults, layout.Key)
		object.setRow(defaults[:start], key, defaults[end:])
	}
	if err := t.copy(object.cost()); err != nil {
		return nil, err
	}
	if err := tab.budget.Charge(object.cost()); err != nil {
		return nil, err
	}
	tab.objects = append(tab.objects, object)
	tab.link(object)
	t.World.byID.Set(object.ID, object)
	t.log, t.reshaped = append(t.log, change{kind: created, object: object}), true
	return object, nil
}

// Nudge is Write for a number that is no key, in an object that has the
// class's layout. It replaces the bits under mask in the little-endian word at
// that offset of the object's Bytes.
func (t *Txn) Nudge(object *Object, offset int, word, mask uint64) {
	place := object.bytes[offset:]
	old := binary.LittleEndian.Uint64(place)
	if differs := (old ^ word) & mask; differs != 0 {
		binary.LittleEndian.PutUint64(place, old^differs)
		c := t.record(nudged, object)
		c.start, c.old = int32(offset), old
	}
}

// record adds to the log in place, since copying a fresh entry stalls.
func (t *Txn) record(kind changeKind, object *Object) *change {
	if len(t.log) == cap(t.log) {
		t.log = slices.Grow(t.log, 1)
	}
	t.log = t.log[:len(t.log)+1]
	c := &t.log[len(t.log)-1]
	c.kind, c.object = kind, object
	return c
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
	t.log, t.oldBytes, t.reshaped = append(t.log, change{kind: resized, object: object}), append(t.oldBytes, object.bytes), true
	object.setRow(row[:start], value, row[end:])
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
	t.log, t.reshaped = append(t.log, change{kind: destroyed, object: object}), true
}

func (t *Txn) remove(object *Object) {
	object.dead = true
	object.table.dead++
	object.table.unlink(object)
	object.table.budget.Refund(object.cost())
	t.World.byID.Delete(object.ID)
}

// Mark returns a point that Rollback can return to. An untouched transaction
// is at 0.
func (t *Txn) Mark() int { return len(t.log) }

// Rollback undoes the changes made since mark.
func (t *Txn) Rollback(mark int) {
	for _, c := range slices.Backward(t.log[mark:]) {
		object := c.object
		switch c.kind {
		case nudged:
			binary.LittleEndian.PutUint64(object.bytes[c.start:], c.old)
		case patched:
			keep := len(t.saved) - int(c.length)
			copy(object.row()[c.start:], t.saved[keep:])
			t.saved = t.saved[:keep]
		case resized:
			last := len(t.oldBytes) - 1
			object.table.budget.Refund(len(object.bytes) - len(t.oldBytes[last]))
			object.bytes, t.oldBytes = t.oldBytes[last], slices.Delete(t.oldBytes, last, last+1)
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
			t.World.byID.Set(object.ID, object)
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
	if t.reshaped {
		t.tidy()
	}
	t.log, t.saved, t.copied = t.log[:0], t.saved[:0], 0
}

func (t *Txn) tidy() {
	for _, c := range t.log {
		if c.kind == destroyed {
			c.object.table.sweep()
		}
	}
	clear(t.log)
	clear(t.oldBytes)
	t.oldBytes, t.reshaped = t.oldBytes[:0], false
}
