package meter_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	asm "github.com/thwonk-host/thwonk/host/internal/sandbox/asmtest"
	"github.com/thwonk-host/thwonk/host/internal/sandbox/meter"
)

var (
	refuelImport = asm.Import{Module: "host", Name: "refuel"}
	errStopped   = errors.New("stopped")
)

func instrument(wasm []byte) ([]byte, error) {
	m, err := meter.Parse(wasm)
	if err != nil {
		return nil, err
	}
	return m.Instrument(0)
}

func mustInstrument(t *testing.T, wasm []byte) []byte {
	t.Helper()
	metered, err := instrument(wasm)
	if err != nil {
		t.Fatal(err)
	}
	return metered
}

// single is a module that exports one function as "run".
func single(results, body asm.Code, more ...asm.Func) asm.Module {
	run := asm.Func{Export: "run", Params: asm.I32 + asm.I32, Results: results, Locals: 2, Body: body}
	return asm.Module{Imports: []asm.Import{refuelImport}, Funcs: append([]asm.Func{run}, more...)}
}

func with(m asm.Module, sections map[int]asm.Code) asm.Module {
	m.Sections = sections
	return m
}

// machine runs modules, and stops one that burns more than maxFuel.
type machine struct {
	runtime wazero.Runtime
	burnt   int
	notes   []uint32
}

const refill, maxFuel = 1000, 20_000_000

func newMachine(t testing.TB, config wazero.RuntimeConfig) *machine {
	m := &machine{runtime: wazero.NewRuntimeWithConfig(t.Context(), config.WithMemoryLimitPages(4))}
	t.Cleanup(func() { _ = m.runtime.Close(context.Background()) })
	_, err := m.runtime.NewHostModuleBuilder("host").
		NewFunctionBuilder().WithFunc(m.refuel).Export("refuel").
		NewFunctionBuilder().WithFunc(func(n uint32) { m.notes = append(m.notes, n) }).Export("note").
		Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *machine) refuel(_ context.Context, module api.Module) {
	global := module.ExportedGlobal(meter.ExportGauge).(api.MutableGlobal)
	gauge := meter.Gauge(global.Get())
	if m.burnt += refill - gauge.Fuel(); m.burnt > maxFuel {
		panic(errStopped)
	}
	global.Set(uint64(gauge.WithFuel(refill)))
}

// run describes all that can be seen of a call to "run".
func (m *machine) run(t *testing.T, wasm []byte, args ...uint64) (outcome string, err error) {
	t.Helper()
	m.burnt, m.notes = 0, nil
	module, err := m.runtime.InstantiateWithConfig(t.Context(), wasm, wazero.NewModuleConfig().WithName(""))
	if err != nil {
		t.Fatal(err)
	}
	defer module.Close(t.Context())
	run := module.ExportedFunction("run")
	results, err := run.Call(t.Context(), args...)
	if err != nil {
		return fmt.Sprint("trap after ", m.notes), err
	}
	if gauge := module.ExportedGlobal(meter.ExportGauge); gauge != nil && meter.Gauge(gauge.Get()).Depth() != 0 {
		t.Errorf("the depth is %d after the call", meter.Gauge(gauge.Get()).Depth())
	}
	for i, result := range run.Definition().ResultTypes() {
		if result == api.ValueTypeI32 {
			results[i] = uint64(uint32(results[i]))
		}
	}
	memory, _ := module.Memory().Read(0, module.Memory().Size())
	return fmt.Sprint(results, m.notes, crc32.ChecksumIEEE(memory)), nil
}

func TestRandomModulesComputeTheSame(t *testing.T) {
	plain, metered := newMachine(t, wazero.NewRuntimeConfigInterpreter()), newMachine(t, wazero.NewRuntimeConfig())
	const seeds = 400
	traps := 0
	for seed := range uint64(seeds) {
		wasm := randomModule(seed)
		want, err := plain.run(t, wasm, seed%5, 128)
		if err != nil {
			traps++
		}
		if got, _ := metered.run(t, mustInstrument(t, wasm), seed%5, 128); got != want {
			t.Fatalf("seed %d:\n got %.300s\nwant %.300s", seed, got, want)
		}
	}
	if traps < seeds/20 || traps > seeds*2/3 {
		t.Errorf("%d of %d modules trap; the test needs plenty that do and that do not", traps, seeds)
	}
}

func features() map[string]asm.Module {
	const refFunc, refNull, vector = "\xd2", "\xd0\x70", "\xfd"
	pair := asm.Func{Export: "pair", Results: asm.I32 + asm.I64, Body: asm.Call(3) + asm.Const(1) + asm.Const64(2) + asm.Const(1) + asm.BrIf(0) + asm.Return}
	nothing := asm.Func{Export: "nothing"}
	table := map[int]asm.Code{asm.Tables: asm.Vector("\x70\x00\x02"), asm.Elements: asm.Vector("\x05\x70" + asm.Vector(refFunc+"\x02"+asm.End, refNull+asm.End))}
	lanes := vector + "\x0c" + strings.Repeat("\x03\x0b\x10\x23", 4)
	pointer := asm.Get(2) + load64 + asm.U(0) + wrap
	past := asm.Get(2) + extend + asm.Const64(16) + add64 + wrap
	return map[string]asm.Module{
		"several results": single(asm.I32+asm.I64, asm.Call(2)+asm.Get(0)+asm.BrTable(0, 0), pair, nothing),
		"loop parameters": single(asm.I32, asm.Const(9)+asm.Const(0)+"\x03\x01"+asm.Add+asm.Const(1)+asm.Sub+asm.Tee(2)+asm.Const(0)+asm.Get(2)+asm.BrIf(0)+asm.Add+asm.End),
		"conversions":     single(asm.I32, "\x43\x00\x00\x80\x7f\xfc\x00\xc0"),
		"typed select":    single(asm.I32, asm.Const(3)+asm.Const(4)+asm.Get(0)+"\x1c\x01"+asm.I32),
		"memory.grow":     single(asm.I32, asm.Const(1)+asm.MemoryGrow+asm.Const(9)+asm.MemoryGrow+asm.Add+"\x3f\x00"+asm.Add),
		"vectors": single(asm.I32, asm.Const(0)+lanes+lanes+vector+"\xae\x01"+lanes+vector+"\x0d"+strings.Repeat("\x0b", 16)+
			vector+"\x0b\x00\x10"+asm.Const(16)+lanes+vector+"\x54\x00\x00\x0b"+vector+"\x16\x0b"),
		"references": with(single(asm.I32, asm.Const(0)+refFunc+"\x02\x26\x00"+asm.Const(0)+"\x11\x00\x80\x80\x80\x80\x00"+
			asm.Const(0)+asm.Const(0)+asm.Const(2)+"\xfc\x0c\x00\x00"+refNull+asm.Const(3)+"\xfc\x0f\x00\xfc\x10\x00"+asm.Add, nothing), table),
		"passive data": with(single("", asm.Const(5)+asm.Const(0)+asm.Get(1)+"\xfc\x08\x00\x00\xfc\x09\x00"),
			map[int]asm.Code{asm.DataCount: asm.U(1), asm.Data: asm.Vector("\x01" + asm.Sized("passive"))}),
		"a pc set before the table": with(single(asm.I32, asm.Const(1)+asm.Set(0)+asm.Block(asm.Block(asm.Get(0)+asm.BrTable(0, 1))+asm.Const(5)+asm.Return)+asm.Const(6)),
			map[int]asm.Code{asm.Custom: goNames(1, 1)}),
		"a pointer that changes":         single("", pointer+asm.Const(64)+asm.Store+pointer+asm.Const(5)+asm.Store),
		"the last bytes of memory":       single("", asm.Const(randomBytes-8)+asm.Tee(2)+asm.Get(2)+asm.Load+"\x36\x00\x04"+asm.Get(2)+asm.Const(0)+asm.Const(8)+asm.MemoryCopy),
		"a sum that wraps around":        single("", asm.Const(-8)+asm.Set(2)+past+past+asm.Load+asm.Const(5)+asm.Add+asm.Store),
		"an access that a branch avoids": single("", asm.Const(randomBytes-4)+asm.Tee(2)+asm.Load+asm.Eqz+asm.BrIf(0)+asm.Get(2)+"\x28\x00\x40"+asm.Drop),
	}
}

func TestFeaturesComputeTheSame(t *testing.T) {
	for name, module := range features() {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, wazero.NewRuntimeConfig())
			want, err := m.run(t, module.Bytes(), 0, 4)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := m.run(t, mustInstrument(t, module.Bytes()), 0, 4); got != want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		})
	}
}

func TestEveryEndlessShapeRunsOutOfFuel(t *testing.T) {
	dispatch := func(code asm.Code) asm.Code { return asm.Loop(asm.Block(asm.Get(0)+asm.BrTable(0)) + code) }
	jump := asm.Const(0) + asm.Set(0)
	for name, body := range map[string]asm.Code{
		"loop":                      asm.Forever(""),
		"br_if":                     asm.Loop(asm.Const(1) + asm.BrIf(0)),
		"jump backwards":            dispatch(jump + asm.Br(0)),
		"computed jump":             dispatch(asm.Get(1) + asm.Set(0) + asm.Br(0)),
		"conditional jump":          dispatch(jump + asm.Const(1) + asm.BrIf(0)),
		"jump by a table":           dispatch(jump + asm.Get(0) + asm.BrTable(0)),
		"dispatcher picks its loop": asm.Loop(asm.Block(asm.Get(0) + asm.BrTable(1))),
		"loop around a dispatcher":  asm.Loop(dispatch(jump + asm.Br(1))),
		"recursion":                 asm.Get(0) + asm.Get(1) + asm.Call(1),
	} {
		t.Run(name, func(t *testing.T) {
			m, plain := newMachine(t, wazero.NewRuntimeConfig()), single("", body)
			for _, module := range []asm.Module{plain, with(plain, map[int]asm.Code{asm.Custom: goNames(1, 1)})} {
				for pc := range uint64(2) {
					if _, err := m.run(t, mustInstrument(t, module.Bytes()), pc, 0); !errors.Is(err, errStopped) {
						t.Errorf("got %v", err)
					}
				}
			}
		})
	}
}

func TestFuelFollowsSize(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfig())
	long := strings.Repeat(asm.Nop, 10_000)
	countdown := asm.Get(1) + asm.Const(1) + asm.Sub + asm.Tee(1)
	for _, c := range []struct {
		name string
		body asm.Code
		fuel int
	}{
		{"straight line", long, 10_000},
		{"long loop", asm.Loop(long + countdown + asm.BrIf(0)), 100_000},
		{"long jump", asm.Loop(asm.Block(asm.Get(0)+asm.BrTable(0)) + long + countdown + asm.If(asm.Const(0)+asm.Set(0)+asm.Br(1))), 100_000},
		{"fill", asm.Const(0) + asm.Const(0) + asm.Const(60_000) + asm.MemoryFill, 15_000},
		{"copy", asm.Const(0) + asm.Const(0) + asm.Get(1) + asm.Const(6000) + asm.Mul + asm.MemoryCopy, 15_000},
	} {
		if _, err := m.run(t, mustInstrument(t, single("", c.body).Bytes()), 0, 10); err != nil {
			t.Fatal(err)
		}
		if m.burnt < c.fuel || m.burnt > c.fuel*5/4 {
			t.Errorf("%s burnt %d; want about %d", c.name, m.burnt, c.fuel)
		}
	}
}

func TestTablesCannotGrowWithoutBound(t *testing.T) {
	grow := with(single(asm.I32, "\xd0\x70"+asm.Const(1<<24)+"\xfc\x0f\x00"), map[int]asm.Code{asm.Tables: asm.Vector("\x70\x00\x01")})
	got, err := newMachine(t, wazero.NewRuntimeConfig()).run(t, mustInstrument(t, grow.Bytes()), 0, 0)
	if !strings.HasPrefix(got, "[4294967295]") {
		t.Errorf("table.grow gave %s, %v; want -1", got, err)
	}
}

func TestDebugSectionsAreDropped(t *testing.T) {
	plain := single("", "")
	debug := with(plain, map[int]asm.Code{asm.Custom: asm.Sized(".debug_info") + "lines"})
	if !slices.Equal(mustInstrument(t, debug.Bytes()), mustInstrument(t, plain.Bytes())) {
		t.Error("the section was kept")
	}
}

// FuzzInstrument checks that the pass never panics, and that whatever it lets
// through is safe to compile, and ends when run.
func FuzzInstrument(f *testing.F) {
	for _, module := range features() {
		f.Add(module.Bytes())
	}
	f.Add(randomModule(1))
	f.Add(goStyleModule(1))
	f.Add(goStyleModule(5)) // with calls that are inlined
	for _, wasm := range unusualShapes() {
		f.Add(wasm)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		parsed, err := meter.Parse(wasm)
		if err != nil || len(parsed.Imports) == 0 || parsed.Imports[0] != (meter.Import{Module: "host", Name: "refuel", Type: "() -> ()"}) {
			return
		}
		metered, err := parsed.Instrument(0)
		if err != nil {
			return
		}
		m := newMachine(t, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false))
		if module, err := m.runtime.Instantiate(t.Context(), metered); err == nil && parsed.Exports["run"] != "" && module.ExportedFunction("run") != nil {
			// Only pc 0 enters a lean version, and a trap is as good an end as any.
			run := module.ExportedFunction("run")
			for pc := range uint64(2) {
				_, _ = run.Call(t.Context(), []uint64{pc, 4}[:min(2, len(run.Definition().ParamTypes()))]...)
			}
		}
	})
}
