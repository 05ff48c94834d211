package meter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

const (
	pageShift = 16
	pageBytes = 1 << pageShift
)

type funcType struct{ params, results []byte }

func (t funcType) String() string {
	list := func(types []byte) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = typeNames[t]
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(t.params) + " -> " + list(t.results)
}

// Parse checks everything in a module but its function bodies.
func Parse(wasm []byte) (_ *Module, err error) {
	defer catch(&err)
	if !bytes.HasPrefix([]byte(header), wasm[:min(len(wasm), len(header))]) {
		refuse("the file is not a WebAssembly module")
	}
	r := &reader{rest: wasm}
	r.take(uint32(len(header)))
	m := &Module{Exports: map[string]string{}, names: map[uint32][]byte{}}
	for allowed := sectionOrder; len(r.rest) > 0; {
		id, content := r.byte(), r.sized()
		section := &reader{rest: content}
		if id == sectionCustom {
			m.readCustom(section)
			continue
		}
		place := slices.Index(allowed, id)
		if place < 0 {
			unsupported("or misplaced section", uint32(id))
		}
		allowed = allowed[place+1:]
		m.sections[id] = content
		sectionReaders[id](m, section)
		section.finish()
	}
	if len(m.Imports)+len(m.bodies) != len(m.functions) {
		refuse("the module is truncated or damaged: its functions and their bodies differ in number")
	}
	return m, nil
}

var sectionReaders = [sectionCount]func(*Module, *reader){
	sectionType:      (*Module).readTypes,
	sectionImport:    (*Module).readImports,
	sectionFunction:  (*Module).readFunctions,
	sectionTable:     (*Module).readTables,
	sectionMemory:    (*Module).readMemory,
	sectionGlobal:    (*Module).readGlobals,
	sectionExport:    (*Module).readExports,
	sectionStart:     (*Module).readStart,
	sectionElement:   (*Module).readElements,
	sectionCode:      (*Module).readBodies,
	sectionData:      (*Module).readData,
	sectionDataCount: func(_ *Module, r *reader) { r.count(maxDataSegments, "data segments") },
}

// readCustom keeps function names, for traps. The rest is dropped, because
// searching DWARF makes a trap slow.
func (m *Module) readCustom(r *reader) {
	if string(r.sized()) != nameSection {
		return
	}
	for len(r.rest) > 0 {
		if id, content := r.byte(), r.sized(); id == functionNames {
			names := reader{rest: content}
			for range names.count(maxImports+maxFunctions, "function names") {
				function := names.u32()
				m.names[function] = names.sized()
			}
			names.finish()
			m.sections[sectionCustom] = content
		}
	}
}

func (m *Module) functionName(function uint32) string {
	if name, ok := m.names[function]; ok {
		return fmt.Sprintf("function %.200q", name)
	}
	return fmt.Sprintf("function %d", function)
}

func (m *Module) readTypes(r *reader) {
	list := func(limit int, what string) (types []byte) {
		for range r.count(limit, what) {
			types = append(types, r.valueType())
		}
		return types
	}
	for range r.count(maxTypes, "types") {
		r.expect(typeFunc, "form of type")
		m.types = append(m.types, funcType{list(maxParams, "parameters in a type"), list(maxResults, "results in a type")})
	}
}

func (m *Module) readImports(r *reader) {
	for range r.count(maxImports, "imports") {
		module, name := r.name(), r.name()
		if r.byte() != kindFunc {
			refuse("the module imports %.80q, which is not a function: it must define its own memory, tables and globals", module+"."+name)
		}
		t := r.index(len(m.types), "type")
		m.functions = append(m.functions, t)
		m.Imports = append(m.Imports, Import{module, name, m.types[t].String()})
	}
}

func (m *Module) readFunctions(r *reader) {
	for range r.count(maxFunctions, "functions") {
		m.functions = append(m.functions, r.index(len(m.types), "type"))
	}
}

func (r *reader) hasMaximum() bool {
	flags := r.byte()
	if flags > 1 {
		unsupported("kind of memory or table", uint32(flags))
	}
	return flags == 1
}

// readTables gives every table a maximum, at which table.grow fails.
func (m *Module) readTables(r *reader) {
	count := r.count(maxTables, "tables")
	out := appendU32(nil, uint32(count))
	for range count {
		element, bounded := r.referenceType(), r.hasMaximum()
		initial, maximum := r.count(maxTableEntries, "entries in a table"), uint32(maxTableEntries)
		if bounded {
			maximum = min(maximum, r.u32())
		}
		out = appendU32(appendU32(append(out, element, 1), uint32(initial)), maximum)
	}
	m.sections[sectionTable] = out
}

func (m *Module) readMemory(r *reader) {
	for range r.count(1, "memories") {
		bounded := r.hasMaximum()
		m.MemoryBytes = int64(r.u32()) * pageBytes
		if bounded {
			r.u32()
		}
	}
}

type globalType struct {
	typ     byte
	mutable bool
}

func (m *Module) readGlobals(r *reader) {
	m.globals = uint32(r.count(maxGlobals, "globals"))
	for range m.globals {
		g := globalType{r.valueType(), r.byte() != 0}
		if m.globalTypes = append(m.globalTypes, g); g.mutable {
			m.mutableGlobals++
		}
		m.readConstant(r)
	}
	atMost(m.mutableGlobals, maxMutableGlobals, "mutable globals")
}

func (m *Module) readConstant(r *reader) {
	switch op := r.byte(); op {
	case opI32Const:
		r.signed(32)
	case opI64Const:
		r.signed(64)
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.referenceType()
	case opRefFunc:
		r.index(len(m.functions), "function")
	case opVector:
		r.expect(vectorConst, "constant instruction")
		r.take(16)
	default:
		unsupported("constant instruction", uint32(op))
	}
	r.expect(opEnd, "constant instruction")
}

func (m *Module) typeOf(function uint32) funcType { return m.types[m.functions[function]] }

func (m *Module) readExports(r *reader) {
	for range r.count(maxExports, "exports") {
		name := r.name()
		if name == ExportGauge || name == ExportStart {
			refuse("the module exports %q, a name that the host keeps for itself", name)
		}
		switch kind := r.byte(); kind {
		case kindFunc:
			m.Exports[name] = m.typeOf(r.index(len(m.functions), "function")).String()
		case kindTable:
			r.u32()
			m.Exports[name] = "table"
		case kindMemory:
			r.u32()
			m.Exports[name] = "memory"
		case kindGlobal:
			r.index(int(m.globals), "global")
			m.Exports[name] = "global"
		default:
			unsupported("kind of export", uint32(kind))
		}
	}
}

func (m *Module) readStart(r *reader) {
	m.start = r.rest
	if t := m.typeOf(r.index(len(m.functions), "function")); len(t.params)+len(t.results) > 0 {
		refuse("the module's start function is %s; it must be () -> ()", t)
	}
}

func (m *Module) readElements(r *reader) {
	const inactive, explicit, expressions = 1, 2, 4
	total := 0
	for range r.count(maxElemSegments, "element segments") {
		flags := r.index(inactive+explicit+expressions+1, "kind of element segment")
		if flags&inactive == 0 {
			if flags&explicit != 0 {
				r.u32()
			}
			m.readConstant(r)
		}
		switch {
		case flags&(inactive|explicit) == 0:
		case flags&expressions != 0:
			r.referenceType()
		default:
			r.expect(kindFunc, "kind of element")
		}
		count := r.count(maxTableEntries, "table elements")
		total += count
		atMost(total, maxTableEntries, "table elements")
		for range count {
			if flags&expressions != 0 {
				m.readConstant(r)
			} else {
				r.index(len(m.functions), "function")
			}
		}
	}
}

func (m *Module) readBodies(r *reader) {
	for range r.count(maxFunctions, "functions") {
		body := r.sized()
		atMost(len(body), maxFunctionBytes, "bytes in one function")
		m.bodies = append(m.bodies, body)
	}
}

func (m *Module) readData(r *reader) {
	const passive, explicit = 1, 2
	for range r.count(maxDataSegments, "data segments") {
		flags := r.index(explicit+1, "kind of data segment")
		if flags == explicit {
			r.u32()
		}
		if flags != passive {
			m.readConstant(r)
		}
		r.sized()
	}
}
