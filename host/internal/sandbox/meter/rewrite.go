package meter

import "slices"

// rewriter writes the metered code section. A function pays for all its code
// on entry, and for whatever a backward branch may run again.
type rewriter struct {
	module *Module
	refuel uint32

	// resultTypes are appended to the types, for blocks with several results.
	resultTypes numbering[string]
	// references are appended to the globals. wazero allocates memory that it
	// never frees each time ref.func runs, so each runs once, at start-up.
	references numbering[uint32]
	twins      twins
	tokens     []token
	unwinder   unwinder
	inliner

	f           function
	dispatch    dispatcher
	planner     planner
	temporaries uint8
	out         []byte
}

func (w *rewriter) code() []byte {
	m := w.module
	effortLeft := baseEffort + int64(len(m.sections[sectionCode]))*effortPerByte
	bodies := make([][]byte, len(m.bodies))
	// Go puts a plugin's own functions last, and they are to get twins first.
	for i, body := range slices.Backward(m.bodies) {
		self := uint32(len(m.Imports) + i)
		w.f.decode(m, m.typeOf(self), body)
		w.dispatch.find(&w.f)
		effort := w.f.effort(m)
		if effort > maxFunctionEffort {
			refuse("%s would take too long to compile: split it up, or build with optimisation", m.functionName(self))
		}
		if effortLeft -= effort; effortLeft < 0 {
			refuse("the module would take too long to compile for its size: split up its largest functions, or build with optimisation")
		}
		if len(w.callers) < maxInlined && slices.ContainsFunc(w.f.list, w.worthInlining) {
			w.callers = append(w.callers, self)
		}
		w.function()
		w.addTwin(self)
		bodies[i] = appendSized(nil, w.out)
	}
	w.inlineCalls(bodies)
	atMost(int(m.globals)+len(w.references.keys), maxGlobals, "globals and function references")
	return extend(nil, append(bodies, w.twins.bodies...))
}

// function writes the decoded function with its metering.
func (w *rewriter) function() {
	f := &w.f
	w.planner.plan(f, int(w.module.globals))
	w.out = append(appendU32(w.out[:0], uint32(f.declarations+2)), f.declared...)
	w.emit(1, typeI64)
	temporaries := len(w.out)
	w.temporaries = 0
	w.emit(0, typeI32)

	// A function that calls nothing adds one frame at most.
	weight := 0
	if f.calls > 0 {
		weight = len(f.code) + f.locals + FrameWeight
	}
	// The if takes over the function's label.
	w.emit(opLoop)
	w.blockType(f.results)
	w.ifPaid(len(f.code)+f.locals, weight)
	w.blockType(f.results)
	w.body(weight)
	w.elseRefuel(len(f.code)+f.locals, weight)
	w.emit(opEnd)
	w.leave(weight)
	w.emit(opEnd)
	w.out[temporaries] = w.temporaries
}

// filled says that the loop at position i holds one block and nothing else.
func (w *rewriter) filled(i int) bool {
	list := w.f.list
	return i != w.dispatch.loop && list[i].arg == typeVoid &&
		list[i+1].op == opBlock && list[i+1].arg == typeVoid && list[i+1].link+1 == list[i].link
}

func (w *rewriter) body(weight int) {
	f := &w.f
	// filled has the loops around i whose blocks have become an ifPaid.
	var filled []*instruction
	for i := 0; i < len(f.list)-1; i++ {
		in := &f.list[i]
		original := f.code[in.from:in.to]
		switch in.op {
		case opLoop:
			w.emit(original...)
			if w.filled(i) {
				w.ifPaid(f.list[in.link].to-in.from, 0)
				w.emit(typeVoid)
				filled, i = append(filled, in), i+1
			} else if i != w.dispatch.loop || !w.dispatch.closed {
				w.charge(f.list[in.link].to - in.from)
			}
			continue
		case opEnd:
			if last := len(filled) - 1; last >= 0 && filled[last].link == i+1 {
				w.elseRefuel(f.list[i+1].to-filled[last].from, 0)
				filled = filled[:last]
				continue
			}
		case opBr:
			if w.jump(i) {
				continue
			}
		case opLocalGet:
			if i+1 == w.dispatch.table {
				// A call enters with 0, and a test is quicker than the table.
				w.emit(original...)
				w.emit(opI32Eqz, opIf, typeVoid)
				w.op(opBr, uint32(i-w.dispatch.targets[0]))
				w.emit(opEnd)
			}
		case opReturn:
			w.leave(weight)
		case opRefFunc:
			w.op(opGlobalGet, w.module.globals+1+w.references.of(in.arg))
			continue
		case opSelect, opSelectTyped:
			if w.selectBits(byte(in.arg)) {
				continue
			}
		case opMemoryGrow:
			w.op(opCall, w.refuel)
		case opMisc:
			if w.bulk(i) {
				continue
			}
		}
		w.address(in, original)
		if in.op == opI32And || in.op == opI64And {
			w.hideMask(i)
		}
	}
}

// hideMask adds 0 to the result of the and at position i, unless that is used up
// at once. wazero 1.12 branches wrongly on whether such a result is less or greater
// than 0, and it sees the and through variables, blocks and shifts by 0.
func (w *rewriter) hideMask(i int) {
	list := w.f.list
	user := list[i+1].op
	if (user == opLocalGet || user == opI32Const || user == opI64Const) && isBinary(list[i+2].op) {
		user = list[i+2].op
	}
	orders := user >= opI32LtS && user < opI64Eqz || user >= opI64LtS && user < opF32Eq
	shifts := user >= opI32Shl && user <= opI32ShrU || user >= opI64Shl && user <= opI64ShrU
	switch {
	case user >= opI32Load && user <= opI64Store32, user >= opI32Eqz && user <= opI64Extend32S && !orders && !shifts:
	case list[i].op == opI32And:
		w.emit(opI32Const, 0, opI32Add)
	default:
		w.emit(opI64Const, 0, opI64Add)
	}
}

// jump handles the br at position i if it goes through the dispatcher, and
// says whether it has replaced it.
func (w *rewriter) jump(i int) bool {
	f, d := &w.f, &w.dispatch
	block, ok := d.target(f, i)
	if !ok {
		return false
	}
	end := f.list[block].link
	if end > i {
		// The blocks directly follow the loop, so positions differ as labels do.
		w.op(opBr, f.list[i].arg-uint32(block-d.loop))
		return true
	}
	if d.closed {
		w.charge(f.list[i].to - f.list[end].from)
	}
	return false
}

// temporary returns the nth of the i32 locals that the rewrite adds.
func (w *rewriter) temporary(n uint8) uint32 {
	w.temporaries = max(w.temporaries, n+1)
	return w.wideTemporary() + 1 + uint32(n)
}

// wideTemporary returns the one i64 local that it adds.
func (w *rewriter) wideTemporary() uint32 { return uint32(w.f.locals) }

func price(codeBytes, weight int) int64 { return -int64(codeBytes+stepFuel)<<32 + int64(weight) }

func (w *rewriter) charge(codeBytes int) {
	w.addToGauge(price(codeBytes, 0))
	w.refuelIfEmpty()
}

// ifPaid and elseRefuel go around the whole content of a loop. They do what charge
// does, but keep the call out of the way: after it the loop starts again, with the
// price given back so that it is paid once.
func (w *rewriter) ifPaid(codeBytes, weight int) {
	w.addToGauge(price(codeBytes, weight))
	w.op(opGlobalGet, w.module.globals)
	w.emit(opI64Const, 0, opI64GeS, opIf)
}

func (w *rewriter) elseRefuel(codeBytes, weight int) {
	w.emit(opElse)
	w.op(opCall, w.refuel)
	w.addToGauge(-price(codeBytes, weight))
	w.emit(opBr, 1, opEnd)
}

func (w *rewriter) leave(weight int) {
	if weight > 0 {
		w.addToGauge(-int64(weight))
	}
}

func (w *rewriter) addToGauge(n int64) {
	w.op(opGlobalGet, w.module.globals)
	w.out = appendSigned(append(w.out, opI64Const), n)
	w.emit(opI64Add)
	w.op(opGlobalSet, w.module.globals)
}

func (w *rewriter) refuelIfEmpty() {
	w.op(opGlobalGet, w.module.globals)
	w.emit(opI64Const, 0, opI64LtS, opIf, typeVoid)
	w.op(opCall, w.refuel)
	w.emit(opEnd)
}

func (w *rewriter) blockType(results []byte) {
	switch len(results) {
	case 0:
		w.emit(typeVoid)
	case 1:
		w.emit(results[0])
	default:
		index := len(w.module.types) + int(w.resultTypes.of(string(results)))
		w.out = appendSigned(w.out, int64(index))
	}
}

func (w *rewriter) emit(code ...byte) { w.out = append(w.out, code...) }

func (w *rewriter) op(op byte, arg uint32) { w.out = appendOp(w.out, op, arg) }
