package meter

// value is something that a run computes. Values are named by their numbers,
// equal ones share a number, and 0 names none.
type value struct {
	first     int // the instruction that first pushes it, or noBlock
	temporary uint8
	// firstReach and reach are the end offsets of the first access through this
	// address, and of the furthest.
	firstReach, reach uint32
	// inBounds says that the run traps unless the value is in memory, or at most
	// maxOffset beyond. Adding maxOffset to it then cannot wrap around.
	inBounds bool

	// The value may be the constant delta, or base+delta in i64 and perhaps
	// narrowed again, or minuend less a constant.
	constant      bool
	base, minuend int
	delta         uint32

	// These remember what has been derived from the value.
	narrowed, loaded int
	loadedOffset     uint32
	loadedAfter      int // planner.stores at that load
}

// operand is a value on the stack, with the instruction that pushed it there.
type operand struct{ value, pusher int }

type access struct {
	at      int
	address operand
}

// planner numbers the values of each run. One is reused for all functions.
type planner struct {
	list []instruction
	// variables holds the values of the locals and then of the globals. Those
	// set before the instruction at position run are out of date.
	variables []operand
	run       int

	values      []value
	stack       []operand
	accesses    []access
	stores      int
	temporaries uint8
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
			p.variables[in.arg] = operand{p.pop().value, i}
		case op == opGlobalSet:
			p.variables[f.locals+int(in.arg)] = operand{p.pop().value, i}
		case op == opLocalTee:
			p.variables[in.arg] = operand{p.pop().value, i}
			p.get(i, int(in.arg))
		case op == opDrop:
			p.pop()
		case op == opI32Const, op == opI64Const:
			p.pushNew(value{first: i, constant: in.arg <= maxOffset, delta: in.arg})
		case op == opF32Const, op == opF64Const:
			p.pushNew(value{first: i})
		case op >= opI32Load && op < opI32Store:
			p.load(i)
		case op >= opI32Store && op <= opI64Store32:
			p.pop()
			p.accesses = append(p.accesses, access{i, p.pop()})
			p.stores++
		case op == opI32WrapI64:
			p.narrow(i)
		case op == opI64ExtendU:
			p.pushNew(value{first: i, base: p.pop().value})
		case isBinary(op):
			p.binary(i)
		case op >= opI32Eqz && op <= opI64Extend32S:
			p.pop()
			p.pushNew(value{first: i})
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
	p.run, p.temporaries = at, 0
	p.values, p.stack, p.accesses = append(p.values[:0], value{}), p.stack[:0], p.accesses[:0]
}

func (p *planner) number(v value) int {
	p.values = append(p.values, v)
	return len(p.values) - 1
}

func (p *planner) push(number, at int) { p.stack = append(p.stack, operand{number, at}) }

func (p *planner) pushNew(v value) { p.push(p.number(v), v.first) }

func (p *planner) pop() operand {
	if len(p.stack) == 0 {
		return operand{p.number(value{first: noBlock}), noBlock} // pushed before the run began
	}
	top := p.stack[len(p.stack)-1]
	p.stack = p.stack[:len(p.stack)-1]
	return top
}

func (p *planner) get(i, variable int) {
	v := &p.variables[variable]
	if v.value == 0 || v.pusher < p.run {
		*v = operand{p.number(value{first: i}), i}
	}
	p.push(v.value, i)
}

func (p *planner) binary(i int) {
	right, left := p.pop().value, p.pop().value
	result := value{first: i}
	if r, l := &p.values[right], &p.values[left]; r.constant {
		if op := p.list[i].op; op == opI32Sub {
			result.minuend = left
		} else if op == opI64Add && l.base != 0 && l.delta+r.delta <= maxOffset {
			result.base, result.delta = l.base, l.delta+r.delta
		}
	}
	p.pushNew(result)
}

// load recognises a pointer that is fetched again with no store in between.
func (p *planner) load(i int) {
	in, address := &p.list[i], p.pop()
	p.accesses = append(p.accesses, access{i, address})
	result := p.number(value{first: i})
	if a := &p.values[address.value]; in.op == opI64Load {
		if a.loaded == 0 || a.loadedOffset != in.arg || a.loadedAfter != p.stores {
			a.loaded, a.loadedOffset, a.loadedAfter = result, in.arg, p.stores
		}
		result = a.loaded
	}
	p.push(result, i)
}

func (p *planner) narrow(i int) {
	number := p.pop().value
	wide := p.values[number]
	if wide.narrowed != 0 && p.keep(wide.narrowed) {
		p.list[i].address = addressPlan{temporary: p.values[wide.narrowed].temporary, reuse: true}
		p.push(wide.narrowed, i)
		return
	}
	narrowed := p.number(value{first: i, base: wide.base, delta: wide.delta})
	if wide.base == 0 {
		p.values[number].narrowed = narrowed
	}
	p.push(narrowed, i)
}
