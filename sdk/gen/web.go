package gen

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/userfile"
	"github.com/thwonk-host/thwonk/sdk/web"
)

const (
	// webDir is the copy of the web client beside the generated modules.
	webDir = "thwonk"
	// webHead spares the copy a game's own rules of style. Its types still apply to the game.
	webHead = tsMark + "// @ts-nocheck\n\n"
)

// PlanWeb is Plan for a TypeScript module for each schema, in dir. The modules
// import the web client from library, or if that is empty from a copy in dir. A
// file that has to go has nil content.
func PlanWeb(dir, library string, schemas []*registry.Schema) (map[string][]byte, error) {
	files, sources := map[string][]byte{}, map[string]*registry.Schema{}
	for _, schema := range schemas {
		// Some file systems ignore case.
		folded := strings.ToLower(schema.Name)
		if other := sources[folded]; other != nil {
			return nil, fmt.Errorf("%s and %s would both be written to %s.ts: leave one out", other.File, schema.File, schema.Name)
		}
		module, err := TypeScript(schema, cmp.Or(library, "./"+webDir+"/index.js"))
		if err != nil {
			return nil, err
		}
		sources[folded], files[filepath.Join(dir, schema.Name+".ts")] = schema, module
	}
	if library == "" {
		if err := addWebClient(files, filepath.Join(dir, webDir)); err != nil {
			return nil, err
		}
	}
	for path, content := range files {
		old, err := os.ReadFile(path)
		switch {
		case err != nil:
		case userfile.Same(old, content):
			delete(files, path)
		case bytes.HasPrefix(userfile.TrimMark(old), []byte(strings.TrimSpace(tsMark))):
		case content == nil:
			delete(files, path)
		default:
			return nil, fmt.Errorf("%s was written by hand: move it, or name another folder", path)
		}
	}
	return files, nil
}

// GenerateWeb writes what PlanWeb returns.
func GenerateWeb(dir, library string, schemas []*registry.Schema) error {
	files, err := PlanWeb(dir, library, schemas)
	if err != nil {
		return err
	}
	return write(files)
}

// addWebClient adds the client's files under root, and nil for any others there.
func addWebClient(files map[string][]byte, root string) error {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) == ".ts" {
			files[path] = nil
		}
		return nil // the first time there is no such folder
	})
	return fs.WalkDir(web.Source, "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := web.Source.ReadFile(path)
		files[filepath.Join(root, filepath.FromSlash(strings.TrimPrefix(path, "src/")))] = append([]byte(webHead), text...)
		return err
	})
}
