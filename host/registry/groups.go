package registry

import (
	"slices"
	"strings"
	"time"
)

// group declares one of t's groups, or reopens it so that a field can be
// appended to the class and still join it.
func (p *parser) group(e *element, t *Type) *Group {
	name, _ := p.name(e)
	g := &Group{Name: name, To: audienceNames[p.choice(e, "to", audienceNames...)], Line: e.line}
	if e.has("resend") {
		var err error
		if g.Resend, err = time.ParseDuration(e.get("resend")); err != nil || g.Resend <= 0 {
			p.fail(e, `resend cannot be %s; use a time above zero with its unit, such as "50ms" or "2s"`, quote(e.get("resend")))
		}
	}
	g.Priority = p.count(e, "priority", 1, MaxPriority, 1)
	if g.Radius = p.float(e, "radius", KindFloat32, defaultRadius); g.Radius <= 0 {
		p.fail(e, `radius must be above zero; give the distance at which the group is seen, such as "80"`)
	}
	if g.Lazy = p.choice(e, "lazy", "false", "true") == 1; g.Lazy && !t.Persist {
		p.fail(e, `the group %q is lazy, but %s is not stored; add persist="true" to the class, or remove lazy`, name, t.Name)
	}
	if len(e.children) == 0 {
		p.fail(e, "the group %q has no fields; put some inside it or remove it", name)
	}
	for _, first := range t.Groups {
		if first.Name == name {
			if e.has("to") && g.To != first.To || e.has("resend") && g.Resend != first.Resend ||
				e.has("radius") && g.Radius != first.Radius || e.has("priority") && g.Priority != first.Priority ||
				e.has("lazy") && g.Lazy != first.Lazy {
				p.fail(e, "the group %q has other settings on line %d; to add fields to it, give only its name", name, first.Line)
			}
			return first
		}
	}
	if !e.has("to") {
		p.fail(e, `the group %q has no audience; add to="..." with one of %s`, name, strings.Join(audienceNames, ", "))
	}
	if g.To != "near" {
		p.forbid(e, `a group that is not to="near"`, "radius")
		g.Radius = 0
	}
	if t.Groups = append(t.Groups, g); len(t.Groups) > MaxGroups {
		p.fail(e, "%s has more than %d groups; merge some", t.Name, MaxGroups)
	}
	return g
}

// linkPosition finds the field that says where a class's objects are.
func (p *parser) linkPosition(e *element, t *Type) {
	isPlace := func(f *Field) bool { return f.Shape.Kind.isVector() && !f.Retired }
	if !e.has("position") {
		t.Position = slices.IndexFunc(t.Body.Fields, isPlace)
	} else if t.Position = p.fieldIndex(e, "position", t); t.Position >= 0 && !isPlace(t.Body.Fields[t.Position]) {
		p.fail(e, "the position %q must be a vec2 or a vec3 that is not retired; name another field", e.get("position"))
	}
	for _, g := range t.Groups {
		if g.To == "near" && t.Position < 0 && p.err == nil {
			p.err = errorAt(p.schema.File, g.Line, `the group %q is to="near", but %s has no position; add a vec2 or a vec3 field`, g.Name, t.Name)
		}
	}
}

// linkVelocities runs once a class has all its fields, since one may name a later one.
func (p *parser) linkVelocities(class *element, t *Type) {
	var members []*element
	for _, child := range class.children {
		if child.tag == "group" {
			members = append(members, child.children...)
		} else {
			members = append(members, child)
		}
	}
	for i, e := range members {
		if !e.has("velocity") {
			continue
		}
		f := t.Body.Fields[i]
		if f.Velocity = p.fieldIndex(e, "velocity", t); f.Velocity < 0 {
			return
		}
		if rate := t.Body.Fields[f.Velocity]; rate == f || rate.Shape.Kind != f.Shape.Kind || rate.Group != f.Group || rate.Retired && !f.Retired {
			p.fail(e, "the velocity %q must be another %s of the same group that is not retired; name one, or remove the velocity", rate.Name, f.Shape.typeName())
		}
	}
}

// classAttributes reads what only a field of a class may have.
func (p *parser) classAttributes(e *element, f *Field, inClass bool) {
	kind, what := f.Shape.Kind, "the type "+f.Shape.typeName()
	if !inClass {
		p.forbid(e, "a field outside a class", "index", "velocity")
	}
	if !kind.hasFloats() {
		p.forbid(e, what, "velocity")
	}
	if !kind.isKey() && kind != KindFloat32 && kind != KindFloat64 && kind != KindBool && kind != KindRef {
		p.forbid(e, what, "index")
	}
	f.Indexed = p.choice(e, "index", "false", "true") == 1
}
