package registry

import (
	"maps"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/internal/spelling"
)

// Registry is an immutable snapshot of the live schemas, together with the
// memory of every version that it or its ancestors accepted.
type Registry struct {
	live []*Schema
	// entries has the ID of every name that any accepted type has had.
	entries   map[abi.TypeID]entry
	histories map[string]history
}

type entry struct {
	// name is the one that hashes to this entry.
	name string
	// live is nil if the type is retired or its schema is not live.
	live, widest *Type
}

// history is what is remembered of one schema.
type history struct {
	latest   *Schema
	accepted []digest
}

// New returns a registry that holds System alone.
func New() *Registry {
	r := &Registry{live: []*Schema{System()}, entries: map[abi.TypeID]entry{}, histories: map[string]history{}}
	if err := r.accept(System()); err != nil {
		panic(err)
	}
	r.setLive(System(), true)
	return r
}

// With returns the snapshot in which exactly these schemas and System are live.
//
// Each must be Compatible with the latest version of that name, live or not,
// or be a return to a version accepted before. No type may grow differently
// from how it once grew, and no two names may share an ID.
func (r *Registry) With(schemas ...*Schema) (*Registry, error) {
	live := map[string]*Schema{systemName: System()}
	for _, s := range schemas {
		switch other := live[s.Name]; {
		case s == System():
		case other == System():
			return nil, errorAt(s.File, 1, "%w", CheckName(s.Name))
		case other != nil:
			return nil, errorAt(s.File, 1, "the schema %s is also declared by %s; rename or remove one of them", s.Name, other.File)
		}
		live[s.Name] = s
	}
	next := &Registry{entries: maps.Clone(r.entries), histories: maps.Clone(r.histories)}
	next.live = slices.SortedFunc(maps.Values(live), func(a, b *Schema) int { return strings.Compare(a.Name, b.Name) })
	for _, s := range r.live {
		if live[s.Name] == s {
			delete(live, s.Name)
		} else {
			next.setLive(s, false)
		}
	}
	for _, s := range schemas {
		if _, changed := live[s.Name]; changed {
			if err := next.accept(s); err != nil {
				return nil, err
			}
			next.setLive(s, true)
		}
	}
	return next, nil
}

// accept makes s the latest version of its schema, if the rules allow.
func (r *Registry) accept(s *Schema) error {
	h := r.histories[s.Name]
	if !slices.Contains(h.accepted, s.digest) {
		if h.latest != nil {
			if err := Compatible(h.latest, s); err != nil {
				return err
			}
		}
		c := &comparison{rule: covers}
		for _, t := range s.allTypes() {
			if err := r.widen(c, t); err != nil {
				return err
			}
		}
		h.accepted = append(slices.Clip(h.accepted), s.digest)
	}
	h.latest = s
	r.histories[s.Name] = h
	return nil
}

// widen claims t's names and makes t the widest version, unless that covers it already.
func (r *Registry) widen(c *comparison, t *Type) error {
	for _, name := range t.names() {
		switch other := r.entries[abi.IDOf(name)]; {
		case other.widest == nil:
		case other.name != name:
			return errorAt(t.Schema.File, t.Line, "%s has the same ID as %s (%s:%d); choose another name for the newer one",
				name, other.name, other.widest.Schema.File, other.widest.Line)
		case other.widest.ID != t.ID:
			return errorAt(t.Schema.File, t.Line, "in a version accepted before, %s named another type, first called %s; choose another name",
				name, other.widest.names()[0])
		}
	}
	if widest := r.entries[t.ID].widest; widest != nil {
		if c.types(t, widest) == nil {
			return nil
		}
		if problem := c.types(widest, t); problem != nil {
			return errorAt(t.Schema.File, problem.line, "%s: compared with a version accepted before, %s; %s", problem.path, problem.what, problem.cure)
		}
	}
	r.setWidest(t)
	return nil
}

func (r *Registry) setWidest(t *Type) {
	for _, name := range t.names() {
		r.entries[abi.IDOf(name)] = entry{name: name, widest: t}
	}
}

func (r *Registry) setLive(s *Schema, live bool) {
	for _, t := range s.allTypes() {
		for _, name := range r.entries[t.ID].widest.names() {
			id := abi.IDOf(name)
			e := r.entries[id]
			if e.live = nil; live && !t.Retired {
				e.live = t
			}
			r.entries[id] = e
		}
	}
}

// ByID returns a type that is live and not retired, or nil. It also answers
// to the ID of any other name that the type has had.
func (r *Registry) ByID(id abi.TypeID) *Type { return r.entries[id].live }

// ByName is ByID for a current or former qualified name.
func (r *Registry) ByName(name string) *Type {
	if e := r.entries[abi.IDOf(name)]; e.name == name {
		return e.live
	}
	return nil
}

// Widest returns the version of a type that has room for every other version
// accepted so far, live or not, or nil. The pointer changes only when a later
// version grows or is renamed. Use it for layout alone: its groups, delivery
// and retirements may not be the live version's.
func (r *Registry) Widest(id abi.TypeID) *Type { return r.entries[id].widest }

// Schemas returns the live schemas, System among them, in order of name.
func (r *Registry) Schemas() []*Schema { return slices.Clone(r.live) }

// Suggest returns the live type's name that name is likeliest to be a mistake
// for, or "".
func (r *Registry) Suggest(name string) string {
	var qualified, short []string
	for _, s := range r.live {
		for _, t := range s.allTypes() {
			if !t.Retired {
				qualified, short = append(qualified, t.Name), append(short, unqualified(t.Name))
			}
		}
	}
	if best := nearest(name, qualified); best != "" {
		return best
	}
	bare := unqualified(name)
	best := nearest(bare, short)
	// A wrong schema is one mistake already, so the rest must be nearly right.
	if best == "" || bare != name && spelling.Distance(strings.ToLower(bare), strings.ToLower(best)) > 1 {
		return ""
	}
	return qualified[slices.Index(short, best)]
}
