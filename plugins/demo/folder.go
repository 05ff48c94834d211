// Package demo is what thwonk demo hands to a newcomer: a copy of the bundled
// plugins to edit, and the page on which to play them.
//
// It imports plugins and sdk/gen.
package demo

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/plugins"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

const (
	// ledgerFile has the hash of each file as Write left it, which tells an edit
	// from the work of an older binary.
	ledgerFile = ".written.json"

	sdkModule = "github.com/thwonk-host/thwonk"
	goMod     = "module demo\n\ngo 1.26.0\n\nrequire " + sdkModule + " v0.0.0\n\nreplace " + sdkModule + " => ./" + gen.SDKDir + "\n"
)

// Plugins names the plugins of the game. Each has a folder in the copy, with its
// settings as NAME.toml.
var Plugins = []string{"arena", "chat", "leaderboard", "achievements"}

//go:embed settings
var settings embed.FS

// Write brings the copy in dir up to date: the settings and, if asked, the source.
// It leaves each edited file as it is, and refuses a folder that holds anything else.
func Write(dir string, source bool) error {
	ledger, err := readLedger(dir)
	if err != nil {
		return err
	}
	files, err := originals(source)
	if err != nil {
		return err
	}
	// Saving it first marks the folder as a demo's, however the rest ends.
	if err := writeLedger(dir, ledger); err != nil {
		return err
	}
	for name, hash := range maps.Clone(ledger) {
		if _, wanted := files[name]; !wanted && source && filepath.IsLocal(name) {
			if old, err := os.ReadFile(filepath.Join(dir, name)); err == nil && hashOf(old) == hash {
				if err := os.Remove(filepath.Join(dir, name)); err != nil {
					return err
				}
				delete(ledger, name)
			}
		}
	}
	for name, content := range files {
		old, err := os.ReadFile(filepath.Join(dir, name))
		switch {
		case err == nil && bytes.Equal(old, content):
		case err == nil && hashOf(old) != ledger[name]:
			continue
		case err == nil, errors.Is(err, fs.ErrNotExist):
			err = writeFile(filepath.Join(dir, name), content)
		}
		if err != nil {
			return err
		}
		ledger[name] = hashOf(content)
	}
	return writeLedger(dir, ledger)
}

// originals returns the files of a fresh copy, by their paths with slashes.
func originals(source bool) (files map[string][]byte, err error) {
	files = map[string][]byte{".gitignore": []byte("*\n")}
	for _, name := range Plugins {
		if files[path.Join(name, name+".toml")], err = settings.ReadFile("settings/" + name + ".toml"); err != nil {
			return nil, err
		}
	}
	if !source {
		return files, nil
	}
	files["go.mod"] = []byte(goMod)
	return files, fs.WalkDir(plugins.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := plugins.Source.ReadFile(name)
		files[name] = bytes.ReplaceAll(text, []byte(`"`+sdkModule+"/plugins/"), []byte(`"demo/`))
		return err
	})
}

func readLedger(dir string) (map[string]string, error) {
	ledger := map[string]string{}
	text, err := os.ReadFile(filepath.Join(dir, ledgerFile))
	if errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return nil, fmt.Errorf("%s is not empty, and thwonk demo did not make it: name another folder", dir)
		}
		return ledger, nil
	} else if err != nil {
		return nil, err
	}
	// If it is damaged, every file that differs counts as edited, and nothing is lost.
	if json.Unmarshal(text, &ledger) != nil || ledger == nil {
		return map[string]string{}, nil
	}
	return ledger, nil
}

func writeLedger(dir string, ledger map[string]string) error {
	text, err := json.MarshalIndent(ledger, "", "\t")
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, ledgerFile), text)
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
