package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/sandbox/meter"
)

// minInboxBytes spares most instances a second reserve.
const minInboxBytes = 4096

// maxRefusalBytes bounds what a plugin says of its settings.
const maxRefusalBytes = 2048

var errUnusable = errors.New("the instance has failed or been closed: start another")

// instance is one running copy of a plugin. It implements abi.Guest.
type instance struct {
	// handle is nil once the instance is unusable.
	handle api.Function
	gauge  api.MutableGlobal
	stack  [3]uint64
	inbox  []byte
	memory memory

	// call is nil during start-up.
	call *abi.Call
	// imported says that the guest has called the host, which alone changes what follows.
	imported bool
	// answer and failed are the outcome of the call's last exchange.
	answer []byte
	failed bool
	// refueled says that the call has had its untimed fuel.
	refueled bool
	// hostFuel is what an untimed call may still spend on imports.
	hostFuel int
	watch    stopwatch
	clock    guestClock
	output   output
	// slow is Start's callback, until it has been called.
	slow func()

	reserve api.Function
	wasm    api.Module
	module  *Module
	limits  *Limits
}

// An instance is the context of its own calls, which is the cheapest way for an
// import to find it.
func (*instance) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*instance) Done() <-chan struct{}       { return nil }
func (*instance) Err() error                  { return nil }
func (*instance) Value(any) any               { return nil }

// start makes an instance, and returns a view of its manifest as well. Every
// instance is asked for that, so that all begin in the same state.
func (m *Module) start(slow func()) (*instance, []byte, error) {
	if !m.acquire() {
		return nil, nil, errClosed
	}
	in := &instance{module: m, limits: &m.sandbox.limits, slow: slow, output: output{log: m.log}}
	manifest, err := in.initialize()
	if err != nil {
		err = in.explain(err)
		in.Close()
		return nil, nil, err
	}
	in.slow, in.watch, in.imported = nil, stopwatch{}, true
	return in, manifest, nil
}

func (in *instance) initialize() (manifest []byte, err error) {
	if in.memory.mapped, err = mapMemory(in.limits.MemoryBytes); err != nil {
		return nil, fmt.Errorf("reserve memory: %w", err)
	}
	if err := commitMemory(in.memory.mapped[:in.module.initialBytes]); err != nil {
		return nil, fmt.Errorf("commit memory: %w", err)
	}
	ctx := experimental.WithMemoryAllocator(context.Background(), &in.memory)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	if in.wasm, err = in.module.code.runtime.InstantiateModule(ctx, in.module.code.compiled, config); err != nil {
		return nil, err
	}
	in.gauge = in.wasm.ExportedGlobal(meter.ExportGauge).(api.MutableGlobal)
	in.checkpoint(0)
	in.reserve = in.wasm.ExportedFunction(abi.ExportReserve)
	for _, name := range []string{meter.ExportStart, abi.ExportInitialize, abi.ExportConfigure, abi.ExportDescribe} {
		switch function := in.wasm.ExportedFunction(name); {
		case function == nil:
		case name != abi.ExportConfigure:
			err = function.CallWithStack(in, in.stack[:])
		case in.module.settings != nil:
			err = in.configure(function)
		}
		if err != nil {
			return nil, err
		}
	}
	in.handle = in.wasm.ExportedFunction(abi.ExportHandle)
	return in.memory.view(uint32(in.stack[0]>>32), uint64(uint32(in.stack[0])))
}

func (in *instance) configure(function api.Function) error {
	settings := in.module.settings
	if err := in.growInbox(len(settings)); err != nil {
		return err
	}
	in.stack[0] = uint64(copy(in.inbox, settings))
	if err := function.CallWithStack(in, in.stack[:]); err != nil {
		return err
	}
	refusal, err := in.memory.view(uint32(in.stack[0]>>32), uint64(uint32(in.stack[0])))
	if len(refusal) > 0 {
		return fault("refuses its settings: " + printable(string(refusal), maxRefusalBytes))
	}
	return err
}

// Handle runs one listener.
func (in *instance) Handle(call *abi.Call) ([]byte, error) {
	size := len(call.Offer) + len(call.Message) + len(call.Envelope)
	if in.call != call || in.imported || call.Now != in.clock.latest || size >= len(in.inbox) || in.handle == nil {
		if err := in.ready(call, size); err != nil {
			return nil, err
		}
	}
	in.stack[0], in.stack[1], in.stack[2] = uint64(call.Listener), uint64(len(call.Offer)), uint64(len(call.Message))
	// They fit, and appending takes fewer checks than copying.
	_ = append(append(append(in.inbox[:0], call.Offer...), call.Message...), call.Envelope...)
	err := in.handle.CallWithStack(in, in.stack[:])
	if err == nil {
		var effects []byte
		if effects, err = in.memory.view(uint32(in.stack[0]>>32), uint64(uint32(in.stack[0]))); err == nil && !in.watch.running {
			return effects, nil
		}
		return in.conclude(effects, err)
	}
	return in.conclude(nil, err)
}

// ready does what only some calls need. size is that of the input.
func (in *instance) ready(call *abi.Call, size int) error {
	if in.handle == nil {
		return errUnusable
	}
	if in.call = call; in.imported {
		in.forgetImports()
	}
	if in.clock.advanceTo(call.Now); size > len(in.inbox) || in.inbox == nil {
		if err := in.growInbox(size); err != nil {
			_, err = in.conclude(nil, err)
			return err
		}
	}
	return nil
}

// forgetImports clears what the imports of the last call have left.
func (in *instance) forgetImports() {
	in.imported, in.answer, in.failed = false, nil, false
	in.refueled, in.hostFuel = false, untimedFuel
	in.memory.refused = false
	in.output.lastWords = in.output.lastWords[:0]
}

// conclude ends a call that was timed or has failed.
func (in *instance) conclude(effects []byte, err error) ([]byte, error) {
	if in.watch.running {
		in.watch.lap(sinceBoot(), 0)
		in.call.Spent += in.watch.spent
		in.watch = stopwatch{}
	}
	if err != nil {
		// Dropping the functions frees their stacks, however far those grew.
		in.handle, in.reserve = nil, nil
		return nil, in.explain(err)
	}
	return effects, nil
}

func (in *instance) growInbox(size int) (err error) {
	if size > in.limits.MemoryBytes {
		return fault(fmt.Sprintf("cannot take a message of %d bytes: its memory limit is %s", size, byteSize(in.limits.MemoryBytes)))
	}
	// Growing by a quarter keeps ever longer messages from reserving each time.
	size = max(size, minInboxBytes, len(in.inbox)+len(in.inbox)/4)
	in.stack[0] = uint64(size)
	if err := in.reserve.CallWithStack(in, in.stack[:]); err != nil {
		return err
	}
	in.inbox, err = in.memory.view(uint32(in.stack[0]), uint64(size))
	return err
}

// Close gives the instance's memory back. Closing twice does nothing.
func (in *instance) Close() {
	m := in.module
	if m == nil {
		return
	}
	in.output.flush()
	if in.wasm != nil {
		_ = in.wasm.Close(context.Background()) // only files can fail to close, and guests have none
	}
	if in.memory.mapped != nil {
		if err := unmapMemory(in.memory.mapped); err != nil {
			m.sandbox.log.Error("cannot release a plugin's memory", "cause", err)
		}
	}
	*in = instance{}
	m.release()
}
