package world

import (
	"encoding/binary"
	"math/bits"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Numbers has the first part of each field that Nudge may take.
type Numbers [abi.StoreFields]*registry.Number

// mostNumbers is what an object has if all those fields are vectors.
const mostNumbers = 3 * abi.StoreFields

// Nudge is Write for the changed fields of an object that has the class's layout. It copies their
// numbers from edited, which is like the object's Bytes. It returns the fields from the first that
// has no numbers, or one that does not hold.
func (t *Txn) Nudge(object *Object, class *Class, numbers *Numbers, changed uint64, edited []byte) (left uint64) {
	// This tests for all that expect does, so that the loop need make no calls.
	if class.Observed || object.table.indexes != nil || cap(t.log)-len(t.log) < mostNumbers {
		t.expect(mostNumbers, object, class.Observed)
	}
	for ; changed != 0; changed &= changed - 1 {
		field := bits.TrailingZeros64(changed)
		for n := numbers[field&63]; ; {
			if n == nil || int(n.Start)+registry.NumberWindow > len(edited) {
				return changed
			}
			word, holds := n.Read(edited)
			if !holds {
				return changed
			}
			start := int(n.Start) + 1
			place := (*[8]byte)(object.bytes[start : start+8])
			old := binary.LittleEndian.Uint64(place[:])
			if differs := (old ^ word) & n.Mask; differs != 0 {
				binary.LittleEndian.PutUint64(place[:], old^differs)
				s, mask := t.next(), class.Masks[field]
				s.kind, s.field, s.start, s.old, s.mask, s.object, s.class = nudged, uint8(field), int32(start), old, mask, object, class
			}
			if n = n.Next; n == nil {
				break
			}
		}
	}
	return 0
}
