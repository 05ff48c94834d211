package meter

import "slices"

// argumentBytes is how far above the frame its anchor reaches.
const argumentBytes = 256

// memoryKnowledge is what a lean version knows of memory. An access goes through
// an anchor, as in address.go, but one that an earlier access has shown to be
// inside memory, which serves across branches too. The frame is one anchor, and
// address 0 another, for all constant addresses in the initial memory.
type memoryKnowledge struct {
	anchors []*value
	// probed lists those two once wazero has been shown their whole reach.
	probed   []*value
	contents []content
}

// content is what a load would give.
type content struct {
	anchor *value
	offset uint32
	load   byte
	value  *value
}

func (k *memoryKnowledge) meet(other *memoryKnowledge) {
	k.anchors, k.probed, k.contents = common(k.anchors, other.anchors), nil, common(k.contents, other.contents)
}

// measureFrame takes the most that is subtracted from the stack pointer for the frame's size.
func (l *lean) measureFrame() {
	for i := range l.f.list {
		if code, ok := cutOps(l.f.list[:i], opLocalGet, opI32Const, opI32Sub); ok && code[0].arg == l.sp {
			l.below = max(l.below, int64(code[1].arg)+returnAddressBytes)
		}
	}
	require(l.below+argumentBytes <= l.module.MemoryBytes)
}

// checkFrame leaves for the twin unless the frame is inside memory, and returns the stack pointer.
func (l *lean) checkFrame() *value {
	l.push(l.plus(l.readStackPointer(), -l.below))
	l.frame = l.result(typeI32)
	l.push(l.integer(typeI32, 0))
	l.origin = l.result(typeI32)
	size := l.compute(opI32Shl, l.result(typeI32, indexed(opMemorySize, 0)), l.integer(typeI32, pageShift))
	l.leaveIf(l.compute(opI32GtU, l.frame, l.plus(size, -l.below-argumentBytes)), l.integer(typeI32, 0))
	return l.plus(l.frame, l.below)
}

// renewAnchors follows a meeting of paths. There wazero recognises a local as what
// it has checked only the first time that it is read, unless it is then set.
func (l *lean) renewAnchors() {
	for _, anchor := range append([]*value{l.frame, l.origin}, l.anchors...) {
		if l.holds(anchor) {
			l.emit(l.leaf(anchor), token{op: opLocalSet, local: anchor.local})
		}
	}
}

// locate spells an access as an anchor and an offset.
func (l *lean) locate(op byte, address *value, offset uint32) (*value, uint32) {
	root, delta := address.split()
	end := int64(offset) + int64(accessBytes[op-opI32Load])
	if address.isInteger() && address.n >= 0 && address.n+end <= l.module.MemoryBytes {
		return l.probe(l.origin, l.module.MemoryBytes), uint32(address.n) + offset
	}
	if reach := l.below + argumentBytes; root == l.frame && delta >= 0 && delta+end <= reach {
		return l.probe(l.frame, reach), uint32(delta) + offset
	}
	for _, anchor := range l.anchors {
		if anchorRoot, anchorDelta := anchor.split(); anchorRoot == root && uint32(delta-anchorDelta) <= maxOffset && offset <= maxOffset {
			return anchor, uint32(delta-anchorDelta) + offset
		}
	}
	l.anchors = remember(l.anchors, address)
	return address, offset
}

// probe has wazero check the whole reach of an anchor at once. It cannot fail.
func (l *lean) probe(anchor *value, reach int64) *value {
	if !slices.Contains(l.probed, anchor) {
		l.probed = remember(l.probed, anchor)
		l.push(anchor)
		l.emit(accessToken(opI32Load8U, uint32(reach-1)), token{op: opDrop})
	}
	return anchor
}

// narrowed has the i32 access that does the work of each short, unsigned one of an i64.
var narrowed = map[byte]byte{0x31: opI32Load8U, 0x33: 0x2f, 0x35: opI32Load, 0x3c: 0x3a, 0x3d: 0x3b, opI64Store32: opI32Store}

func (l *lean) load(op byte, address *value, offset uint32) *value {
	if narrow, ok := narrowed[op]; ok {
		return l.compute(opI64ExtendU, l.load(narrow, address, offset), nil)
	}
	anchor, offset := l.locate(op, address, offset)
	if v := l.recall(op, anchor, offset); v != nil {
		return v
	}
	l.hold(anchor)
	l.push(anchor)
	v := l.result(resultType(op), accessToken(op, offset))
	l.contents = remember(l.contents, content{anchor, offset, op, v})
	return v
}

// recall returns what a load would give, or nil. Go converts between floats and their bits through memory.
func (l *lean) recall(load byte, anchor *value, offset uint32) *value {
	for _, c := range l.contents {
		switch {
		case c.anchor != anchor || c.offset != offset:
		case c.load == load:
			return c.value
		case c.load == opI32Load && load == opF32Load:
			return l.compute(opF32FromBits, c.value, nil)
		case c.load == opF32Load && load == opI32Load:
			return l.compute(opF32ToBits, c.value, nil)
		}
	}
	return nil
}

func (l *lean) store(op byte, address *value, offset uint32, v *value) {
	if narrow, ok := narrowed[op]; ok {
		op, v = narrow, l.compute(opI32WrapI64, v, nil)
	}
	if v.op == opF32FromBits {
		op, v = opI32Store, v.args[0]
	}
	anchor, offset := l.locate(op, address, offset)
	l.hold(anchor)
	l.keep(v, 0)
	l.push(anchor)
	l.push(v)
	l.emit(accessToken(op, offset))
	from := int64(offset)
	l.contents = slices.DeleteFunc(slices.Clone(l.contents), func(c content) bool {
		start := int64(c.offset)
		return c.anchor != anchor || start < from+int64(accessBytes[op-opI32Load]) && from < start+int64(accessBytes[c.load-opI32Load])
	})
	if op <= opF64Store {
		l.contents = remember(l.contents, content{anchor, offset, op - opI32Store + opI32Load, v})
	}
}

// bulk spells out small copies and zeroings of whole words, so that those go through anchors too.
func (l *lean) bulk(original token, copies bool) {
	size, from, to := l.pop(), l.pop(), l.pop()
	if !size.isInteger() || size.n <= 0 || size.n > maxWordBytes || size.n%wordBytes != 0 || !copies && from != l.integer(typeI32, 0) {
		l.push(to)
		l.push(from)
		l.push(size)
		l.emit(original)
		l.contents = nil
		return
	}
	var pieces []content
	for end := uint32(size.n); end > 0; {
		piece := content{offset: end - wordBytes, load: opI64Load, value: l.integer(typeI64, 0)}
		if copies {
			// A load stalls on narrower stores that have just been made.
			if end%wordBytes != 0 || l.knowsHalf(from, end-4) || l.knowsHalf(from, end-wordBytes) {
				piece.offset, piece.load = end-4, opI32Load
			}
			piece.value = l.load(piece.load, from, piece.offset)
		}
		pieces, end = append(pieces, piece), piece.offset
	}
	for _, piece := range pieces {
		l.store(piece.load-opI32Load+opI32Store, to, piece.offset, piece.value)
	}
}

func (l *lean) knowsHalf(address *value, offset uint32) bool {
	anchor, offset := l.locate(opI32Load, address, offset)
	return l.recall(opI32Load, anchor, offset) != nil
}
