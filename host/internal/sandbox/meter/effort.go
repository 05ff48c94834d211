package meter

// wazero's time and memory for one function grow with the product of its basic
// blocks and of nearly everything else, so a few kilobytes can cost it minutes.
// Effort estimates that cost. The weights are nanoseconds, fitted to the worst
// shapes found, which also take up to half a byte of memory for each.
const (
	effortPerInstruction     = 300
	effortPerLeanInstruction = 2000 // to write a lean version
	effortPerAccess          = 6000
	effortPerCall            = 4000
	effortPerCallValue       = 300 // parameters, results and mutable globals

	effortPerBlockAndBlock   = 4
	effortPerBlockAndAddress = 25 // one that was checked on the way to the block
	effortPerBlockAndValue   = 1200

	maxFunctionEffort = 1_500_000_000
	// A module may take baseEffort, and effortPerByte for its code. Go's output
	// takes under half of that per byte.
	baseEffort    = 3_000_000_000
	effortPerByte = 5000

	// The basic blocks that wazero makes for some instructions.
	ifBlocks   = 3
	loopBlocks = 2
	brIfBlocks = 2
	fillBlocks = 3
)

// estimate adds up the effort of one function, as it will be once metered.
type estimate struct {
	module *Module
	f      *function

	total, blocks, addresses int64
	// height is at least that of the operand stack, and exits holds it for the
	// end of each open block.
	height int64
	exits  []int64
}

func (f *function) effort(m *Module) int64 {
	e := estimate{module: m, f: f, exits: []int64{0}}
	e.total = int64(len(f.list)+f.locals+int(m.globals)) * effortPerInstruction
	for i := range f.list {
		e.instruction(i)
		e.height = max(e.height, 0)
	}
	return e.total + e.blocks*e.blocks*effortPerBlockAndBlock
}

func (e *estimate) instruction(i int) {
	in := &e.f.list[i]
	switch op := in.op; {
	case op == opBlock:
		e.open(in, 1)
	case op == opLoop:
		e.open(in, loopBlocks+ifBlocks)
	case op == opIf:
		e.height--
		e.open(in, ifBlocks)
	case op == opEnd:
		e.height, e.exits = e.exits[len(e.exits)-1], e.exits[:len(e.exits)-1]
		if in.dispatched {
			e.addresses = 0
		}
	case op == opBr:
		e.branch(1)
	case op == opBrIf:
		e.height--
		e.branch(brIfBlocks)
	case op == opBrTable:
		e.branch(int64(in.arg) + 1)
	case op == opCall:
		e.call(e.module.typeOf(in.arg))
	case op == opCallIndirect:
		e.access()
		e.call(e.module.types[in.arg])
	case op == opMemoryGrow:
		e.call(funcType{})
		e.call(funcType{})
	case op == opMisc && in.arg >= miscMemoryInit:
		e.bulk(i)
	case op >= opI32Store && op <= opI64Store32:
		e.height -= 2
		e.access()
	case op >= opI32Load && op < opI32Store, op == opTableGet, op == opTableSet:
		e.access()
	case op == opVector:
		if e.access(); in.arg == vectorConst {
			e.height++
		}
	case op == opSelect, op == opSelectTyped:
		e.height -= 2
	case op == opLocalSet, op == opGlobalSet, op == opDrop, isBinary(op):
		e.height--
	case op == opLocalGet, op == opGlobalGet, op >= opI32Const && op <= opF64Const,
		op == opMemorySize, op == opRefNull, op == opRefFunc:
		e.height++
	}
}

func (e *estimate) open(block *instruction, blocks int64) {
	results := int64(maxResults)
	if block.arg == typeVoid {
		results = 0
	} else if typeNames[byte(block.arg)] != "" {
		results = 1
	}
	e.exits = append(e.exits, e.height+results)
	e.branch(blocks)
}

func (e *estimate) branch(blocks int64) {
	e.blocks += blocks
	e.total += blocks * (e.addresses*effortPerBlockAndAddress + (e.height+int64(e.f.locals))*effortPerBlockAndValue)
}

func (e *estimate) access() {
	e.addresses++
	e.total += effortPerAccess
}

func (e *estimate) call(t funcType) {
	e.height += int64(len(t.results) - len(t.params))
	e.total += effortPerCall + int64(len(t.results)+len(t.params)+e.module.mutableGlobals)*effortPerCallValue
}

func (e *estimate) bulk(i int) {
	e.access()
	e.access()
	if size, ok := e.f.unrolledSize(i); ok {
		e.total += int64(size/wordBytes) * effortPerCall
	} else {
		e.call(funcType{})
		e.branch(fillBlocks + ifBlocks)
	}
	if op := e.f.list[i].arg; op == miscMemoryCopy || op == miscMemoryFill {
		e.height -= 3
	} else {
		e.height++
	}
}
