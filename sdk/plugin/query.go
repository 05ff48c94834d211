package plugin

import (
	"iter"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// arenaSize holds a few pages of a scan.
	arenaSize = 64 << 10
	// scanLimit is how many objects are compared one by one before a call
	// indexes them.
	scanLimit = 8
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
	// offer is at the start of the inbox, if the message does not start there.
	offer      record
	offerStart *[8]byte

	// dirty and writes are the changes that the host has not seen.
	dirty  []*record
	writes []write

	arena     []byte
	arenaUsed int
}

// flush turns changed fields into effects.
func (tx *Tx) flush() {
	if tx.messageAt > 0 && abi.Word((*[8]byte)(tx.inbox[abi.ObjectChanged+1:])) != 0 {
		tx.store(&tx.offer)
	}
	for _, r := range tx.dirty {
		r.linked = false
		tx.store(r)
	}
	for _, w := range tx.writes {
		w.record.replaced[w.field>>6] = 0
		b := append(tx.operation(abi.OpWrite, 4), w.record.id()[:]...)
		tx.out = append(abi.Append8(b, abi.Uint8, byte(w.field)), w.record.fields[w.field]...)
	}
	tx.dirty, tx.writes = tx.dirty[:0], tx.writes[:0]
}

func (tx *Tx) store(r *record) {
	at, size := len(tx.out), min(objectSize(r.bytes), abi.ObjectHeadSize+abi.StoreBytes)
	tx.out = append(tx.out, r.bytes[:size]...)
	abi.Store32(tx.out[at+abi.ObjectLength:], uint32(size-abi.ObjectHeadSize))
	abi.Store64(r.bytes[abi.ObjectChanged:], 0)
}

// Offers reports whether an object came with the message and has start as its
// first eight bytes, which name its class. It belongs to the room or to the
// call's account, and if its class has no key it is the first. Generated code
// calls it.
func (tx *Tx) Offers(start uint64) bool { return abi.Word(tx.offerStart) == start }

// Offer returns that object. Generated code calls it.
func (tx *Tx) Offer() Object { return Object{&tx.offer, tx.serial} }

// withdrawOffer keeps the offer from answering lookups. The host goes by an
// object's ID and ignores its class.
func (tx *Tx) withdrawOffer() {
	if tx.messageAt > 0 {
		abi.Store32(tx.inbox[abi.ObjectClass:], 0)
	}
}

// BeginQuery returns a buffer to append a query's argument to. The host sees
// the writes so far first, so its answer reflects them. Generated code calls it.
func (tx *Tx) BeginQuery(op abi.Op, class abi.TypeID, account string) []byte {
	tx.busy = true
	tx.flush()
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
	id := (*[9]byte)(object[abi.ObjectID:])
	if tx.messageAt > 0 && *tx.offer.id() == *id {
		// It is the same as the answer, since the host has seen every change.
		return &tx.offer
	}
	r := tx.lookUp(id)
	if r != nil {
		r.bytes, r.fields = object, r.fields[:0]
		return r
	}
	if tx.used == len(tx.records) {
		tx.records = append(tx.records, &record{tx: tx})
	}
	r = tx.records[tx.used]
	r.bytes, r.fields, r.destroyed, r.linked = object, r.fields[:0], false, false
	if tx.used++; tx.used > scanLimit {
		tx.index()
	}
	return r
}

func (tx *Tx) lookUp(id *[9]byte) *record {
	if tx.used > scanLimit {
		r, _ := tx.probe(id)
		return r
	}
	for _, r := range tx.records[:tx.used] {
		if *r.id() == *id {
			return r
		}
	}
	return nil
}

// probe returns the record with that ID, or else the slot for it.
func (tx *Tx) probe(id *[9]byte) (*record, int) {
	for slot := int(abi.Load64(id[:]) * 0x9e3779b97f4a7c15 >> 40); ; slot++ {
		slot &= len(tx.slots) - 1
		r := tx.slots[slot]
		if r == nil || r.serial != tx.serial+1 || r.slot != slot {
			return nil, slot
		}
		if *r.id() == *id {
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
		_, slot := tx.probe(r.id())
		// One more than the call's serial, so that a new record is in no call.
		tx.slots[slot], r.slot, r.serial = r, slot, tx.serial+1
	}
}

// Scan returns the objects of a class in ID order. Generated code calls it.
func (tx *Tx) Scan(class abi.TypeID, account string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		var page []*record
		for after := [9]byte{abi.Uint64}; ; after = *page[len(page)-1].id() {
			tx.out = append(tx.BeginQuery(abi.OpScan, class, account), after[:]...)
			page = page[:0]
			for answer := tx.ask(); len(answer) > 0; {
				size := objectSize(answer)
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
