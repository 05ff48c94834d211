package plugin

import (
	"errors"

	"github.com/thwonk-host/thwonk/abi"
)

var errStale = errors.New("an object was used after the listener that got it returned: keep its Ref or its key instead")

// Object is what a generated class wraps. Its methods are for generated code.
type Object struct {
	record *record
	serial uint64
}

// record is the guest's copy of an object for the length of one call.
type record struct {
	tx *Tx
	// id is canonical, to be copied into effects as it is.
	id  [9]byte
	row []byte
	// fields is filled in when a field with no fixed offset is first needed.
	fields [][]byte
	// dirty has a bit for each field that is in tx.dirty.
	dirty     [4]uint64
	destroyed bool

	serial uint64
	slot   int
}

// write is a changed field that the host has not seen.
type write struct {
	record *record
	field  int
	// start and end place the value in the row. If end is 0 it is in fields.
	start, end int
}

// Row returns the object's canonical fields, for those at a fixed offset.
func (o Object) Row() []byte {
	if o.serial != o.record.tx.serial {
		panic(errStale)
	}
	return o.record.row
}

// Edit marks a field at a fixed offset as changed and returns its bytes.
func (o Object) Edit(field, start, end int) []byte {
	value := o.Row()[start:end]
	r := o.record
	if word, bit := &r.dirty[field>>6&3], uint64(1)<<(field&63); *word&bit == 0 {
		*word |= bit
		r.tx.dirty = append(r.tx.dirty, write{r, field, start, end})
	}
	return value
}

// Field returns the bytes of any field.
func (o Object) Field(field int) []byte {
	row, r := o.Row(), o.record
	if len(r.fields) == 0 {
		for row = row[abi.StructHeadSize:]; len(row) > 0; {
			size := abi.Size(row)
			r.fields, row = append(r.fields, row[:size]), row[size:]
		}
	}
	return r.fields[field]
}

// Buffer returns an empty slice to append a field's new value to.
func (o Object) Buffer() []byte {
	tx := o.record.tx
	return tx.arena[tx.arenaUsed:tx.arenaUsed]
}

// Set replaces a field that has no fixed offset with a value built on Buffer.
func (o Object) Set(field int, value []byte) {
	o.Field(field)
	o.Edit(field, 0, 0)
	o.record.fields[field] = value
	tx := o.record.tx
	tx.arenaUsed = min(tx.arenaUsed+len(value), len(tx.arena))
}

// Keeper returns what keeps decoded strings valid.
func (o Object) Keeper() *abi.Keeper { return &o.record.tx.keeper }

// Ref returns the object's ID.
func (o Object) Ref() Ref {
	o.Row()
	return Ref(abi.Load64(o.record.id[:]))
}

// Destroy destroys the object. Doing so again does nothing.
func (o Object) Destroy() {
	o.Row()
	r := o.record
	if !r.destroyed {
		r.destroyed = true
		r.tx.flush()
		r.tx.out = append(r.tx.operation(abi.OpDestroy, 2), r.id[:]...)
	}
}
