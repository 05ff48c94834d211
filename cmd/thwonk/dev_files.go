package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/sdk/gen"
)

// sources is what can be seen of files without reading them, by path.
type sources map[string]stamp

type stamp struct{ size, changed int64 }

func (s sources) note(path string) {
	if stat, err := os.Stat(path); err == nil {
		s[path] = stamp{stat.Size(), stat.ModTime().UnixNano()}
	}
}

// look polls, since that sees new folders, and every way of saving, on any mount.
func (d *devServer) look() sources {
	found := sources{}
	// A file that cannot be seen counts as gone, and the build says the rest.
	_ = filepath.WalkDir(d.root, func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(path); {
		case err != nil:
		case path != d.root && strings.HasPrefix(name, ".") && entry.IsDir():
			return filepath.SkipDir
		case strings.HasPrefix(name, "."), strings.HasSuffix(name, "_test.go"), path == filepath.Join(d.dir, gen.GoFile):
		case name == "go.mod", name == gen.SchemaFile, filepath.Ext(name) == ".go":
			found.note(path)
		}
		return nil
	})
	found.note(settingsFile)
	for _, path := range d.served() {
		if path != d.built() {
			found.note(path)
		}
	}
	return found
}

func (d *devServer) built() string { return filepath.Join(d.dir, devDir, filepath.Base(d.dir)+".wasm") }

// served maps the names in the server's plugins folder to where they come from.
func (d *devServer) served() map[string]string {
	files := map[string]string{}
	// There need be no other plugins.
	entries, _ := os.ReadDir(d.others)
	for _, entry := range entries {
		if name := entry.Name(); slices.Contains([]string{".wasm", ".xml", ".toml"}, filepath.Ext(name)) {
			files[name] = filepath.Join(d.others, name)
		}
	}
	name := filepath.Base(d.dir)
	files[name+".wasm"], files[name+".toml"] = d.built(), filepath.Join(d.dir, name+".toml")
	return files
}

// stage brings the server's plugins folder up to date. Every file is written before
// any is put in place, so that code and settings arrive as a pair.
func (d *devServer) stage() error {
	files, drafts := d.served(), map[string]string{}
	for name, from := range files {
		content, err := os.ReadFile(from)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		to := filepath.Join(d.config.Plugins, name)
		if old, err := os.ReadFile(to); err != nil || !bytes.Equal(old, content) {
			drafts[to] = filepath.Join(d.dir, devDir, name+".draft")
			if err := os.WriteFile(drafts[to], content, 0o600); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(d.config.Plugins)
	for _, entry := range entries {
		if files[entry.Name()] == "" {
			err = errors.Join(err, os.Remove(filepath.Join(d.config.Plugins, entry.Name())))
		}
	}
	for to, draft := range drafts {
		err = errors.Join(err, os.Rename(draft, to))
	}
	return err
}
