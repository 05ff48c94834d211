package registry

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// LayoutBits is the width of Type.Layout, enough that two of a server's layouts
// will not be alike by chance.
const LayoutBits = 48

// Public returns what a client may know of the schema: its messages, the fields
// of its classes that are in a group, and the structs and enums that those use.
// A class with no such field is there by name if something refers to it. Every
// group is "room" in it, whatever its audience.
//
// The first call costs as much as Parse. It fails only for a schema at the very
// limit of size.
func (s *Schema) Public() (*Schema, error) { return s.public() }

// FirstName returns the name that a field has had from the start. Unlike its
// position, that is the same in a schema and in its Public form.
func (f *Field) FirstName() string { return allNames(f.Was, f.Name)[0] }

// publisher gathers what the public types use.
type publisher struct {
	shapes  map[*Shape]digest
	related map[*Type]bool
}

func (s *Schema) buildPublic() (*Schema, error) {
	p := publisher{shapes: map[*Shape]digest{}, related: map[*Type]bool{}}
	for _, message := range s.Messages {
		p.use(nil, message.Body)
	}
	public := &Schema{Name: s.Name, Messages: s.Messages}
	classes := make([]*Type, len(s.Classes))
	for i, class := range s.Classes {
		classes[i] = p.class(class)
	}
	for i, class := range classes {
		if class.Layout != 0 || p.related[s.Classes[i]] {
			public.Classes = append(public.Classes, class)
		}
	}
	unused := func(shape *Shape) bool { return p.shapes[shape] == digest{} }
	public.Structs = slices.DeleteFunc(slices.Clone(s.Structs), unused)
	public.Enums = slices.DeleteFunc(slices.Clone(s.Enums), unused)
	return ParseNamed(s.File, s.Name, []byte(public.render(compactStyle)))
}

// class returns as much of a type as it takes to write its public form.
func (p publisher) class(t *Type) *Type {
	public := &Type{Name: t.Name, Was: t.Was, IsClass: true, Body: &Shape{}}
	groups := map[*Group]*Group{}
	for _, g := range t.Groups {
		groups[g] = &Group{Name: g.Name, To: "room", Priority: 1}
	}
	moved := map[int]int{}
	for i, f := range t.Body.Fields {
		if f.Group != nil && !f.Retired && !t.Retired {
			field, shape := *f, *f.Shape
			field.Shape, field.Group, field.Indexed = f.Shape, groups[f.Group], false
			if shape.Inverse >= 0 {
				field.Shape, shape.Inverse = &shape, -1
			}
			moved[i] = len(public.Body.Fields)
			public.Body.Fields = append(public.Body.Fields, &field)
		}
	}
	follow := func(index int) int {
		if to, kept := moved[index]; kept {
			return to
		}
		return -1
	}
	public.Key, public.Position = follow(t.Key), follow(t.Position)
	for _, f := range public.Body.Fields {
		f.Velocity = follow(f.Velocity)
	}
	if len(moved) > 0 {
		w := &xmlWriter{}
		w.WriteString(t.Schema.Name)
		w.messageOrClass(public)
		sum := sha256.Sum256(p.use([]byte(w.String()), public.Body))
		public.Layout = max(1, binary.BigEndian.Uint64(sum[:])>>(64-LayoutBits))
	}
	return public
}

// use notes what a shape refers to, and appends the digests of the structs and enums in it.
func (p publisher) use(sums []byte, s *Shape) []byte {
	if s == nil {
		return sums
	}
	p.related[s.Related] = true
	sum, seen := p.shapes[s]
	if !seen {
		inner := p.use(p.use(nil, s.Key), s.Elem)
		for _, f := range s.Fields {
			inner = p.use(inner, f.Shape)
		}
		if s.Name == "" {
			return append(sums, inner...)
		}
		w := &xmlWriter{}
		w.structOrEnum(s)
		sum = sha256.Sum256(append(inner, w.String()...))
		p.shapes[s] = sum
	}
	return append(sums, sum[:]...)
}
