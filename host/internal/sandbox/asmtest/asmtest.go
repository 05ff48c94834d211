// Package asmtest assembles small WebAssembly modules for tests. It shares no
// code with package meter, so that one mistake cannot hide in both.
package asmtest

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Code is a run of encoded instructions, or any other part of a module.
type Code = string

// Value types, and the type of a block with no result.
const (
	I32  Code = "\x7f"
	I64  Code = "\x7e"
	Void Code = "\x40"
)

// Instructions with no operand, or a fixed one.
const (
	Unreachable Code = "\x00"
	Nop         Code = "\x01"
	Else        Code = "\x05"
	End         Code = "\x0b"
	Return      Code = "\x0f"
	Drop        Code = "\x1a"
	Load        Code = "\x28\x00\x00"
	Store       Code = "\x36\x00\x00"
	MemoryGrow  Code = "\x40\x00"
	Eqz         Code = "\x45"
	Add         Code = "\x6a"
	Sub         Code = "\x6b"
	Mul         Code = "\x6c"
	Divide      Code = "\x6e"
	And         Code = "\x71"
	Xor         Code = "\x73"
	MemoryCopy  Code = "\xfc\x0a\x00\x00"
	MemoryFill  Code = "\xfc\x0b\x00"
)

// Section IDs.
const (
	Custom = iota
	Types
	Imports
	Functions
	Tables
	Memories
	Globals
	Exports
	Start
	Elements
	Bodies
	Data
	DataCount
)

// Header begins every module.
const Header = "\x00asm\x01\x00\x00\x00"

func U(n int) Code { return Code(binary.AppendUvarint(nil, uint64(n))) }

func signed(n int64) Code {
	if n >= -64 && n < 64 {
		return Code([]byte{byte(n) & 0x7f})
	}
	return Code([]byte{byte(n) | 0x80}) + signed(n>>7)
}

func Sized(content Code) Code           { return U(len(content)) + content }
func Vector(items ...Code) Code         { return U(len(items)) + strings.Join(items, "") }
func Section(id int, content Code) Code { return U(id) + Sized(content) }
func Type(params, results Code) Code    { return "\x60" + Sized(params) + Sized(results) }

func Const(n int) Code     { return "\x41" + signed(int64(int32(n))) }
func Const64(n int64) Code { return "\x42" + signed(n) }
func Get(local int) Code   { return "\x20" + U(local) }
func Set(local int) Code   { return "\x21" + U(local) }
func Tee(local int) Code   { return "\x22" + U(local) }
func GetGlobal(i int) Code { return "\x23" + U(i) }
func SetGlobal(i int) Code { return "\x24" + U(i) }
func Call(i int) Code      { return "\x10" + U(i) }
func Br(label int) Code    { return "\x0c" + U(label) }
func BrIf(label int) Code  { return "\x0d" + U(label) }
func Block(body Code) Code { return "\x02" + Void + body + End }
func Loop(body Code) Code  { return "\x03" + Void + body + End }
func If(body Code) Code    { return "\x04" + Void + body + End }

// Forever repeats body.
func Forever(body Code) Code { return Loop(body + Br(0)) }

// BrTable takes the default label last.
func BrTable(labels ...int) Code {
	code := []byte("\x0e" + U(len(labels)-1))
	for _, label := range labels {
		code = append(code, U(label)...)
	}
	return Code(code)
}

// Import is an imported function.
type Import struct {
	Module, Name    string
	Params, Results Code
}

// Func is a defined function. Body leaves out the last end.
type Func struct {
	Export          string
	Params, Results Code
	// Locals counts the i32 locals that follow the parameters.
	Locals int
	// MoreLocals has the types of any that follow those.
	MoreLocals Code
	Body       Code
}

// Module has one memory, exported as "memory", that starts with Data.
type Module struct {
	Imports []Import
	Funcs   []Func
	Pages   int
	Data    string
	// Sections adds sections, or replaces them, by ID.
	Sections map[int]Code
}

// Bytes encodes the module. Types are numbered in order of first use.
func (m Module) Bytes() []byte {
	var types, imports, functions, bodies []Code
	typeIndex := func(params, results Code) Code {
		t := Type(params, results)
		if !slices.Contains(types, t) {
			types = append(types, t)
		}
		return U(slices.Index(types, t))
	}
	for _, i := range m.Imports {
		imports = append(imports, Sized(i.Module)+Sized(i.Name)+"\x00"+typeIndex(i.Params, i.Results))
	}
	exports := []Code{Sized("memory") + "\x02\x00"}
	for i, f := range m.Funcs {
		functions = append(functions, typeIndex(f.Params, f.Results))
		locals := []Code{U(f.Locals) + I32}
		for i := range len(f.MoreLocals) {
			locals = append(locals, U(1)+f.MoreLocals[i:i+1])
		}
		bodies = append(bodies, Sized(Vector(locals...)+f.Body+End))
		if f.Export != "" {
			exports = append(exports, Sized(f.Export)+"\x00"+U(len(imports)+i))
		}
	}
	sections := map[int]Code{
		Types: Vector(types...), Imports: Vector(imports...), Functions: Vector(functions...),
		Memories: Vector("\x00" + U(max(1, m.Pages))), Exports: Vector(exports...), Bodies: Vector(bodies...),
		Data: Vector("\x00" + Const(0) + End + Sized(m.Data)),
	}
	wasm := []byte(Header)
	for _, id := range []int{Types, Imports, Functions, Tables, Memories, Globals, Exports, Start, Elements, DataCount, Bodies, Data, Custom} {
		content, ok := m.Sections[id]
		if !ok {
			content, ok = sections[id]
		}
		if ok {
			wasm = append(wasm, Section(id, content)...)
		}
	}
	return wasm
}
