package meter

import "slices"

const (
	// Go zeroes and copies every struct with a bulk instruction, for which
	// wazero calls a routine. Constant sizes in this range become plain moves.
	wordBytes        = 8
	maxUnrolledBytes = 128
	// maxWordBytes is the most that is moved in words and not in vectors. A
	// vector load stalls on words that have just been stored.
	maxWordBytes = 64
	vectorBytes  = 16

	// freeBulkBytes is the constant size up to which a bulk operation is no
	// slower than other instructions can be, and is paid for as code.
	freeBulkBytes = 256
)

// constantBefore returns the operand that the instruction before position i
// pushes, if that is a constant.
func (f *function) constantBefore(i int) (n uint32, ok bool) {
	if i < 1 {
		return 0, false
	}
	return f.list[i-1].arg, f.list[i-1].op == opI32Const
}

// unrolledSize says whether the opMisc instruction at position i becomes moves.
func (f *function) unrolledSize(i int) (size uint32, ok bool) {
	size, constant := f.constantBefore(i)
	filler, filled := f.constantBefore(i - 1)
	op := f.list[i].arg
	return size, constant && size >= wordBytes && size <= maxUnrolledBytes &&
		(op == miscMemoryCopy || op == miscMemoryFill && filled && filler == 0)
}

// bulk handles the opMisc instruction at position i, and says whether it has
// replaced it.
func (w *rewriter) bulk(i int) bool {
	op := w.f.list[i].arg
	if size, ok := w.f.unrolledSize(i); ok {
		if op == miscMemoryCopy {
			w.unrollCopy(size)
		} else {
			w.unrollZero(size)
		}
		return true
	}
	switch op {
	case miscTableGrow:
		w.op(opCall, w.refuel)
	case miscMemoryInit, miscMemoryCopy, miscMemoryFill, miscTableInit, miscTableCopy, miscTableFill:
		if size, constant := w.f.constantBefore(i); !constant || size > freeBulkBytes {
			w.chargeBySize()
		}
	}
	return false
}

// chargeBySize pays for the size that is on top of the stack.
func (w *rewriter) chargeBySize() {
	size := w.temporary(0)
	w.op(opLocalTee, size)
	w.op(opGlobalGet, w.module.globals)
	w.op(opLocalGet, size)
	w.emit(opI32Const, bulkShift, opI32ShrU, opI64ExtendU, opI64Const, 32, opI64Shl, opI64Sub)
	w.op(opGlobalSet, w.module.globals)
	w.refuelIfEmpty()
}

// unrollZero stores the last word first, so a trap comes before any store.
func (w *rewriter) unrollZero(size uint32) {
	to := w.temporary(0)
	w.emit(opDrop, opDrop)
	w.op(opLocalSet, to)
	for end := int(size); end > 0; end -= wordBytes {
		w.op(opLocalGet, to)
		w.emit(opI64Const, 0)
		w.access(opI64Store, uint32(max(0, end-wordBytes)))
	}
}

// unrollCopy loads everything before it stores, as the ranges may overlap.
func (w *rewriter) unrollCopy(size uint32) {
	to, from := w.temporary(0), w.temporary(1)
	w.emit(opDrop)
	w.op(opLocalSet, from)
	w.op(opLocalSet, to)
	w.probe(to, size)
	step, prefix, load, store := wordBytes, []byte{}, byte(opI64Load), byte(opI64Store)
	if size > maxWordBytes {
		step, prefix, load, store = vectorBytes, []byte{opVector}, vectorLoad, vectorStore
	}
	var offsets []uint32
	for end := int(size); end > 0; end -= step {
		offsets = append(offsets, uint32(max(0, end-step)))
		w.op(opLocalGet, to)
		w.op(opLocalGet, from)
		w.emit(prefix...)
		w.access(load, offsets[len(offsets)-1])
	}
	for _, offset := range slices.Backward(offsets) {
		w.emit(prefix...)
		w.access(store, offset)
	}
}
