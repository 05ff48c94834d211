package registry

import (
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// field builds the next field of parent.
func (p *parser) field(e *element, parent *Shape, owner *Type) *Field {
	f := &Field{Doc: doc(e), Line: e.line, Retired: p.retired(e), Velocity: -1}
	f.Name, f.Was = p.place(e, parent, len(parent.Fields))
	if f.Shape = p.fieldShape(e); p.err != nil {
		return f
	}
	inClass := owner != nil && owner.IsClass
	p.classAttributes(e, f, inClass)
	if f.Shape.Kind == KindOwnsMany && !inClass {
		p.fail(e, `only a class can own objects; use type="list" of="ref" here`)
	}
	if e.has("inverse") {
		if !inClass || f.Shape.Related == nil {
			p.fail(e, `only a class's ref or ownsmany with related="..." has an inverse; add that or remove the inverse`)
		}
		p.inverses = append(p.inverses, inverse{e, owner, len(parent.Fields)})
	}
	f.Default = f.Shape.zero
	if f.declaresDefault = e.has("default"); f.declaresDefault {
		f.Default = p.defaultOf(e, f.Shape)
	}
	return f
}

func (p *parser) fieldShape(e *element) *Shape {
	s := p.shapeNamed(e, "type", "length")
	what := "the type " + s.typeName()
	if s.Kind != KindMap {
		p.forbid(e, what, "key", "key-length")
	} else if s.Key = p.shapeNamed(e, "key", "key-length"); !s.Key.Kind.isKey() {
		p.fail(e, "a map's key cannot have the type %s; use an integer, a string, an account or an enum", s.Key.typeName())
	}
	// The bounds on a list or a map apply to its elements.
	bounded := s
	if s.Kind == KindList || s.Kind == KindMap {
		s.Elem = p.shapeNamed(e, "of", "of-length")
		if kind := s.Elem.Kind; kind == KindList || kind == KindMap || kind == KindOwnsMany {
			p.fail(e, "of cannot be %s; declare a struct with a list or a map in it, and name that", kind)
		}
		bounded = s.Elem
	} else {
		p.forbid(e, what, "of", "of-length")
	}
	if p.err != nil {
		return s
	}
	p.bound(e, bounded)
	p.relate(e, bounded)
	if s.Kind == KindOwnsMany {
		s.Elem = newShape(KindRef)
		s.Elem.Related = s.Related
	}
	if s.Elem != nil {
		s.contain(s.Elem)
	}
	for _, part := range []*Shape{s, s.Key, s.Elem} {
		if part != nil && part.Name == "" { // a declared shape is finished already
			part.zero = part.nearestZero()
			part.plan()
		}
	}
	return s
}

func (p *parser) relate(e *element, s *Shape) {
	switch {
	case s.Kind != KindRef && s.Kind != KindOwnsMany:
		p.forbid(e, "the type "+s.typeName(), "related")
	case e.has("related"):
		s.Related = p.typeNamed(e, "related", "class")
	case s.Kind == KindOwnsMany:
		p.fail(e, `an ownsmany must say what it owns; add related="..." with the name of a class`)
	}
}

// shapeNamed resolves an attribute that holds a type's name.
func (p *parser) shapeNamed(e *element, attribute, lengthAttribute string) *Shape {
	name := e.get(attribute)
	s := newShape(KindInt64)
	kind, builtin := builtins[name]
	target := p.declared[name]
	switch built, started := p.shapes[target]; {
	case builtin:
		s = newShape(kind)
	case name == "":
		p.fail(e, `this field needs %s="..."; add it, naming a type such as int or string`, attribute)
	case target == nil:
		choices := append(p.declaredNames("struct", "enum"), slices.Sorted(maps.Keys(builtins))...)
		p.fail(e, "there is no type %s; %s", quote(name), suggest(name, choices))
	case target.tag == "class":
		p.fail(e, `%s is a class; point to its objects with %s="ref" related=%[1]q`, name, attribute)
	case target.tag == "message":
		p.fail(e, "%s is a message; declare a <struct> for fields that several types share", name)
	case started && built == nil:
		p.fail(e, "the struct %s contains itself; use a class with a ref, or the type any", name)
	case p.building > abi.MaxDepth:
		p.fail(e, tooDeepFormat, e.tag, abi.MaxDepth)
	default:
		p.building++
		s = p.declaredShape(target)
		p.building--
	}
	if s.Kind.hasLength() {
		s.Length = p.count(e, lengthAttribute, 1, MaxMessageBytes, s.Length)
	} else {
		p.forbid(e, "the type "+s.typeName(), lengthAttribute)
	}
	return s
}
