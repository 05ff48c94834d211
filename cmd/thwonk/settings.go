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
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/thwonk-host/thwonk/host"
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
	text, err := os.ReadFile(file)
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
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return fmt.Errorf("%s is UTF-16: save it as UTF-8", path)
	}
	var table map[string]any
	if err := toml.Unmarshal(text, &table); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		// The parser shows only the first byte of such a character.
		if strings.ContainsAny(cause, "\u00c2\u00e2") {
			cause = "it has a no-break space, a curly quote or the like, as pasted text often does; type the line again"
		}
		return fmt.Errorf("%s: this is not valid TOML: %s", placeOf(path, err), cause)
	}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into)
	if err == nil {
		return nil
	}
	// The decoder knows the line, but words its errors in Go's terms.
	var near []string
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		near = located.Key()
	}
	return fmt.Errorf("%s: %w", placeOf(path, err), cmp.Or(explainTable(table, near), err))
}

func placeOf(path string, err error) string {
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return fmt.Sprint(path, ":", line)
	}
	return path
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
