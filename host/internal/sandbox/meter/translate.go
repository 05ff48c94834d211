package meter

import "encoding/binary"

// instruction takes one that is no branch into the lean version. Only effects are
// written at once. Other values wait on the stack until something needs them.
func (l *lean) instruction(in *instruction) {
	op, operands := in.op, string(l.f.code[in.from+1:in.to])
	original := token{op: op, operands: operands}
	switch {
	case op == opNop:
	case op == opDrop:
		l.pop()
	case op == opLocalGet:
		l.yield(l.variables[in.arg])
	case op == opLocalSet, op == opLocalTee:
		v := l.pop()
		l.variables[in.arg] = v
		l.keep(v, 0)
		if op == opLocalTee {
			l.yield(v)
		}
	case op == opGlobalGet && in.arg == l.stackPointer:
		l.yield(l.variables[l.f.locals])
	case op == opGlobalSet && in.arg == l.stackPointer:
		l.variables[l.f.locals] = l.pop()
	case op == opGlobalGet:
		l.yield(l.result(l.module.globalTypes[in.arg].typ, original))
	case op == opGlobalSet:
		l.pushOperands(1)
		l.emit(original)
	case op == opCall:
		l.call(original, l.module.typeOf(in.arg), 0)
	case op == opCallIndirect:
		l.call(original, l.module.types[in.arg], 1)
	case op == opI32Const, op == opI64Const:
		l.yield(l.integer(constantType(op), l.f.constant(in)))
	case op == opF32Const, op == opF64Const:
		l.yield(l.of(computation{op: op, operands: operands}, constantType(op)))
	case op == opSelect:
		condition, y, x := l.pop(), l.pop(), l.pop()
		l.yield(l.of(computation{op: op, args: [3]*value{x, y, condition}}, x.typ))
	case op >= opI32Load && op < opI32Store:
		l.yield(l.load(op, l.pop(), in.arg))
	case op >= opI32Store && op <= opI64Store32:
		v := l.pop()
		l.store(op, l.pop(), in.arg, v)
	case op == opMisc && in.arg < miscMemoryInit:
		_, result := miscSignature(in.arg)
		l.yield(l.of(computation{op: op, operands: operands, args: [3]*value{l.pop()}}, result))
	case op == opMisc && (in.arg == miscMemoryCopy || in.arg == miscMemoryFill):
		l.bulk(original, in.arg == miscMemoryCopy)
	default:
		require(op >= opI32Eqz && op <= opI64Extend32S)
		l.numeric(op)
	}
}

func constantType(op byte) byte { return typeI32 - (op - opI32Const) }

func (l *lean) numeric(op byte) {
	operands := 1
	if isBinary(op) {
		operands = 2
	}
	switch {
	case mayTrap(op):
		l.pushOperands(operands)
		l.yield(l.result(resultType(op), token{op: op}))
	case operands == 2:
		y := l.pop()
		l.yield(l.compute(op, l.pop(), y))
	default:
		l.yield(l.compute(op, l.pop(), nil))
	}
}

func (l *lean) call(call token, t funcType, moreOperands int) {
	require(len(t.results) <= 1)
	l.storeStackPointer()
	l.pushOperands(len(t.params) + moreOperands)
	if len(t.results) == 0 {
		l.emit(call)
	} else {
		l.yield(l.result(t.results[0], call))
	}
	l.contents, l.stored = nil, l.readStackPointer()
	l.variables[l.f.locals] = l.stored
}

func (l *lean) readStackPointer() *value {
	return l.result(typeI32, indexed(opGlobalGet, l.stackPointer))
}

func (l *lean) storeStackPointer() {
	if v := l.variables[l.f.locals]; v != l.stored {
		l.push(v)
		l.emit(indexed(opGlobalSet, l.stackPointer))
		l.stored = v
	}
}

func (l *lean) yield(v *value) { l.stack = append(l.stack, v) }

func (l *lean) pop() *value { return l.popAll(1)[0] }

func (l *lean) popAll(n int) (top []*value) {
	require(len(l.stack) >= n)
	l.stack, top = l.stack[:len(l.stack)-n], l.stack[len(l.stack)-n:]
	return top
}

func (l *lean) pushOperands(n int) {
	for _, v := range l.popAll(n) {
		l.push(v)
	}
}

func (l *lean) emit(tokens ...token) {
	require(len(tokens) <= cap(l.code)-len(l.code))
	l.code = append(l.code, tokens...)
}

// cut returns what has been written since the last cut.
func (l *lean) cut() (code []token) {
	code, l.code = l.code, l.code[len(l.code):]
	return code
}

func newOpaque(typ byte) *value {
	return &value{computation: computation{op: opaque}, typ: typ, local: &local{typ: typ}}
}

// result writes code that leaves a value, and keeps that.
func (l *lean) result(typ byte, code ...token) *value {
	v := newOpaque(typ)
	l.emit(code...)
	l.emit(token{op: opLocalSet, local: v.local})
	return v
}

func (l *lean) holds(v *value) bool {
	return v.op == opaque || v.heldFrom != nil && l.passed.Bit(v.heldFrom.place) == 1
}

// hold computes a value here for all that follows.
func (l *lean) hold(v *value) {
	if !l.holds(v) {
		l.push(v)
		v.local, v.heldFrom = &local{typ: v.typ}, l.node
		l.emit(token{op: opLocalSet, local: v.local})
	}
}

// maxCheapDepth bounds what is computed again at each use of a value.
const maxCheapDepth = 4

// keep readies a value that may be used more than once.
func (l *lean) keep(v *value, depth int) {
	switch {
	case v == nil || v.isInteger() || l.holds(v):
	case v.cheap() && depth < maxCheapDepth:
		l.keep(v.args[0], depth+1)
		l.keep(v.args[1], depth+1)
	default:
		l.hold(v)
	}
}

// push writes code that leaves v on the real stack.
func (l *lean) push(v *value) {
	if l.holds(v) || v.isInteger() {
		l.emit(l.leaf(v))
		return
	}
	for _, arg := range v.args {
		if arg != nil {
			l.push(arg)
		}
	}
	l.emit(token{op: v.op, operands: v.operands})
}

// leaf returns what pushes an integer, or a value that is held.
func (l *lean) leaf(v *value) token {
	if l.holds(v) {
		return token{op: opLocalGet, local: v.local}
	}
	var buffer [binary.MaxVarintLen64]byte
	return token{op: v.op, operands: string(appendSigned(buffer[:0], v.n))}
}
