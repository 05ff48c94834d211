package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

// diskCache adds privacy and eviction to wazero's cache. Its files are native
// code that the host runs, so nobody else may be able to write them.
type diskCache struct {
	wazero.CompilationCache
	// notes has a file for each module, which names its file in dir.
	dir, notes string
}

func openCache(parent string) (*diskCache, error) {
	// Folders of its own keep trim away from files that are not the cache's.
	dir, notes := filepath.Join(parent, "compiled"), filepath.Join(parent, "compiled-names")
	for _, folder := range []string{dir, notes} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		if err := os.Chmod(folder, 0o700); err != nil {
			return nil, err
		}
	}
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	return &diskCache{cache, dir, notes}, err
}

// isCacheFault tells a damaged or unwritable cache from a bad module.
func isCacheFault(err error) bool {
	var path *fs.PathError
	return err != nil && (errors.As(err, &path) || strings.HasPrefix(err.Error(), "compilationcache:"))
}

type cacheFile struct {
	fs.FileInfo
	// path is relative to the cache's folder.
	path string
}

// files lists the cache, newest first. Other processes may be changing it.
func (c *diskCache) files() (files []cacheFile) {
	// The pattern is well formed.
	paths, _ := fs.Glob(os.DirFS(c.dir), "*/*")
	for _, path := range paths {
		if info, err := os.Stat(filepath.Join(c.dir, path)); err == nil {
			files = append(files, cacheFile{info, path})
		}
	}
	slices.SortFunc(files, func(a, b cacheFile) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// fileOf returns the file of a module that has just been compiled, or "" if that is
// not known. wazero does not tell, so the name is noted when the file appears.
func (c *diskCache) fileOf(metered []byte, before []cacheFile) string {
	note := filepath.Join(c.notes, fmt.Sprintf("%x", sha256.Sum256(metered)))
	for _, f := range c.files() {
		if !slices.ContainsFunc(before, func(old cacheFile) bool { return old.path == f.path && old.ModTime().Equal(f.ModTime()) }) {
			_ = os.WriteFile(note, []byte(f.path), 0o600) // Without a note the file is only removed sooner.
			return f.path
		}
	}
	path, _ := os.ReadFile(note)
	return string(path)
}

// trim removes the oldest files that are not in use, until the rest fit in keepBytes.
func (c *diskCache) trim(keepBytes int, inUse map[string]bool) (err error) {
	files := c.files()
	var total int64
	for _, f := range files {
		total += f.Size()
	}
	if total < int64(keepBytes) {
		return nil
	}
	remove := func(path string) {
		if failure := os.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	kept := map[string]bool{}
	for _, f := range slices.Backward(files) {
		// Another process may be about to give this one its name.
		unfinished := strings.HasSuffix(f.path, ".tmp") && time.Since(f.ModTime()) < compileTimeout
		if kept[f.path] = inUse[f.path] || unfinished || total < int64(keepBytes); !kept[f.path] {
			remove(filepath.Join(c.dir, f.path))
			total -= f.Size()
		}
	}
	notes, listErr := os.ReadDir(c.notes)
	for _, entry := range notes {
		note := filepath.Join(c.notes, entry.Name())
		if path, _ := os.ReadFile(note); !kept[string(path)] {
			remove(note)
		}
	}
	return errors.Join(err, listErr)
}

// PutOffTrimming keeps all that the cache has until resume is called. While a
// server starts, the sandbox cannot yet tell which files its plugins use.
func (s *Sandbox) PutOffTrimming() (resume func()) {
	set := func(putOff bool) {
		s.compiling.Lock()
		defer s.compiling.Unlock()
		s.trimLater = putOff
		s.trimCache()
	}
	set(true)
	return func() { set(false) }
}

// trimCache needs s.compiling held.
func (s *Sandbox) trimCache() {
	if s.cache == nil || s.trimLater {
		return
	}
	inUse := map[string]bool{}
	s.mu.Lock()
	for m := range s.modules {
		inUse[m.cacheFile] = true
	}
	s.mu.Unlock()
	if err := s.cache.trim(s.limits.CacheBytes, inUse); err != nil {
		s.log.Warn("cannot trim the plugin cache", "cause", err)
	}
}

// compileCached also returns the code's file in the cache, if there is one.
func (s *Sandbox) compileCached(ctx context.Context, metered []byte) (code wazero.CompiledModule, file string, err error) {
	if s.cache == nil {
		code, err = s.runtime.CompileModule(ctx, metered)
		return code, "", err
	}
	before := s.cache.files()
	if code, err = s.runtime.CompileModule(ctx, metered); isCacheFault(err) {
		s.log.Warn("emptying the plugin cache", "cause", err)
		if err := s.cache.trim(0, nil); err != nil {
			s.log.Warn("cannot empty the plugin cache", "cause", err)
		}
		before = nil
		code, err = s.runtime.CompileModule(ctx, metered)
	}
	if err != nil {
		return nil, "", err
	}
	return code, s.cache.fileOf(metered, before), nil
}
