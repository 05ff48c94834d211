package loader

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/tomlfile"
)

// SettingsPath returns the file that holds the settings of the plugin in path.
func SettingsPath(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) + ".toml" }

// Prepare checks a program and gives it its settings, which are TOML and may be
// empty. file is where the program came from.
func Prepare(file string, program abi.Program, settings []byte) (*dispatch.Plugin, error) {
	plugin, err := dispatch.NewPlugin(file, program)
	if err != nil {
		return nil, err
	}
	var shape *registry.Shape
	if plugin.Schema != nil {
		shape = plugin.Schema.Settings()
	}
	name := filepath.Base(SettingsPath(file))
	canonical, err := decodeSettings(name, shape, settings)
	configurable, ok := program.(abi.Configurable)
	if err != nil || shape == nil || !ok {
		return plugin, err
	}
	if program, err = configurable.Configure(canonical); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return dispatch.NewPlugin(file, program)
}

func decodeSettings(name string, shape *registry.Shape, text []byte) ([]byte, error) {
	table, err := tomlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if shape == nil {
		if len(table) == 0 {
			return nil, nil
		}
		return nil, fmt.Errorf("%s: the plugin takes no settings: its schema has no struct named Settings", name)
	}
	encoded, err := json.Marshal(table)
	if err == nil {
		encoded, err = shape.FromJSON(nil, encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return encoded, nil
}

// ReadSettings reads the settings of the plugin in path. There need be none.
func ReadSettings(path string) ([]byte, error) {
	text, err := readRegular(SettingsPath(path), tomlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}
