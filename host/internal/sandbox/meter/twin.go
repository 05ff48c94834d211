package meter

import "regexp"

// A Go function is entered with pc 0, except when a goroutine resumes. The
// dispatcher's table makes every block a place where paths meet, and there
// wazero forgets all that it has checked and loaded. So a function may be
// written twice: a version for pc 0 with only the table entries that it can
// reach, and its twin, the whole function appended to the module, which the
// first calls for any other pc.

const (
	// maxTwinEffort bounds what compiling twice adds to a module: enough for
	// about 250 KB of ordinary code.
	maxTwinEffort = 500_000_000
	// noTwin is never the index of a twin, because imports come first.
	noTwin = 0
)

// twins holds the entries to append to three sections.
type twins struct {
	types, bodies, names [][]byte
	effort               int64
}

// outsideStandardLibrary matches the names that Go's linker gives the functions
// of a plugin and of modules such as the SDK, which run on every message.
// Twins of the standard library's made no difference that could be measured.
var outsideStandardLibrary = regexp.MustCompile(`^(main\.|[a-z0-9]+\.(com|org|net|io|dev)_)`)

// addTwin appends the whole version of the decoded function if that is sound
// and worthwhile, and returns its index.
func (w *rewriter) addTwin(self uint32) uint32 {
	m, t := w.module, &w.twins
	if !outsideStandardLibrary.Match(m.names[self]) || !w.dispatch.canTwin(&w.f) {
		return noTwin
	}
	effort := t.effort + w.f.effort(m, true)
	if effort > maxTwinEffort {
		return noTwin
	}
	twin := uint32(len(m.functions) + len(t.types))
	w.function(noTwin)
	t.effort = effort
	t.types = append(t.types, appendU32(nil, m.functions[self]))
	t.bodies = append(t.bodies, appendSized(nil, w.out))
	t.names = append(t.names, appendSized(appendU32(nil, twin), m.names[self]))
	return twin
}

// canTwin says that the dispatcher first runs with the pc that the function was
// given, and after that only with the constants of jumps.
func (d *dispatcher) canTwin(f *function) bool {
	if d.table == noBlock || d.loop != noBlock && !d.closed || int(d.pc) >= len(f.params) || f.params[d.pc] != typeI32 {
		return false
	}
	for i, in := range f.list[:d.table] {
		if (in.op == opLocalSet || in.op == opLocalTee) && in.arg == d.pc || in.op == opLoop && i != d.loop {
			return false
		}
	}
	return true
}

// callTwin hands the call over to the whole version.
func (w *rewriter) callTwin(twin uint32) {
	for param := range w.f.params {
		w.op(opLocalGet, uint32(param))
	}
	w.op(opCall, twin)
	w.emit(opReturn)
}

// entryTable stands for the dispatcher's local.get and br_table when only pc 0
// and the jumps backwards can reach them.
func (w *rewriter) entryTable() {
	f, d := &w.f, &w.dispatch
	reached := map[int]bool{}
	for i := d.table; i < len(f.list); i++ {
		if block, ok := d.target(f, i); ok && f.list[block].link < i {
			reached[block] = true
		}
	}
	label := func(block int) uint32 { return uint32(d.table - 2 - block) }
	if len(reached) == 0 {
		w.op(opBr, label(d.targets[0]))
		return
	}
	w.op(opLocalGet, d.pc)
	w.op(opBrTable, uint32(len(d.targets)-1))
	for _, block := range d.targets {
		if !reached[block] {
			block = d.targets[0]
		}
		w.out = appendU32(w.out, label(block))
	}
}
