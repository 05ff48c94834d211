package meter

import "slices"

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opI32Load      = 0x28
	opI64Load      = 0x29
	opF32Load      = 0x2a
	opI32Load8U    = 0x2d
	opI64Load32U   = 0x35
	opI32Store     = 0x36
	opI64Store     = 0x37
	opF64Store     = 0x39
	opI64Store32   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45
	opI32Ne        = 0x47
	opI32LtS       = 0x48
	opI32GtU       = 0x4b
	opI64Eqz       = 0x50
	opI64LtS       = 0x53
	opI64GeS       = 0x59
	opF32Eq        = 0x5b
	opF64Ge        = 0x66
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32And       = 0x71
	opI32Shl       = 0x74
	opI32ShrU      = 0x76
	opI64Add       = 0x7c
	opI64Sub       = 0x7d
	opI64And       = 0x83
	opI64Or        = 0x84
	opI64Shl       = 0x86
	opI64ShrU      = 0x88
	opI32WrapI64   = 0xa7
	opI64ExtendU   = 0xad
	opF32ToBits    = 0xbc
	opF64ToBits    = 0xbd
	opF32FromBits  = 0xbe
	opF64FromBits  = 0xbf
	opI64Extend32S = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// Instructions that follow opMisc. Those below are saturating conversions.
const (
	miscMemoryInit = 8 + iota
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// Instructions that follow opVector.
const (
	vectorLoad      = 0
	vectorStore     = 11
	vectorConst     = 12
	vectorSplat32   = 17
	vectorBitselect = 82
)

// instruction is one decoded instruction. Its bytes are code[from:to].
type instruction struct {
	op       byte
	from, to int
	// arg is an index, a label, an offset, a constant's low 32 bits, the
	// second opcode, a select's type, or the first byte of a block's type.
	arg uint32
	// link is the position of a block's end, or of the block that br or br_if
	// names, which is noBlock for the function itself.
	link int
	// jumps counts the branches to a block.
	jumps int
	// dispatched marks an end that the dispatcher branches to.
	dispatched bool
	address    addressPlan
}

const noBlock = -1

// function is a decoded body. One value is reused for all of a module's.
type function struct {
	funcType
	declarations int    // runs of locals
	declared     []byte // the runs, encoded
	locals       int    // parameters included
	code         []byte
	list         []instruction
	open         []int // positions of the blocks around the instruction being read
	calls        int
}

func (f *function) decode(m *Module, t funcType, body []byte) {
	*f = function{funcType: t, locals: len(t.params), list: f.list[:0], open: append(f.open[:0], noBlock)}
	r := &reader{rest: body}
	f.declarations = r.count(maxLocals, "locals in one function")
	runs := r.rest
	for range f.declarations {
		f.locals += r.count(maxLocals, "locals in one function")
		r.valueType()
	}
	atMost(f.locals, maxLocals, "locals in one function")
	f.declared, f.code = runs[:len(runs)-len(r.rest)], r.rest
	for len(f.open) > 0 {
		in := instruction{from: len(f.code) - len(r.rest), op: r.byte()}
		f.readOperands(m, r, &in)
		in.to = len(f.code) - len(r.rest)
		f.list = append(f.list, in)
	}
	r.finish()
	f.typeSelects(m)
}

// constant returns what an i32.const or an i64.const pushes.
func (f *function) constant(in *instruction) int64 {
	r := reader{rest: f.code[in.from+1:]}
	return r.signed(64)
}

func (f *function) localTypes() []byte {
	types := slices.Clone(f.params)
	for r := (reader{rest: f.declared}); len(r.rest) > 0; {
		count := int(r.u32())
		types = append(types, slices.Repeat(r.take(1), count)...)
	}
	return types
}

func (f *function) readOperands(m *Module, r *reader, in *instruction) {
	switch op := in.op; op {
	case opUnreachable, opNop, opElse, opReturn, opDrop, opSelect, opRefIsNull:
	case opBlock, opLoop, opIf:
		whole := *r
		in.arg = uint32(whole.byte())
		m.readBlockType(r)
		f.open = append(f.open, len(f.list))
	case opEnd:
		last := len(f.open) - 1
		if last > 0 {
			f.list[f.open[last]].link = len(f.list)
		}
		f.open = f.open[:last]
	case opBr, opBrIf:
		in.arg, in.link = f.readLabel(r)
	case opBrTable:
		in.arg = uint32(r.count(maxFunctionBytes, "labels in one branch"))
		for range in.arg + 1 {
			f.readLabel(r)
		}
	case opCall:
		in.arg = r.index(len(m.functions), "function")
		f.calls++
	case opCallIndirect:
		in.arg = r.index(len(m.types), "type")
		r.u32()
		f.calls++
	case opSelectTyped:
		r.expect(1, "form of select")
		r.valueType()
	case opLocalGet, opLocalSet, opLocalTee:
		in.arg = r.index(f.locals, "local")
	case opGlobalGet, opGlobalSet:
		in.arg = r.index(int(m.globals), "global")
	case opTableGet, opTableSet:
		r.u32()
	case opMemorySize, opMemoryGrow:
		r.expect(0, "memory")
	case opI32Const:
		in.arg = uint32(r.signed(32))
	case opI64Const:
		in.arg = uint32(r.signed(64))
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.referenceType()
	case opRefFunc:
		in.arg = r.index(len(m.functions), "function")
	case opMisc:
		in.arg = r.misc()
	case opVector:
		in.arg = r.vector()
	default:
		if op >= opI32Load && op <= opI64Store32 {
			in.arg = r.address()
		} else if op < opI32Eqz || op > opI64Extend32S {
			unsupported("instruction", uint32(op))
		}
	}
}

func (f *function) readLabel(r *reader) (label uint32, block int) {
	label = r.index(len(f.open), "label")
	block = f.open[len(f.open)-1-int(label)]
	if block != noBlock {
		f.list[block].jumps++
	}
	return label, block
}

func (m *Module) readBlockType(r *reader) funcType {
	whole := *r
	if first := r.byte(); first == typeVoid {
		return funcType{}
	} else if typeNames[first] != "" {
		return funcType{results: whole.take(1)}
	}
	*r = whole
	index := r.signed(33)
	if index < 0 || index >= int64(len(m.types)) {
		unsupported("block type", uint32(index))
	}
	return m.types[index]
}

func (r *reader) address() (offset uint32) {
	const widestAlignment = 4
	r.index(widestAlignment+1, "alignment")
	return r.u32()
}

// secondOpcode insists on the shortest spelling. wazero reads one byte of it
// in places, so a padded one could show it other code than was metered.
func (r *reader) secondOpcode() uint32 {
	op, width := r.leb(14)
	if width > 7 && op>>7 != 1 {
		unsupported("long instruction", uint32(op))
	}
	return uint32(op)
}

func (r *reader) misc() uint32 {
	op := r.secondOpcode()
	switch op {
	case miscMemoryInit:
		r.u32()
		r.expect(0, "memory")
	case miscMemoryCopy:
		r.expect(0, "memory")
		r.expect(0, "memory")
	case miscMemoryFill:
		r.expect(0, "memory")
	case miscTableInit, miscTableCopy:
		r.u32()
		r.u32()
	case miscDataDrop, miscElemDrop, miscTableGrow, miscTableSize, miscTableFill:
		r.u32()
	default:
		if op > miscTableFill {
			unsupported("instruction", opMisc<<8|op)
		}
	}
	return op
}

// vector skips a SIMD instruction. The unassigned opcodes in its range are
// left to the compiler's validation.
func (r *reader) vector() uint32 {
	op := r.secondOpcode()
	switch {
	case op < vectorConst, op == 92, op == 93: // loads and stores
		r.address()
	case op <= 13: // constant and shuffle
		r.take(16)
	case op >= 21 && op <= 34: // lanes
		r.byte()
	case op >= 84 && op <= 91: // loads and stores of one lane
		r.address()
		r.byte()
	}
	return op
}
