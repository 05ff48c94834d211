package host

import (
	"log/slog"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/loader"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
)

// Check vets a plugin's file as a server with those limits would, against the
// schemas that the plugin was built with, and returns its manifest. The
// plugin's start-up runs in the sandbox; no listener does.
func Check(path string, limits Limits) (manifest *abi.Manifest, err error) {
	err = withModule(path, limits, func(module *sandbox.Module) error {
		settings, err := loader.ReadSettings(path)
		if err != nil {
			return err
		}
		plugin, err := loader.Prepare(path, module, settings)
		if err != nil {
			return err
		}
		manifest = plugin.Manifest
		return plugin.LinkAlone()
	})
	return manifest, err
}

// ReadManifest returns what a plugin's file says of itself before it has any
// settings. Unlike Check, it vets nothing.
func ReadManifest(path string, limits Limits) (manifest *abi.Manifest, err error) {
	err = withModule(path, limits, func(module *sandbox.Module) error {
		manifest = module.Manifest()
		return nil
	})
	return manifest, err
}

func withModule(path string, limits Limits, use func(*sandbox.Module) error) error {
	wasm, err := loader.ReadFile(path, limits.moduleBytes())
	if err != nil {
		return err
	}
	box, err := toolSandbox(limits, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer box.Close()
	module, err := box.Compile(wasm)
	if err != nil {
		return err
	}
	return use(module)
}
