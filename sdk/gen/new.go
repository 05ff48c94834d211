package gen

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/host/registry"
)

// template is a new plugin's files. Each name ends in .txt, so that no tool takes
// it for part of this module.
//
//go:embed all:template
var template embed.FS

// New makes a plugin, named after dir, in a module of its own. dir must be empty
// or absent.
func New(dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	name := filepath.Base(absolute)
	if err := registry.CheckName(name); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: choose another name", dir)
	}
	entries, err := template.ReadDir("template")
	if err != nil {
		return err
	}
	fill := strings.NewReplacer("$NAME", name, "$GO", goVersion, "$SDK", SDKDir)
	files := map[string][]byte{}
	for _, entry := range entries {
		text, err := template.ReadFile("template/" + entry.Name())
		if err != nil {
			return err
		}
		files[filepath.Join(dir, strings.TrimSuffix(entry.Name(), ".txt"))] = []byte(fill.Replace(string(text)))
	}
	if err := write(files); err != nil {
		return err
	}
	if err := UpdateSDK(dir); err != nil {
		return err
	}
	return Generate(dir)
}
