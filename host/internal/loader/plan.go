package loader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
)

// plan is a choice of one version from each source that can run together.
type plan struct {
	chosen map[*source]*version
	// build is nil if nothing could be linked.
	build *dispatch.Build
	// refused and waiting say why a source's latest version was not chosen.
	refused map[*source]error
	waiting map[*source][]string
}

func (p *plan) problem(s *source) error { return cmp.Or(s.broken, p.refused[s]) }

// plan takes as many of the latest versions as will go together.
func (l *Loader) plan(sources []*source) *plan {
	p := &plan{chosen: map[*source]*version{}, refused: map[*source]error{}, waiting: map[*source][]string{}}
	var changed []*source
	for _, s := range sources {
		if s.running != nil && !s.removed() {
			p.chosen[s] = s.running
		}
		if s.latest != nil && s.latest != s.running && s.goneAt.IsZero() {
			changed = append(changed, s)
		}
	}
	changed = p.refuseRivals(changed)
	p.build, _ = l.link(p, nil)
	if len(changed) > 1 {
		// Some changes only work together. If these do not, the loop finds whose fault it is.
		_ = l.try(p, latestOf(changed...))
	}
	for progress := true; progress; {
		progress = false
		for _, s := range changed {
			if p.chosen[s] != s.latest {
				p.refused[s] = l.try(p, latestOf(s))
				progress = progress || p.chosen[s] == s.latest
			}
		}
		if !progress {
			progress = l.tryFallbacks(p, sources)
		}
	}
	return p
}

// tryFallbacks brings in last good copies for the sources that have nothing,
// along with whatever waits for their types.
func (l *Loader) tryFallbacks(p *plan, sources []*source) (progress bool) {
	wanted := map[*source]*version{}
	for _, s := range sources {
		if p.chosen[s] == nil && s.fallback != nil {
			wanted[s] = s.fallback
		} else if p.chosen[s] == nil && p.waiting[s] != nil {
			wanted[s] = s.latest
		}
	}
	before := len(p.chosen)
	return len(wanted) > 0 && l.try(p, wanted) == nil && len(p.chosen) > before
}

func latestOf(sources ...*source) map[*source]*version {
	versions := map[*source]*version{}
	for _, s := range sources {
		versions[s] = s.latest
	}
	return versions
}

// refuseRivals refuses new versions that claim one name, and returns the rest.
// A file that already runs under that name keeps it.
func (p *plan) refuseRivals(changed []*source) []*source {
	claims := func(s *source, name string) bool { return s.running != nil && s.running.claim() == name }
	return slices.DeleteFunc(slices.Clone(changed), func(s *source) bool {
		name := s.latest.claim()
		for _, rival := range changed {
			if rival != s && rival.latest.claim() == name && !claims(s, name) {
				p.refused[s] = rivalry(name, s, rival)
			}
		}
		return p.refused[s] != nil
	})
}

func rivalry(name string, a, b *source) error {
	return fmt.Errorf("%s and %s both claim the name %s: remove one", min(a.name, b.name), max(a.name, b.name), name)
}

// try adds versions to the plan, except those that must wait for a type. After
// an error the plan is as it was.
func (l *Loader) try(p *plan, versions map[*source]*version) error {
	build, err := l.link(p, versions)
	if err != nil {
		return err
	}
	p.build = build
	for s, v := range versions {
		maps.DeleteFunc(p.chosen, func(other *source, old *version) bool { return renamed(other, old, v) })
		p.chosen[s] = v
		if v == s.latest {
			delete(p.waiting, s)
			delete(p.refused, s)
		}
	}
	return nil
}

// renamed reports whether v takes over from a file that has just gone. Such a
// pair is one reload, with no gap between them.
func renamed(s *source, old, v *version) bool { return !s.goneAt.IsZero() && old.claim() == v.claim() }

// link links the plan with versions laid over it, from which it first deletes
// those that must wait.
func (l *Loader) link(p *plan, versions map[*source]*version) (*dispatch.Build, error) {
	for {
		plugins, schemas, err := l.combine(p.chosen, versions)
		if err != nil {
			return nil, err
		}
		types, err := cmp.Or(l.recalled, l.Engine.Build().Types).With(schemas...)
		if err != nil {
			return nil, err
		}
		before := len(versions)
		maps.DeleteFunc(versions, func(s *source, v *version) bool {
			if v.plugin == nil {
				return false
			}
			missing := v.plugin.Missing(types)
			if missing != nil && v == s.latest {
				p.waiting[s] = missing
			}
			return missing != nil
		})
		if len(versions) == before {
			return l.Engine.Link(types, plugins, l.Order)
		}
	}
}

func (l *Loader) combine(chosen, over map[*source]*version) (plugins []*dispatch.Plugin, schemas []*registry.Schema, err error) {
	claimed := map[string]*source{}
	for _, s := range l.sorted() {
		v := cmp.Or(over[s], chosen[s])
		if v == nil || slices.ContainsFunc(slices.Collect(maps.Values(over)), func(newer *version) bool { return renamed(s, v, newer) }) {
			continue
		}
		if rival := claimed[v.claim()]; rival != nil {
			return nil, nil, rivalry(v.claim(), s, rival)
		}
		claimed[v.claim()] = s
		if v.plugin != nil {
			plugins = append(plugins, v.plugin)
		}
		if v.schema != nil {
			schemas = append(schemas, v.schema)
		}
	}
	return plugins, schemas, nil
}
