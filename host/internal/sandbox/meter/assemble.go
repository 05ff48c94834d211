package meter

import (
	"cmp"
	"slices"
)

// maxLeanTemporaries bounds the values that a lean version holds at once.
const maxLeanTemporaries = 200

// token is an instruction of a lean version whose local or label has no number yet.
type token struct {
	op       byte
	operands string
	local    *local
	to       *node
}

func indexed(op byte, index uint32) token {
	return token{op: op, operands: string(appendU32(nil, index))}
}

func accessToken(op byte, offset uint32) token {
	return token{op: op, operands: string(appendU32([]byte{0}, offset))}
}

// local holds one value. Those that are not needed at the same time share a number.
type local struct {
	typ       byte
	parameter bool
	// first and last are the positions between which it is needed, counted from 1.
	first, last int
	// loop, if not nil, keeps it needed up to its end.
	loop   *label
	number uint32
}

// label is an open block or loop.
type label struct {
	// to is the node that a branch to it reaches.
	to         *node
	loop       bool
	start, end int
}

type assembler struct {
	tokens []token
	open   []*label
	locals []*local
}

// assemble returns the function's body.
func (l *lean) assemble(twin uint32) []byte {
	a := &assembler{tokens: make([]token, 0, len(l.f.list))}
	for _, way := range l.ways {
		a.begin(opBlock, way)
	}
	a.region(l.nodes, nil)
	for _, way := range slices.Backward(l.ways) {
		a.end()
		a.add(way.code...)
		a.add(indexed(opCall, twin), token{op: opReturn})
	}
	a.add(token{op: opEnd})

	body := declareLocals(a.numberLocals())
	for _, t := range a.tokens {
		if body = append(append(body, t.op), t.operands...); t.local != nil {
			body = appendU32(body, t.local.number)
		}
	}
	return body
}

func declareLocals(types []byte) []byte {
	declared := appendU32(nil, uint32(len(types)))
	for _, typ := range types {
		declared = append(declared, 1, typ)
	}
	return declared
}

// region writes the nodes of the function, or of the loop with that head.
func (a *assembler) region(nodes []*node, head *node) {
	members := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.reached || n.loop != head && n != head })
	for _, n := range slices.Backward(members[1:]) {
		if !n.follows() {
			a.begin(opBlock, n)
		}
	}
	for i, n := range members {
		if i > 0 && !n.follows() {
			a.end()
		}
		if n.span == 0 || n == head {
			a.node(n)
			continue
		}
		// The metering turns a block that fills a loop into its test for fuel.
		a.begin(opLoop, n)
		a.begin(opBlock, nil)
		a.region(nodes[n.place-nodes[0].place:][:n.span], n)
		a.end()
		a.end()
	}
}

// node ends with a branch for each edge. wazero lays code out in the order written.
func (a *assembler) node(n *node) {
	switch zero, nonzero := n.ifZero, n.ifNonzero; {
	case zero == nil:
		a.add(n.code...)
		for _, e := range n.next {
			if e.known != nil {
				a.branch(e)
			}
		}
	case nonzero.to.place < zero.to.place:
		a.add(n.code...)
		a.begin(opIf, nil)
		a.branch(nonzero)
		// After an if with no else, wazero has forgotten all its bounds checks.
		a.add(token{op: opElse})
		a.end()
		a.branch(zero)
	case nonzero.alone():
		a.add(n.code...)
		a.add(token{op: opBrIf, to: nonzero.to})
		a.branch(zero)
	default:
		a.begin(opBlock, nil)
		a.add(n.code...)
		a.add(indexed(opBrIf, 0))
		a.branch(zero)
		a.end()
		a.branch(nonzero)
	}
}

func (a *assembler) branch(e *edge) {
	a.add(e.moves...)
	if !e.to.follows() {
		a.add(token{op: opBr, to: e.to})
	}
}

// follows says that a node needs no label: the only way to it is from the end of the one before.
func (n *node) follows() bool {
	if len(n.previous) != 1 {
		return false
	}
	e := n.previous[0]
	before, sameLoop := e.from, n.loop == e.from.loop && e.from.span == 0 || n.loop == e.from
	if before.place+1 != n.place || !sameLoop {
		return false
	}
	return before.ifZero == nil || before.ifZero == e && before.ifNonzero.alone()
}

// alone says that an edge can be a br_if. wazero does not branch on a comparison's flags to where paths meet.
func (e *edge) alone() bool { return len(e.to.previous) == 1 }

func (a *assembler) depth(to *node) (depth uint32) {
	for a.open[len(a.open)-1-int(depth)].to != to {
		depth++
	}
	return depth
}

func (a *assembler) begin(op byte, to *node) {
	a.add(token{op: op, operands: string(rune(typeVoid))})
	a.open = append(a.open, &label{to: to, loop: op == opLoop, start: len(a.tokens)})
}

func (a *assembler) end() {
	a.add(token{op: opEnd})
	a.open[len(a.open)-1].end, a.open = len(a.tokens), a.open[:len(a.open)-1]
}

func (a *assembler) add(tokens ...token) {
	for _, t := range tokens {
		if t.to != nil {
			t = indexed(t.op, a.depth(t.to))
		}
		a.tokens = append(a.tokens, t)
		v := t.local
		if v == nil || v.parameter {
			continue
		}
		if v.last = len(a.tokens); v.first == 0 {
			v.first, a.locals = v.last, append(a.locals, v)
		}
		for i := len(a.open) - 1; i >= 0 && a.open[i].start > v.first; i-- {
			if a.open[i].loop {
				v.loop = a.open[i]
			}
		}
	}
}

// numberLocals returns the type of each number after the parameter's.
func (a *assembler) numberLocals() (types []byte) {
	var busyUntil []int
	for _, v := range a.locals {
		free := 0
		for free < len(types) && (types[free] != v.typ || busyUntil[free] >= v.first) {
			free++
		}
		if free == len(types) {
			require(free < maxLeanTemporaries)
			types, busyUntil = append(types, v.typ), append(busyUntil, 0)
		}
		v.number, busyUntil[free] = uint32(1+free), max(v.last, cmp.Or(v.loop, &label{}).end)
	}
	return types
}
