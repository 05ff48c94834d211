package loader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/registry"
)

// candidate is an edition that has been compiled, and does not run yet.
type candidate struct {
	edition
	*version
}

// try compiles, links and starts a proposal without switching to it.
func (f *fleet) try(next *proposal) (*registry.Registry, error) {
	l := f.runner
	l.busy.Lock()
	defer l.busy.Unlock()
	_, p, err := f.stage(next)
	if err == nil {
		err = l.Engine.Try(p.build)
	}
	if err != nil {
		return nil, err
	}
	return p.build.Types, nil
}

// catchUp switches to the cluster's set, and clears up after a rollout that came to nothing.
func (f *fleet) catchUp() error {
	latest, err := f.readSet()
	if err != nil {
		return err
	}
	if latest.Leader == f.Node.Self().Node && f.leading.TryLock() {
		f.endTurn(&turn{set: latest})
		f.leading.Unlock()
	}
	err = f.switchTo(latest)
	if l := f.runner; err == nil && latest.Leader == 0 && l.busy.TryLock() {
		f.forgetCompiled()
		l.busy.Unlock()
	}
	return err
}

func (f *fleet) forgetCompiled() {
	for _, c := range f.compiled {
		c.close()
	}
	clear(f.compiled)
}

// switchTo runs a set that has been committed, unless it or a later one runs already.
func (f *fleet) switchTo(next *set) error {
	l := f.runner
	l.busy.Lock()
	defer l.busy.Unlock()
	if now := f.running.Load(); now != nil && now.Generation >= next.Generation {
		return nil
	}
	// Others have judged it, and this node may have missed the versions in between.
	staged, p, err := f.stage(&proposal{set: *next, RanBefore: true})
	var pause time.Duration
	if err == nil {
		if f.Node.Installing(next.Generation); staged.changedBy(p) {
			pause, err = l.Engine.Install(p.build)
		}
	}
	if err != nil {
		f.Node.Lag()
		why := err.Error()
		if said := f.lag.Swap(&why); f.running.Load() != nil && f.life.Err() == nil && (said == nil || *said != why) {
			l.Log.Error("this node cannot switch to the cluster's plugins, and takes no new rooms while it keeps trying", "generation", next.Generation, "error", err)
		}
		return err
	}
	f.Node.Installed(next.Generation)
	maps.DeleteFunc(f.compiled, func(name string, c candidate) bool { return p.chosen[staged.sources[name]] == c.version })
	l.sources = staged.sources
	if err := f.keepCopies(p); err != nil {
		l.Log.Warn("no copy of the cluster's plugins could be kept", "error", err)
	}
	l.settle(p, pause)
	f.running.Store(next)
	f.lag.Store(nil)
	return nil
}

// stage plans a proposal on a copy of the sources, and fails unless all of it would run.
func (f *fleet) stage(next *proposal) (*Loader, *plan, error) {
	if f.life.Err() != nil {
		return nil, nil, cluster.ErrStopped
	}
	l, running := f.runner, cmp.Or(f.running.Load(), &set{})
	staged := &Loader{Config: l.Config, sources: map[string]*source{}}
	for name, s := range l.sources {
		twin := *s
		if _, stays := next.Files[name]; !stays && !s.native {
			twin.goneAt = time.Now().Add(-removalGrace)
		}
		staged.sources[name] = &twin
	}
	for _, name := range slices.Sorted(maps.Keys(next.Files)) {
		wanted := next.Files[name].edition
		if now, runs := running.Files[name]; runs && now.same(wanted) {
			continue
		}
		s := cmp.Or(staged.sources[name], &source{name: name})
		v, err := f.compile(next, name)
		if err == nil {
			err = checkCase(name, maps.Keys(next.Files))
		}
		if err == nil && name == next.Uploaded {
			err = s.checkClaim(v)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		if staged.sources[name], s.latest = s, v; next.RanBefore && s.running != nil {
			staged.recalled = cmp.Or(recall(cmp.Or(staged.recalled, l.Engine.Build().Types), v.schema, s.running.schema), staged.recalled)
		}
	}
	p := staged.plan(staged.sorted())
	return staged, p, staged.shortfall(p)
}

// shortfall says what a plan leaves out. That includes a plugin whose types are
// going: it could run on here, but no new node could start it.
func (l *Loader) shortfall(p *plan) error {
	if p.build == nil {
		if _, err := l.link(p, nil); err != nil {
			return err
		}
	}
	var errs []error
	for _, s := range l.sorted() {
		missing := p.waiting[s]
		if v := p.chosen[s]; v == s.latest && v != nil && v.plugin != nil {
			missing = v.plugin.Missing(p.build.Types)
		}
		if problem := p.problem(s); problem != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, problem))
		} else if missing != nil && !s.native {
			errs = append(errs, fmt.Errorf("%s needs %s, which nothing would declare", s.name, strings.Join(missing, ", ")))
		}
	}
	return errors.Join(errs...)
}

func (f *fleet) compile(next *proposal, name string) (*version, error) {
	wanted, old := next.Files[name].edition, f.compiled[name]
	if old.version != nil && old.edition == wanted {
		return old.version, nil
	}
	get := func(digest string) ([]byte, error) {
		if content := next.contents[digest]; content != nil {
			return content, nil
		}
		return f.fetch(digest)
	}
	code, err := get(wanted.Code)
	settings, settingsErr := get(wanted.Settings)
	if err := cmp.Or(err, settingsErr); err != nil {
		return nil, passing{err}
	}
	if len(code) > f.runner.MaxFileBytes {
		return nil, tooLarge(f.runner.MaxFileBytes)
	}
	v, err := f.runner.compile(filepath.Join(wanted.Folder, name), &files{code, settings})
	if err == nil {
		old.close()
		f.compiled[name] = candidate{wanted, v}
	}
	return v, err
}

// keepCopies writes the files that a plan brings in, and removes all that do not run.
func (f *fleet) keepCopies(p *plan) error {
	if f.CopyDir == "" {
		return nil
	}
	var errs []error
	kept := map[string]bool{}
	for s, v := range p.chosen {
		// The name is from another machine.
		name := filepath.Base(s.name)
		if kept[name], kept[SettingsPath(name)] = true, true; v.files != nil {
			path := filepath.Join(f.CopyDir, name)
			if errs = append(errs, datadir.Write(path, v.files.code)); !isSchema(name) {
				errs = append(errs, datadir.Write(SettingsPath(path), v.files.settings))
			}
		}
	}
	// There is no folder until there is a file.
	entries, _ := os.ReadDir(f.CopyDir)
	for _, entry := range entries {
		if !kept[entry.Name()] {
			errs = append(errs, os.Remove(filepath.Join(f.CopyDir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
