package world

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/google/btree"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// An index is built by the first query that needs it. After that a write only
// lists its object as stale, and the next query catches up. So writes stay
// cheap, and undoing one needs no care.

// btreeDegree suits entries of a few words.
const btreeDegree = 16

// index finds a table's objects by one field.
type index interface {
	// update places an object anew. A nil value takes it out.
	update(object *Object, entry *entry, value []byte)
}

type fieldIndex struct {
	index
	field int
	// cell is a grid's size of cell, and 0 for a sorted index.
	cell float64
}

// entry is where an index has put an object.
type entry struct {
	present bool
	key     string
	cell    cell
	place   int
}

func (o *Object) touch() {
	if t := o.table; t.indexes != nil && o.staleIn != t {
		t.listStale(o)
	}
}

func (t *table) listStale(o *Object) {
	// Destroyed objects must not pile up while nobody asks.
	if len(t.stale) > 2*len(t.objects)+1024 {
		t.dropIndexes()
		return
	}
	o.staleIn, t.stale = t, append(t.stale, o)
}

func (t *table) dropIndexes() {
	for _, object := range slices.Concat(t.objects, t.stale) {
		if object.table == t {
			if object.staleIn = nil; object.extra != nil {
				object.extra.entries = nil
			}
		}
	}
	t.indexes, t.stale = nil, nil
}

func (t *table) unindex(o *Object) {
	for i, ix := range t.indexes {
		ix.update(o, o.entry(i), nil)
	}
	if o.staleIn = nil; o.extra != nil {
		o.extra.entries = nil
	}
}

func (o *Object) entry(i int) *entry {
	extra := o.extras()
	for len(extra.entries) <= i {
		extra.entries = append(extra.entries, entry{})
	}
	return &extra.entries[i]
}

func (t *table) place(class *Class, object *Object, i int) {
	var value []byte
	if !object.dead {
		_, value = object.field(class, t.indexes[i].field)
	}
	t.indexes[i].update(object, object.entry(i), value)
}

// index returns an index that is up to date. build makes it if need be.
func (t *table) index(class *Class, field int, cell float64, build func() index) index {
	for _, object := range t.stale {
		if object.staleIn == t {
			object.staleIn = nil
			for i := range t.indexes {
				t.place(class, object, i)
			}
		}
	}
	clear(t.stale)
	t.stale = t.stale[:0]
	i := slices.IndexFunc(t.indexes, func(ix fieldIndex) bool { return ix.field == field && ix.cell == cell })
	if i < 0 {
		i, t.indexes = len(t.indexes), append(t.indexes, fieldIndex{build(), field, cell})
		for _, object := range t.objects {
			t.place(class, object, i)
		}
	}
	return t.indexes[i].index
}

type sorted struct {
	tree *btree.BTreeG[sortedItem]
	kind registry.Kind
}

type sortedItem struct {
	key    string
	id     uint64
	object *Object
}

// sortKey turns a canonical value into bytes that sort as the values do.
func sortKey(kind registry.Kind, value []byte) string {
	var bits uint64
	switch kind {
	case registry.KindString, registry.KindAccount:
		return string(value[abi.LengthHeadSize:])
	case registry.KindBool:
		return string(value)
	default:
		for _, b := range value[1:] {
			bits = bits<<8 | uint64(b)
		}
		bits <<= 72 - 8*len(value)
	}
	const sign = 1 << 63
	switch {
	case kind >= registry.KindInt8 && kind <= registry.KindInt64:
		bits ^= sign
	case kind != registry.KindFloat32 && kind != registry.KindFloat64:
	case bits > sign:
		bits = ^bits
	default:
		bits |= sign
	}
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), bits))
}

func (s sorted) update(object *Object, e *entry, value []byte) {
	var key string
	if value != nil {
		if key = sortKey(s.kind, value); e.present && key == e.key {
			return
		}
	}
	if e.present {
		s.tree.Delete(sortedItem{key: e.key, id: object.ID})
	}
	if e.key, e.present = key, value != nil; e.present {
		s.tree.ReplaceOrInsert(sortedItem{key, object.ID, object})
	}
}

// Between visits the objects whose field lies from low to high, which are
// canonical, in order of that field and then of ID.
func (s *Space) Between(class *Class, field int, low, high []byte, visit func(*Object) (more bool)) {
	t := s.table(class.Layout.ID)
	if t == nil {
		return
	}
	kind := class.Layout.Body.Fields[field].Shape.Kind
	ix := t.index(class, field, 0, func() index {
		return sorted{btree.NewG(btreeDegree, func(a, b sortedItem) bool {
			return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.id, b.id)) < 0
		}), kind}
	})
	last := sortKey(kind, high)
	ix.(sorted).tree.AscendGreaterOrEqual(sortedItem{key: sortKey(kind, low)}, func(item sortedItem) bool {
		return item.key <= last && visit(item.object)
	})
}
