package meter

import "slices"

// operand describes the low 32 bits of a value as an unknown root plus a
// constant, wrapping around. Narrowing and widening leave those bits alone.
type operand struct {
	root  int
	delta int32
	// pusher is the instruction that put it on the stack, or noBlock if that was
	// before the run.
	pusher int
}

// constantRoot is the root that is known to be 0.
const constantRoot = 1

type access struct {
	at      int
	address operand
}

// fetch is an i64.load of some place since the last store.
type fetch struct {
	root, result int
	delta        int32
	offset       uint32
}

// maxFetches bounds the search for a load that is repeated.
const maxFetches = 8

// planner follows the values of each run. One is reused for all functions.
type planner struct {
	list []instruction
	// variables holds the locals and then the globals. Those set before the
	// instruction at position run are out of date.
	variables []operand
	run       int

	roots    int
	stack    []operand
	accesses []access
	fetches  []fetch
}

func (p *planner) plan(f *function, globals int) {
	p.list = f.list
	p.variables = append(p.variables[:0], make([]operand, f.locals+globals)...)
	p.startRun(0)
	for i := range f.list {
		in := &f.list[i]
		switch op := in.op; {
		case op == opNop:
		case op == opLocalGet:
			p.get(i, int(in.arg))
		case op == opGlobalGet:
			p.get(i, f.locals+int(in.arg))
		case op == opLocalSet:
			p.set(i, int(in.arg))
		case op == opGlobalSet:
			p.set(i, f.locals+int(in.arg))
		case op == opLocalTee:
			p.set(i, int(in.arg))
			p.get(i, int(in.arg))
		case op == opDrop:
			p.pop()
		case op == opI32Const, op == opI64Const:
			p.push(i, operand{root: constantRoot, delta: int32(in.arg)})
		case op == opF32Const, op == opF64Const:
			p.push(i, p.unknown())
		case op >= opI32Load && op < opI32Store:
			p.load(i)
		case op >= opI32Store && op <= opI64Store32:
			p.pop()
			p.accesses, p.fetches = append(p.accesses, access{i, p.pop()}), p.fetches[:0]
		case op == opI32WrapI64, op == opI64ExtendU:
			p.push(i, p.pop())
		case isBinary(op):
			p.binary(i)
		case op >= opI32Eqz && op <= opI64Extend32S:
			p.pop()
			p.push(i, p.unknown())
		default:
			p.planAccesses()
			p.startRun(i + 1)
		}
	}
}

// isBinary tells whether a numeric instruction takes two operands.
func isBinary(op byte) bool {
	return op >= 0x46 && op <= 0x66 && op != opI64Eqz || // comparisons
		op >= 0x6a && op <= 0x78 || op >= 0x7c && op <= 0x8a || // i32 and i64
		op >= 0x92 && op <= 0x98 || op >= 0xa0 && op <= 0xa6 // f32 and f64
}

func (p *planner) startRun(at int) {
	p.run, p.roots = at, constantRoot
	p.stack, p.accesses, p.fetches = p.stack[:0], p.accesses[:0], p.fetches[:0]
}

func (p *planner) unknown() operand {
	p.roots++
	return operand{root: p.roots, pusher: noBlock}
}

func (p *planner) push(at int, value operand) {
	value.pusher = at
	p.stack = append(p.stack, value)
}

func (p *planner) pop() operand {
	if len(p.stack) == 0 {
		return p.unknown()
	}
	top := p.stack[len(p.stack)-1]
	p.stack = p.stack[:len(p.stack)-1]
	return top
}

func (p *planner) set(i, variable int) {
	p.variables[variable] = p.pop()
	p.variables[variable].pusher = i
}

func (p *planner) get(i, variable int) {
	v := &p.variables[variable]
	if v.root == 0 || v.pusher < p.run {
		*v = p.unknown()
		v.pusher = i
	}
	p.push(i, *v)
}

func (p *planner) binary(i int) {
	right, result := p.pop(), p.pop()
	switch op := p.list[i].op; {
	case right.root == constantRoot && (op == opI32Add || op == opI64Add):
		result.delta += right.delta
	case right.root == constantRoot && op == opI32Sub:
		result.delta -= right.delta
	default:
		result = p.unknown()
	}
	p.push(i, result)
}

// load recognises a pointer that is fetched again with no store in between.
func (p *planner) load(i int) {
	in, address, result := &p.list[i], p.pop(), p.unknown()
	p.accesses = append(p.accesses, access{i, address})
	if in.op == opI64Load {
		known := slices.IndexFunc(p.fetches, func(f fetch) bool {
			return f.root == address.root && f.delta == address.delta && f.offset == in.arg
		})
		if known >= 0 {
			result.root = p.fetches[known].result
		} else if len(p.fetches) < maxFetches {
			p.fetches = append(p.fetches, fetch{address.root, result.root, address.delta, in.arg})
		}
	}
	p.push(i, result)
}
