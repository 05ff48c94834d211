package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/pelletier/go-toml/v2"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/tomlfile"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

const (
	settingsFile = "thwonk.toml"

	// configVariable names the settings file for every command.
	configVariable = "THWONK_CONFIG"
	// storeVariable keeps a database's password out of files and command lines.
	storeVariable = "THWONK_STORE"

	defaultPlugins = "plugins"
	defaultData    = "data"
)

// settings is all that thwonk.toml holds. The keys and the variables are derived from its tags.
type settings struct {
	host.Config
	Logging logSettings `toml:"log"`
}

// loadSettings lays a settings file over the defaults, and the environment over
// that. With no path it reads thwonk.toml, if there is one.
func loadSettings(path string, environment []string) (settings, error) {
	s := settings{Config: host.Config{Plugins: defaultPlugins, Data: defaultData, Listen: "127.0.0.1:7777", Admin: "127.0.0.1:7778"}}
	file := cmp.Or(path, settingsFile)
	text, err := userfile.Read(file, tomlfile.MaxBytes)
	if err == nil {
		// It may hold the store's password.
		s.Web.Private = []string{file}
		err = decodeSettings(file, text, &s)
	}
	if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist)) {
		return s, err
	}
	for _, key := range settingKeys {
		if key.isPath {
			key.update(&s, func(value reflect.Value) {
				if name := value.String(); name != "" && !filepath.IsAbs(name) {
					value.SetString(filepath.Join(filepath.Dir(file), name))
				}
			})
		}
	}
	return s, s.applyEnvironment(environment)
}

// readSettings is the server's part of the settings here.
func readSettings(path string) (host.Config, error) {
	s, err := loadSettings(cmp.Or(path, os.Getenv(configVariable)), os.Environ())
	if err == nil {
		err = checkStoreURL(s.Store)
	}
	return s.Config, err
}

// decodeSettings never repeats a value in an error, since any may be a secret.
func decodeSettings[S settings | host.Config](path string, text []byte, into *S) error {
	table, err := tomlfile.Parse(path, text)
	if err != nil {
		return err
	}
	err = toml.NewDecoder(bytes.NewReader(userfile.TrimMark(text))).DisallowUnknownFields().Decode(into)
	if err == nil {
		return nil
	}
	// The decoder knows the line, but words its errors in Go's terms.
	var near []string
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		near = located.Key()
	}
	return fmt.Errorf("%s: %w", tomlfile.Place(path, err), cmp.Or(explainTable(table, near), err))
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
