package gen

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/internal/userfile"
	"github.com/thwonk-host/thwonk/sdk"
)

const (
	// SDKDir is the copy of the SDK at the top of a module that New made.
	SDKDir = ".thwonk-sdk"
	// goVersion is the oldest Go that compiles the SDK.
	goVersion = "1.26.0"
)

// ModuleRoot returns the nearest folder at or above dir that has a go.mod, or
// else dir. It is absolute.
func ModuleRoot(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	for at := dir; err == nil && at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, "go.mod")); err == nil {
			return at, nil
		}
	}
	return dir, err
}

// PlanSDK is Plan for the copy of the SDK in dir's module, if that has one. A
// file that has to go has nil content.
func PlanSDK(dir string) (map[string][]byte, error) {
	root, err := ModuleRoot(dir)
	if err != nil {
		return nil, err
	}
	root = filepath.Join(root, SDKDir)
	mod, _ := os.ReadFile(filepath.Join(root, "..", "go.mod"))
	if !bytes.Contains(mod, []byte("./"+SDKDir)) {
		return nil, nil
	}
	files, err := sdkFiles(root)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(root); err != nil {
		return files, nil
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		old, err := os.ReadFile(path)
		if wanted, ok := files[path]; ok && userfile.Same(old, wanted) {
			delete(files, path)
		} else if !ok && filepath.Ext(path) == ".go" {
			files[path] = nil
		}
		return err
	})
	return files, err
}

// UpdateSDK writes what PlanSDK returns.
func UpdateSDK(dir string) error {
	files, err := PlanSDK(dir)
	if err != nil {
		return err
	}
	return write(files)
}

func sdkFiles(root string) (map[string][]byte, error) {
	files := map[string][]byte{
		filepath.Join(root, "go.mod"): []byte("// Written by thwonk gen, which replaces any change in this folder.\nmodule " + modulePath + "\n\ngo " + goVersion + "\n"),
	}
	for folder, source := range map[string]fs.FS{"abi": abi.Source, "sdk": sdk.Source} {
		if err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && path != "source.go" && !strings.HasSuffix(path, "_test.go") {
				files[filepath.Join(root, folder, filepath.FromSlash(path))], err = fs.ReadFile(source, path)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return files, nil
}
