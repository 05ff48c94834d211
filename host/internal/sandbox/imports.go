package sandbox

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/thwonk-host/thwonk/abi"
)

// hostFunction is something that a guest may import. It stops the guest by
// panicking with an error, which wazero returns from the call.
type hostFunction struct {
	// params and results have an i for each i32 and an I for each i64.
	params, results string
	run             api.GoFunc
}

var imports = map[string]map[string]hostFunction{
	abi.ImportModule: {
		abi.ImportRefuel:   {"", "", func(ctx context.Context, _ []uint64) { caller(ctx).refuel() }},
		abi.ImportExchange: {"iiii", "i", func(ctx context.Context, stack []uint64) { caller(ctx).exchange(stack) }},
	},
	wasiModule: wasiFunctions,
}

// caller returns the instance that has called an import.
func caller(ctx context.Context) *instance {
	in := ctx.(*instance)
	in.imported = true
	return in
}

func valueTypes(letters string) []api.ValueType {
	types := make([]api.ValueType, len(letters))
	for i := range letters {
		types[i] = api.ValueTypeI32
		if letters[i] == 'I' {
			types[i] = api.ValueTypeI64
		}
	}
	return types
}

// String writes the function's type as package meter does.
func (f hostFunction) String() string {
	list := func(letters string) string {
		var names []string
		for _, t := range valueTypes(letters) {
			names = append(names, api.ValueTypeName(t))
		}
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("(%s) -> (%s)", list(f.params), list(f.results))
}

func linkImports(runtime wazero.Runtime) error {
	for module, functions := range imports {
		builder := runtime.NewHostModuleBuilder(module)
		for name, f := range functions {
			builder.NewFunctionBuilder().WithGoFunction(f.run, valueTypes(f.params), valueTypes(f.results)).Export(name)
		}
		if _, err := builder.Instantiate(context.Background()); err != nil {
			return fmt.Errorf("link %s: %w", module, err)
		}
	}
	return nil
}

// bytes is memory.view for an import's i32 arguments, whose high halves are
// undefined. A bad span stops the guest.
func (in *instance) bytes(pointer, length uint64) []byte { return in.array(pointer, length, 1) }

func (in *instance) array(pointer, count, itemBytes uint64) []byte {
	view, err := in.memory.view(uint32(pointer), uint64(uint32(count))*itemBytes)
	if err != nil {
		panic(err)
	}
	return view
}

func (in *instance) exchange(stack []uint64) {
	request, room := in.bytes(stack[0], stack[1]), in.bytes(stack[2], stack[3])
	if in.call == nil {
		in.failed = true // there is no transaction during start-up
	} else if len(request) > 0 {
		if fuel := len(request) * byteFuel; fuel > untimedFuel {
			in.checkpoint(fuel) // too much work to do before the clock starts
		}
		answer, ok := in.call.Host.Exchange(request)
		in.answer, in.failed = answer, !ok
	}
	stack[0] = uint64(len(in.answer))
	if in.failed {
		stack[0] = math.MaxUint32
	} else if len(in.answer) <= len(room) {
		copy(room, in.answer)
	}
	in.chargeImport(len(request) + len(in.answer))
}
