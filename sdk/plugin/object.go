package plugin

import (
	"errors"

	"github.com/thwonk-host/thwonk/abi"
)

var errStale any = errors.New("an object was used although it was not found, or after the listener that got it returned: keep its Ref or its key instead")

// Object is what a generated class wraps. Its methods are for generated code.
type Object struct {
	record *record
	// start is that of the record's bytes, which spares each access a load.
	start  abi.Cursor
	serial uint64
}

// record is the guest's copy of an object for the length of one call.
type record struct {
	tx *Tx
	// bytes is the object as the host gave it, with its fields changed in
	// place. Other bytes may follow it.
	bytes  []byte
	number int32
	// fields is filled in when a field with no fixed offset is first needed.
	fields [][]byte
	// replaced has a bit for each of them that is in tx.writes.
	replaced  [4]uint64
	destroyed bool

	// key is the bytes of the ID, as a word.
	key    uint64
	serial uint64
	slot   int
}

func (r *record) id() *[9]byte { return (*[9]byte)(r.bytes[abi.ObjectID:]) }

// objectSize returns the length of the object that b starts with.
func objectSize(b []byte) int { return abi.ObjectHeadSize + int(abi.Load32(b[abi.ObjectLength:])) }

// write is a field that has been replaced, which the host has not seen.
type write struct {
	record *record
	field  int
}

func (r *record) object() Object { return Object{r, abi.CursorAt(r.bytes, 0), r.owner().serial} }

// Cursor returns the start of the object in the ABI's form, for fields at a fixed offset.
func (o Object) Cursor() abi.Cursor {
	if o.serial != o.record.owner().serial {
		panic(errStale)
	}
	return o.start
}

// Bytes returns the object in the ABI's form.
func (o Object) Bytes() []byte {
	o.Cursor()
	return o.record.bytes
}

// NeedsEdit says that Edit must come before a change in place.
func (o Object) NeedsEdit() bool {
	return !abi.Changed(o.start) && o.start != o.record.owner().offerStart
}

// Edit has the next flush look for changes in place.
//
//go:noinline
func (o Object) Edit() {
	tx := o.record.owner()
	tx.dirty = append(tx.dirty, o.record.number)
}

// Field returns the bytes of any field.
func (o Object) Field(field int) []byte {
	row, r := o.Bytes(), o.record
	if len(r.fields) == 0 {
		r.tx.busy = true
		for row = row[abi.ObjectHeadSize+abi.StructHeadSize : objectSize(row)]; len(row) > 0; {
			size := abi.Size(row)
			r.fields, row = append(r.fields, row[:size]), row[size:]
		}
		r.replaced = [4]uint64{}
	}
	return r.fields[field]
}

// Text returns a string field that starts at a fixed offset, without finding the others.
func (o Object) Text(field, offset int) string {
	b := o.Bytes()[offset:]
	if len(o.record.fields) > 0 {
		b = o.record.fields[field]
	}
	s, _ := o.Keeper().String(b)
	return s
}

// Buffer returns an empty slice to append a field's new value to.
func (o Object) Buffer() []byte {
	tx := o.record.tx
	return tx.arena[tx.arenaUsed:tx.arenaUsed]
}

// Set replaces a field that cannot change in place with a value built on Buffer.
func (o Object) Set(field int, value []byte) {
	o.Field(field)
	r, tx := o.record, o.record.tx
	if word, bit := &r.replaced[field>>6], uint64(1)<<(field&63); *word&bit == 0 {
		*word |= bit
		tx.writes = append(tx.writes, write{r, field})
	}
	r.fields[field] = value
	tx.arenaUsed = min(tx.arenaUsed+len(value), len(tx.arena))
}

// Keeper returns what keeps decoded strings valid.
func (o Object) Keeper() *abi.Keeper { return &o.record.owner().keeper }

// Ref returns the object's ID.
func (o Object) Ref() Ref {
	return Ref(abi.Load64((*[abi.ObjectChanged]byte)(o.Cursor())[abi.ObjectID:]))
}

// Destroy destroys the object. Doing so again does nothing.
func (o Object) Destroy() {
	o.Bytes()
	r, tx := o.record, o.record.tx
	if !r.destroyed {
		r.destroyed = true
		tx.flush()
		tx.withdrawOffer()
		tx.out = append(tx.operation(abi.OpDestroy, 2), r.id()[:]...)
	}
}
