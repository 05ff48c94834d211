package plugin

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// arenaSize holds a few pages of a scan.
	arenaSize = 64 << 10
	// scanLimit is how many objects are compared one by one before a call
	// indexes them.
	scanLimit = 8
	// writeHeadSize is the length of [op, id, field before a written value.
	writeHeadSize = 2 + 9 + 2
)

// objects is the objects that one call has read. Its memory is reused by the
// next, so reading allocates nothing.
type objects struct {
	// records[:used] belong to this call.
	records []*record
	used    int
	// slots is a hash table of them by ID, so that two handles on one object
	// share a record. An entry from an earlier call counts as empty.
	slots []*record
	dirty []write

	arena     []byte
	arenaUsed int
}

// flush turns changed fields into effects.
func (tx *Tx) flush() {
	out := tx.out
	for i := range tx.dirty {
		w := &tx.dirty[i]
		r := w.record
		r.dirty[w.field>>6&3] = 0
		value := r.row[w.start:w.end]
		if w.end == 0 {
			value = r.fields[w.field]
		}
		at := len(out)
		if cap(out)-at < writeHeadSize+len(value) {
			out = slices.Grow(out, writeHeadSize+len(value))
		}
		out = out[:at+writeHeadSize+len(value)]
		head := (*[writeHeadSize]byte)(out[at:])
		head[0], head[1], head[11], head[12] = abi.FixArray|4, byte(abi.OpWrite), abi.Uint8, byte(w.field)
		*(*[9]byte)(head[2:]) = r.id
		copy(out[at+writeHeadSize:], value)
	}
	tx.out, tx.dirty = out, tx.dirty[:0]
}

// BeginQuery returns a buffer to append a query's argument to. The host sees
// the writes so far first, so its answer reflects them. Generated code calls it.
func (tx *Tx) BeginQuery(op abi.Op, class abi.TypeID, account string) []byte {
	if len(tx.dirty) > 0 {
		tx.flush()
	}
	b := append(tx.out, abi.FixArray|4, byte(op), abi.Uint32, byte(class>>24), byte(class>>16), byte(class>>8), byte(class), abi.FixStr)
	if account != "" {
		b = abi.AppendString(b[:len(b)-1], account)
	}
	return b
}

// EndQuery takes that buffer back and returns the object found, if any.
func (tx *Tx) EndQuery(b []byte) (object Object, ok bool) {
	tx.out = b
	answer := tx.ask()
	if len(answer) == 0 {
		return Object{}, false
	}
	return Object{tx.adopt(answer), tx.serial}, true
}

// ask hands tx.out to the host and returns the answer, which lasts for the call.
func (tx *Tx) ask() []byte {
	n := tx.link.exchange(tx.out, tx.arena[tx.arenaUsed:])
	tx.out = tx.out[:0]
	if n < 0 {
		panic(errRefusedByHost)
	}
	if n > len(tx.arena)-tx.arenaUsed {
		tx.arena, tx.arenaUsed = make([]byte, max(n, arenaSize)), 0
		tx.link.exchange(nil, tx.arena)
	}
	tx.arenaUsed += n
	return tx.arena[tx.arenaUsed-n : tx.arenaUsed]
}

// adopt returns the record of one object in an answer.
func (tx *Tx) adopt(object []byte) *record {
	id := (*[9]byte)(object[1:])
	var r *record
	if tx.used > 0 {
		r = tx.lookUp(id)
	}
	if r == nil {
		if tx.used == len(tx.records) {
			tx.records = append(tx.records, &record{tx: tx})
		}
		r = tx.records[tx.used]
		r.id, r.dirty, r.destroyed = *id, [4]uint64{}, false
		if tx.used++; tx.used > scanLimit {
			tx.index()
		}
	}
	r.row, r.fields = object[abi.ObjectHeadSize:], r.fields[:0]
	return r
}

func (tx *Tx) lookUp(id *[9]byte) *record {
	if tx.used > scanLimit {
		r, _ := tx.probe(id)
		return r
	}
	for _, r := range tx.records[:tx.used] {
		if r.id == *id {
			return r
		}
	}
	return nil
}

// probe returns the record with that ID, or else the slot for it.
func (tx *Tx) probe(id *[9]byte) (*record, int) {
	// The ID's last byte varies most, and little-endian puts it at the top.
	hash := binary.LittleEndian.Uint64(id[1:])
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
	for slot := int(hash >> 40); ; slot++ {
		slot &= len(tx.slots) - 1
		r := tx.slots[slot]
		if r == nil || r.serial != tx.serial+1 || r.slot != slot {
			return nil, slot
		}
		if r.id == *id {
			return r, slot
		}
	}
}

// index enters the newest record in the table, or all of them if it has just
// come into use or grown.
func (tx *Tx) index() {
	first := tx.used - 1
	if first == scanLimit {
		first = 0
	}
	if 2*tx.used > len(tx.slots) {
		tx.slots, first = make([]*record, max(8*scanLimit, 4*len(tx.slots))), 0
	}
	for _, r := range tx.records[first:tx.used] {
		_, slot := tx.probe(&r.id)
		// One more than the call's serial, so that a new record is in no call.
		tx.slots[slot], r.slot, r.serial = r, slot, tx.serial+1
	}
}

// Scan returns the objects of a class in ID order. Generated code calls it.
func (tx *Tx) Scan(class abi.TypeID, account string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		var page []*record
		for after := [9]byte{abi.Uint64}; ; after = page[len(page)-1].id {
			tx.out = append(tx.BeginQuery(abi.OpScan, class, account), after[:]...)
			page = page[:0]
			for answer := tx.ask(); len(answer) > 0; {
				size := abi.ObjectHeadSize + int(abi.Load32(answer[abi.ObjectHeadSize-abi.LengthHeadSize:]))
				page, answer = append(page, tx.adopt(answer[:size])), answer[size:]
			}
			if len(page) == 0 {
				return
			}
			for _, r := range page {
				if !r.destroyed && !yield(Object{r, tx.serial}) {
					return
				}
			}
		}
	}
}
