package meter

import "regexp"

// Each message enters a Go plugin through the same few functions, and a call costs
// as much as most of them do. So their lean versions are written into their callers.

// maxInlined bounds the calls that are replaced in one module.
const maxInlined = 8

// everyMessagePasses matches the names of the SDK's functions that are worth it.
var everyMessagePasses = regexp.MustCompile(`_sdk_plugin\.(handle|reportPanic)$`)

// inliner remembers what the first pass over a module has found.
type inliner struct {
	// lean has the lean versions, before metering.
	lean    map[uint32][]byte
	worthIt map[uint32]bool
	callers []uint32
	inlined int
}

func newInliner(m *Module) inliner {
	worthIt := map[uint32]bool{}
	for index, name := range m.names {
		if everyMessagePasses.Match(name) {
			worthIt[index] = true
		}
	}
	return inliner{lean: map[uint32][]byte{}, worthIt: worthIt}
}

func (w *rewriter) worthInlining(in instruction) bool {
	return in.op == opCall && w.worthIt[in.arg]
}

// inlineCalls writes again the bodies of the functions whose calls are worth inlining.
func (w *rewriter) inlineCalls(bodies [][]byte) {
	m := &w.twins.module
	for _, self := range w.callers {
		w.f.decode(m, m.typeOf(self), w.withCallees(self))
		w.dispatch.find(&w.f)
		if effort := w.f.effort(m); effort <= maxFunctionEffort && w.twins.afford(effort) {
			w.function()
			bodies[int(self)-len(m.Imports)] = appendSized(nil, w.out)
		}
	}
}

// withCallees returns a function's body, lean if it can be, with a block in place of each such call.
func (w *rewriter) withCallees(self uint32) []byte {
	m := &w.twins.module
	var f function
	body := w.lean[self]
	if body == nil {
		body = m.bodies[int(self)-len(m.Imports)]
	}
	f.decode(m, m.typeOf(self), body)
	types := f.localTypes()
	var code []byte
	for _, in := range f.list {
		if callee := w.inlinedCallee(in); callee != nil && len(types)+callee.locals <= maxLocals {
			code, types = callee.appendAsBlock(code, uint32(len(types))), append(types, callee.localTypes()...)
		} else {
			code = append(code, f.code[in.from:in.to]...)
		}
	}
	return append(declareLocals(types[len(f.params):]), code...)
}

// inlinedCallee returns what may take the place of an instruction, or nil.
func (w *rewriter) inlinedCallee(in instruction) *function {
	if !w.worthInlining(in) || w.lean[in.arg] == nil || w.inlined == maxInlined {
		return nil
	}
	// Counting first ends any recursion.
	w.inlined++
	m, callee := &w.twins.module, new(function)
	callee.decode(m, m.typeOf(in.arg), w.withCallees(in.arg))
	return callee
}

// appendAsBlock writes a lean version with its locals numbered from first. It takes and
// returns one i32, and sets each other local before reading it, so those need no zeroing.
func (f *function) appendAsBlock(code []byte, first uint32) []byte {
	code = append(appendOp(code, opLocalSet, first), opBlock, typeI32)
	var depth uint32
	for _, in := range f.list {
		switch in.op {
		case opLocalGet, opLocalSet, opLocalTee:
			code = appendOp(code, in.op, first+in.arg)
			continue
		case opReturn:
			code = appendOp(code, opBr, depth)
			continue
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth--
		}
		code = append(code, f.code[in.from:in.to]...)
	}
	return code
}
