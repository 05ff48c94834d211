package meter_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

// These modules are written as Go's compiler writes, with frames, calls that
// unwind and places to resume at. Now and then they break one of its habits, since
// a lean version may rely on none.
const (
	spGlobal, turnsGlobal = 0, 1
	pcLocal, spLocal      = 0, 1
	// Three i64 locals follow those, and then an f32.
	firstWord, floatLocal = 2, 5

	// The first two functions are named as if they never returned, and one does not.
	panicFunction, falsePanicFunction, firstGoFunction = 2, 3, 4
	goFunctions                                        = 3

	// inlinedName ends the name of a function that is written into its callers.
	inlinedName = "_sdk_plugin.handle"
)

type goGenerator struct {
	*rand.Rand
	function, frame, segments int
}

func (g *goGenerator) pick(codes ...asm.Code) asm.Code { return codes[g.IntN(len(codes))] }

func (g *goGenerator) rarely() bool { return g.IntN(12) == 0 }

func goStyleModule(seed uint64) []byte {
	g := &goGenerator{Rand: rand.New(rand.NewPCG(seed, 1))}
	data := make([]byte, 4096)
	for i := range data {
		data[i] = byte(g.Uint32()) & []byte{0xf8, 0x07, 0, 0}[i%4]
	}
	// The stack may be at either end of memory, and too close to it.
	top := []int{2048, 2048, 2048, 2048, 2048, randomBytes - 16, randomBytes - 240, 64}[g.IntN(8)]
	m := asm.Module{
		Imports: []asm.Import{refuelImport, {Module: "host", Name: "note", Params: asm.I32}},
		Data:    string(data),
		Sections: map[int]asm.Code{asm.Globals: asm.Vector(
			asm.I32+"\x01"+asm.Const(top)+asm.End, asm.I32+"\x01"+asm.Const(300)+asm.End)},
	}
	var names []asm.Code
	add := func(name string, body asm.Code) {
		names = append(names, asm.U(len(m.Imports)+len(m.Funcs))+asm.Sized(name))
		m.Funcs = append(m.Funcs, asm.Func{Params: asm.I32, Results: asm.I32, Locals: 1, MoreLocals: asm.I64 + asm.I64 + asm.I64 + "\x7d", Body: body})
	}
	add("runtime.sigpanic", asm.Get(pcLocal)+asm.If(asm.Const(0)+asm.Return)+asm.Const(1))
	if seed%2 == 0 {
		m.Funcs[0].Body = asm.Const(1)
	}
	add("runtime.gopanic", asm.GetGlobal(turnsGlobal)+asm.Const(3)+asm.And+asm.If(moveSP(asm.GetGlobal(spGlobal), 8)+asm.Const(0)+asm.Return)+asm.Const(1))
	for g.function = range goFunctions {
		add("main.f"+[]string{"", inlinedName}[seed/4%2], g.body())
	}
	run := asm.Call(firstGoFunction+goFunctions-1) + asm.Call(noteFunction) + asm.GetGlobal(spGlobal) + asm.Call(noteFunction) + asm.Const(top) + asm.SetGlobal(spGlobal)
	m.Funcs = append(m.Funcs, asm.Func{Export: "run", Params: asm.I32, Body: asm.Const(0) + run + asm.Get(0) + run + asm.Const(0) + run})
	m.Sections[asm.Custom] = asm.Sized("name") + "\x01" + asm.Sized(asm.Vector(names...))
	return m.Bytes()
}

func moveSP(from asm.Code, by int) asm.Code {
	change := asm.Const(by) + asm.Add
	if by < 0 {
		change = asm.Const(-by) + asm.Sub
	}
	return from + change + asm.Tee(spLocal) + asm.SetGlobal(spGlobal)
}

func (g *goGenerator) body() asm.Code {
	g.frame, g.segments = 8*(2+g.IntN(6)), 2+g.IntN(8)
	labels := make([]int, g.segments)
	for i := range labels {
		labels[i] = i
	}
	code := strings.Repeat("\x02"+asm.Void, g.segments) + asm.Get(pcLocal) + asm.BrTable(labels...)
	for segment := range g.segments {
		if code += asm.End; segment == 0 {
			code += moveSP(asm.Get(spLocal), -g.frame)
		}
		code += g.segment(segment)
	}
	return asm.GetGlobal(spGlobal) + asm.Set(spLocal) + asm.Block(asm.Loop(code+g.leave())+asm.Unreachable) + asm.Const(1)
}

func (g *goGenerator) leave() asm.Code {
	popped := 8
	if g.rarely() {
		popped = 16
	}
	result := asm.Get(spLocal) + asm.Const(g.IntN(2000)) + "\x36\x00" + asm.U(g.frame+8)
	return result + moveSP(asm.Get(spLocal), g.frame) + moveSP(asm.Get(spLocal), popped) + asm.Const(0) + asm.Return
}

func (g *goGenerator) segment(segment int) (code asm.Code) {
	loop := g.segments - 1 - segment
	// This adds up what callees have returned.
	code = asm.Const(4000) + asm.Const(4000) + asm.Load + asm.Get(spLocal) + asm.Load + asm.Add + asm.Store
	for local := firstWord; local < floatLocal && g.IntN(3) == 0; local++ {
		code += g.slot() + load64 + asm.U(0) + asm.Const64(0x7f8) + "\x83" + asm.Set(local)
	}
	for range g.IntN(7) {
		if code += g.statement(); g.rarely() {
			code += g.condition() + asm.If(g.call(panicFunction+g.IntN(2), loop+2))
		}
	}
	target := segment + 1 + g.IntN(3)
	if g.IntN(3) == 0 && segment > 0 {
		target = 1 + g.IntN(segment)
		code += asm.GetGlobal(turnsGlobal) + asm.Eqz + asm.If(g.leave()) + asm.GetGlobal(turnsGlobal) + asm.Const(1) + asm.Sub + asm.SetGlobal(turnsGlobal)
	} else if target >= g.segments {
		return code
	}
	jump := asm.Const(target) + asm.Set(pcLocal)
	switch kind := g.IntN(10); {
	case kind < 3 && g.function > 0:
		return code + g.call(firstGoFunction+g.IntN(g.function), loop+1)
	case kind == 3:
		return code + jump + asm.Br(loop)
	}
	return code + g.condition() + asm.If(jump+asm.Br(loop+1))
}

func (g *goGenerator) call(function, unwind int) asm.Code {
	pc := 0
	if g.rarely() {
		pc = 1
	}
	argument := asm.Get(spLocal) + asm.Const(g.IntN(2000)) + asm.Store
	return argument + moveSP(asm.Get(spLocal), -8) + asm.Get(spLocal) + asm.Const64(g.Int64N(2000)) + "\x37\x00\x00" +
		asm.Const(pc) + asm.Call(function) + asm.GetGlobal(spGlobal) + asm.Set(spLocal) + asm.BrIf(unwind)
}

func (g *goGenerator) word() int { return firstWord + g.IntN(floatLocal-firstWord) }

func (g *goGenerator) slot() asm.Code {
	return asm.Get(spLocal) + extend + asm.Const64(int64(4*g.IntN(g.frame/4+4))) + add64 + wrap
}

func (g *goGenerator) address() asm.Code {
	switch kind := g.IntN(200); {
	case kind < 90:
		return g.slot()
	case kind < 140:
		return asm.Get(g.word()) + asm.Const64(int64(4*g.IntN(4))) + add64 + wrap
	case kind < 160:
		return g.slot() + load64 + asm.U(0) + asm.Const64(0xffc) + "\x83" + wrap
	case kind == 160:
		return asm.Const64(int64(randomBytes-4*g.IntN(8))) + wrap
	case kind == 161:
		return asm.Get(g.word()) + asm.Const64(-8) + add64 + wrap
	}
	// These may well be in the frame.
	return asm.Const64(int64(1960+4*g.IntN(24))) + wrap
}

func (g *goGenerator) access(ops ...asm.Code) asm.Code {
	return g.pick(ops...) + "\x00" + asm.U(4*g.IntN(3))
}

func (g *goGenerator) statement() asm.Code {
	switch kind := g.IntN(16); {
	case kind < 3:
		return g.integer(2) + asm.Const64(0x7ff) + "\x83" + asm.Set(g.word())
	case kind == 3:
		// Exchanging two locals needs the moves of an edge to happen at once.
		a, b := g.word(), g.word()
		return asm.Get(a) + asm.Get(b) + asm.Set(a) + asm.Set(b)
	case kind == 4:
		return g.float() + asm.Set(floatLocal)
	case kind < 7:
		return g.address() + g.float() + g.access("\x38")
	case kind == 7:
		return g.address() + asm.Const(g.IntN(3)/2) + asm.Const(4*g.IntN(12)) + asm.MemoryFill
	case kind == 8:
		return g.address() + g.address() + asm.Const(4*g.IntN(12)) + asm.MemoryCopy
	case kind == 9:
		return g.integer(2) + wrap + asm.Call(noteFunction)
	case kind == 11:
		// A slot is read before and after a write that reaches it by a pointer.
		slot, pointer := g.slot(), g.word()
		return slot + asm.Const(0xffff) + asm.And + extend + asm.Set(pointer) + slot + asm.Load +
			asm.Get(pointer) + wrap + asm.Const(g.IntN(2000)) + asm.Store + slot + asm.Load + asm.Sub + asm.Call(noteFunction)
	case kind == 10:
		return asm.Get(g.word()) + asm.Const64(4) + add64 + asm.Set(g.word())
	}
	return g.address() + g.integer(2) + g.access("\x37", "\x37", "\x3c", "\x3d", "\x3e", "\x3e")
}

// condition draws from few enough that some come again.
func (g *goGenerator) condition() asm.Code {
	test := g.pick(asm.Get(g.word())+"\x50", asm.Get(firstWord)+asm.Get(g.word())+"\x54", g.integer(1)+asm.Const64(8)+"\x83"+wrap,
		asm.Const64(g.Int64N(2))+g.integer(0)+asm.Const64(-8)+"\x83"+asm.U(0x53+g.IntN(8)), asm.Get(floatLocal)+g.float()+"\x5d", asm.Const64(g.Int64N(2))+"\x50")
	return test + g.pick("", asm.Eqz, extend+"\x50", extend+"\x50"+asm.Eqz)
}

// float does no arithmetic on a NaN, whose bits would be the engine's choice.
func (g *goGenerator) float() asm.Code {
	return g.pick(asm.Get(floatLocal), g.address()+g.access("\x2a"), asm.Get(g.word())+"\xb4\x43\x00\x00\xc0\x3f\x94")
}

func (g *goGenerator) integer(depth int) asm.Code {
	switch kind := g.IntN(40); {
	case kind < 12 && depth > 0:
		return g.integer(depth-1) + g.integer(depth-1) + g.pick(add64, "\x7d", "\x7e", "\x83", "\x83", "\x84", "\x84", "\x85", "\x88", "\x89")
	case kind < 16 && depth > 0:
		return g.integer(depth-1) + g.pick(wrap+extend, wrap+"\xac", "\xc2", "\x79", asm.Const64(1<<32-1)+"\x83", wrap+asm.Const(-5)+asm.Add+extend)
	case kind == 16 && depth > 0:
		return g.integer(depth-1) + g.integer(depth-1) + g.condition() + "\x1b"
	case kind == 17:
		return asm.Get(g.word()) + "\xb4" + g.pick("\xfc\x00"+extend, "\xfc\x04", "\xbb\xb0")
	case kind == 18 && g.rarely():
		return asm.Const64(1000) + asm.Get(g.word()) + "\x80"
	case kind < 22:
		return asm.Const64([]int64{0, -1, 1 << 32, g.Int64N(100), g.Int64()}[g.IntN(5)])
	case kind < 32:
		return g.address() + g.access("\x29", "\x29", "\x30", "\x31", "\x33", "\x34", "\x35", "\x35")
	}
	return asm.Get(g.word())
}

func TestAValueThatDoublesIsWrittenOnce(t *testing.T) {
	const equal = "\x46"
	doubling := strings.Repeat(asm.Get(2)+asm.Get(2)+equal+asm.Set(2), 200)
	wasm := mustInstrument(t, goModule(four+asm.Set(2)+doubling+asm.Get(2)))
	if got, err := newMachine(t, wazero.NewRuntimeConfig()).run(t, wasm, 0); !strings.HasPrefix(got, "[1]") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLeanVersionsComputeTheSame(t *testing.T) {
	plain, metered := newMachine(t, wazero.NewRuntimeConfigInterpreter()), newMachine(t, wazero.NewRuntimeConfig())
	const seeds = 300
	traps, twins := 0, 0
	for seed := range uint64(seeds) {
		wasm := goStyleModule(seed)
		want, err := plain.run(t, wasm, seed%4)
		if err != nil {
			traps++
		}
		rewritten := mustInstrument(t, wasm)
		twins += bytes.Count(rewritten, []byte("main.f")) - goFunctions
		if got, _ := metered.run(t, rewritten, seed%4); got != want {
			t.Fatalf("seed %d:\n got %.300s\nwant %.300s", seed, got, want)
		}
	}
	if traps < seeds/20 || traps > seeds/2 || twins < seeds*goFunctions*3/4 {
		t.Errorf("of %d modules %d trap, and they have %d lean versions; the test needs plenty of each", seeds, traps, twins)
	}
}
