package meter_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

// spare is an i32 local of a goModule's function, and four is loaded from its memory.
const spare = 2

var four = asm.Const(0) + asm.Load

// goModule exports "run", which starts as Go's functions do and goes on with body.
// The functions that follow it are named as if they never returned.
func goModule(body asm.Code, panics ...asm.Code) []byte {
	body = asm.GetGlobal(spGlobal) + asm.Set(spLocal) + asm.Block(asm.Get(pcLocal)+asm.BrTable(0)) + body
	m := asm.Module{
		Imports: []asm.Import{refuelImport},
		Funcs:   []asm.Func{{Export: "run", Params: asm.I32, Results: asm.I32, Locals: spare, Body: body}},
		Data:    "\x04",
	}
	names := []asm.Code{asm.U(1) + asm.Sized("main.f")}
	for _, body := range panics {
		m.Funcs = append(m.Funcs, asm.Func{Params: asm.I32, Results: asm.I32, Body: body})
		names = append(names, asm.U(len(m.Funcs))+asm.Sized("runtime.gopanic"))
	}
	return with(m, map[int]asm.Code{
		asm.Globals: asm.Vector(asm.I32+"\x01"+asm.Const(2048)+asm.End, asm.I32+"\x01"+asm.Const(0)+asm.End),
		asm.Custom:  asm.Sized("name") + "\x01" + asm.Sized(asm.Vector(names...)),
	}).Bytes()
}

func hasLeanVersion(metered []byte) bool { return bytes.Count(metered, []byte("main.f")) == 2 }

// goCall leaves what the function returns, which is 1 if it unwinds.
func goCall(function int) asm.Code {
	return asm.Const(0) + asm.Call(function) + asm.GetGlobal(spGlobal) + asm.Set(pcLocal)
}

func answer(n int) asm.Code { return asm.Const(n) + asm.Return }

func unusualShapes() map[string][]byte {
	const lessUnsigned, greaterUnsigned, shiftLeft = "\x49", "\x4b", "\x74"
	zero, mask, branch := asm.Const(0), four+asm.Const(7)+asm.And, asm.If(answer(1))+answer(0)
	keep, less := mask+asm.Set(spare), zero+asm.Get(spare)+lessUnsigned+branch
	return map[string][]byte{
		"else after a return":      goModule(four + asm.Eqz + asm.If(answer(1)+asm.Else+answer(2)) + answer(3)),
		"else in what might panic": goModule(goCall(2)+branch, four+asm.Eqz+asm.If(answer(1)+asm.Else+answer(0))+answer(1)),

		"0 < mask":                goModule(zero + mask + lessUnsigned + branch),
		"mask > 0":                goModule(mask + zero + greaterUnsigned + branch),
		"0 < mask, past a block":  goModule(keep + asm.Block(less) + asm.Unreachable),
		"0 < mask, past a select": goModule(keep + four + four + four + choose + asm.Set(spLocal) + less),
		"0 < mask, in a global":   goModule(mask + asm.SetGlobal(turnsGlobal) + zero + asm.GetGlobal(turnsGlobal) + lessUnsigned + branch),
		"0 < mask, shifted by 0":  goModule(zero + mask + zero + shiftLeft + lessUnsigned + branch),
		"0 < mask, to where paths meet": goModule(keep +
			asm.Block(zero+asm.Get(spare)+lessUnsigned+asm.BrIf(0)+asm.Const(9)+asm.Set(spLocal)) + asm.Get(spLocal)),
	}
}

func TestUnusualShapesComputeTheSame(t *testing.T) {
	plain, metered := newMachine(t, wazero.NewRuntimeConfigInterpreter()), newMachine(t, wazero.NewRuntimeConfig())
	for name, wasm := range unusualShapes() {
		for pc := range uint64(2) {
			want, err := plain.run(t, wasm, pc)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := metered.run(t, mustInstrument(t, wasm), pc); got != want {
				t.Errorf("%s, from pc %d: got %s, %v; want %s", name, pc, got, err, want)
			}
		}
	}
}

func TestLeanLoopsRunOutOfFuel(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfig())
	for name, body := range map[string]asm.Code{
		"empty":       asm.Forever(""),
		"conditional": asm.Loop(four + asm.BrIf(0)),
		"inner":       asm.Forever(asm.Loop(four + asm.BrIf(0))),
		"outer":       asm.Forever(asm.Loop(four + asm.Eqz + asm.BrIf(0))),
		"from inside": asm.Loop(asm.Loop(four + asm.BrIf(1) + asm.Br(0))),
		"recursion":   goCall(1) + asm.Drop,
	} {
		metered := mustInstrument(t, goModule(body+answer(0)))
		if _, err := m.run(t, metered, 0); !errors.Is(err, errStopped) || !hasLeanVersion(metered) {
			t.Errorf("%s: got %v; lean version: %t", name, err, hasLeanVersion(metered))
		}
	}
}

func TestAHugeExpressionGetsNoLeanVersion(t *testing.T) {
	const leadingZeros = "\x67"
	if hasLeanVersion(mustInstrument(t, goModule(four+strings.Repeat(leadingZeros, 60_000)))) {
		t.Error("it has one")
	}
}

func TestCallsAreFollowedOnlySoFar(t *testing.T) {
	const afterwards = 0x7654321
	for depth, wantKept := range map[int]bool{3: false, 100: true} {
		var panics []asm.Code
		for i := range depth {
			panics = append(panics, goCall(i+3)+asm.If(answer(1))+answer(0))
		}
		metered := mustInstrument(t, goModule(goCall(2)+asm.If(answer(1))+answer(afterwards), append(panics, answer(1))...))
		if kept := bytes.Count(metered, []byte(asm.Const(afterwards))) == 2; kept != wantKept {
			t.Errorf("a panic %d calls away: the lean version keeps what follows: %t", depth, kept)
		}
	}
}

// marker is what a callingModule's function answers. Its whole and its lean version have it once each.
const marker, wholeAndLean = 0x7654321, 2

// callingModule exports "run", which has that many locals and calls a Go function of that name 100 times.
func callingModule(name string, locals int) []byte {
	start := asm.GetGlobal(spGlobal) + asm.Set(spLocal) + asm.Block(asm.Get(pcLocal)+asm.BrTable(0))
	return with(asm.Module{
		Imports: []asm.Import{refuelImport},
		Funcs: []asm.Func{
			{Params: asm.I32, Results: asm.I32, Locals: 1, Body: start + answer(marker)},
			{Export: "run", Params: asm.I32, Results: asm.I32, Locals: locals, Body: asm.Const(0) + strings.Repeat(asm.Call(1), 100)},
		},
	}, map[int]asm.Code{
		asm.Globals: asm.Vector(asm.I32 + "\x01" + asm.Const(2048) + asm.End),
		asm.Custom:  asm.Sized("name") + "\x01" + asm.Sized(asm.Vector(asm.U(1)+asm.Sized(name))),
	}).Bytes()
}

func TestOnlyAFewCallsAreInlined(t *testing.T) {
	const inlined = 8
	for name, want := range map[string]int{"main.f": wholeAndLean, "main.f" + inlinedName: wholeAndLean + inlined} {
		if copies := bytes.Count(mustInstrument(t, callingModule(name, 0)), []byte(asm.Const(marker))); copies != want {
			t.Errorf("%s is written %d times, not %d", name, copies, want)
		}
	}
}

func TestInliningStopsAtTheLimitOnLocals(t *testing.T) {
	const mostLocals = 4999 // besides the parameter
	plain, metered := newMachine(t, wazero.NewRuntimeConfigInterpreter()), newMachine(t, wazero.NewRuntimeConfig())
	for locals := mostLocals - 4; locals <= mostLocals; locals++ {
		wasm := callingModule("main.f"+inlinedName, locals)
		want, _ := plain.run(t, wasm, 0)
		if got, err := metered.run(t, mustInstrument(t, wasm), 0); got != want || err != nil {
			t.Errorf("with %d locals: got %s, %v; want %s", locals, got, err, want)
		}
	}
}
