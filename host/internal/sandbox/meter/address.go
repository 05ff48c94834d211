package meter

import (
	"cmp"
	"math"
	"slices"
)

// wazero checks the bounds of each access with a taken branch, unless the very
// same value was already checked up to a higher offset. Go's output defeats
// that: it computes an address afresh for each access.
//
// So within a run, which is code with no branch, label or call, accesses whose
// addresses differ by constants all go through the lowest of those addresses,
// the anchor, which is checked once. Every access in a run happens unless the
// module traps first. If the anchor is outside memory, both versions trap. If
// it is inside, adding maxOffset to it cannot wrap around, so both touch the
// same bytes. Only the choice between two traps in one run, and the stores just
// before a trap, can differ, and a trapped instance is discarded.

const (
	// maxAnchors bounds the addresses that one run keeps in locals.
	maxAnchors = 12
	// maxOffset bounds the offsets, and the distances from an anchor.
	maxOffset = math.MaxUint16
)

// addressPlan says how to change an instruction that makes or uses an address.
type addressPlan struct {
	// anchor numbers, from 1, the local that replaces the pushed address.
	anchor uint8
	// reach, unless 0, has the local set first, to that address less lower, and
	// that many bytes checked.
	reach, lower uint32
	// shift is added to the offset of a load or store.
	shift uint32
}

// accessBytes is the width of each load and store, from opI32Load on.
var accessBytes = [...]uint8{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

func (p *planner) planAccesses() {
	rest := slices.DeleteFunc(p.accesses, func(a access) bool {
		return a.address.pusher == noBlock || p.list[a.at].arg > maxOffset
	})
	slices.SortFunc(rest, func(a, b access) int {
		return cmp.Or(cmp.Compare(a.address.root, b.address.root), cmp.Compare(a.address.delta, b.address.delta))
	})
	for anchors := uint8(0); len(rest) > 0 && anchors < maxAnchors; {
		lowest, n := rest[0].address, 1
		for n < len(rest) && rest[n].address.root == lowest.root && uint32(rest[n].address.delta-lowest.delta) <= maxOffset {
			n++
		}
		if n > 1 {
			anchors++
			p.anchor(rest[:n], anchors)
		}
		rest = rest[n:]
	}
}

// anchor plans a group of accesses, lowest address first.
func (p *planner) anchor(group []access, number uint8) {
	lowest, earliest, reach := group[0].address, group[0].address, uint32(0)
	for _, a := range group {
		in := &p.list[a.at]
		in.address.shift = uint32(a.address.delta - lowest.delta)
		reach = max(reach, in.arg+in.address.shift+uint32(accessBytes[in.op-opI32Load]))
		p.list[a.address.pusher].address.anchor = number
		if a.address.pusher < earliest.pusher {
			earliest = a.address
		}
	}
	first := &p.list[earliest.pusher].address
	first.reach, first.lower = reach, uint32(earliest.delta-lowest.delta)
}

// address writes an instruction as planned.
func (w *rewriter) address(in *instruction, original []byte) {
	plan := in.address
	if plan.shift != 0 {
		w.access(in.op, in.arg+plan.shift)
	} else {
		w.emit(original...)
	}
	if plan.anchor == 0 {
		return
	}
	local := w.temporary(plan.anchor - 1)
	if plan.reach == 0 {
		w.emit(opDrop)
		w.op(opLocalGet, local)
		return
	}
	if plan.lower != 0 {
		w.out = append(appendSigned(append(w.out, opI32Const), int64(plan.lower)), opI32Sub)
	}
	w.op(opLocalTee, local)
	w.probe(local, plan.reach)
}

// probe traps unless memory has that many bytes at the address in a local.
func (w *rewriter) probe(local, bytes uint32) {
	w.op(opLocalGet, local)
	w.access(opI32Load8U, bytes-1)
	w.emit(opDrop)
}

func (w *rewriter) access(op byte, offset uint32) { w.out = appendU32(append(w.out, op, 0), offset) }
