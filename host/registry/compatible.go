package registry

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Compatible says why next may not follow old, if it may not.
func Compatible(old, next *Schema) error {
	if old.Name != next.Name {
		return errorAt(next.File, 1, "the schema %s is now called %s, which changes every ID; keep the name", old.Name, next.Name)
	}
	c := comparison{rule: follows}
	for _, was := range old.allTypes() {
		now := cmp.Or(next.Type(was.names()[0]), next.Type(was.Name))
		if now == nil {
			return errorAt(next.File, 1, `the %s %s was removed; put it back with retired="true", or if it has a new name, give that was=%q`,
				was.tag(), was.Name, wasAttribute(was.names()))
		}
		if problem := c.types(was, now); problem != nil {
			return errorAt(next.File, problem.line, "%s: %s; %s", problem.path, problem.what, problem.cure)
		}
	}
	return nil
}

// Agree says why the holders of two versions of one type cannot talk, if they
// cannot. Either may be the newer. Bounds and defaults play no part.
func Agree(a, b *Type) error {
	c := comparison{rule: agrees}
	if problem := c.types(a, b); problem != nil {
		return fmt.Errorf("%s: %s between %s and %s:%d; rebuild both from one schema",
			problem.path, problem.what, a.Schema.File, b.Schema.File, problem.line)
	}
	return nil
}

// rule is how strict a comparison is. Each includes those before it.
type rule uint8

const (
	agrees  rule = iota // what both versions have is encoded alike
	covers              // the second holds everything that the first can
	follows             // and it brings nothing back from retirement
)

type comparison struct {
	rule rule
	// passed spares a struct or an enum from being compared at each use.
	passed map[[2]*Shape]bool
}

// conflict is a difference that a rule forbids. Line is in the second version.
type conflict struct {
	path       string
	line       int
	what, cure string
}

func conflictOf(cure, format string, args ...any) *conflict {
	return &conflict{what: fmt.Sprintf(format, args...), cure: cure}
}

// within places a conflict, if there is one, inside a type, a field or a value.
func (c *conflict) within(name string, line int) *conflict {
	if c != nil {
		c.path, c.line = strings.TrimSuffix(name+"."+c.path, "."), cmp.Or(c.line, line)
	}
	return c
}

func wasAttribute(names []string) string {
	short := make([]string, len(names))
	for i, name := range names {
		short[i] = unqualified(name)
	}
	return strings.Join(short, " ")
}

func idOf(t *Type) int64 {
	if t == nil {
		return -1
	}
	return int64(t.ID)
}

func nameOf(t *Type) string {
	if t == nil {
		return "none"
	}
	return t.Name
}

const (
	replaceType  = "change it back, or retire this type and add a new one"
	replaceField = "change it back, or retire this field and append a new one"
)

func (c *comparison) types(a, b *Type) *conflict {
	var problem *conflict
	switch {
	case a.ID != b.ID || !c.sameMember(a.Was, a.Name, b.Was, b.Name):
		problem = conflictOf(fmt.Sprintf("list its earlier names, oldest first, as in was=%q", wasAttribute(a.names())),
			"its names changed from %q to %q", a.names(), b.names())
	case a.IsClass != b.IsClass:
		problem = conflictOf(replaceType, "it changed from a %s to a %s", a.tag(), b.tag())
	case a.PerAccount != b.PerAccount:
		problem = conflictOf(replaceType, "its scope changed")
	case idOf(a.Reply) != idOf(b.Reply):
		problem = conflictOf(replaceType, "its reply changed from %s to %s", nameOf(a.Reply), nameOf(b.Reply))
	default:
		problem = cmp.Or(c.retirement(a.Retired, b.Retired), c.shapes(a.Body, b.Body))
		if problem == nil && a.IsClass && a.Key != b.Key {
			problem = conflictOf(replaceType, "its key changed")
		}
	}
	return problem.within(b.Name, b.Line)
}

// sameMember says whether two lists of names belong to one thing.
func (c *comparison) sameMember(aWas []string, a string, bWas []string, b string) bool {
	known := func(name string) bool { return name == b || slices.Contains(bWas, name) }
	if c.rule == agrees {
		return known(a) || slices.ContainsFunc(aWas, known)
	}
	return known(a) && !slices.ContainsFunc(aWas, func(name string) bool { return !known(name) })
}

func (c *comparison) retirement(a, b bool) *conflict {
	if c.rule == follows && a && !b {
		return conflictOf(`keep retired="true" and add a new one`, "it was retired and no longer is")
	}
	return nil
}

func (c *comparison) shapes(a, b *Shape) *conflict {
	if a == b {
		return nil
	}
	if a.Kind != b.Kind {
		return conflictOf(replaceField, "its type changed from %s to %s", a.typeName(), b.typeName())
	}
	if a.Kind == KindStruct || a.Kind == KindEnum {
		return c.members(a, b)
	}
	problem := c.bounds(a, b)
	if problem == nil && a.Key != nil {
		problem = c.shapes(a.Key, b.Key)
	}
	if problem == nil && a.Elem != nil {
		problem = c.shapes(a.Elem, b.Elem)
	}
	return problem
}

func (c *comparison) bounds(a, b *Shape) *conflict {
	const cure = "a bound may only loosen, so change it back and check the value in a guard"
	switch kind := a.Kind; {
	case c.rule == agrees:
	case b.Length < a.Length:
		return conflictOf(cure, "its length fell from %d to %d", a.Length, b.Length)
	case kind.less(a.low, b.low):
		return conflictOf(cure, "its min rose from %s to %s", kind.formatInteger(a.low), kind.formatInteger(b.low))
	case kind.less(b.high, a.high):
		return conflictOf(cure, "its max fell from %s to %s", kind.formatInteger(a.high), kind.formatInteger(b.high))
	case a.least < b.least:
		return conflictOf(cure, "its min rose from %s to %s", kind.formatFloat(a.least), kind.formatFloat(b.least))
	case b.most < a.most:
		return conflictOf(cure, "its max fell from %s to %s", kind.formatFloat(a.most), kind.formatFloat(b.most))
	case idOf(a.Related) != idOf(b.Related):
		return conflictOf(replaceField, "its related class changed from %s to %s", nameOf(a.Related), nameOf(b.Related))
	case a.Inverse != b.Inverse && (a.Inverse >= 0 || b.Inverse < len(a.Related.Body.Fields)):
		// Only a new field can become an inverse: an old one may already disagree.
		return conflictOf(replaceField, "its inverse changed")
	}
	return nil
}

// members compares two structs or two enums.
func (c *comparison) members(a, b *Shape) *conflict {
	pair := [2]*Shape{a, b}
	if c.passed[pair] {
		return nil
	}
	for i := range len(a.Fields) + len(a.Members) {
		if problem := c.member(a, b, i); problem != nil {
			return problem
		}
	}
	if a.Name != "" {
		if c.passed == nil {
			c.passed = map[[2]*Shape]bool{}
		}
		c.passed[pair] = true
	}
	return nil
}

// identity returns what a field and an enum value have in common.
func (s *Shape) identity(i int) EnumValue {
	if s.Kind == KindEnum {
		return *s.Members[i]
	}
	f := s.Fields[i]
	return EnumValue{Name: f.Name, Was: f.Was, Line: f.Line, Retired: f.Retired}
}

func (c *comparison) member(a, b *Shape, i int) *conflict {
	const putBack = `put it back in its place with retired="true"`
	was := a.identity(i)
	if i >= len(b.Fields)+len(b.Members) {
		if c.rule == agrees {
			return nil
		}
		return conflictOf(putBack, "it was removed").within(was.Name, b.Line)
	}
	now := b.identity(i)
	if !c.sameMember(was.Was, was.Name, now.Was, now.Name) {
		rename := fmt.Sprintf("was=%q", wasAttribute(allNames(was.Was, was.Name)))
		problem := conflictOf("to rename it, add "+rename+"; to remove it, "+putBack, "its place went to %q", now.Name)
		if place, kept := b.positions[was.Name]; kept && place == i {
			problem = conflictOf("keep them, as in "+rename, "its earlier names changed")
		} else if kept {
			problem = conflictOf("keep the order and add only at the end (a group may be opened again there)",
				"it moved from place %d to %d", i+1, place+1)
		}
		return problem.within(was.Name, now.Line)
	}
	problem := c.retirement(was.Retired, now.Retired)
	if problem == nil && a.Kind == KindStruct {
		problem = c.fields(a.Fields[i], b.Fields[i])
	}
	return problem.within(now.Name, now.Line)
}

func (c *comparison) fields(a, b *Field) *conflict {
	if problem := c.shapes(a.Shape, b.Shape); problem != nil {
		return problem
	}
	// A default that nobody declared moves with the bounds, which may loosen.
	if c.rule != agrees && (a.declaresDefault || b.declaresDefault) && !bytes.Equal(a.Default, b.Default) {
		return conflictOf(replaceField, "its default changed from %s to %s", quote(a.defaultText()), quote(b.defaultText()))
	}
	return nil
}
