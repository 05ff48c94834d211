package loader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// retryEvery is the pause before what failed for want of the store or a node is tried again.
const retryEvery = 5 * time.Second

// proposals follows a node's own folder. What it held at the start may be stale, so
// only what changes in it afterwards is rolled out.
type proposals struct {
	// reader is nil if the node has no folder, and name is the folder's.
	reader *Loader
	name   string
	// seen is each file as it was last read, and wishes the changes that are yet to be rolled out.
	seen   map[string]edition
	wishes map[string]wish
	// shown is what describe tells, from any goroutine.
	shown atomic.Pointer[map[string]folderFile]
}

// wish says which part of a file has changed. The other part stays the cluster's.
type wish struct {
	code, settings bool
	// removed is the digest of the code of a file that has gone.
	removed string

	// refusal is why it failed, when the set was at generation and had over for the file.
	refusal    error
	generation uint64
	over       edition
	refusedAt  time.Time
}

type folderFile struct {
	edition
	present bool
	problem error
}

func (o *proposals) open(config Config) error {
	o.seen, o.wishes, o.name = map[string]edition{}, map[string]wish{}, "plugins"
	if config.Dir != "" {
		o.reader = &Loader{Config: config, sources: map[string]*source{}, readsOnly: true}
		absolute, err := filepath.Abs(config.Dir)
		if err == nil {
			_, err = o.reader.scan(nil)
		}
		if err != nil {
			return fmt.Errorf("the plugins folder: %w", err)
		}
		o.name = filepath.Base(absolute)
		o.compare()
		clear(o.wishes)
	}
	o.publish()
	return nil
}

func (o *proposals) sources() map[string]*source {
	if o.reader == nil {
		return nil
	}
	return o.reader.sources
}

func (o *proposals) scan(hinted map[string]bool) {
	if o.reader == nil {
		return
	}
	if changed, _ := o.reader.rescan(hinted); changed {
		o.compare()
		o.publish()
	}
}

// compare turns what has changed in the sources into wishes.
func (o *proposals) compare() {
	for name, s := range o.sources() {
		was, known := o.seen[name]
		if s.removed() {
			delete(o.reader.sources, name)
			delete(o.seen, name)
			o.wishes[name] = wish{removed: cmp.Or(was.Code, "unread")}
			continue
		}
		if s.latest == nil {
			continue
		}
		now := edition{Code: digest(s.latest.files.code), Settings: digest(s.latest.files.settings)}
		if old := o.wishes[name]; !known || !now.same(was) {
			o.seen[name] = now
			o.wishes[name] = wish{code: old.code || !known || now.Code != was.Code, settings: old.settings || now.Settings != was.Settings}
		}
	}
}

// offer adds a wish to a proposal.
func (o *proposals) offer(next *proposal, name string, w wish) error {
	held, known := next.Files[name]
	if w.removed != "" {
		// Clearing away a stale copy is no wish to unload the plugin.
		if held.Code == w.removed {
			delete(next.Files, name)
		} else if known {
			o.reader.Log.Warn("the cluster runs another version than the one that was removed, and goes on; thwonk plugins remove unloads it", "file", name)
		}
		return nil
	}
	s := o.sources()[name]
	if s == nil || !s.goneAt.IsZero() {
		return errors.New("this node's plugins folder does not have it")
	} else if s.broken != nil {
		return s.broken
	}
	if w.code || !known {
		held.Code, held.Folder = next.add(s.latest.files.code), o.name
	}
	if w.settings || !known {
		held.Settings = next.add(s.latest.files.settings)
	}
	next.put(name, held.edition)
	return nil
}

// seed gives the whole folder to a cluster that has never had a plugin.
func (f *fleet) seed(t *turn) error {
	if t.Generation > 0 || len(f.folder.sources()) == 0 {
		return nil
	}
	whole := map[string]wish{}
	for name := range f.folder.sources() {
		whole[name] = wish{code: true, settings: true}
	}
	if err := f.grant(t, whole); err != nil {
		return fmt.Errorf("the cluster has no plugins yet, and cannot take those of this node's folder: %w", err)
	}
	return nil
}

func (f *fleet) grant(t *turn, wishes map[string]wish) error {
	next := t.propose()
	for name, w := range wishes {
		if err := f.folder.offer(next, name, w); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrRefused, name, err)
		}
	}
	return f.rollOut(t, next)
}

// due returns the wishes that are new, or might fare better than last time. It
// drops those that a later change of the file, on any node, has overtaken.
func (o *proposals) due(latest *set) map[string]wish {
	maps.DeleteFunc(o.wishes, func(name string, w wish) bool { return w.refusal != nil && !w.over.same(latest.Files[name].edition) })
	due := maps.Clone(o.wishes)
	maps.DeleteFunc(due, func(_ string, w wish) bool {
		return w.refusal != nil && w.generation == latest.Generation && (!mayPass(w.refusal) || time.Since(w.refusedAt) < retryEvery)
	})
	return due
}

func (f *fleet) refresh(hinted map[string]bool) {
	f.leading.Lock()
	defer f.leading.Unlock()
	o := &f.folder
	defer o.publish()
	// Before it is admitted, a node could not hear the others' answers.
	if o.scan(hinted); !f.Node.Self().Ready || len(o.due(f.running.Load())) == 0 {
		return
	}
	err := f.withTurn(func(t *turn) error {
		// The wait may have been long.
		o.scan(nil)
		due := o.due(t.set)
		// Some changes only work together, even with those that have failed so far.
		if len(due) > 0 && len(o.wishes) > 1 && f.grant(t, o.wishes) == nil {
			clear(o.wishes)
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(due)) {
			before := t.set
			// A change that is committed has been granted, even if a node lags.
			if err := f.grant(t, map[string]wish{name: due[name]}); err == nil || t.Generation > before.Generation {
				delete(o.wishes, name)
			} else {
				f.refuse(name, t.set, err)
			}
		}
		return nil
	})
	if err != nil {
		for name := range o.due(f.running.Load()) {
			f.refuse(name, f.running.Load(), err)
		}
	}
}

func (f *fleet) refuse(name string, latest *set, err error) {
	w := f.folder.wishes[name]
	if f.life.Err() == nil && (w.refusal == nil || w.refusal.Error() != err.Error()) {
		f.runner.Log.Error("a change in the plugins folder was not rolled out", "file", name, "error", err)
	}
	w.refusal, w.generation, w.over, w.refusedAt = err, latest.Generation, latest.Files[name].edition, time.Now()
	f.folder.wishes[name] = w
}

func (o *proposals) publish() {
	shown := map[string]folderFile{}
	for name, w := range o.wishes {
		shown[name] = folderFile{problem: w.refusal}
	}
	for name, s := range o.sources() {
		shown[name] = folderFile{o.seen[name], true, cmp.Or(s.broken, shown[name].problem)}
	}
	o.shown.Store(&shown)
}

// describe adds to statuses how the folder differs from the set that runs.
func (o *proposals) describe(statuses []Status, running *set) []Status {
	for name, file := range *o.shown.Load() {
		i := slices.IndexFunc(statuses, func(s Status) bool { return s.File == name })
		if i < 0 && !file.present {
			continue
		} else if i < 0 {
			i, statuses = len(statuses), append(statuses, Status{File: name, State: "unused"})
		}
		status, adopt := &statuses[i], "; thwonk plugins adopt "+name+" on this node rolls that out"
		switch held, runs := running.Files[name]; {
		case file.problem != nil && runs:
			status.State, status.Problem = "stale", file.problem.Error()
		case file.problem != nil:
			status.State, status.Problem = "refused", file.problem.Error()
		case !file.present:
		case !runs:
			status.Difference = "this node's folder has a file that the cluster does not run" + adopt
		case held.Code != file.Code:
			status.Difference = "this node's folder has another version than the cluster runs" + adopt
		case held.Settings != file.Settings:
			status.Difference = "this node's folder has it with other settings than the cluster's" + adopt
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.File, b.File) })
	return statuses
}
