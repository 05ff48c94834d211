package meter_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

const (
	f32, f64, v128 asm.Code = "\x7d", "\x7c", "\x7b"
	choose         asm.Code = "\x1b"
)

// TestASelectAmongManyFloatsIsRight keeps more values alive than there are registers.
func TestASelectAmongManyFloatsIsRight(t *testing.T) {
	plain, metered := newMachine(t, wazero.NewRuntimeConfigInterpreter()), newMachine(t, wazero.NewRuntimeConfig())
	var data []byte
	for i := range 1024 {
		data = append(data, byte(i*i/7))
	}
	for typ, access := range map[asm.Code][2]asm.Code{f32: {"\x2a", "\x38"}, f64: {"\x2b", "\x39"}, v128: {"\xfd\x00", "\xfd\x0b"}} {
		for seed := range uint64(40) {
			random := rand.New(rand.NewPCG(seed, 0))
			live := 14 + random.IntN(12)
			var loads, turn, stores asm.Code
			for i := range live {
				loads += asm.Const(16*i) + access[0] + "\x00\x00" + asm.Set(1+i)
				stores += asm.Const(512+16*i) + asm.Get(1+i) + access[1] + "\x00\x00"
				condition := asm.Get(0) + asm.Const(random.IntN(4)) + asm.Sub
				selection := []asm.Code{choose, "\x1c\x01" + typ}[i%2]
				// A variable that may keep its value wants the same register twice.
				kept := 1 + random.IntN(live)
				turn += asm.Get(kept) + asm.Get(1+random.IntN(live)) + condition + selection + asm.Set(kept)
			}
			body := loads + asm.Block(asm.Forever(asm.Get(0)+asm.Const(1)+asm.Sub+asm.Tee(0)+asm.Eqz+asm.BrIf(1)+turn)) + stores
			wasm := asm.Module{
				Imports: []asm.Import{refuelImport}, Data: string(data),
				Funcs: []asm.Func{{Export: "run", Params: asm.I32, MoreLocals: strings.Repeat(typ, live), Body: body}},
			}.Bytes()
			want, _ := plain.run(t, wasm, 3)
			if got, err := metered.run(t, mustInstrument(t, wasm), 3); got != want || err != nil {
				t.Errorf("type %x, seed %d: got %s, %v; want %s", typ, seed, got, err, want)
			}
		}
	}
}

// instructions returns a spelling of every one that is not about control, valid or not.
func instructions() (all []asm.Code) {
	for op := range 256 {
		if op >= 0x1a && op < 0xfc {
			all = append(all, string([]byte{byte(op)}))
		}
		all = append(all, "\xfd"+asm.U(op))
	}
	for op := range 18 {
		all = append(all, "\xfc"+asm.U(op))
	}
	return all
}

// TestASelectsTypeIsKnownPastAnyInstruction has wazero find each one's signature.
func TestASelectsTypeIsKnownPastAnyInstruction(t *testing.T) {
	validator := newMachine(t, wazero.NewRuntimeConfigInterpreter()).runtime
	const funcref, types = "\x70", asm.I32 + asm.I64 + f32 + f64 + v128 + "\x70"
	get := func(some asm.Code) (code asm.Code) {
		for i := range len(some) {
			code += asm.Get(strings.IndexByte(types, some[i]))
		}
		return code
	}
	module := func(body asm.Code) []byte {
		return with(asm.Module{Imports: []asm.Import{refuelImport}, Funcs: []asm.Func{{Export: "run", Params: types, Body: body}}}, map[int]asm.Code{
			asm.Tables: asm.Vector(funcref + "\x00\x01"), asm.Globals: asm.Vector(asm.I32 + "\x01" + asm.Const(0) + asm.End), asm.DataCount: asm.U(1),
		}).Bytes()
	}
	valid := func(wasm []byte) bool {
		_, err := validator.CompileModule(t.Context(), wasm)
		return err == nil
	}
	operands := []asm.Code{"", funcref, funcref + asm.I32, asm.I32 + funcref, asm.I32 + funcref + asm.I32, asm.I32 + asm.I32 + asm.I32, v128 + v128 + v128}
	for i := range 5 {
		typ := types[i : i+1]
		operands = append(operands, typ, typ+typ, asm.I32+typ, v128+typ)
	}
	check := func(code asm.Code) {
		// The select has an f64 from before the code, with an f32 below it.
		metered := mustInstrument(t, module(get(f32+f64+f64)+code+get(asm.I32)+choose+asm.Drop+asm.Drop+asm.Nop))
		if !valid(metered) || !bytes.Contains(metered, []byte(choose+"\xbf"+asm.Drop+asm.Drop+asm.Nop)) {
			t.Errorf("the type is lost past %x", code)
		}
	}
	found := 0
next:
	for _, op := range instructions() {
		for _, immediates := range []int{0, 1, 2, 3, 4, 8, 16} {
			whole := op + strings.Repeat("\x00", immediates)
			// With too few zeros it would take the block apart, and spare ones would make anything valid.
			if !valid(module(asm.Unreachable+whole+asm.Block("")+asm.Unreachable)) || valid(module(whole+asm.Add+asm.Drop)) {
				continue
			}
			for _, some := range operands {
				for _, result := range []asm.Code{"", asm.I32, asm.I64, f32, f64, v128, funcref} {
					// The result is the second operand of a select too, which tries its type.
					code := get(result+some) + whole + get(asm.I32) + choose + asm.Drop
					if result == "" || result == funcref {
						code = get(some) + whole + strings.Repeat(asm.Drop, len(result))
					}
					if valid(module(code)) {
						found++
						check(code)
						continue next
					}
				}
			}
		}
	}
	for _, code := range []asm.Code{
		asm.Block(get(f32) + asm.Br(0)), asm.Loop(get(asm.I32) + asm.BrIf(0)), get(asm.I32) + asm.If(get(f32)+asm.Return+asm.Else+asm.Nop),
		asm.Drop + "\x02" + f64 + get(f32+f64+asm.I32) + asm.BrTable(0) + asm.End, get(types) + asm.Call(1), get(types+asm.I32) + "\x11\x01\x00",
		get(types+asm.I32) + "\x04\x01" + asm.Unreachable + asm.Else + strings.Repeat(asm.Drop, len(types)) + asm.End,
	} {
		check(code)
	}
	if found < 419 {
		t.Errorf("only %d instructions were tried", found)
	}
}
