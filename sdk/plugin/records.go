package plugin

import "github.com/thwonk-host/thwonk/abi"

// scanLimit is how many records, and how many searches among more, a call needs before it indexes them.
const scanLimit = 8

// slabSize is how many records are allocated at once.
const slabSize = 128

// records is the objects that one call has read, each once, so that two handles
// on one object agree. Its memory is reused by the next call.
type records struct {
	// The first used records belong to this call, and the first indexed are in
	// slots. Lists hold their numbers, since writing a pointer can cost the
	// garbage collector a great deal.
	slabs         []*[slabSize]record
	used, indexed int
	searches      int
	// slots is a hash table by ID. An entry from an earlier call counts as empty.
	slots []*record
	// adopted counts this call's records by the low bits of their class. While a
	// scan has made all of its class's, it need not look for duplicates.
	adopted [16]int
}

// offerNumber stands for the offer in a list of records.
const offerNumber = -1

func (tx *Tx) record(number int32) *record {
	if number == offerNumber {
		return &tx.offer
	}
	return &tx.slabs[uint32(number)/slabSize][uint32(number)%slabSize]
}

// classCount returns the entry of adopted for an object's class.
func (tx *Tx) classCount(object []byte) *int { return &tx.adopted[object[abi.ObjectID-1]&15] }

// adopt returns the record of one object in an answer. unseen says that it is
// known to have none, unless it is the offer.
func (tx *Tx) adopt(object []byte, unseen bool) *record {
	id := (*[9]byte)(object[abi.ObjectID:])
	if !unseen || tx.isOffer(id) {
		if r := tx.known(id); r != nil {
			// Only relations can differ from the answer, and those are never read from here.
			return r
		}
	}
	if tx.used == len(tx.slabs)*slabSize {
		slab := new([slabSize]record)
		for i := range slab {
			slab[i].tx, slab[i].number = tx, int32(tx.used+i)
		}
		tx.slabs = append(tx.slabs, slab)
	}
	r := tx.record(int32(tx.used))
	r.bytes, r.fields, r.destroyed, r.key = object, r.fields[:0], false, keyOf(id)
	tx.used++
	*tx.classCount(object)++
	return r
}

func keyOf(id *[9]byte) uint64 { return abi.Word((*[8]byte)(id[1:])) }

func (tx *Tx) isOffer(id *[9]byte) bool { return tx.messageAt > 0 && keyOf(tx.offer.id()) == keyOf(id) }

// known returns the call's record of the object with that ID, or nil.
func (tx *Tx) known(id *[9]byte) *record {
	if tx.isOffer(id) {
		return &tx.offer
	}
	key := keyOf(id)
	if tx.used > scanLimit {
		if tx.searches++; tx.searches > scanLimit {
			tx.index()
			r, _ := tx.probe(key)
			return r
		}
	}
	for first := 0; first < tx.used; first += slabSize {
		slab := tx.slabs[first/slabSize][:min(slabSize, tx.used-first)]
		for i := range slab {
			if slab[i].key == key {
				return &slab[i]
			}
		}
	}
	return nil
}

// probe returns the record with that key, or else the slot for it.
func (tx *Tx) probe(key uint64) (*record, int) {
	// An ID's low bytes are the key's high ones.
	for slot := int((key ^ key>>40) * 0x9e3779b97f4a7c15 >> 40); ; slot++ {
		slot &= len(tx.slots) - 1
		r := tx.slots[slot]
		if r == nil || r.serial != tx.serial+1 || r.slot != slot {
			return nil, slot
		}
		if r.key == key {
			return r, slot
		}
	}
}

// index enters the records that are not yet in the table.
func (tx *Tx) index() {
	if 2*tx.used > len(tx.slots) {
		size := 8 * scanLimit
		for size < 4*tx.used {
			size *= 2
		}
		tx.slots, tx.indexed = make([]*record, size), 0
	}
	for number := tx.indexed; number < tx.used; number++ {
		r := tx.record(int32(number))
		_, slot := tx.probe(r.key)
		// One more than the call's serial, so that a new record is in no call.
		tx.slots[slot], r.slot, r.serial = r, slot, tx.serial+1
	}
	tx.indexed = tx.used
}
