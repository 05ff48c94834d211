package plugin

import (
	"iter"
	"unsafe"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// arenaSize holds a few pages of a scan.
	arenaSize = 64 << 10
	// keptArenas is how many are kept from one call to the next.
	keptArenas = 128
)

// objects is the state of the objects that one call has read. Its memory is
// reused by the next, so reading allocates nothing.
type objects struct {
	records
	// offer is at the start of the inbox, if the message does not start there.
	offer      record
	offerStart abi.Cursor

	// dirty and writes are the changes that the host has not seen.
	dirty  []int32
	writes []write

	// creating says that the open query makes an object, which can have no record yet.
	creating bool

	arena     []byte
	arenaUsed int
	// arenas[:filled] have been used by this call.
	arenas [][]byte
	filled int
}

// flush turns changed fields into effects.
func (tx *Tx) flush() {
	if tx.messageAt > 0 && abi.Changed(tx.offerStart) {
		tx.store(&tx.offer)
	}
	for _, number := range tx.dirty {
		tx.store(tx.record(number))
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
	if size == abi.ObjectHeadSize+abi.StoreBytes {
		abi.Store32(tx.out[at+abi.ObjectLength:], abi.StoreBytes)
	}
	abi.Store64(r.bytes[abi.ObjectChanged:], 0)
}

// Offers reports whether an object came with the message and has start as its
// first eight bytes, which name its class. It belongs to the room or to the
// call's account, and if its class has no key it is the first. Generated code
// calls it.
func (tx *Tx) Offers(start uint64) bool { return abi.Word((*[8]byte)(tx.self().offerStart)) == start }

// Offer returns that object. Generated code calls it.
func (tx *Tx) Offer() Object {
	tx = tx.self()
	return Object{&tx.offer, tx.offerStart, tx.serial}
}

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
	tx.creating = op == abi.OpCreate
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
	return tx.adopt(answer, tx.creating).object(), true
}

// EndSearch is EndQuery for a query that may find many.
func (tx *Tx) EndSearch(b []byte) (found []Object) {
	tx.out = b
	for answer := tx.ask(); len(answer) > 0; {
		size := objectSize(answer)
		found, answer = append(found, tx.adopt(answer[:size], false).object()), answer[size:]
	}
	return found
}

// Wrap turns objects into handles of a generated class, with no copy.
// Generated code calls it, with a C that is a struct of one Object.
func Wrap[C any](objects []Object) []C {
	return unsafe.Slice((*C)(unsafe.Pointer(unsafe.SliceData(objects))), len(objects))
}

// ask hands tx.out to the host and returns the answer, which lasts for the call.
func (tx *Tx) ask() []byte {
	n := tx.link.exchange(tx.out, tx.arena[tx.arenaUsed:])
	tx.out = tx.out[:0]
	if n < 0 {
		panic(errRefusedByHost)
	}
	if n > len(tx.arena)-tx.arenaUsed {
		tx.nextArena(n)
		tx.link.exchange(nil, tx.arena)
	}
	tx.arenaUsed += n
	return tx.arena[tx.arenaUsed-n : tx.arenaUsed]
}

func (tx *Tx) nextArena(size int) {
	tx.arenaUsed = 0
	if size > arenaSize || tx.filled == keptArenas {
		tx.arena = make([]byte, max(size, arenaSize))
		return
	}
	if tx.filled == len(tx.arenas) {
		tx.arenas = append(tx.arenas, make([]byte, arenaSize))
	}
	tx.arena = tx.arenas[tx.filled]
	tx.filled++
}

// forget readies the memory for the next call.
func (o *objects) forget() {
	if o.arenaUsed = 0; o.filled > 0 {
		o.arena, o.filled = o.arenas[0], 1
	}
	if o.used > 0 {
		o.used, o.indexed, o.searches, o.adopted = 0, 0, 0, [16]int{}
	}
	o.offer.fields, o.offer.destroyed = o.offer.fields[:0], false
}

// Scan returns the objects of a class in ID order. Generated code calls it.
func (tx *Tx) Scan(class abi.TypeID, account string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		var buffer [256]int32
		page := buffer[:0]
		for after, made := Ref(0), 0; ; {
			tx.out = abi.Append64(tx.BeginQuery(abi.OpScan, class, account), abi.Uint64, uint64(after))
			answer := tx.ask()
			if len(answer) == 0 {
				return
			}
			unseen, before := *tx.classCount(answer) == made, tx.used
			for page = page[:0]; len(answer) > 0; {
				size := objectSize(answer)
				page, answer = append(page, tx.adopt(answer[:size], unseen).number), answer[size:]
			}
			made += tx.used - before
			for _, number := range page {
				if r := tx.record(number); !r.destroyed && !yield(r.object()) {
					return
				}
			}
			after = Ref(abi.Load64(tx.record(page[len(page)-1]).id()[:]))
		}
	}
}
