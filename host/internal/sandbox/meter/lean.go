package meter

import (
	"math/big"
	"math/bits"
	"slices"
)

// wazero compiles code much as it comes, and where paths meet it forgets what it
// has checked and loaded. So the lean version of a Go function is written anew
// from its graph. It has plain loops and no dispatcher, nothing follows a call
// that never returns, and it repeats no test, load or bounds check whose result
// it knows. It assumes that the frame is inside memory and that each call leaves
// the stack pointer as it was. It tests both, and otherwise has its twin go on.

const (
	// maxPasses bounds how often a function is gone through before it settles.
	maxPasses = 8
	// maxLeanLocals leaves one of 64 bits for the stack pointer's global.
	maxLeanLocals = 63
	// maxLeanGrowth bounds its instructions, as a multiple of the original's.
	maxLeanGrowth = 3
	// maxKnown bounds each list of what is known.
	maxKnown = 24
	// returnAddressBytes is what a Go call pushes and its callee pops.
	returnAddressBytes = 8
)

// knowledge is what holds at one point on every path there.
type knowledge struct {
	// variables has the locals and then the stack pointer's global, which is
	// written only when other code may read it. stored is what it really holds.
	variables []*value
	stored    *value
	// passed has a bit for the place of each node that has run.
	passed   *big.Int
	outcomes []tested
	memoryKnowledge
}

type tested struct {
	condition *value
	nonzero   bool
}

// written is what one pass makes of a node.
type written struct {
	reached bool
	// ifZero and ifNonzero are set if the code ends with a condition.
	ifZero, ifNonzero *edge
	code              []token
	// entered is the variables at its start, and joined has a bit for each that
	// edges move into a local.
	entered []*value
	joined  uint64
}

// taken is what one pass makes of an edge.
type taken struct {
	known *knowledge
	moves []token
}

type lean struct {
	*graph
	module *Module
	// sp is the local that the function copies the global stackPointer into.
	sp, stackPointer uint32
	// below is the size of the frame, with the return address of a call.
	below   int64
	settled bool

	values
	frame, origin *value
	knowledge
	// ways lead to the twin. Each pushes the pc for it.
	ways  []*node
	node  *node
	stack []*value
	code  []token
}

// leanVersion returns the body of the decoded function's lean version.
func (w *rewriter) leanVersion(twin uint32) []byte {
	f, d := &w.f, &w.dispatch
	require(d.table != noBlock && f.locals <= maxLeanLocals && f.list[0].op == opGlobalGet && f.list[1].op == opLocalSet)
	l := &lean{graph: newGraph(f, d, &w.unwinder), module: w.module, stackPointer: f.list[0].arg, sp: f.list[1].arg}
	require(l.pastLabels[2] == d.table-1 && w.module.globalTypes[l.stackPointer] == globalType{typeI32, true})
	for pc, block := range d.targets {
		if pc > 0 && block != d.targets[pc-1] {
			if n := l.at[l.pastLabels[f.list[block].link]]; n != nil {
				n.pc = uint32(pc)
			}
		}
	}
	l.measureFrame()
	l.gatherLoops()
	l.findLiveLocals()
	size := maxLeanGrowth * len(f.list)
	w.tokens = slices.Grow(w.tokens, size)
	for passes := 0; !l.settled; passes++ {
		require(passes < maxPasses)
		l.pass(w.tokens[:0:size])
	}
	return l.assemble(twin)
}

// pass writes each node on the assumptions so far, and corrects those.
func (l *lean) pass(room []token) {
	l.settled, l.values, l.code = true, make(values, len(l.f.list)/4), room
	for _, n := range l.nodes {
		n.written = written{}
		for _, e := range n.next {
			e.taken = taken{}
		}
	}
	for _, n := range l.nodes {
		if n.place == 0 {
			l.node = n
			l.enter()
		} else if !l.join(n) {
			continue
		}
		n.reached = true
		l.passed = new(big.Int).SetBit(l.passed, n.place, 1)
		for i := n.from; i < n.to; i++ {
			l.instruction(&l.f.list[i])
		}
		l.exit(n)
	}
}

func (l *lean) enter() {
	l.knowledge = knowledge{passed: new(big.Int)}
	for _, typ := range l.f.localTypes() {
		l.variables = append(l.variables, l.zero(typ))
	}
	pc := newOpaque(typeI32)
	pc.local.parameter, l.ways = true, nil
	l.leaveIf(pc, pc)
	l.stored = l.checkFrame()
	l.variables = append(l.variables, l.stored)
}

// regainFrame follows a call. Go keeps nothing in locals across one, so the twin can take over.
func (l *lean) regainFrame(n *node) {
	sp := l.variables[l.sp]
	if n.pc == 0 || n.live&^(1<<l.sp) != 0 || sp != l.stored || sp != l.variables[l.f.locals] || sp.op != opaque || sp == l.frame {
		return
	}
	l.stored = l.plus(l.frame, returnAddressBytes)
	l.variables[l.sp], l.variables[l.f.locals] = l.stored, l.stored
	l.leaveIf(l.compute(opI32Ne, sp, l.stored), l.integer(typeI32, int64(n.pc)))
}

// leaveIf has the twin go on from that pc.
func (l *lean) leaveIf(condition, pc *value) {
	way := &node{}
	way.code, l.ways = []token{l.leaf(pc)}, append(l.ways, way)
	l.push(condition)
	l.emit(token{op: opBrIf, to: way})
}

// join starts a node with what all edges into it agree on, and says whether there are any.
func (l *lean) join(n *node) bool {
	edges := slices.DeleteFunc(slices.Clone(n.previous), func(e *edge) bool { return e.known == nil })
	if len(edges) == 0 {
		return false
	}
	k := edges[0].known
	if len(edges) > 1 || n.varying != 0 {
		k = k.clone()
	}
	n.joined = n.varying
	for _, e := range edges[1:] {
		n.joined |= l.differing(n, k.variables, e.known.variables)
		k.passed, k.outcomes = new(big.Int).And(k.passed, e.known.passed), common(k.outcomes, e.known.outcomes)
		if k.meet(&e.known.memoryKnowledge); k.stored != e.known.stored {
			k.stored = nil
		}
	}
	if n.span > 0 {
		k.stored, k.memoryKnowledge = nil, memoryKnowledge{anchors: k.anchors}
	}
	for rest := n.joined; rest != 0; rest &= rest - 1 {
		v := &k.variables[bits.TrailingZeros64(rest)]
		*v = newOpaque((*v).typ)
	}
	if n.joined != 0 || n.span > 0 {
		n.entered = slices.Clone(k.variables)
	}
	for _, e := range edges {
		l.move(e)
	}
	l.node, l.knowledge = n, *k
	if len(edges) > 1 {
		l.renewAnchors()
	}
	return true
}

func (l *lean) differing(n *node, a, b []*value) (variables uint64) {
	for i := range a {
		if a[i] != b[i] {
			variables |= 1 << i
		}
	}
	return variables & (n.live | 1<<l.f.locals)
}

func common[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) })
}

// remember adds to a list that other paths may share.
func remember[T any](list []T, item T) []T {
	return append(slices.Clip(list[max(0, len(list)+1-maxKnown):]), item)
}

func (k *knowledge) clone() *knowledge {
	clone := *k
	clone.variables = slices.Clone(k.variables)
	return &clone
}

// move has an edge set the locals of the variables that its end joins.
func (l *lean) move(e *edge) {
	l.knowledge = *e.known
	var sets []token
	for rest := e.to.joined; rest != 0; rest &= rest - 1 {
		variable := bits.TrailingZeros64(rest)
		l.push(l.variables[variable])
		sets = append(sets, token{op: opLocalSet, local: e.to.entered[variable].local})
	}
	slices.Reverse(sets)
	l.emit(sets...)
	e.moves = l.cut()
}

func (l *lean) exit(n *node) {
	edges, condition, negated := n.next, (*value)(nil), false
	switch n.exit {
	case traps:
		l.emit(token{op: opUnreachable})
	case returns:
		l.storeStackPointer()
		l.push(l.pop())
		l.emit(token{op: opReturn})
	case goesOn:
		l.regainFrame(edges[0].to)
	case decided:
		l.pop()
	case tests:
		for condition = l.pop(); condition.op == opI32Eqz; negated = !negated {
			condition = condition.args[0]
		}
		if negated {
			edges = []*edge{edges[1], edges[0]}
		}
		if nonzero, ok := l.outcome(condition); !ok {
			l.push(condition)
			n.ifZero, n.ifNonzero = edges[0], edges[1]
		} else if edges = edges[:1]; nonzero {
			edges = edges[1:2]
		}
	}
	require(len(l.stack) == 0)
	n.code = l.cut()
	here := l.knowledge
	for i, e := range edges {
		if e.known = here.clone(); len(edges) > 1 {
			e.known.outcomes = remember(here.outcomes, tested{condition, i == 1})
		}
		if e.backwards() {
			more := l.differing(e.to, e.to.entered, here.variables) &^ e.to.joined
			e.to.varying, l.settled = e.to.varying|more, l.settled && more == 0
			l.move(e)
		}
	}
}

func (l *lean) outcome(condition *value) (nonzero, known bool) {
	switch {
	case condition.isInteger():
		return condition.n != 0, true
	case condition.op == opI64Eqz && condition.args[0].isInteger():
		return condition.args[0].n == 0, true
	}
	nonzero = slices.Contains(l.outcomes, tested{condition, true})
	return nonzero, nonzero || slices.Contains(l.outcomes, tested{condition, false})
}
