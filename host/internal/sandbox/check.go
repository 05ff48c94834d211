package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/sandbox/meter"
)

var requiredExports = []struct{ name, typ string }{
	{abi.ExportDescribe, "() -> (i64)"},
	{abi.ExportReserve, "(i32) -> (i32)"},
	{abi.ExportHandle, "(i32, i32, i32) -> (i64)"},
	{abi.ExportMemory, "memory"},
}

// metering returns a module with its fuel counted. It is slow, so it waits until the cache has been tried.
type metering func() ([]byte, error)

// prepare checks that a file is a plugin within the limits.
func prepare(wasm []byte, limits Limits) (metering, error) {
	if len(wasm) > limits.ModuleBytes {
		return nil, fmt.Errorf("the file is %d bytes; the limit is %s", len(wasm), byteSize(limits.ModuleBytes))
	}
	m, err := meter.Parse(wasm)
	if err != nil {
		return nil, err
	}
	// The order puts the likeliest cause first: another version has other
	// exports, and what is no plugin has other imports.
	for _, check := range []func(*meter.Module) error{checkVersion, checkExports, checkImports} {
		if err := check(m); err != nil {
			return nil, err
		}
	}
	if m.MemoryBytes > int64(limits.MemoryBytes) {
		return nil, fmt.Errorf("the module starts with %d bytes of memory; the limit is %s", m.MemoryBytes, byteSize(limits.MemoryBytes))
	}
	refuel := slices.IndexFunc(m.Imports, func(i meter.Import) bool {
		return i.Module == abi.ImportModule && i.Name == abi.ImportRefuel
	})
	if refuel < 0 {
		return nil, fmt.Errorf("the module does not import %s.%s: call it once, so that the linker keeps it", abi.ImportModule, abi.ImportRefuel)
	}
	return func() ([]byte, error) { return m.Instrument(refuel) }, nil
}

func checkVersion(m *meter.Module) error {
	for _, i := range m.Imports {
		if version, ok := strings.CutPrefix(i.Module, abi.ImportModulePrefix); ok && i.Module != abi.ImportModule {
			return fmt.Errorf("the plugin was built for ABI version %s and this host has version %d: rebuild it with this host's SDK",
				printable(version, 20), abi.Version)
		}
	}
	return nil
}

func checkExports(m *meter.Module) error {
	initialize := m.Exports[abi.ExportInitialize]
	if m.Exports["_start"] != "" && initialize == "" {
		return errors.New("the module is a command, not a plugin: build a Go plugin with -buildmode=c-shared")
	}
	if initialize != "" && initialize != "() -> ()" {
		return fmt.Errorf("the export %s is %s; it must be () -> ()", abi.ExportInitialize, initialize)
	}
	if configure := m.Exports[abi.ExportConfigure]; configure != "" && configure != "(i32) -> (i64)" {
		return fmt.Errorf("the export %s is %s; it must be (i32) -> (i64)", abi.ExportConfigure, configure)
	}
	for _, want := range requiredExports {
		switch got := m.Exports[want.name]; got {
		case want.typ:
		case "":
			return fmt.Errorf("the module is not a Thwonk plugin: it does not export %s; import the plugin SDK, or see docs/abi.md", want.name)
		default:
			return fmt.Errorf("the export %s is %s; it must be %s", want.name, got, want.typ)
		}
	}
	return nil
}

func checkImports(m *meter.Module) error {
	for _, i := range m.Imports {
		offered, ok := imports[i.Module][i.Name]
		if !ok {
			return fmt.Errorf("the module imports %.80q, which the host does not offer: a plugin may import only from %s and %s",
				i.Module+"."+i.Name, abi.ImportModule, wasiModule)
		}
		if want := offered.String(); i.Type != want {
			return fmt.Errorf("the import %s.%s is %s; it must be %s", i.Module, i.Name, i.Type, want)
		}
	}
	return nil
}

func byteSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
