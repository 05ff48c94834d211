// Package gen turns a schema into typed Go or TypeScript, and makes and builds
// plugins. It is what thwonk new, gen and build run.
//
// It imports abi, sdk, sdk/web, registry and userfile.
package gen

import (
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

// The files of a folder that holds a schema.
const (
	SchemaFile = "schema.xml"
	LockFile   = "schema.lock"
	GoFile     = "schema_gen.go"
)

// maxLockBytes has room for several versions of the largest schema.
const maxLockBytes = 16 * registry.MaxSchemaBytes

// ErrIncompatible is in the error for a change that the lock file forbids.
var ErrIncompatible = errors.New("the schema cannot follow the locked one")

// ReadSchema reads an XML file, or the one in a folder.
func ReadSchema(path string) (*registry.Schema, error) {
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		path = filepath.Join(path, SchemaFile)
	}
	text, err := userfile.Read(path, registry.MaxSchemaBytes)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return registry.ParseNamed(path, filepath.Base(dir), text)
}

// Plan reads the schema in dir, checks it against the lock file, and returns
// the files whose content would change, by path.
func Plan(dir string) (map[string][]byte, error) {
	schemaPath, lockPath := filepath.Join(dir, SchemaFile), filepath.Join(dir, LockFile)
	schema, err := ReadSchema(schemaPath)
	if err != nil {
		return nil, err
	}
	locked, err := userfile.Read(lockPath, maxLockBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	lock, err := registry.ReadLock(lockPath, locked)
	if err != nil {
		return nil, err
	}
	if err := lock.Accept(schema); err != nil {
		return nil, fmt.Errorf("%w\n%w: if nothing built from that is in use, delete %s to start afresh", err, ErrIncompatible, lockPath)
	}
	source, err := Go(schema, packageName(dir, schema))
	if err != nil {
		return nil, err
	}
	changed := map[string][]byte{}
	for path, content := range map[string][]byte{lockPath: lock.Bytes(), filepath.Join(dir, GoFile): source} {
		if old, _ := os.ReadFile(path); !userfile.Same(old, content) {
			changed[path] = content
		}
	}
	return changed, nil
}

// Generate writes what Plan returns.
func Generate(dir string) error {
	files, err := Plan(dir)
	return errors.Join(err, write(files))
}

// write removes the files whose content is nil.
func write(files map[string][]byte) (err error) {
	for path, content := range files {
		if content == nil {
			err = errors.Join(err, os.Remove(path))
		} else {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
		}
	}
	return err
}

// packageName is that of the Go files in dir, or else the schema's name.
func packageName(dir string, schema *registry.Schema) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == GoFile || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		if file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly); err == nil {
			return file.Name.Name
		}
	}
	name := strings.ToLower(strings.ReplaceAll(schema.Name, "-", ""))
	if !token.IsIdentifier(name) {
		return "types" + name
	}
	return name
}
