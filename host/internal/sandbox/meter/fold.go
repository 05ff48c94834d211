package meter

// value is what an instruction of a lean version computes. Equal computations
// are one value.
type value struct {
	computation
	typ byte
	// local holds the value after the node heldFrom has run. One that cannot be
	// computed again, such as a load's, is always held.
	local    *local
	heldFrom *node
}

// computation is an operation with no effect and its operands.
type computation struct {
	op byte
	// operands is the encoding of what follows op, and n an integer constant.
	operands string
	n        int64
	args     [3]*value
}

// opaque stands for the operation of a value that cannot be computed again.
const opaque = opNop

func (v *value) isInteger() bool { return v.op == opI32Const || v.op == opI64Const }

// isNarrow tells a widened i32, or the mask by which Go makes one.
func (v *value) isNarrow() bool { return v.op == opI64ExtendU || v.op == opI64Const && v.n == 1<<32-1 }

// cheap values are computed wherever they are used. That also lets wazero
// branch on a comparison's flags.
func (v *value) cheap() bool {
	_, delta := v.split()
	return delta != 0 || v.op == opaque || v.op >= opI32Const && v.op <= opF64Ge || v.op == opI32WrapI64 || v.op == opI64ExtendU
}

// split takes a constant off a sum.
func (v *value) split() (root *value, delta int64) {
	if (v.op == opI32Add || v.op == opI64Add) && v.args[1].isInteger() {
		return v.args[0], v.args[1].n
	}
	return v, 0
}

type values map[computation]*value

func (all values) of(c computation, typ byte) *value {
	v := all[c]
	if v == nil {
		v = &value{computation: c, typ: typ}
		all[c] = v
	}
	return v
}

func (all values) integer(typ byte, n int64) *value {
	if typ == typeI32 {
		return all.of(computation{op: opI32Const, n: int64(int32(n))}, typ)
	}
	return all.of(computation{op: opI64Const, n: n}, typeI64)
}

func (all values) zero(typ byte) *value {
	switch typ {
	case typeF32:
		return all.of(computation{op: opF32Const, operands: string(make([]byte, 4))}, typ)
	case typeF64:
		return all.of(computation{op: opF64Const, operands: string(make([]byte, 8))}, typ)
	}
	require(typ == typeI32 || typ == typeI64)
	return all.integer(typ, 0)
}

func (all values) plus(v *value, n int64) *value {
	root, delta := v.split()
	constant, op := all.integer(v.typ, delta+n), byte(opI64Add)
	switch {
	case v.isInteger():
		return all.integer(v.typ, v.n+n)
	case constant.n == 0:
		return root
	case v.typ == typeI32:
		op = opI32Add
	}
	return all.of(computation{op: op, args: [3]*value{root, constant}}, v.typ)
}

// compute returns the result of a numeric instruction. y is nil if it has one operand.
func (all values) compute(op byte, x, y *value) *value {
	root, delta := x.split()
	switch {
	case (op == opI32Add || op == opI64Add) && y.isInteger():
		return all.plus(x, y.n)
	case (op == opI32Sub || op == opI64Sub) && y.isInteger():
		return all.plus(x, -y.n)
	case op == opI32WrapI64 && x.isInteger():
		return all.integer(typeI32, x.n)
	case op == opI32WrapI64 && x.op == opI64ExtendU:
		return x.args[0]
	case op == opI32WrapI64 && delta != 0:
		return all.plus(all.compute(op, root, nil), delta)
	case op == opI64ExtendU && x.isInteger():
		return all.integer(typeI64, int64(uint32(x.n)))
	case op == opI64Eqz && x.op == opI64ExtendU:
		return all.compute(opI32Eqz, x.args[0], nil)
	case op == opI32Eqz && x.op == op && x.args[0].op == op:
		return x.args[0]
	case op == opI32And && y.isInteger() && y.n == -1:
		return x
	case op == opI64And && (x.isNarrow() || y.isNarrow()), op == opI64Or && x.isNarrow() && y.isNarrow():
		x, y = all.compute(opI32WrapI64, x, nil), all.compute(opI32WrapI64, y, nil)
		return all.compute(opI64ExtendU, all.compute(op-opI64And+opI32And, x, y), nil)
	case op == opF32ToBits && x.op == opF32FromBits:
		return x.args[0]
	}
	return all.of(computation{op: op, args: [3]*value{x, y}}, resultType(op))
}

// resultTypes has the last of each run of instructions with one type of result,
// from opI32Load on.
var resultTypes = [...]struct{ last, typ byte }{
	{0x28, typeI32}, {0x29, typeI64}, {0x2a, typeF32}, {0x2b, typeF64}, {0x2f, typeI32}, {0x35, typeI64}, // loads
	{0x78, typeI32}, {0x8a, typeI64}, {0x98, typeF32}, {0xa6, typeF64}, // comparisons and arithmetic
	{0xab, typeI32}, {0xb1, typeI64}, {0xb6, typeF32}, {0xbb, typeF64}, // conversions
	{0xbc, typeI32}, {0xbd, typeI64}, {0xbe, typeF32}, {0xbf, typeF64}, // reinterpretations
	{0xc1, typeI32},
}

func resultType(op byte) byte {
	for _, run := range resultTypes {
		if op <= run.last {
			return run.typ
		}
	}
	return typeI64
}

// mayTrap tells a numeric instruction that divides integers or truncates a float.
func mayTrap(op byte) bool {
	return op >= 0x6d && op <= 0x70 || op >= 0x7f && op <= 0x82 || op >= 0xa8 && op <= 0xab || op >= 0xae && op <= 0xb1
}
