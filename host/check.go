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
func Check(path string, limits Limits) (*abi.Manifest, error) {
	wasm, err := loader.ReadFile(path, limits.moduleBytes())
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(limits.sandbox(), "", slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer box.Close()
	module, err := box.Compile(wasm)
	if err != nil {
		return nil, err
	}
	settings, err := loader.ReadSettings(path)
	if err != nil {
		return nil, err
	}
	plugin, err := loader.Prepare(path, module, settings)
	if err != nil {
		return nil, err
	}
	return plugin.Manifest, plugin.LinkAlone()
}
