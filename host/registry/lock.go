package registry

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"
)

const (
	// lockFormat changes when a lock file can no longer be read the same way.
	lockFormat = "1"
	lockHeader = "<!-- Written by thwonk gen, which checks schema changes against it. Commit it; do not edit it. -->\n"
)

// Lock is a Registry's memory in a file, so that a change which a running
// server would refuse is caught when code is generated. Unlike the rest of
// this package it is mutable and not safe for concurrent use.
type Lock struct {
	registry *Registry
	// text is the file as it was read, or nil once something has changed.
	text []byte
}

// ReadLock reads a lock file. Empty text gives a new lock.
func ReadLock(file string, text []byte) (*Lock, error) {
	l := &Lock{registry: New()}
	if len(bytes.TrimSpace(text)) == 0 {
		return l, nil
	}
	root, err := readXML(file, text, "lock")
	if err != nil {
		return nil, damagedLock{err}
	}
	if format := root.get("format"); format != lockFormat {
		return nil, errorAt(file, root.line, "the lock has format %s and this thwonk reads format %s; use a newer thwonk", quote(format), lockFormat)
	}
	for _, e := range root.children {
		if err := l.restore(file, e); err != nil {
			return nil, damagedLock{err}
		}
	}
	l.text = bytes.Clone(text)
	return l, nil
}

type damagedLock struct{ cause error }

func (e damagedLock) Error() string {
	return e.cause.Error() + " (the lock is damaged: restore it from version control, or delete it if no version has been released)"
}

// restore reads one <history>, whose last schema is the latest version.
func (l *Lock) restore(file string, e *element) error {
	var h history
	for _, child := range e.children {
		if child.tag == "accepted" {
			sum, err := hex.DecodeString(child.get("digest"))
			if err != nil || len(sum) != len(digest{}) {
				return errorAt(file, child.line, "%s is not a digest", quote(child.get("digest")))
			}
			h.accepted = append(h.accepted, digest(sum))
			continue
		}
		s, err := buildSchema(file, "", child)
		if err != nil {
			return err
		}
		// Earlier versions need not be comparable with each other, only with the widest.
		c := &comparison{rule: covers}
		for _, t := range s.allTypes() {
			if widest := l.registry.Widest(t.ID); widest == nil || c.types(widest, t) == nil {
				l.registry.setWidest(t)
			}
		}
		h.latest = s
	}
	if h.latest == nil || !slices.Contains(h.accepted, h.latest.digest) {
		return errorAt(file, e.line, "this history does not end in a schema that it accepted")
	}
	if _, taken := l.registry.histories[h.latest.Name]; taken {
		return errorAt(file, e.line, "the schema %s has a history already", h.latest.Name)
	}
	l.registry.histories[h.latest.Name] = h
	return nil
}

// Accept records s as the latest version of its schema, by the rules of
// Registry.With. After an error the lock is unchanged.
func (l *Lock) Accept(s *Schema) error {
	next, err := l.registry.With(s)
	if err != nil {
		return err
	}
	if before := l.registry.histories[s.Name].latest; before == nil || before.digest != s.digest {
		l.text = nil
	}
	l.registry = next
	return nil
}

// Bytes returns the file. It is what was read unless Accept met a change that
// the compatibility rules care about.
func (l *Lock) Bytes() []byte {
	if l.text != nil {
		return bytes.Clone(l.text)
	}
	w := &xmlWriter{style: lockStyle}
	w.start("lock")
	w.set("format", lockFormat)
	for _, name := range slices.Sorted(maps.Keys(l.registry.histories)) {
		if name == systemName {
			continue
		}
		h := l.registry.histories[name]
		w.start("history")
		for _, sum := range h.accepted {
			w.start("accepted")
			w.set("digest", hex.EncodeToString(sum[:]))
			w.end()
		}
		for _, s := range l.ahead(h.latest) {
			w.schema(s)
		}
		w.schema(h.latest)
		w.end()
	}
	w.end()
	return []byte(lockHeader + w.String() + "\n")
}

// ahead returns the versions that hold something which latest, being a return
// to an earlier version, lacks.
func (l *Lock) ahead(latest *Schema) []*Schema {
	versions := map[*Schema]bool{}
	c := &comparison{rule: covers}
	for _, e := range l.registry.entries {
		if s := e.widest.Schema; s.Name == latest.Name {
			if now := latest.Type(e.widest.names()[0]); now == nil || c.types(e.widest, now) != nil {
				versions[s] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(versions), func(a, b *Schema) int { return bytes.Compare(a.digest[:], b.digest[:]) })
}
