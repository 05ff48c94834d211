package meter_test

import (
	"math/rand/v2"
	"strings"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

// A random module's functions are (pc, a i32) -> i32. They lean towards the
// shapes that the rewrite changes, and towards near misses of those shapes.
const (
	randomFunctions = 4
	randomLocals    = 6 // parameters included
	randomBytes     = 1 << 16

	noteFunction = 1 // an import that records its argument
	stepsGlobal  = 0 // counts down, so that every module ends
	spareGlobal  = 1

	extend asm.Code = "\xad"
	wrap   asm.Code = "\xa7"
	add64  asm.Code = "\x7c"
	load64 asm.Code = "\x29\x00"
)

type generator struct {
	*rand.Rand
	function int
}

func randomModule(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	data := make([]byte, 4096)
	for i := range data {
		data[i] = byte(g.Uint32()) & []byte{0xff, 0x07, 0, 0}[i%4]
	}
	m := asm.Module{
		Imports: []asm.Import{refuelImport, {Module: "host", Name: "note", Params: asm.I32}},
		Data:    string(data),
		Sections: map[int]asm.Code{asm.Globals: asm.Vector(
			asm.I32+"\x01"+asm.Const(2000)+asm.End, asm.I32+"\x01"+asm.Const(64)+asm.End)},
	}
	for g.function = range randomFunctions {
		body := g.statements(3, 0)
		if g.IntN(4) > 0 {
			body = g.dispatcher()
		}
		m.Funcs = append(m.Funcs, asm.Func{Params: asm.I32 + asm.I32, Results: asm.I32, Locals: randomLocals - 2, Body: body + g.expression(2)})
	}
	if seed%3 > 0 {
		m.Sections[asm.Custom] = goNames(noteFunction+1, randomFunctions)
	}
	m.Funcs[randomFunctions-1].Export = "run"
	return m.Bytes()
}

// goNames names functions as a Go plugin's own, which are given twins.
func goNames(first, count int) asm.Code {
	names := make([]asm.Code, count)
	for i := range names {
		names[i] = asm.U(first+i) + asm.Sized("main.f")
	}
	return asm.Sized("name") + "\x01" + asm.Sized(asm.Vector(names...))
}

func (g *generator) local() int { return 1 + g.IntN(randomLocals-1) }

// step leaves the function once the module has run long enough.
func step() asm.Code {
	return asm.GetGlobal(stepsGlobal) + asm.Eqz + asm.If(asm.Const(7)+asm.Return) +
		asm.GetGlobal(stepsGlobal) + asm.Const(1) + asm.Sub + asm.SetGlobal(stepsGlobal)
}

func (g *generator) dispatcher() asm.Code {
	blocks := 1 + g.IntN(6)
	labels := make([]int, 1+g.IntN(8))
	for i := range labels {
		labels[i] = g.IntN(blocks)
	}
	code := strings.Repeat("\x02"+asm.Void, blocks) + asm.Get(0) + asm.BrTable(labels...)
	for open := blocks - 1; open >= 0; open-- {
		code += asm.End + step() + g.statements(2, 0)
		target := asm.Const(g.IntN(10) - 1)
		switch g.IntN(16) {
		case 0:
			code += g.expression(1) + asm.Set(0) + asm.Br(open)
		case 1:
			code += target + asm.Set(g.local()) + asm.Br(open)
		case 2:
			code += target + asm.Set(0) + g.condition() + asm.BrIf(open)
		case 3, 4:
			code += target + asm.Set(0) + asm.Br(open)
		default:
			code += g.condition() + asm.If(target+asm.Set(0)+asm.Br(open+1))
		}
		code += asm.Get(0) + asm.Call(noteFunction)
	}
	return asm.Block(asm.Loop(code))
}

func (g *generator) condition() asm.Code { return g.expression(1) + asm.Const(1<<g.IntN(4)) + asm.And }

// statements may branch to the innermost labels.
func (g *generator) statements(depth, labels int) (code asm.Code) {
	for range 1 + g.IntN(8) {
		code += g.statement(depth, labels)
	}
	return code
}

func (g *generator) statement(depth, labels int) asm.Code {
	size := asm.Const(g.IntN(140))
	switch kind := g.IntN(24); {
	case kind < 3:
		return g.expression(2) + asm.Const(0xffc) + asm.And + asm.Set(g.local())
	case kind < 9:
		return g.address(2) + g.expression(2) + asm.Const(0x7ff) + asm.And + []asm.Code{"\x36", "\x3a", "\x3b"}[g.IntN(3)] + "\x00" + g.offset()
	case kind == 9:
		return g.address(1) + asm.Const(g.IntN(2)) + size + asm.MemoryFill
	case kind == 10:
		return g.address(1) + g.address(1) + size + asm.MemoryCopy
	case kind == 11:
		return g.address(1) + g.address(1) + g.expression(1) + asm.Const(511) + asm.And + asm.MemoryCopy
	case kind == 12:
		return g.address(1) + asm.SetGlobal(spareGlobal)
	case kind == 13 && g.IntN(4) == 0:
		// Addresses at the edge of memory, and ones that wrap around to its start.
		return asm.Const([]int{randomBytes, 0}[g.IntN(2)]-g.IntN(48)) + asm.Set(g.local())
	case kind == 14 && depth > 0:
		return asm.Block(g.statements(depth-1, labels+1))
	case kind == 15 && depth > 0:
		return asm.Loop(step() + g.statements(depth-1, labels+1))
	case kind == 16 && depth > 0:
		return g.condition() + asm.If(g.statements(depth-1, labels+1)+asm.Else+g.statements(depth-1, labels+1))
	case kind == 17 && labels > 0:
		return g.condition() + asm.BrIf(g.IntN(labels))
	case kind == 18 && g.function > 0:
		return g.condition() + g.expression(1) + asm.Call(noteFunction+1+g.IntN(g.function)) + asm.Call(noteFunction)
	case kind == 19:
		return g.address(1) + asm.Set(g.local())
	default:
		return g.address(2) + asm.Load + asm.GetGlobal(spareGlobal) + asm.Xor + asm.Const(0xfff) + asm.And + asm.SetGlobal(spareGlobal)
	}
}

func (g *generator) offset() asm.Code { return asm.U(g.IntN(4) * 4) }

func (g *generator) address(depth int) asm.Code {
	base := asm.Get(1 + g.IntN(2))
	switch kind := g.IntN(12); {
	case kind < 3:
		return base + extend + asm.Const64(int64(g.IntN(64))) + add64 + wrap
	case kind < 6 && depth > 0:
		return base + asm.Const(8*g.IntN(2)) + asm.Add + load64 + g.offset() + wrap
	case kind == 6 && depth > 0:
		return g.address(depth-1) + asm.Tee(g.local())
	case kind == 7:
		return asm.GetGlobal(spareGlobal)
	case kind == 8 && g.IntN(8) == 0:
		return base + asm.Const(g.IntN(16)) + asm.Sub
	case kind == 10 && depth > 0:
		return g.address(depth-1) + asm.Const(g.IntN(32)) + asm.Add
	case kind == 11:
		return asm.Const(g.IntN(64))
	case kind == 9:
		return asm.Get(g.local())
	default:
		return base
	}
}

func (g *generator) expression(depth int) asm.Code {
	switch kind := g.IntN(8); {
	case depth == 0 && kind < 5, kind == 0:
		return asm.Get(g.local())
	case depth == 0:
		return asm.Const(g.IntN(1000))
	case kind < 4:
		return g.address(depth) + []asm.Code{"\x28", "\x2c", "\x2f"}[g.IntN(3)] + "\x00" + g.offset()
	case kind == 4:
		return g.expression(depth-1) + []asm.Code{asm.Eqz, "\x67", "\xc0"}[g.IntN(3)]
	default:
		return g.expression(depth-1) + g.expression(depth-1) + []asm.Code{asm.Add, asm.Mul, asm.Xor, "\x49", "\x77"}[g.IntN(5)]
	}
}
