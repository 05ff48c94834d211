package meter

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

	f           function
	dispatch    dispatcher
	planner     planner
	temporaries uint8
	out         []byte
}

func (w *rewriter) code() []byte {
	m := w.module
	section := appendU32(make([]byte, 0, len(m.sections[sectionCode])*5/4), uint32(len(m.bodies)))
	effortLeft := baseEffort + int64(len(m.sections[sectionCode]))*effortPerByte
	for i, body := range m.bodies {
		self := uint32(len(m.Imports) + i)
		w.f.decode(m, m.typeOf(self), body)
		w.dispatch.find(&w.f)
		effort := w.f.effort(m, false)
		if effort > maxFunctionEffort {
			refuse("%s would take too long to compile: split it up, or build with optimisation", m.functionName(self))
		}
		if effortLeft -= effort; effortLeft < 0 {
			refuse("the module would take too long to compile for its size: split up its largest functions, or build with optimisation")
		}
		w.planner.plan(&w.f, int(m.globals))
		w.function(w.addTwin(self))
		section = appendSized(section, w.out)
	}
	atMost(int(m.globals)+len(w.references.keys), maxGlobals, "globals and function references")
	return extend(section, w.twins.bodies)
}

// function writes the decoded function whole, or for pc 0 if it has a twin.
func (w *rewriter) function(twin uint32) {
	f := &w.f
	w.out = append(appendU32(w.out[:0], uint32(f.declarations+1)), f.declared...)
	temporaries := len(w.out)
	w.temporaries = 0
	w.emit(0, typeI32)

	// A function that calls nothing adds one frame at most.
	weight := 0
	if f.calls > 0 {
		weight = len(f.code) + f.locals + FrameWeight
	}
	// The block or the if takes over the function's label.
	if twin == noTwin {
		w.emit(opBlock)
	} else {
		w.op(opLocalGet, w.dispatch.pc)
		w.emit(opI32Eqz, opIf)
	}
	w.blockType(f.results)
	w.charge(len(f.code)+f.locals, weight)
	w.body(weight, twin != noTwin)
	if twin != noTwin {
		w.emit(opElse)
		w.callTwin(twin)
	}
	w.emit(opEnd)
	w.leave(weight)
	w.emit(opEnd)
	w.out[temporaries] = w.temporaries
}

func (w *rewriter) body(weight int, entryOnly bool) {
	f := &w.f
	for i := 0; i < len(f.list)-1; i++ {
		in := &f.list[i]
		original := f.code[in.from:in.to]
		switch in.op {
		case opLoop:
			w.emit(original...)
			if i != w.dispatch.loop || !w.dispatch.closed {
				w.charge(f.list[in.link].to-in.from, 0)
			}
			continue
		case opBr:
			if w.jump(i) {
				continue
			}
		case opLocalGet:
			if i+1 == w.dispatch.table && entryOnly {
				w.entryTable()
				i++
				continue
			}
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
		case opMemoryGrow:
			w.op(opCall, w.refuel)
		case opMisc:
			if w.bulk(i) {
				continue
			}
		}
		w.address(in, original)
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
		w.charge(f.list[i].to-f.list[end].from, 0)
	}
	return false
}

// temporary returns the nth of the i32 locals that the rewrite adds.
func (w *rewriter) temporary(n uint8) uint32 {
	w.temporaries = max(w.temporaries, n+1)
	return uint32(w.f.locals) + uint32(n)
}

func (w *rewriter) charge(codeBytes, weight int) {
	w.addToGauge(-int64(codeBytes+stepFuel)<<32 + int64(weight))
	w.refuelIfEmpty()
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
