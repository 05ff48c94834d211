package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
)

// diskCache adds privacy and eviction to wazero's cache. Its files are native
// code that the host runs, so nobody else may be able to write them.
type diskCache struct {
	wazero.CompilationCache
	dir string
}

func openCache(parent string) (*diskCache, error) {
	// A folder of its own keeps trim away from files that are not the cache's.
	dir := filepath.Join(parent, "compiled")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	return &diskCache{cache, dir}, err
}

// isCacheFault tells a damaged or unwritable cache from a bad module.
func isCacheFault(err error) bool {
	var path *fs.PathError
	return err != nil && (errors.As(err, &path) || strings.HasPrefix(err.Error(), "compilationcache:"))
}

// trim removes the oldest files until the rest fit in keepBytes.
func (c *diskCache) trim(keepBytes int) error {
	type file struct {
		fs.FileInfo
		path string
	}
	var files []file
	err := filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, file{info, path})
		}
		return err
	})
	slices.SortFunc(files, func(a, b file) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, f := range files {
		if total += f.Size(); total >= int64(keepBytes) {
			err = errors.Join(err, os.Remove(f.path))
		}
	}
	return err
}
