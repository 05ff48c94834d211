package meter

import (
	"slices"
	"strings"
)

// wazero 1.12 on amd64 can give a wrong value for a select between floats or
// vectors when it is short of registers. So those choose between integers instead.

// selectBits handles a select, and says whether it has replaced it.
func (w *rewriter) selectBits(typ byte) bool {
	toBits, fromBits, second := byte(opF64ToBits), byte(opF64FromBits), w.wideTemporary()
	switch typ {
	case typeV128:
		w.emit(opI32Eqz, opI32Const, 1, opI32Sub, opVector, vectorSplat32, opVector, vectorBitselect)
		return true
	case typeF32:
		toBits, fromBits, second = opF32ToBits, opF32FromBits, w.temporary(1)
	case typeF64:
	default:
		return false
	}
	w.op(opLocalSet, w.temporary(0))
	w.emit(toBits)
	w.op(opLocalSet, second)
	w.emit(toBits)
	w.op(opLocalGet, second)
	w.op(opLocalGet, w.temporary(0))
	w.emit(opSelect, fromBits)
	return true
}

// typeStack follows the types of operands. It checks nothing: in code that is
// wrong or cannot be reached a type may be 0, or false.
type typeStack struct {
	types  []byte
	blocks []typedBlock
}

type typedBlock struct {
	funcType
	height int
}

// apply returns the last of the operands that it takes.
func (s *typeStack) apply(operands int, results ...byte) (last byte) {
	height := max(len(s.types)-operands, s.blocks[len(s.blocks)-1].height)
	if height < len(s.types) {
		last = s.types[len(s.types)-1]
	}
	s.types = append(s.types[:height], results...)
	return last
}

// typeSelects gives each select the type of its operands as its arg.
func (f *function) typeSelects(m *Module) {
	if !slices.ContainsFunc(f.list, func(in instruction) bool { return in.op == opSelect || in.op == opSelectTyped }) {
		return
	}
	s, locals := typeStack{blocks: []typedBlock{{}}}, f.localTypes()
	for i := range f.list {
		switch in := &f.list[i]; in.op {
		case opBlock, opLoop, opIf:
			if in.op == opIf {
				s.apply(1)
			}
			t := m.readBlockType(&reader{rest: f.code[in.from+1:]})
			s.apply(len(t.params))
			s.blocks = append(s.blocks, typedBlock{t, len(s.types)})
			s.apply(0, t.params...)
		case opElse:
			s.apply(len(s.types), s.blocks[len(s.blocks)-1].params...)
		case opEnd:
			s.apply(len(s.types), s.blocks[len(s.blocks)-1].results...)
			s.blocks = s.blocks[:len(s.blocks)-1]
		case opUnreachable, opBr, opBrTable, opReturn:
			s.apply(len(s.types))
		case opCall:
			t := m.typeOf(in.arg)
			s.apply(len(t.params), t.results...)
		case opCallIndirect:
			s.apply(1+len(m.types[in.arg].params), m.types[in.arg].results...)
		case opSelect, opSelectTyped:
			s.apply(1)
			typ := s.apply(2)
			s.apply(0, typ)
			if in.op == opSelect || f.code[in.to-1] == typ {
				in.arg = uint32(typ)
			}
		case opLocalGet:
			s.apply(0, locals[in.arg])
		case opLocalTee:
			s.apply(1, locals[in.arg])
		case opGlobalGet:
			s.apply(0, m.globalTypes[in.arg].typ)
		default:
			operands, result := signature(in)
			if s.apply(operands); result != typeVoid {
				s.apply(0, result)
			}
		}
	}
}

// signature is for instructions whose types are fixed. Any reference counts as a funcref.
func signature(in *instruction) (operands int, result byte) {
	switch op := in.op; {
	case op == opNop:
		return 0, typeVoid
	case op == opBrIf, op == opDrop, op == opLocalSet, op == opGlobalSet:
		return 1, typeVoid
	case op == opTableSet, op >= opI32Store && op <= opI64Store32:
		return 2, typeVoid
	case op == opTableGet:
		return 1, typeFuncref
	case op == opRefNull, op == opRefFunc:
		return 0, typeFuncref
	case op == opMemorySize:
		return 0, typeI32
	case op == opMemoryGrow, op == opRefIsNull:
		return 1, typeI32
	case op >= opI32Const && op <= opF64Const:
		return 0, constantType(op)
	case op == opMisc:
		return miscSignature(in.arg)
	case op == opVector:
		return vectorSignature(byte(in.arg))
	case isBinary(op):
		return 2, resultType(op)
	}
	return 1, resultType(in.op)
}

func miscSignature(op uint32) (operands int, result byte) {
	switch {
	case op < miscMemoryInit:
		return 1, typeI32 - byte(op/4)
	case op == miscDataDrop, op == miscElemDrop:
		return 0, typeVoid
	case op == miscTableGrow:
		return 2, typeI32
	case op == miscTableSize:
		return 0, typeI32
	}
	return 3, typeVoid
}

// vectorKinds has a letter for each vector instruction, 32 to a line. A digit counts the
// operands of one that gives a vector, s is a store, and the rest take a vector and give
// an i32, an i64 (l), an f32 or an f64 (d).
const vectorKinds = "11111111111s022111111ii2ii2i2l2f" +
	"2d222222222222222222222222222222" +
	"2222222222222122223i2222ssss1111" +
	"111ii221111222222222112222121111" +
	"112ii221111222222222122222222222" +
	"112ii221111222222222222222222222" +
	"112ii221111222222222222222222222" +
	"11212222222211212222222211111111"

func vectorSignature(op byte) (operands int, result byte) {
	kind := vectorKinds[op]
	if scalar := strings.IndexByte("ilfd", kind); scalar >= 0 {
		return 1, typeI32 - byte(scalar)
	} else if kind == 's' {
		return 2, typeVoid
	}
	return int(kind - '0'), typeV128
}
