package main

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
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

// devPlugin is a folder with a plugin's source and its settings, as NAME.toml.
type devPlugin struct {
	dir, wasm string
	// compiled says that wasm came ready made, so the folder has only settings.
	compiled bool
}

func (d *devServer) plugin(dir string) devPlugin {
	return devPlugin{dir: dir, wasm: filepath.Join(d.dir, devDir, filepath.Base(dir)+".wasm")}
}

func (p devPlugin) name() string { return filepath.Base(p.dir) }

// typesDir is where a plugin keeps its schema if Go clients import it too.
func (p devPlugin) typesDir() string { return filepath.Join(p.dir, p.name()+"types") }

func (p devPlugin) build() error {
	if _, err := os.Stat(filepath.Join(p.typesDir(), gen.SchemaFile)); err == nil {
		if err := gen.Generate(p.typesDir()); err != nil {
			return err
		}
	}
	return build(p.dir, p.wasm, "")
}

// schemaFolders are those in which a build may generate code.
func (d *devServer) schemaFolders() (folders []string) {
	for _, p := range d.plugins {
		folders = append(folders, p.dir, p.typesDir())
	}
	return folders
}

func (d *devServer) schemas() string {
	var all []byte
	for _, folder := range d.schemaFolders() {
		// Most of them have none.
		text, _ := os.ReadFile(filepath.Join(folder, gen.SchemaFile))
		all = append(all, text...)
	}
	return string(all)
}

// touched returns the plugins in whose folders something has changed since they
// were staged. A change anywhere else may concern them all.
func (d *devServer) touched(now sources) (plugins []devPlugin) {
	if d.staged == nil {
		return d.plugins
	}
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(now)), maps.Keys(d.staged)) {
		if now[path] == d.staged[path] {
			continue
		}
		at := slices.IndexFunc(d.plugins, func(p devPlugin) bool { return strings.HasPrefix(path, p.dir+string(filepath.Separator)) })
		if at < 0 {
			return d.plugins
		} else if !slices.Contains(plugins, d.plugins[at]) {
			plugins = append(plugins, d.plugins[at])
		}
	}
	return plugins
}

// look polls, since that sees new folders, and every way of saving, on any mount.
func (d *devServer) look() sources {
	found := sources{}
	// The separator lets the folder be a link.
	root := d.root + string(filepath.Separator)
	// A file that cannot be seen counts as gone, and the build says the rest.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(path); {
		case err != nil:
		case path != root && strings.HasPrefix(name, ".") && entry.IsDir():
			return filepath.SkipDir
		case strings.HasPrefix(name, "."), strings.HasSuffix(name, "_test.go"):
		case name == gen.GoFile && slices.Contains(d.schemaFolders(), filepath.Dir(path)):
		case name == "go.mod", name == gen.SchemaFile, filepath.Ext(name) == ".go":
			found.note(path)
		}
		return nil
	})
	found.note(d.settings)
	for _, path := range d.served() {
		if !slices.ContainsFunc(d.plugins, func(p devPlugin) bool { return p.wasm == path }) {
			found.note(path)
		}
	}
	return found
}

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
	for _, p := range d.plugins {
		files[p.name()+".wasm"], files[p.name()+".toml"] = p.wasm, filepath.Join(p.dir, p.name()+".toml")
	}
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
