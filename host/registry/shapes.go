package registry

import (
	"crypto/sha256"
	"maps"
	"math"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// builtins maps the names that a type attribute may hold to their kinds.
var builtins = func() map[string]Kind {
	byName := map[string]Kind{"int": KindInt64}
	for kind := range Kind(len(kinds)) {
		if kind != KindStruct && kind != KindEnum {
			byName[kind.String()] = kind
		}
	}
	return byName
}()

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

// hasLength says that a schema may set the kind's length.
func (k Kind) hasLength() bool {
	return k == KindString || k == KindBinary || k == KindList || k == KindOwnsMany || k == KindMap
}

func integerRange(kind Kind) (low, high uint64) {
	high = math.MaxUint64 >> (64 - 8*(kinds[kind].size-1))
	if kind.isSigned() {
		return ^(high >> 1), high >> 1
	}
	return 0, high
}

func floatRange(kind Kind) (least, most float64) {
	if kind == KindFloat64 {
		return -math.MaxFloat64, math.MaxFloat64
	}
	return -math.MaxFloat32, math.MaxFloat32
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
