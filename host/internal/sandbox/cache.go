package sandbox

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// meteredFile has a digest of the metered module, and then that module.
const meteredFile = "metered"

// meterSource is in each entry's name, so that what one version of the metering
// pass has let through is never run by another.
//
//go:embed meter/*.go
var meterSource embed.FS

var meterDigest = sync.OnceValue(func() []byte {
	digest := sha256.New()
	// Embedded files can always be read.
	files, _ := fs.Glob(meterSource, "meter/*")
	for _, file := range files {
		text, _ := meterSource.ReadFile(file)
		digest.Write(text)
	}
	return digest.Sum(nil)
})

func entryName(wasm []byte) string {
	digest := sha256.New()
	digest.Write(meterDigest())
	digest.Write(wasm)
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// diskCache has a folder for each module, with its metered form and what wazero made
// of that. The host runs these unchecked, so nobody else may be able to write there.
type diskCache struct{ dir string }

func openCache(parent string) (*diskCache, error) {
	// A folder of its own keeps trim away from files that are not the cache's.
	dir := filepath.Join(parent, "compiled")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return &diskCache{dir}, os.Chmod(dir, 0o700)
}

// metered returns what keepMetered was given, if that is whole. c may be nil for both.
func (c *diskCache) metered(name string) (module []byte, ok bool) {
	if c == nil {
		return nil, false
	}
	content, err := os.ReadFile(filepath.Join(c.dir, name, meteredFile))
	if err != nil || len(content) < sha256.Size {
		return nil, false
	}
	digest := sha256.Sum256(content[sha256.Size:])
	return bytes.CutPrefix(content, digest[:])
}

func (c *diskCache) keepMetered(name string, module []byte) {
	if c != nil {
		digest := sha256.Sum256(module)
		// Without the file the module is only metered again.
		_ = os.WriteFile(filepath.Join(c.dir, name, meteredFile), append(digest[:], module...), 0o600)
	}
}

// isCacheFault tells a damaged or unwritable cache from a bad module.
func isCacheFault(err error) bool {
	_, onPath := errors.AsType[*fs.PathError](err)
	_, onRename := errors.AsType[*os.LinkError](err)
	return onPath || onRename || err != nil && strings.HasPrefix(err.Error(), "compilationcache:")
}

// cacheEntry describes one module's folder.
type cacheEntry struct {
	name     string
	bytes    int64
	modified time.Time
	// unfinished says that some version of wazero has yet to leave its code there.
	unfinished bool
}

// entry ignores errors, since other processes may be changing the cache.
func (c *diskCache) entry(name string) cacheEntry {
	e, waiting := cacheEntry{name: name}, map[string]bool{}
	_ = filepath.Walk(filepath.Join(c.dir, name), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil
		}
		if info.ModTime().After(e.modified) {
			e.modified = info.ModTime()
		}
		if info.IsDir() {
			waiting[path] = true
		} else {
			e.bytes += info.Size()
		}
		if !strings.HasSuffix(path, ".tmp") {
			delete(waiting, filepath.Dir(path))
		}
		return nil
	})
	e.unfinished = len(waiting) > 0
	return e
}

func (c *diskCache) remove(name string) error { return os.RemoveAll(filepath.Join(c.dir, name)) }

// trim removes the oldest entries that are not in use, until the rest fit in keepBytes.
func (c *diskCache) trim(keepBytes int, inUse func(name string) bool) error {
	folders, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var entries []cacheEntry
	var total int64
	for _, folder := range folders {
		e := c.entry(folder.Name())
		entries, total = append(entries, e), total+e.bytes
	}
	slices.SortFunc(entries, func(a, b cacheEntry) int { return a.modified.Compare(b.modified) })
	for _, e := range entries {
		// Another process may be compiling it.
		busy := e.unfinished && time.Since(e.modified) < compileTimeout
		if total >= int64(keepBytes) && !busy && !inUse(e.name) {
			err = errors.Join(err, c.remove(e.name))
			total -= e.bytes
		}
	}
	return err
}

// PutOffTrimming keeps all that the cache has until resume is called. While a
// server starts, the sandbox cannot yet tell which files its plugins use.
func (s *Sandbox) PutOffTrimming() (resume func()) {
	s.trimLater.Store(true)
	return func() {
		s.trimLater.Store(false)
		s.trimCache()
	}
}

func (s *Sandbox) trimCache() {
	if s.cache == nil || s.trimLater.Load() {
		return
	}
	err := s.cache.trim(s.limits.CacheBytes, func(name string) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.code[name] != nil
	})
	if err != nil {
		s.log.Warn("cannot trim the plugin cache", "cause", err)
	}
}
