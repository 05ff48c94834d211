package meter

import (
	"cmp"
	"math"
)

// wazero checks the bounds of each access with a taken branch, unless the same
// value was already checked up to a higher offset. Go's output defeats that: it
// narrows a pointer afresh for each access, and tends to go up in offset.
//
// So within a run, which is code with no branch, label or call, an address that
// is computed again is taken from a local, and checked once at the highest
// offset that the run uses. Every access in a run happens unless the module
// traps first, so a module traps if and only if it did before, and with the
// same calls made. Only the choice between two traps in one run, and the
// stores just before a trap, can differ; a trapped instance is discarded.

// maxTemporaries bounds the addresses that one run keeps in locals.
const maxTemporaries = 12

// maxOffset bounds the offsets and the added constants that are considered.
const maxOffset = math.MaxUint16

// addressPlan says how to change an instruction that makes or uses an address.
type addressPlan struct {
	// temporary numbers the local that holds the pushed value, from 1.
	temporary uint8
	// reuse says that the local holds the value already.
	reuse bool
	// reach, unless 0, is how many bytes from the address to check at once.
	reach uint32
	// shift is added to the offset of a load or store.
	shift uint32
}

// accessBytes is the width of each load and store, from opI32Load on.
var accessBytes = [...]uint8{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

func (p *planner) planAccesses() {
	for _, a := range p.accesses {
		// An address that may be moved into its base vouches for nothing.
		if v := &p.values[a.address.value]; v.base == 0 {
			v.inBounds, p.values[v.minuend].inBounds = true, true
		}
	}
	for _, a := range p.accesses {
		in, number := &p.list[a.at], a.address.value
		if in.arg > maxOffset {
			continue
		}
		// A sum that is narrowed for this access alone becomes an offset.
		if v := p.values[number]; v.base != 0 && v.first == a.address.pusher && p.values[v.base].inBounds && p.keep(v.base) {
			number, in.address.shift = v.base, v.delta
			p.list[v.first].address = addressPlan{temporary: p.values[number].temporary, reuse: true}
		}
		v, reach := &p.values[number], in.arg+in.address.shift+uint32(accessBytes[in.op-opI32Load])
		v.firstReach, v.reach = cmp.Or(v.firstReach, reach), max(v.reach, reach)
		if v.reach > v.firstReach && p.keep(number) {
			p.list[v.first].address.reach = v.reach
		}
	}
}

// keep has an i32 value put in a local where it is first pushed, if it can be.
func (p *planner) keep(number int) bool {
	v := &p.values[number]
	if v.temporary == 0 && v.first != noBlock && p.temporaries < maxTemporaries {
		p.temporaries++
		v.temporary = p.temporaries
		p.list[v.first].address.temporary = v.temporary
	}
	return v.temporary != 0
}

// address writes an instruction as planned.
func (w *rewriter) address(in *instruction, original []byte) {
	plan := in.address
	switch {
	case plan.reuse:
		w.emit(opDrop)
		w.op(opLocalGet, w.temporary(plan.temporary-1))
		return
	case plan.shift != 0:
		w.access(in.op, in.arg+plan.shift)
	default:
		w.emit(original...)
	}
	if plan.temporary != 0 {
		local := w.temporary(plan.temporary - 1)
		w.op(opLocalTee, local)
		if plan.reach != 0 {
			w.probe(local, plan.reach)
		}
	}
}

// probe traps unless memory has that many bytes at the address in a local.
func (w *rewriter) probe(local, bytes uint32) {
	w.op(opLocalGet, local)
	w.access(opI32Load8U, bytes-1)
	w.emit(opDrop)
}

func (w *rewriter) access(op byte, offset uint32) { w.out = appendU32(append(w.out, op, 0), offset) }
