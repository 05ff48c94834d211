package meter

import "regexp"

// A Go function is entered with pc 0, except when a goroutine resumes. So it may
// be written twice: a lean version for pc 0, and its twin, the whole function
// appended to the module, which the lean version calls for whatever it leaves out.

// maxTwinEffort bounds what writing and compiling twice adds to a module.
const maxTwinEffort = 2_500_000_000

// twins holds the entries to append to three sections.
type twins struct {
	types, bodies, names [][]byte
	effort               int64
	// module is a copy whose functions include the twins.
	module Module
}

// worthATwin matches the names that Go's linker gives the functions of a plugin and
// of modules such as the SDK, which run on every message, and min and max of floats.
// Twins of the rest of the standard library made no difference that could be measured.
var worthATwin = regexp.MustCompile(`^(main\.|runtime\.fm(in|ax)|[a-z0-9]+\.(com|org|net|io|dev)_)`)

// addTwin makes the function just written a twin, and writes its lean version in
// its place, if that is sound and worthwhile.
func (w *rewriter) addTwin(self uint32) {
	m, t := w.module, &w.twins
	if !worthATwin.Match(m.names[self]) || !t.afford(int64(len(w.f.list))*effortPerLeanInstruction) {
		return
	}
	twin := uint32(len(m.functions) + len(t.types))
	var body []byte
	if !suits(func() { body = w.leanVersion(twin) }) {
		return
	}
	// Only lean versions may call twins.
	t.module.functions = append(t.module.functions[:twin], m.functions[self])
	w.f.decode(&t.module, m.typeOf(self), body)
	if w.dispatch.find(&w.f); !t.afford(w.f.effort(&t.module)) {
		return
	}
	w.lean[self] = body
	t.types = append(t.types, appendU32(nil, m.functions[self]))
	t.bodies = append(t.bodies, appendSized(nil, w.out))
	t.names = append(t.names, appendSized(appendU32(nil, twin), m.names[self]))
	w.function()
}

func (t *twins) afford(effort int64) bool {
	if t.effort+effort > maxTwinEffort {
		return false
	}
	t.effort += effort
	return true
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
