package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dop251/goja"
	extism "github.com/extism/go-sdk"
	lua "github.com/yuin/gopher-lua"

	"github.com/thwonk-host/thwonk/cmd/peerbench/kill"
)

func nativeKills(w *killWorkload, unlock unlockFunc) (handleFunc, error) {
	counts := map[uint64]uint64{}
	return w.each(func(message []byte) error {
		k := kill.Decode(message)
		count := counts[k.Killer] + 1
		if counts[k.Killer] = count; count%kill.UnlockEvery == 0 {
			unlock(k.Killer, count)
		}
		return nil
	}), nil
}

var luaSource = fmt.Sprintf(`
local counts, unlock = {}, unlock
function on_kill(killer, victim, weapon, damage, x, y, z)
	local count = (counts[killer] or 0) + 1
	counts[killer] = count
	if count %% %d == 0 then unlock(killer, count) end
end`, kill.UnlockEvery)

func luaKills(w *killWorkload, unlock unlockFunc) (handleFunc, error) {
	state := lua.NewState()
	// A context that can be cancelled is how gopher-lua stops a script.
	ctx, cancel := context.WithCancel(context.Background())
	w.closers = append(w.closers, cancel, state.Close)
	state.SetContext(ctx)
	state.SetGlobal("unlock", state.NewFunction(func(state *lua.LState) int {
		unlock(uint64(state.ToNumber(1)), uint64(state.ToNumber(2)))
		return 0
	}))
	if err := state.DoString(luaSource); err != nil {
		return nil, err
	}
	call := lua.P{Fn: state.GetGlobal("on_kill"), Protect: true}
	return w.each(func(message []byte) error {
		k := kill.Decode(message)
		return state.CallByParam(call, lua.LNumber(k.Killer), lua.LNumber(k.Victim), lua.LString(k.Weapon),
			lua.LNumber(k.Damage), lua.LNumber(k.X), lua.LNumber(k.Y), lua.LNumber(k.Z))
	}), nil
}

var gojaSource = fmt.Sprintf(`
(function (unlock) {
	const counts = [];
	return function (kill) {
		const killer = kill.killer, count = (counts[killer] || 0) + 1;
		counts[killer] = count;
		if (count %% %d === 0) unlock(killer, count);
	};
})(unlock)`, kill.UnlockEvery)

func gojaKills(w *killWorkload, unlock unlockFunc) (handleFunc, error) {
	vm := goja.New()
	if err := vm.Set("unlock", func(call goja.FunctionCall) goja.Value {
		unlock(uint64(call.Argument(0).ToInteger()), uint64(call.Argument(1).ToInteger()))
		return goja.Undefined()
	}); err != nil {
		return nil, err
	}
	function, err := vm.RunString(gojaSource)
	if err != nil {
		return nil, err
	}
	onKill, _ := goja.AssertFunction(function)
	object := vm.NewObject()
	return w.each(func(message []byte) error {
		k := kill.Decode(message)
		if err := errors.Join(object.Set("killer", k.Killer), object.Set("victim", k.Victim), object.Set("weapon", k.Weapon),
			object.Set("damage", k.Damage), object.Set("x", k.X), object.Set("y", k.Y), object.Set("z", k.Z)); err != nil {
			return err
		}
		_, err := onKill(goja.Undefined(), object)
		return err
	}), nil
}

// extismTimeoutMS is long enough that a stall of the machine does not end the
// run. Its length does not change the cost.
const extismTimeoutMS = 5000

func extismKills(timeout bool) func(*killWorkload, unlockFunc) (handleFunc, error) {
	return func(w *killWorkload, unlock unlockFunc) (handleFunc, error) {
		path := filepath.Join(w.dir, "extism.wasm")
		if err := buildGuest("extism", path); err != nil {
			return nil, err
		}
		manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: path}}}
		if timeout {
			manifest.Timeout = extismTimeoutMS
		}
		report := extism.NewHostFunctionWithStack("unlock", func(_ context.Context, _ *extism.CurrentPlugin, stack []uint64) {
			unlock(stack[0], stack[1])
		}, []extism.ValueType{extism.ValueTypeI64, extism.ValueTypeI64}, nil)
		ctx := context.Background()
		guest, err := extism.NewPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true}, []extism.HostFunction{report})
		if err != nil {
			return nil, err
		}
		w.closers = append(w.closers, func() { _ = guest.Close(ctx) })
		return w.each(func(message []byte) error {
			_, _, err := guest.Call("on_kill", message)
			return err
		}), nil
	}
}
