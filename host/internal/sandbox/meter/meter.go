// Package meter checks a WebAssembly module and rewrites it so that it counts
// its own work and call depth, and calls the host at bounded intervals.
//
// It reads every count and every instruction before the compiler does, but it
// does not check types: the compiler validates the result. It imports the
// standard library only.
//
// parse.go and decode.go read a module, effort.go prices compiling it, and rewrite.go
// meters each function with the help of thread.go, planner.go, address.go, bulk.go and select.go.
// twin.go then gives some Go functions a lean version, which is metered likewise:
// flow.go and unwind.go find its graph, lean.go goes through that with translate.go,
// memory.go and fold.go, and assemble.go writes the result. inline.go puts a few into their callers.
package meter

import "slices"

// Exports that Instrument adds.
const (
	// ExportGauge is a mutable i64 global that holds a Gauge.
	ExportGauge = "thwonk.gauge"
	// ExportStart is the module's start function, if it has one. It no longer
	// runs by itself, because the host cannot reach the gauge that early.
	ExportStart = "thwonk.start"
)

// MaxMemoryBytes is the most that the host may let a metered module's memory
// grow to. The rewrite relies on small offsets not wrapping around.
const MaxMemoryBytes = 1<<31 - pageBytes

// Gauge holds the fuel in its high half and the call depth in its low half, so
// that one addition on entering a function updates both.
type Gauge uint64

// Fuel is what remains to be spent. One unit pays for one byte of code, or for
// 1<<bulkShift bytes or table entries of a bulk operation. The module pays in
// advance, and calls refuel whenever that leaves less than nothing.
func (g Gauge) Fuel() int { return int(int32(g >> 32)) }

// Depth is the code size of the calls in progress, plus FrameWeight for each.
// Limiting it bounds both the stack and the work that is paid for but not done.
func (g Gauge) Depth() int { return int(uint32(g)) }

// WithFuel returns the gauge refilled to the given level.
func (g Gauge) WithFuel(fuel int) Gauge { return Gauge(fuel)<<32 | Gauge(uint32(g)) }

const (
	// FrameWeight makes small functions count towards the depth.
	FrameWeight = 1024
	// stepFuel is the least that a call or a turn of a loop costs.
	stepFuel  = 16
	bulkShift = 2
)

// The compiler allocates by the counts that a file claims, and some of its
// passes are quadratic. These bounds are well above what toolchains emit.
const (
	maxTypes          = 2000
	maxParams         = 64
	maxResults        = 16
	maxImports        = 256
	maxExports        = 1000
	maxFunctions      = 100_000
	maxGlobals        = 1000
	maxMutableGlobals = 32 // each is loaded again after every call
	maxTables         = 4
	maxTableEntries   = 1 << 18 // in one table, and in all element segments
	maxElemSegments   = 1000
	maxDataSegments   = 100_000 // where Go's linker stops splitting
	maxNameBytes      = 4096
	maxLocals         = 5000
	maxFunctionBytes  = 1 << 20
)

// Import is a function that a module imports.
type Import struct {
	Module, Name string
	// Type is written like "(i32, i32) -> (i64)".
	Type string
}

// Module is a parsed file. It refers to the bytes given to Parse.
type Module struct {
	// Imports is indexed by function index.
	Imports []Import
	// Exports gives each export's type: a function's as in Import, or else
	// "table", "memory" or "global".
	Exports map[string]string
	// MemoryBytes is the memory's initial size.
	MemoryBytes int64

	sections       [sectionCount][]byte
	types          []funcType
	functions      []uint32 // type indexes, imports first
	globals        uint32
	globalTypes    []globalType
	mutableGlobals int
	start          []byte            // the start function's index, encoded
	names          map[uint32][]byte // by function
	bodies         [][]byte
}

// Instrument returns the metered module. refuel indexes an import of type
// () -> (), which must refill the gauge or stop the module.
func (m *Module) Instrument(refuel int) (wasm []byte, err error) {
	defer catch(&err)
	w := &rewriter{module: m, refuel: uint32(refuel), twins: twins{module: *m}, inliner: newInliner(m), unwinder: unwinder{module: m, known: map[uint32]bool{}}}
	sections := m.sections
	sections[sectionCode] = w.code()
	sections[sectionStart] = nil

	var types, globals, exports [][]byte
	for _, results := range w.resultTypes.keys {
		types = append(types, appendSized([]byte{typeFunc, 0}, []byte(results)))
	}
	globals = append(globals, []byte{typeI64, 1, opI64Const, 0, opEnd})
	for _, function := range w.references.keys {
		globals = append(globals, append(appendOp([]byte{typeFuncref, 0}, opRefFunc, function), opEnd))
	}
	exports = append(exports, appendOp(appendSized(nil, []byte(ExportGauge)), kindGlobal, m.globals))
	if m.start != nil {
		exports = append(exports, append(append(appendSized(nil, []byte(ExportStart)), kindFunc), m.start...))
	}
	sections[sectionType] = extend(sections[sectionType], types)
	sections[sectionFunction] = extend(sections[sectionFunction], w.twins.types)
	if names := sections[sectionCustom]; names != nil {
		sections[sectionCustom] = appendSized(append(appendSized(nil, []byte(nameSection)), functionNames), extend(names, w.twins.names))
	}
	sections[sectionGlobal] = extend(sections[sectionGlobal], globals)
	sections[sectionExport] = extend(sections[sectionExport], exports)

	wasm = []byte(header)
	for _, id := range sectionOrder {
		if sections[id] != nil {
			wasm = appendSized(append(wasm, id), sections[id])
		}
	}
	return wasm, nil
}

// extend adds entries to a section that is one vector, or absent.
func extend(section []byte, entries [][]byte) []byte {
	r := reader{rest: section}
	count := uint32(len(entries))
	if section != nil {
		count += r.u32()
	}
	return slices.Concat(append([][]byte{appendU32(nil, count), r.rest}, entries...)...)
}

// numbering gives each distinct key the next number.
type numbering[K comparable] struct {
	keys    []K
	numbers map[K]uint32
}

func (n *numbering[K]) of(key K) uint32 {
	number, ok := n.numbers[key]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[K]uint32{}
		}
		number = uint32(len(n.keys))
		n.numbers[key] = number
		n.keys = append(n.keys, key)
	}
	return number
}
