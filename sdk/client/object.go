package client

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Object is a copy of an object as the client saw it at one moment. It never
// changes, so any goroutine may keep it. Its methods take a field's name as the
// schema has it, or had it.
type Object struct {
	ID abi.Ref

	// class is the public one, and row is in its layout.
	class  *registry.Type
	row    []byte
	groups uint32
	// inputs has a number for each field, or is empty if the client has numbered none.
	inputs []uint64
}

// Class returns the qualified name of the object's class, or "" for the zero Object.
func (o Object) Class() string {
	if o.class == nil {
		return ""
	}
	return o.class.Name
}

// Visible reports whether the client may see a field.
func (o Object) Visible(field string) bool {
	i := o.index(field)
	return i >= 0 && o.visible(i)
}

// Input returns the number, from [Client.SendInput], of the last input that the
// server had handled when a field had this value. To predict, replay the later ones.
func (o Object) Input(field string) uint64 {
	if i := o.index(field); i >= 0 && i < len(o.inputs) {
		return o.inputs[i]
	}
	return 0
}

// JSON returns the visible fields as a JSON object. A hidden one has no key.
func (o Object) JSON() []byte {
	b := []byte{'{'}
	for i, f := range o.fields() {
		if !o.visible(i) {
			continue
		}
		if len(b) > 1 {
			b = append(b, ',')
		}
		b = f.Shape.ToJSON(append(append(append(b, '"'), f.Name...), `":`...), o.value(i))
	}
	return append(b, '}')
}

func (o Object) fields() []*registry.Field {
	if o.class == nil {
		return nil
	}
	return o.class.Body.Fields
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o.fields(), func(f *registry.Field) bool { return f.Name == name || slices.Contains(f.Was, name) })
}

func (o Object) visible(field int) bool {
	group := slices.Index(o.class.Groups, o.class.Body.Fields[field].Group)
	return group >= 0 && o.groups>>group&1 != 0
}

func (o Object) value(field int) []byte {
	start, end := o.class.Body.FieldAt(o.row, field)
	return o.row[start:end]
}
