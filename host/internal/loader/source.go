package loader

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// removalGrace is how long a file must stay away to count as removed. Many
	// tools replace a file by removing it first.
	removalGrace = 1500 * time.Millisecond
	// coarsestClock is the step of the slowest file system's timestamps. A file
	// can change within it and keep its time.
	coarsestClock = 2 * time.Second
)

// source is one file of the folder, or a native plugin.
type source struct {
	name   string
	native bool

	stat   fs.FileInfo
	readAt time.Time
	hash   [sha256.Size]byte
	// goneAt is when the file was first missed.
	goneAt time.Time

	// latest is what the file holds now, unless broken says why that is unusable.
	latest *version
	broken error
	// running is what the engine has, and fallback a last good copy to try.
	running, fallback *version
	// said is the last status logged, so that it is not repeated.
	said string
}

// version is one content of a file: a plugin, or a schema alone.
type version struct {
	plugin *dispatch.Plugin
	schema *registry.Schema
	module *sandbox.Module
	// content is held until it has been saved as the last good copy.
	content []byte
}

// claim is the name that no two files may share.
func (v *version) claim() string {
	if v.plugin != nil {
		return v.plugin.Name
	}
	return v.schema.Name
}

func (v *version) close() {
	if v != nil && v.module != nil {
		v.module.Close()
	}
}

func isSource(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return !strings.HasPrefix(name, ".") && (extension == ".wasm" || extension == ".xml")
}

// scan compares the folder with what was there before. Files named in hinted
// are read whatever their timestamps say.
func (l *Loader) scan(hinted map[string]bool) (changed bool, err error) {
	entries, err := os.ReadDir(l.Dir)
	if err != nil {
		return false, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		name := entry.Name()
		if !isSource(name) {
			continue
		}
		// Stat follows links, so a swap of what they point to is seen too.
		stat, err := os.Stat(filepath.Join(l.Dir, name))
		if err == nil && stat.IsDir() {
			continue
		}
		if l.sources[name] == nil {
			l.sources[name] = &source{name: name}
		}
		s := l.sources[name]
		present[name], changed, s.goneAt = true, changed || !s.goneAt.IsZero(), time.Time{}
		if err != nil || hinted[name] || !s.unchanged(stat) {
			changed = l.read(s, stat) || changed
		}
	}
	for name, s := range l.sources {
		if !s.native && !present[name] {
			if s.goneAt.IsZero() {
				s.goneAt = time.Now()
			}
			changed = true
		}
	}
	return changed, nil
}

func (s *source) unchanged(stat fs.FileInfo) bool {
	return s.stat != nil && os.SameFile(s.stat, stat) && s.stat.Size() == stat.Size() &&
		s.stat.ModTime().Equal(stat.ModTime()) && s.readAt.Sub(stat.ModTime()).Abs() > coarsestClock
}

// removed reports whether the file has been away for good.
func (s *source) removed() bool { return !s.goneAt.IsZero() && time.Since(s.goneAt) >= removalGrace }

// read brings s.latest up to date and reports whether the content has changed.
func (l *Loader) read(s *source, stat fs.FileInfo) bool {
	path := filepath.Join(l.Dir, s.name)
	s.stat, s.readAt = stat, time.Now()
	content, err := ReadFile(path, l.MaxFileBytes)
	hash := sha256.Sum256(content)
	if err != nil {
		s.stat, hash = nil, sha256.Sum256([]byte(err.Error()))
	}
	if hash == s.hash {
		return false
	}
	if s.latest != s.running {
		s.latest.close()
	}
	s.hash, s.latest, s.broken = hash, nil, err
	if err == nil {
		s.latest, s.broken = l.compile(path, content)
	}
	return true
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(path string, limit int) ([]byte, error) {
	// Opening a pipe would wait for ever.
	if stat, err := os.Stat(path); err != nil {
		return nil, err
	} else if !stat.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("the file is over %d bytes: shrink it, or raise limits.module_mib", limit)
	}
	return content, err
}

func (l *Loader) compile(path string, content []byte) (*version, error) {
	if strings.EqualFold(filepath.Ext(path), ".xml") {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		schema, err := registry.ParseNamed(path, filepath.Base(filepath.Dir(absolute)), content)
		if err != nil {
			return nil, err
		}
		return &version{schema: schema, content: content}, nil
	}
	module, err := l.Sandbox.Compile(content)
	if err != nil {
		return nil, err
	}
	plugin, err := dispatch.NewPlugin(path, module)
	if err != nil {
		module.Close()
		return nil, err
	}
	return &version{plugin: plugin, schema: plugin.Schema, module: module, content: content}, nil
}

// lastGood returns the copy of a file that last ran, or nil.
func (l *Loader) lastGood(s *source) *version {
	if l.LastGoodDir == "" || s.native {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(l.LastGoodDir, s.name))
	if err != nil || sha256.Sum256(content) == s.hash {
		return nil
	}
	v, err := l.compile(filepath.Join(l.Dir, s.name), content)
	if err != nil {
		l.Log.Warn("the last good copy is unusable", "file", s.name, "error", err)
	}
	return v
}

func (l *Loader) saveLastGood(s *source) {
	if content := s.running.content; content != nil && l.LastGoodDir != "" {
		if err := datadir.Write(filepath.Join(l.LastGoodDir, s.name), content); err != nil {
			l.Log.Warn("no last good copy could be kept", "file", s.name, "error", err)
		}
	}
	s.running.content = nil
}

// forgetLastGood drops the copies of files that the operator has removed.
func (l *Loader) forgetLastGood() {
	entries, _ := os.ReadDir(l.LastGoodDir)
	for _, entry := range entries {
		if l.sources[entry.Name()] == nil && os.Remove(filepath.Join(l.LastGoodDir, entry.Name())) == nil {
			l.Log.Info("removed from the plugins folder", "file", entry.Name())
		}
	}
}
