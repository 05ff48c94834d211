package registry

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Remembering returns a snapshot with r's live schemas that also remembers what
// other does of the named schemas, and of those that r remembers already. It
// returns r itself if that is nothing new, and fails if a type grew one way in
// r and another way in other.
func (r *Registry) Remembering(other *Registry, names ...string) (*Registry, error) {
	histories, changed := maps.Clone(r.histories), map[string]bool{}
	for name, theirs := range other.histories {
		ours, known := histories[name]
		if !known && !slices.Contains(names, name) {
			continue
		}
		for _, sum := range theirs.accepted {
			if !slices.Contains(ours.accepted, sum) {
				ours.accepted, changed[name] = append(slices.Clip(ours.accepted), sum), true
			}
		}
		if changed[name] || ours.latest.digest != theirs.latest.digest {
			ours.latest, changed[name] = theirs.latest, true
			histories[name] = ours
		}
	}
	if len(changed) == 0 {
		return r, nil
	}
	next := &Registry{live: r.live, entries: maps.Clone(r.entries), histories: histories}
	c := &comparison{rule: covers}
	for _, id := range slices.Sorted(maps.Keys(other.entries)) {
		if t := other.entries[id].widest; t.ID == id && changed[t.Schema.Name] {
			if err := next.widen(c, t); err != nil {
				return nil, err
			}
		}
	}
	for _, s := range next.live {
		next.setLive(s, true)
	}
	return next, nil
}

// Memory returns all that r remembers, in the format of a Lock.
func (r *Registry) Memory() []byte { return (&Lock{registry: r}).Bytes() }

// Restore reads a Memory. No schema but System is live in the result.
func Restore(file string, memory []byte) (*Registry, error) {
	l, err := ReadLock(file, memory)
	if damaged, ok := errors.AsType[damagedLock](err); ok {
		err = damaged.cause // Deleting a lock is no cure here.
	}
	if err != nil {
		return nil, err
	}
	return l.registry, nil
}

// Unretired returns a copy of s in which nothing is retired or persistent.
// Its shapes keep the values of retired fields, which a return to an earlier
// version needs.
func (s *Schema) Unretired() (*Schema, error) {
	// Text escapes the quotes in a value, so only attributes match.
	plain := strings.NewReplacer(` retired="true"`, "", ` persist="true"`, "", ` lazy="true"`, "")
	return ParseNamed(s.File, s.Name, []byte(plain.Replace(s.text)))
}
