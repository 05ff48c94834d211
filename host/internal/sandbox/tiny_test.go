package sandbox

import (
	"github.com/thwonk-host/thwonk/abi"
	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
)

// The indexes of a tiny plugin's functions.
const (
	callRefuel = iota
	callExchange
	callWrite
	callRandom
	callDescribe
	callReserve
	callHandle
	callFirstExtra
)

// tiny is a plugin whose one listener, "run", is body.
func tiny(body asm.Code, extra ...asm.Func) asm.Module {
	manifest := (&abi.Manifest{Name: "tiny", Listeners: []abi.Listener{{Name: "run", Type: "tiny.Any"}}}).Encode()
	const two, four = asm.I32 + asm.I32, asm.I32 + asm.I32 + asm.I32 + asm.I32
	return asm.Module{
		Imports: []asm.Import{
			{Module: abi.ImportModule, Name: abi.ImportRefuel},
			{Module: abi.ImportModule, Name: abi.ImportExchange, Params: four, Results: asm.I32},
			{Module: wasiModule, Name: "fd_write", Params: four, Results: asm.I32},
			{Module: wasiModule, Name: "random_get", Params: two, Results: asm.I32},
		},
		Funcs: append([]asm.Func{
			{Export: abi.ExportDescribe, Results: asm.I64, Body: asm.Const64(int64(len(manifest)))},
			{Export: abi.ExportReserve, Params: asm.I32, Results: asm.I32, Body: asm.Const(1024)},
			{Export: abi.ExportHandle, Params: two + asm.I32, Results: asm.I64, Locals: 1, Body: body + asm.Const64(0)},
		}, extra...),
		Pages: 1000,
		Data:  string(manifest),
	}
}

func changed(m asm.Module, change func(*asm.Module)) asm.Module {
	change(&m)
	return m
}

// invoke calls an import that returns an i32, and drops that.
func invoke(function int, args ...int) (code asm.Code) {
	for _, arg := range args {
		code += asm.Const(arg)
	}
	return code + asm.Call(function) + asm.Drop
}

// times runs body n times, counting in the given local.
func times(n, local int, body asm.Code) asm.Code {
	return asm.Const(n) + asm.Set(local) + asm.Loop(body+asm.Get(local)+asm.Const(1)+asm.Sub+asm.Tee(local)+asm.BrIf(0))
}

func fill(bytes int) asm.Code { return asm.Const(0) + asm.Const(1) + asm.Const(bytes) + asm.MemoryFill }
