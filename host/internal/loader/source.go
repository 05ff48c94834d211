package loader

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

const (
	// removalGrace is how long a file must stay away to count as removed. Many
	// tools replace a file by removing it first.
	removalGrace = 1500 * time.Millisecond
	// coarsestClock is the step of the slowest file system's timestamps. A file
	// can change within it and keep its time.
	coarsestClock = 2 * time.Second
	// maxReaders bounds the files being loaded at once, and so the memory that this takes.
	maxReaders = 8
)

// source is one file of the folder, or a native plugin.
type source struct {
	name   string
	native bool

	// stats describes the file and its settings, either of which may be nil.
	stats  [2]fs.FileInfo
	readAt time.Time
	hash   [sha256.Size]byte
	// goneAt is when the file was first missed, and settingsGoneAt its settings.
	goneAt, settingsGoneAt time.Time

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
	// files is held until it has been saved as the last good copy.
	files *files
}

// files is the content of a source and of its settings, which change as a pair.
type files struct{ code, settings []byte }

func (f *files) hash() [sha256.Size]byte {
	code, settings := sha256.Sum256(f.code), sha256.Sum256(f.settings)
	return sha256.Sum256(append(code[:], settings[:]...))
}

func (l *Loader) readFiles(path string) (f *files, err error) {
	f = new(files)
	if f.code, err = ReadFile(path, l.MaxFileBytes); err == nil && !isSchema(path) {
		f.settings, err = ReadSettings(path)
	}
	return f, err
}

func isSchema(path string) bool { return strings.EqualFold(filepath.Ext(path), ".xml") }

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
	due := map[*source][2]fs.FileInfo{}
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
		// A plugin need have no settings.
		settings, _ := os.Stat(filepath.Join(l.Dir, SettingsPath(name)))
		if settings == nil && s.stats[1] != nil && !s.settingsGone() {
			continue
		}
		s.settingsGoneAt = time.Time{}
		if err != nil || hinted[name] || hinted[SettingsPath(name)] || !s.unchanged(0, stat) || !s.unchanged(1, settings) {
			due[s] = [...]fs.FileInfo{stat, settings}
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
	return l.readAll(due) || changed, nil
}

// readAll reads sources side by side, since even a plugin whose code is in the
// cache has to be metered and validated.
func (l *Loader) readAll(due map[*source][2]fs.FileInfo) bool {
	var changed atomic.Bool
	var reading sync.WaitGroup
	turns := make(chan struct{}, min(runtime.GOMAXPROCS(0), maxReaders))
	for s, stats := range due {
		turns <- struct{}{}
		reading.Go(func() {
			if l.read(s, stats) {
				changed.Store(true)
			}
			<-turns
		})
	}
	reading.Wait()
	return changed.Load()
}

func (s *source) unchanged(which int, stat fs.FileInfo) bool {
	old := s.stats[which]
	if old == nil || stat == nil {
		return which == 1 && old == stat
	}
	return os.SameFile(old, stat) && old.Size() == stat.Size() &&
		old.ModTime().Equal(stat.ModTime()) && s.readAt.Sub(stat.ModTime()).Abs() > coarsestClock
}

// settingsGone gives an editor that removes a file before writing it the same
// grace as the plugin's own file has.
func (s *source) settingsGone() bool {
	if s.settingsGoneAt.IsZero() {
		s.settingsGoneAt = time.Now()
	}
	return time.Since(s.settingsGoneAt) >= removalGrace
}

// removed reports whether the file has been away for good.
func (s *source) removed() bool { return !s.goneAt.IsZero() && time.Since(s.goneAt) >= removalGrace }

// read brings s.latest up to date and reports whether the content has changed.
func (l *Loader) read(s *source, stats [2]fs.FileInfo) bool {
	path := filepath.Join(l.Dir, s.name)
	s.stats, s.readAt = stats, time.Now()
	content, err := l.readFiles(path)
	hash := content.hash()
	if err != nil {
		s.stats[0], hash = nil, sha256.Sum256([]byte(err.Error()))
	}
	if hash == s.hash {
		return false
	}
	if s.latest != s.running {
		s.latest.close()
	}
	s.hash, s.latest, s.broken = hash, nil, err
	if err == nil && l.readsOnly {
		s.latest = &version{files: content}
	} else if err == nil {
		s.latest, s.broken = l.compile(path, content)
	}
	return true
}

// ReadFile reads a plugin or a schema of at most limit bytes.
func ReadFile(path string, limit int) ([]byte, error) {
	content, err := readRegular(path, limit)
	if errors.Is(err, userfile.ErrTooLarge) {
		return nil, tooLarge(limit)
	}
	return content, err
}

// readRegular refuses a pipe, which it would wait on for ever.
func readRegular(path string, limit int) ([]byte, error) {
	if stat, err := os.Stat(path); err == nil && !stat.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return userfile.Read(path, limit)
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: shrink it or, for a plugin, raise limits.module_mib", userfile.TooLarge(limit))
}

func (l *Loader) compile(path string, content *files) (*version, error) {
	if isSchema(path) {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		schema, err := registry.ParseNamed(path, filepath.Base(filepath.Dir(absolute)), content.code)
		if err != nil {
			return nil, err
		}
		return &version{schema: schema, files: content}, nil
	}
	module, err := l.Sandbox.Compile(content.code)
	if err != nil {
		return nil, err
	}
	plugin, err := Prepare(path, module, content.settings)
	if err != nil {
		module.Close()
		return nil, err
	}
	plugin.Code, plugin.Settings = content.code, content.settings
	return &version{plugin: plugin, schema: plugin.Schema, module: module, files: content}, nil
}
