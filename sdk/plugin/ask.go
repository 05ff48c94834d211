package plugin

import (
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// noField makes a query go by ID.
const noField = 256

// Query asks the store about a persistent class, over all rooms and accounts, in
// the order of a field whose type is V. Generated functions such as StatsByKills
// begin one. It sees all that was committed before it, except lazy changes.
//
// The answer comes later, to this plugin's listener On...Found.
type Query[V any] struct {
	class  abi.TypeID
	field  int
	encode func([]byte, V) []byte

	low, high     []byte
	descending    bool
	offset, limit int
	match         map[int][]byte
}

// NewQuery begins a query. Generated code calls it.
func NewQuery[V any](class abi.TypeID, field int, encode func([]byte, V) []byte) Query[V] {
	return Query[V]{class: class, field: field, encode: encode}
}

// QueryAll begins a query in the order of IDs. Generated code calls it.
func QueryAll(class abi.TypeID) Query[struct{}] {
	return NewQuery(class, noField, func([]byte, struct{}) []byte { return nil })
}

// From keeps the objects whose field is at least low.
func (q Query[V]) From(low V) Query[V] { q.low = q.encode(nil, low); return q }

// To keeps the objects whose field is at most high.
func (q Query[V]) To(high V) Query[V] { q.high = q.encode(nil, high); return q }

// Equal keeps the objects whose field has that value.
func (q Query[V]) Equal(value V) Query[V] { return q.From(value).To(value) }

// Descending puts the highest first.
func (q Query[V]) Descending() Query[V] { q.descending = true; return q }

// Page skips offset objects and takes at most limit, which is 1,000 at most.
func (q Query[V]) Page(offset, limit int) Query[V] { q.offset, q.limit = offset, limit; return q }

// Top is the n highest.
func (q Query[V]) Top(n int) Query[V] { return q.Descending().Page(0, n) }

// Condition is another field's value, for Where.
type Condition struct {
	field int
	value []byte
}

// Is returns the condition that the query's field has that value.
func (q Query[V]) Is(value V) Condition { return Condition{q.field, q.encode(nil, value)} }

// Where keeps the objects that meet a condition on another field of the class.
func (q Query[V]) Where(c Condition) Query[V] {
	match := map[int][]byte{c.field: c.value}
	maps.Copy(match, q.match)
	q.match = match
	return q
}

// Find asks for the objects. The answer has that tag.
func (q Query[V]) Find(tx *Tx, tag uint64) { q.ask(tx, tag, false, nil) }

// Count asks how many there are, as Found.Number.
func (q Query[V]) Count(tx *Tx, tag uint64) { q.ask(tx, tag, true, nil) }

// Rank asks what place a value would take, from 1, as Found.Number. Equal
// values share a place.
func (q Query[V]) Rank(tx *Tx, tag uint64, value V) { q.ask(tx, tag, false, q.encode(nil, value)) }

func (q Query[V]) ask(tx *Tx, tag uint64, count bool, rank []byte) {
	b := tx.operation(abi.OpAsk, 12)
	number := func(n int) { b = abi.Append64(b, abi.Uint64, uint64(max(n, 0))) }
	value := func(v []byte) {
		if b = append(b, v...); v == nil {
			b = append(b, abi.Nil)
		}
	}
	b = abi.Append64(abi.Append32(b, abi.Uint32, uint32(q.class)), abi.Uint64, tag)
	number(q.field)
	value(q.low)
	value(q.high)
	b = append(b, abi.BoolByte(q.descending))
	number(q.offset)
	number(q.limit)
	b = append(b, abi.BoolByte(count))
	value(rank)
	b = abi.Append32(b, abi.Map32, uint32(len(q.match)))
	for _, field := range slices.Sorted(maps.Keys(q.match)) {
		number(field)
		value(q.match[field])
	}
	tx.out = b
}

// Row is a copy of a stored object.
type Row[T any] struct {
	Object Ref
	Owner  string
	// Room is empty for an account's object.
	Room   string
	Fields T
}

// OnRows declares a listener for the answers to queries of one class. Generated
// code calls it.
func OnRows[T any](class abi.TypeID, load func(*T, []byte, *abi.Keeper) []byte, listen func(*Tx, Found, []Row[T]) error, options []Option) Listener {
	return OnFound(Handle, func(tx *Tx, found Found) error {
		if abi.TypeID(found.Class) != class {
			return nil
		}
		rows := make([]Row[T], len(found.Rows))
		for i, row := range found.Rows {
			rows[i] = Row[T]{Object: row.Object, Owner: row.Owner, Room: row.Room}
			load(&rows[i].Fields, row.Fields, tx.Keeper())
		}
		return listen(tx, found, rows)
	}, options...)
}
