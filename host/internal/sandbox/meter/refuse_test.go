package meter_test

import (
	"strings"
	"testing"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

func TestRefusals(t *testing.T) {
	huge := asm.U(1<<31 - 1)
	section := func(id int, content asm.Code) []byte {
		return with(single("", ""), map[int]asm.Code{id: content}).Bytes()
	}
	code := func(body asm.Code) []byte { return single("", body).Bytes() }
	wide := func(functions int, body asm.Code) []byte {
		m := single("", "")
		for range functions {
			m.Funcs = append(m.Funcs, asm.Func{Locals: 1000, Body: body})
		}
		return m.Bytes()
	}
	repeat, test := strings.Repeat, asm.Get(0)+asm.If("")
	for _, c := range []struct {
		name string
		wasm []byte
		want string
	}{
		{"text", []byte("#!/bin/sh\n"), "not a WebAssembly module"},
		{"empty", nil, "truncated"},
		{"types", section(asm.Types, huge), "types; the limit"},
		{"parameters", section(asm.Types, asm.Vector("\x60"+huge)), "parameters in a type; the limit"},
		{"imports", section(asm.Imports, huge), "imports; the limit"},
		{"functions", section(asm.Functions, huge), "functions; the limit"},
		{"bodies", section(asm.Bodies, huge), "functions; the limit"},
		{"table", section(asm.Tables, asm.Vector("\x70\x00"+asm.U(100_000_000))), "entries in a table; the limit"},
		{"globals", section(asm.Globals, huge), "globals; the limit"},
		{"exports", section(asm.Exports, huge), "exports; the limit"},
		{"export name", section(asm.Exports, asm.Vector(huge)), "bytes in a name; the limit"},
		{"elements", section(asm.Elements, asm.Vector("\x01\x00"+huge)), "table elements; the limit"},
		{"segments", section(asm.Data, huge), "data segments; the limit"},
		{"segment size", section(asm.Data, asm.Vector("\x01"+huge)), "truncated"},
		{"names", section(asm.Custom, asm.Sized("name")+"\x01"+asm.Sized(huge)), "function names; the limit"},
		{"locals", section(asm.Bodies, asm.Vector(asm.Sized(asm.Vector(huge+asm.I32)+asm.End))), "locals in one function; the limit"},
		{"labels", code("\x0e" + huge), "labels in one branch; the limit"},
		{"second code section", append(code(""), asm.Section(asm.Bodies, "\x00")...), "misplaced section"},
		{"shared memory", section(asm.Memories, asm.Vector("\x03\x01\x01")), "kind of memory"},
		{"imported memory", section(asm.Imports, asm.Vector("\x01a\x01b\x02\x00\x01")), "not a function"},

		{"tail call", code("\x12\x01"), "unknown instruction 0x12"},
		{"exception", code("\x1f\x40\x00\x0b"), "unknown instruction 0x1f"},
		{"atomic", code("\xfe\x03\x00"), "unknown instruction 0xfe"},
		{"padded opcode", code("\xfd\x8c\x00" + repeat(asm.Nop, 16)), "long instruction"},
		{"code after the end", code(asm.End + asm.Forever("")), "stray bytes"},

		{"the gauge", code(asm.Const64(1<<62) + asm.SetGlobal(0)), "global 0, which it does not have"},
		{"the gauge exported", section(asm.Exports, asm.Vector("\x01g\x03\x00")), "global 0, which it does not have"},
		{"the gauge in a constant", section(asm.Globals, asm.Vector(asm.I64+"\x00"+asm.GetGlobal(1)+asm.End)), "constant instruction"},
		{"the gauge's name", section(asm.Exports, asm.Vector(asm.Sized("thwonk.gauge")+"\x00\x01")), "keeps for itself"},
		{"an added local", code(asm.Get(4)), "local 4, which it does not have"},
		{"an added function", code(asm.Call(2)), "function 2, which it does not have"},
		{"an added label", code(asm.Br(1)), "label 1, which it does not have"},
		{"an added type", code("\x02\x02" + asm.End), "block type"},

		{"many loops", code(repeat(asm.Loop(asm.Get(0)+asm.BrIf(0)), 5000)), "function 1 would take too long"},
		{"many fills", code(repeat(repeat(asm.Get(0), 3)+asm.MemoryFill, 5000)), "too long to compile"},
		{"blocks and addresses", code(repeat(asm.Get(0)+asm.Load+asm.Tee(0)+asm.BrIf(0), 10_000)), "too long to compile"},
		{"blocks and operands", code(repeat(asm.Get(0), 2000) + repeat(test, 2000)), "too long to compile"},
		{"blocks and locals", wide(1, repeat(test, 2000)), "too long to compile"},
		{"many slow functions", wide(20, repeat(test, 200)), "too long to compile for its size"},
	} {
		if _, err := instrument(c.wasm); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
