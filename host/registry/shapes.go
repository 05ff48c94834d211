package registry

import (
	"crypto/sha256"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

const tooDeepFormat = "this <%s> nests more than %d deep; flatten it"

// newShape returns the widest shape of a kind.
func newShape(kind Kind) *Shape {
	s := &Shape{Kind: kind, Size: kinds[kind].size, Inverse: -1, enclosing: 1, weight: 1}
	switch {
	case kind.isInteger() || kind == KindRef:
		s.low, s.high = integerRange(kind)
	case kind.hasFloats():
		s.least, s.most = floatRange(kind)
	case kind == KindAccount:
		s.Length = MaxAccountBytes
	case kind == KindOwnsMany:
		s.Length = defaultOwnedLength
	case kind.hasLength():
		s.Length = defaultLength
	}
	if kind.isVector() {
		s.depth = 1
	}
	return s
}

// memberNames lists a struct's fields or an enum's values, without the retired.
func (s *Shape) memberNames() (names []string) {
	for _, f := range s.Fields {
		if !f.Retired {
			names = append(names, f.Name)
		}
	}
	for _, value := range s.Members {
		if !value.Retired {
			names = append(names, value.Name)
		}
	}
	return names
}

// declaredShape builds a struct or an enum the first time that it is needed.
func (p *parser) declaredShape(e *element) *Shape {
	if s := p.shapes[e]; s != nil {
		return s
	}
	p.shapes[e] = nil
	var s *Shape
	if e.tag == "enum" {
		s = p.enumOf(e)
	} else {
		s = p.structOf(e, nil)
	}
	s.Name, s.Doc, s.Line = e.get("name"), doc(e), e.line
	p.shapes[e] = s
	return s
}

// place records the position of a field or an enum value under all its names.
func (p *parser) place(e *element, s *Shape, position int) (name string, was []string) {
	name, was = p.name(e)
	for _, each := range allNames(was, name) {
		if other, taken := s.positions[each]; taken && other != position {
			p.fail(e, "an earlier <%s> has, or once had, the name %q; choose another", e.tag, each)
		}
		s.positions[each] = position
	}
	return name, was
}

func (p *parser) enumOf(e *element) *Shape {
	s := newShape(KindEnum)
	if len(e.children) == 0 || len(e.children) > maxEnumValues {
		p.fail(e, `this enum has %d values; give it 1 to %d, each as <value name="..."/>`, len(e.children), maxEnumValues)
		return s
	}
	s.positions = make(map[string]int, len(e.children))
	for i, child := range e.children {
		name, was := p.place(child, s, i)
		s.Values = append(s.Values, name)
		s.Members = append(s.Members, &EnumValue{Name: name, Was: was, Doc: doc(child), Line: child.line, Retired: p.retired(child)})
	}
	s.high = uint64(len(s.Values) - 1)
	s.zero = s.nearestZero()
	s.plan()
	return s
}

// structOf builds a declared struct, or the body of owner if that is not nil.
func (p *parser) structOf(e *element, owner *Type) *Shape {
	s := newShape(KindStruct)
	s.positions = map[string]int{}
	if owner != nil {
		s.enclosing = 0
	}
	for _, child := range e.children {
		members, group := []*element{child}, (*Group)(nil)
		if child.tag == "group" {
			members, group = child.children, p.group(child, owner)
		}
		for _, member := range members {
			if len(s.Fields) == MaxFields {
				p.fail(member, "this <%s> has more than %d fields; move some into a struct", e.tag, MaxFields)
			}
			if p.err != nil {
				return s
			}
			f := p.field(member, s, owner)
			f.Group = group
			s.Fields = append(s.Fields, f)
		}
	}
	if p.err == nil {
		p.layOut(e, s)
	}
	return s
}

// layOut derives all that follows from a struct's fields.
func (p *parser) layOut(e *element, s *Shape) {
	s.zero = abi.Append16(nil, abi.Array16, uint16(len(s.Fields)))
	s.depth = 1
	offset := abi.StructHeadSize
	var layout []byte
	for _, f := range s.Fields {
		if f.Offset = offset; offset >= 0 {
			offset += f.Shape.Size
		}
		if f.Shape.Size == 0 {
			offset = -1
		}
		if len(s.zero)+len(f.Default) > maxDefaultBytes {
			p.fail(e, "the defaults of this <%s> take more than %d bytes; shorten them or use lists, which start empty", e.tag, maxDefaultBytes)
			return
		}
		s.zero = append(s.zero, f.Default...)
		s.contain(f.Shape)
		s.holdsRetired = s.holdsRetired || f.Retired
		layout = f.Shape.appendLayout(layout)
	}
	s.zero, s.Size, s.layout = slices.Clip(s.zero), max(offset, 0), sha256.Sum256(layout)
	s.plan()
	p.weight += s.weight
	p.defaultBytes += len(s.zero)
	switch {
	case s.enclosing+s.depth > abi.MaxDepth:
		p.fail(e, tooDeepFormat, e.tag, abi.MaxDepth)
	case p.weight > maxSchemaWeight:
		p.fail(e, "with every struct written out, the schema has more than %d fields; nest fewer structs or split the schema", maxSchemaWeight)
	case p.defaultBytes > maxSchemaDefaultBytes:
		p.fail(e, "the schema's defaults take more than %d bytes; shorten them or split the schema", maxSchemaDefaultBytes)
	}
}

// contain accounts for a shape inside s.
func (s *Shape) contain(inner *Shape) {
	s.depth = max(s.depth, 1+inner.depth)
	s.weight = min(s.weight+inner.weight, maxSchemaWeight+1)
	s.holdsRetired = s.holdsRetired || inner.holdsRetired
}

func (s *Shape) appendLayout(b []byte) []byte {
	b = append(b, byte(s.Kind))
	if s.Kind == KindStruct {
		return append(b, s.layout[:]...)
	}
	if s.Key != nil {
		b = s.Key.appendLayout(b)
	}
	if s.Elem != nil {
		b = s.Elem.appendLayout(b)
	}
	return b
}
