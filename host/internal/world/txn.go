package world

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxWorkBytes bounds the bytes that one transaction keeps in order to roll
// back, and a sixteenth of those that it shifts.
const maxWorkBytes = 64 << 20

var errTooMuchWork = fmt.Errorf("one call rewrote more than %d bytes of objects: spread the work over several messages", maxWorkBytes)

// Txn changes a world in place and remembers how to undo it, so reads see the
// transaction's own writes at no cost. One Txn is reused for all of a worker's
// transactions.
type Txn struct {
	World *World
	// Classes finds the classes that relations lead to.
	Classes func(abi.TypeID) *Class
	IDs     *IDs
	// Renumber, if not nil, has the last word on a new object's ID.
	Renumber func(fresh uint64) uint64
	// MaxObjects bounds the objects of one class in one space.
	MaxObjects int

	log []step
	// saved holds the bytes that splices replaced, and undos the rarer steps.
	saved []byte
	undos []func()
	work  int
	// notable says that Commit has more to do than forget the log.
	notable bool
	changes []Change
}

type stepKind uint8

const (
	nudged stepKind = iota
	spliced
	created
	destroyed
	other
)

// step is one entry of the undo log.
type step struct {
	object *Object
	class  *Class
	mask   Mask
	// from is the space that a move left.
	from *Space
	// old is the word that a nudge replaced, or the length that a splice did.
	old uint64
	// start and length place the new bytes in the object's.
	start, length int32
	kind          stepKind
	field         uint8
}

// record adds to the log in place, since copying a fresh entry stalls.
func (t *Txn) record(kind stepKind, object *Object, class *Class, mask Mask) *step {
	t.expect(1, object, class.Observed || kind > spliced)
	s := t.next()
	s.kind, s.mask, s.object, s.class = kind, mask, object, class
	return s
}

// expect comes before at most that many steps on an object.
func (t *Txn) expect(steps int, object *Object, notable bool) {
	t.log, t.notable = slices.Grow(t.log, steps), t.notable || notable
	object.touch()
}

func (t *Txn) next() *step {
	t.log = t.log[:len(t.log)+1]
	return &t.log[len(t.log)-1]
}

// did records a step that undo takes back.
func (t *Txn) did(object *Object, class *Class, mask Mask, undo func()) *step {
	t.undos = append(t.undos, undo)
	return t.record(other, object, class, mask)
}

func (t *Txn) spend(n int) error {
	if t.work += n; t.work > maxWorkBytes {
		return errTooMuchWork
	}
	return nil
}

// Create adds an object with default fields. key is canonical, and nil if the
// class has none.
func (t *Txn) Create(space *Space, class *Class, key []byte) (*Object, error) {
	layout := class.Layout
	tab := space.ensureTable(class)
	if err := t.checkRoomIn(tab, layout, key); err != nil {
		return nil, err
	}
	object := newObject(len(layout.Body.Default()))
	object.ID, object.layout, object.table = t.nextID(class), layout, tab
	if defaults := layout.Body.Default(); key == nil {
		object.setRow(defaults)
	} else {
		start, end := layout.Body.FieldAt(defaults, layout.Key)
		object.setRow(defaults[:start], key, defaults[end:])
	}
	if err := t.spend(object.cost()); err != nil {
		return nil, err
	}
	if err := tab.budget.Charge(object.cost()); err != nil {
		return nil, err
	}
	tab.insert(object)
	t.World.byID.Set(object.ID, object)
	t.record(created, object, class, Everything)
	return object, nil
}

func (t *Txn) nextID(class *Class) (id uint64) {
	if class.Layout.PerAccount || class.Persistent {
		id = t.IDs.Next()
	} else {
		t.World.lastID++
		id = t.World.lastID
	}
	if t.Renumber != nil {
		return t.Renumber(id)
	}
	return id
}

func (t *Txn) checkRoomIn(tab *table, layout *registry.Type, key []byte) error {
	if key != nil && tab.space.Find(tab.class, key) != nil {
		return fmt.Errorf("a %s with the key %s already exists", layout.Name, layout.Body.Fields[layout.Key].Shape.ToJSON(nil, key))
	}
	if len(tab.objects)-tab.dead >= t.MaxObjects {
		return fmt.Errorf("there are already %d objects of %s here: destroy some, or raise limits.objects", t.MaxObjects, layout.Name)
	}
	return nil
}

// Write sets a field to a value that is canonical in the class's layout.
func (t *Txn) Write(object *Object, class *Class, field int, value []byte) error {
	layout := class.Layout
	start, old := object.field(class, field)
	switch f := layout.Body.Fields[field]; {
	case bytes.Equal(old, value):
		return nil
	case field == layout.Key:
		return fmt.Errorf("%s is the key of %s and cannot change: destroy the object and create another", f.Name, layout.Name)
	case f.Shape.Kind == registry.KindOwnsMany:
		return fmt.Errorf("%s.%s is kept by the host: add to it, remove from it, or set its inverse", layout.Name, f.Name)
	case f.Shape.Inverse >= 0:
		return t.setParent(object, class, field, abi.Load64(value))
	}
	return t.splice(object, class, field, start, len(old), value)
}

// splice replaces length bytes of a field, at start in the object's.
func (t *Txn) splice(object *Object, class *Class, field, start, length int, value []byte) error {
	growth, moved := len(value)-length, 0
	if growth != 0 {
		if size := len(object.row()) + growth; size > registry.MaxCanonicalBytes {
			return fmt.Errorf("a %s would take %d bytes; the limit is %d", class.Layout.Name, size, registry.MaxCanonicalBytes)
		}
		moved = shifted(len(object.bytes), start, length)
	}
	if err := t.spend(length + moved/16); err != nil {
		return err
	}
	if err := object.table.budget.Charge(growth); err != nil {
		return err
	}
	t.saved = append(t.saved, object.bytes[start:start+length]...)
	s := t.record(spliced, object, class, class.Masks[field])
	s.start, s.length, s.old, s.field = int32(start), int32(len(value)), uint64(length), uint8(field)
	object.replace(start, length, value)
	return nil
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
	for _, s := range slices.Backward(t.log[mark:]) {
		object := s.object
		object.touch()
		switch s.kind {
		case nudged:
			binary.LittleEndian.PutUint64(object.bytes[s.start:], s.old)
		case spliced:
			keep := len(t.saved) - int(s.old)
			object.replace(int(s.start), int(s.length), t.saved[keep:])
			object.table.budget.Refund(int(s.length) - int(s.old))
			t.saved = t.saved[:keep]
		case created:
			t.remove(object)
			object.table.dead--
			object.table.cut(object)
		case destroyed:
			object.dead = false
			object.table.dead--
			object.table.link(object)
			object.table.budget.Refund(-object.cost())
			t.World.byID.Set(object.ID, object)
		case other:
			last := len(t.undos) - 1
			t.undos[last]()
			t.undos = slices.Delete(t.undos, last, last+1)
		}
	}
	clear(t.log[mark:])
	t.log = t.log[:mark]
	if mark == 0 {
		t.work = 0
	}
}
