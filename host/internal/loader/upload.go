package loader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/registry"
)

// ErrRefused is in the error for an upload or a rollback that has changed nothing.
var ErrRefused = errors.New("nothing was changed")

var uploadName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)

// CheckFileName checks the name of an upload.
func CheckFileName(name string) error {
	if !uploadName.MatchString(name) || !isSource(name) || !filepath.IsLocal(name) {
		return fmt.Errorf("the file name %.120q must end in .wasm or .xml, begin with a letter or a digit, and be up to 100 letters, digits, '-', '_' and '.'", name)
	}
	return nil
}

// Upload runs code as the named file, with the settings that are in the folder,
// and only then writes it there. It may be called from any goroutine.
func (l *Loader) Upload(name string, code []byte) error {
	if err := CheckFileName(name); err != nil {
		return err
	}
	if l.fleet != nil {
		return l.fleet.upload(name, code)
	}
	return l.put(name, false, func() (content *files, err error) {
		if err := checkCase(name, maps.Keys(l.sources)); err != nil {
			return nil, err
		}
		if content = (&files{code: code}); !isSchema(name) {
			content.settings, err = ReadSettings(filepath.Join(l.Dir, name))
		}
		return content, err
	})
}

// checkCase refuses a name that some file systems would take for another.
func checkCase(name string, others iter.Seq[string]) error {
	for other := range others {
		if other != name && strings.EqualFold(other, name) {
			return fmt.Errorf("the folder has %s already: use that name", other)
		}
	}
	return nil
}

var errNoEarlier = errors.New("no earlier version of it is kept")

// RollBack is Upload of the version that ran before, with its settings. If the
// file does not run as it stands, that is the version that still runs.
func (l *Loader) RollBack(name string) error {
	if l.fleet != nil {
		return l.fleet.rollBack(name)
	}
	return l.put(name, true, func() (*files, error) {
		earlier := l.earlier(l.sources[name])
		if earlier == "" {
			return nil, errNoEarlier
		}
		return l.readCopy(earlier)
	})
}

// earlier names the copy that a rollback would bring back, if there is one.
func (l *Loader) earlier(s *source) string {
	if s == nil || s.native || s.running == nil || l.LastGoodDir == "" {
		return ""
	}
	name := s.name
	if s.latest == s.running {
		name += previousSuffix
	}
	if _, err := os.Stat(filepath.Join(l.LastGoodDir, name)); err != nil {
		return ""
	}
	return name
}

// put calls get once the sources are as the folder has them.
func (l *Loader) put(name string, ranBefore bool, get func() (*files, error)) error {
	if l.Dir == "" {
		return fmt.Errorf("%w: the server has no plugins folder", ErrRefused)
	}
	l.busy.Lock()
	defer l.busy.Unlock()
	changed, err := l.scan(nil)
	if changed {
		l.reconcile()
	}
	var content *files
	if err == nil {
		content, err = get()
	}
	var drafts []draft
	if err == nil {
		// A folder that cannot be written must be found out before anything runs.
		drafts, err = l.writeDrafts(name, content)
	}
	defer func() {
		for _, d := range drafts {
			_ = os.Remove(d.from)
		}
	}()
	if err == nil {
		err = l.run(name, content, ranBefore)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrRefused, name, err)
	}
	for _, d := range drafts {
		if err := d.publish(); err != nil {
			return fmt.Errorf("%s ran, but could not be saved, so the folder's version will be back: %w", name, err)
		}
	}
	return nil
}

// run makes content the running version of a source, or leaves all as it was.
func (l *Loader) run(name string, content *files, ranBefore bool) (err error) {
	v, err := l.compile(filepath.Join(l.Dir, name), content)
	if err != nil {
		return err
	}
	s := cmp.Or(l.sources[name], &source{name: name})
	if err := s.checkClaim(v); err != nil {
		v.close()
		return err
	}
	if ranBefore {
		l.recalled = recall(l.Engine.Build().Types, v.schema, s.running.schema)
		defer func() { l.recalled = nil }()
	}
	was, known := *s, l.sources[name] != nil
	l.sources[name], s.latest, s.broken, s.goneAt = s, v, nil, time.Time{}
	p := l.plan(l.sorted())
	planned := p.chosen[s] == v
	if planned {
		for !l.install(p) {
			p = l.plan(l.sorted())
		}
	}
	if s.running == v {
		if was.latest != was.running {
			was.latest.close()
		}
		// With no stats the next scan reads the files, and finds them to have this hash.
		s.hash, s.stats = content.hash(), [2]fs.FileInfo{}
		return nil
	}
	if err = p.problem(s); err == nil {
		err = fmt.Errorf("it needs %s, which nothing has declared yet: upload that first", strings.Join(p.waiting[s], ", "))
	}
	v.close()
	if s.latest, s.broken, s.goneAt = was.latest, was.broken, was.goneAt; !known {
		delete(l.sources, name)
	}
	if planned {
		l.reconcile()
	}
	return err
}

// checkClaim keeps an upload under the wrong name from unloading another plugin.
func (s *source) checkClaim(v *version) error {
	if s.running != nil && s.running.claim() != v.claim() {
		return fmt.Errorf("it holds %s, and the file of that name runs %s: give it another name", v.claim(), s.running.claim())
	}
	return nil
}

// recall returns types that know of a schema's earlier version, since a restart
// forgets those that are not persistent. If the running one cannot have grown
// from it, recall returns nil and the usual rules decide.
func recall(types *registry.Registry, earlier, running *registry.Schema) *registry.Registry {
	if earlier == nil || running == nil {
		return nil
	}
	history, err := registry.New().With(earlier)
	if err == nil {
		history, err = history.With(running)
	}
	if err == nil {
		types, err = types.Remembering(history, running.Name)
	}
	if err != nil {
		return nil
	}
	return types
}

// draft is a file that waits, under a name that scans pass over, to replace
// another. With no from, the other is to go.
type draft struct{ from, to string }

func (d draft) publish() error {
	if d.from == "" {
		return os.Remove(d.to)
	}
	return os.Rename(d.from, d.to)
}

func (l *Loader) writeDrafts(name string, content *files) (drafts []draft, err error) {
	// mode is for a file that is not there yet.
	write := func(path string, text []byte, mode fs.FileMode) error {
		d := draft{filepath.Join(l.Dir, ".draft-"+filepath.Base(path)), path}
		if stat, err := os.Stat(path); err == nil {
			mode = stat.Mode().Perm()
		}
		if err := datadir.Write(d.from, text); err != nil {
			return fmt.Errorf("the plugins folder cannot be written: %w", err)
		}
		drafts = append(drafts, d)
		return os.Chmod(d.from, mode)
	}
	path := filepath.Join(l.Dir, name)
	if err := write(path, content.code, 0o644); err != nil || isSchema(name) {
		return drafts, err
	}
	switch settings, unreadable := ReadSettings(path); {
	case unreadable == nil && bytes.Equal(settings, content.settings):
	case len(content.settings) == 0:
		drafts = append(drafts, draft{to: SettingsPath(path)})
	default:
		// Settings may hold a secret, as a webhook's do.
		err = write(SettingsPath(path), content.settings, 0o600)
	}
	return drafts, err
}
