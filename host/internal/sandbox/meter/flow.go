package meter

import "slices"

const (
	// These bound a graph, since some of the work on one is quadratic at worst.
	maxNodes             = 1500
	maxGraphInstructions = 50_000
)

// node is instructions that run one after another.
type node struct {
	from, to int
	exit     exitKind
	// next has one edge or, after a test, those for false and for true.
	next     []*edge
	previous []*edge
	// pc, unless 0, makes the dispatcher come here.
	pc uint32
	// live has a bit for each local that may be read before it is set.
	live uint64

	place int
	// loop is the head of the innermost loop around the node, other than its own.
	loop *node
	// span is the number of nodes in the loop that this one heads.
	span int

	// varying has a bit for each variable that changes around that loop.
	varying uint64
	written
}

type exitKind uint8

const (
	goesOn exitKind = iota
	// decided is goesOn after a test whose outcome is known.
	decided
	tests
	returns
	traps
)

type edge struct {
	from, to *node
	taken
}

func (e *edge) backwards() bool { return e.to.place <= e.from.place }

// graph is the code that a call with pc 0 can reach.
type graph struct {
	f        *function
	dispatch *dispatcher
	unwinder *unwinder
	// at has the node that starts at a position.
	at map[int]*node
	// pastLabels has for each position the first from there on that does something.
	pastLabels []int
	// nodes has each before those that it leads to, but for the heads of loops.
	nodes []*node
}

// unsuited travels by panic from code that gets no lean version.
type unsuited struct{}

func require(ok bool) {
	if !ok {
		panic(unsuited{})
	}
}

// suits runs work, and says whether all that it required was so.
func suits(work func()) (ok bool) {
	defer func() {
		if r := recover(); r != nil && r != (unsuited{}) {
			panic(r)
		}
	}()
	work()
	return true
}

func newGraph(f *function, d *dispatcher, u *unwinder) *graph {
	require(string(f.params) == string(rune(typeI32)) && string(f.results) == string(f.params))
	require(len(f.list) <= maxGraphInstructions && (d.table == noBlock || d.canTwin(f)))
	g := &graph{f: f, dispatch: d, unwinder: u, at: map[int]*node{}}
	g.readLabels()
	g.visit(g.pastLabels[0])
	slices.Reverse(g.nodes)
	for i, n := range g.nodes {
		n.place = i
	}
	return g
}

// readLabels fills in pastLabels, and requires the few forms of control that Go writes.
func (g *graph) readLabels() {
	list := g.f.list
	g.pastLabels = make([]int, len(list))
	for i := len(list) - 1; i >= 0; i-- {
		op := list[i].op
		require(op != opElse && (op != opBrTable || i == g.dispatch.table))
		require(op != opBlock && op != opLoop && op != opIf || list[i].arg == typeVoid)
		g.pastLabels[i] = i
		if op == opBlock || op == opLoop || op == opEnd && i < len(list)-1 {
			g.pastLabels[i] = g.pastLabels[i+1]
		}
	}
}

func (g *graph) visit(start int) *node {
	if n := g.at[start]; n != nil {
		return n
	}
	require(len(g.at) < maxNodes)
	n := &node{from: start, to: start}
	g.at[start] = n
	for ; !isControl(g.f.list[n.to].op); n.to++ {
	}
	targets := g.leave(n)
	n.next = make([]*edge, len(targets))
	// Go tests for what is unlikely. What is visited first ends up last.
	for i, target := range slices.Backward(targets) {
		// After a br_if comes a node of its own, in which to regain the frame.
		if target != n.to+1 || g.f.list[n.to].op != opBrIf {
			target = g.pastLabels[target]
		}
		e := &edge{from: n, to: g.visit(target)}
		n.next[i], e.to.previous = e, append(e.to.previous, e)
	}
	g.nodes = append(g.nodes, n)
	return n
}

func isControl(op byte) bool { return op <= opReturn && op != opNop }

// leave sets a node's exit, and returns the positions that it leads to.
func (g *graph) leave(n *node) (targets []int) {
	f, d, i := g.f, g.dispatch, n.to
	switch in := &f.list[i]; {
	case in.op == opUnreachable:
		n.exit = traps
	case in.op == opReturn, i == len(f.list)-1:
		n.exit = returns
	case i == d.table:
		n.to--
		return []int{f.list[d.targets[0]].link}
	case in.op == opBr:
		return []int{g.destination(i)}
	case in.op == opIf:
		targets = []int{in.link, i + 1}
	case in.op == opBrIf:
		targets = []int{i + 1, g.destination(i)}
	default:
		return []int{i}
	}
	if len(targets) == 0 {
		return nil
	}
	if n.exit = tests; g.leavesNonzero(n) {
		n.exit, targets = decided, targets[1:]
	}
	return targets
}

func (g *graph) destination(branch int) int {
	if block, ok := g.dispatch.target(g.f, branch); ok {
		return g.f.list[block].link
	}
	block := g.f.list[branch].link
	require(block != noBlock)
	if g.f.list[block].op == opLoop {
		return block
	}
	return g.f.list[block].link
}

// leavesNonzero recognises the ways in which Go's code never goes on: a call that
// always unwinds, a test of nil for nil, and the 1 that says "unwinding".
func (g *graph) leavesNonzero(n *node) bool {
	code := g.f.list[n.from:n.to]
	if rest, ok := cutOps(code, opI32Const, opCall, opGlobalGet, opLocalSet); ok {
		return rest[0].arg == 0 && g.unwinder.alwaysUnwinds(rest[1].arg)
	}
	if rest, ok := cutOps(code, opI64Const, opI64Eqz); ok {
		return g.f.constant(&rest[0]) == 0
	}
	rest, ok := cutOps(code, opI32Const)
	return ok && rest[0].arg != 0
}

// cutOps returns the end of code, if it has those operations.
func cutOps(code []instruction, ops ...byte) (end []instruction, ok bool) {
	end = code[max(0, len(code)-len(ops)):]
	return end, slices.EqualFunc(end, ops, func(in instruction, op byte) bool { return in.op == op })
}

// gatherLoops reorders the nodes so that each loop's follow its head.
func (g *graph) gatherLoops() {
	// Going backwards finds inner loops first.
	for _, head := range slices.Backward(g.nodes) {
		for _, e := range head.previous {
			if e.backwards() {
				head.span = 1
				head.enclose(e.from)
			}
		}
	}
	members := map[*node][]*node{}
	for _, n := range g.nodes {
		members[n.loop] = append(members[n.loop], n)
	}
	g.nodes = g.nodes[:0]
	var place func(loop *node)
	place = func(loop *node) {
		for _, n := range members[loop] {
			n.place, g.nodes = len(g.nodes), append(g.nodes, n)
			if n.span > 0 {
				place(n)
				n.span = len(g.nodes) - n.place
			}
		}
	}
	place(nil)
}

// enclose puts n, and all that leads to it from the head, into the head's loop.
func (head *node) enclose(n *node) {
	for n.loop != nil {
		n = n.loop
	}
	if n == head {
		return
	}
	require(n.place > head.place) // or the loop has a second way in
	n.loop = head
	for _, e := range n.previous {
		head.enclose(e.from)
	}
}

func (g *graph) findLiveLocals() {
	for changed, rounds := true, 0; changed; rounds++ {
		require(rounds < maxPasses)
		changed = false
		for _, n := range slices.Backward(g.nodes) {
			var live uint64
			for _, e := range n.next {
				live |= e.to.live
			}
			for i := n.to - 1; i >= n.from; i-- {
				switch in := &g.f.list[i]; in.op {
				case opLocalGet:
					live |= 1 << in.arg
				case opLocalSet, opLocalTee:
					live &^= 1 << in.arg
				}
			}
			changed, n.live = changed || live != n.live, live
		}
	}
}
