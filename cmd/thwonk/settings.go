package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/thwonk-host/thwonk/host"
)

const (
	settingsFile = "thwonk.toml"

	// storeVariable keeps a database's password out of files and command lines.
	storeVariable = "THWONK_STORE"

	defaultPlugins = "plugins"
	defaultData    = "data"
)

// readSettings lays a settings file over the defaults. With no path it reads
// thwonk.toml, if there is one. Folders are relative to the file.
func readSettings(path string) (host.Config, error) {
	config := host.Config{Plugins: defaultPlugins, Data: defaultData, Listen: "127.0.0.1:7777", Admin: "127.0.0.1:7778", Store: os.Getenv(storeVariable)}
	optional := path == ""
	if optional {
		path = settingsFile
	}
	text, err := os.ReadFile(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return config, nil
	} else if err != nil {
		return config, err
	}
	if err := decodeSettings(path, text, &config); err != nil {
		return config, err
	}
	config.Store = cmp.Or(os.Getenv(storeVariable), config.Store)
	for _, dir := range []*string{&config.Plugins, &config.Data} {
		if *dir != "" && !filepath.IsAbs(*dir) {
			*dir = filepath.Join(filepath.Dir(path), *dir)
		}
	}
	return config, nil
}

func decodeSettings(path string, text []byte, config *host.Config) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(config); err != nil {
		return settingsError(path, err)
	}
	return nil
}

func settingsError(path string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: there is no setting %q; docs/server.md lists them", path, line, strings.Join(first.Key(), "."))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// dataFolder returns the folder given by --data, or else the one that thwonk
// serve would use here.
func dataFolder(flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	config, err := readSettings("")
	return config.Data, err
}

// settingsWithData is the settings here, with the folder given by --data.
func settingsWithData(flag string) (host.Config, error) {
	config, err := readSettings("")
	config.Data = cmp.Or(flag, config.Data)
	return config, err
}
