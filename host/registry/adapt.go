package registry

import "github.com/thwonk-host/thwonk/abi"

// The functions in this file trust their input to be canonical.

// Same reports whether two shapes have one canonical layout. Names, bounds,
// defaults, retirements and the number of an enum's values play no part.
func Same(a, b *Shape) bool {
	switch {
	case a == b:
		return true
	case a.Kind != b.Kind:
		return false
	case a.Kind == KindStruct:
		return a.layout == b.layout
	}
	return (a.Key == nil || Same(a.Key, b.Key)) && (a.Elem == nil || Same(a.Elem, b.Elem))
}

// sizeOf returns the length of the canonical value that b starts with.
func (s *Shape) sizeOf(b []byte) int {
	if s.Size > 0 {
		return s.Size
	}
	return s.varyingSizeOf(b)
}

func (s *Shape) varyingSizeOf(b []byte) int {
	switch s.Kind {
	case KindAny:
		return abi.Size(b)
	case KindStruct:
		_, end := s.FieldAt(b, len(s.Fields)-1)
		return end
	}
	n, at := int(abi.Load32(b)), abi.LengthHeadSize
	switch {
	case s.Elem == nil:
		return at + n
	case s.Key == nil && s.Elem.Size > 0:
		return at + n*s.Elem.Size
	}
	for range n {
		if s.Key != nil {
			at += s.Key.sizeOf(b[at:])
		}
		at += s.Elem.sizeOf(b[at:])
	}
	return at
}

// FieldAt locates a field in a struct's canonical form. It takes constant time
// unless fields of varying size come first.
func (s *Shape) FieldAt(canonical []byte, index int) (start, end int) {
	f := s.Fields[index]
	if start = f.Offset; start < 0 {
		start = abi.StructHeadSize
		for _, before := range s.Fields[:index] {
			start += before.Shape.sizeOf(canonical[start:])
		}
	}
	return start, start + f.Shape.sizeOf(canonical[start:])
}

// Default returns the canonical value nearest zero, or for a struct that with
// every field at its default. The caller must not change it.
func (s *Shape) Default() []byte { return s.zero }

// Adapt appends a value of one version of a shape in the layout of another
// that agrees with it. At any depth it drops the fields that to lacks and gives
// defaults to those that from lacks. It checks no bounds.
func Adapt(dst []byte, from, to *Shape, canonical []byte) []byte {
	dst, _ = conversion{}.value(dst, to, from, nil, canonical)
	return dst
}

// Merge appends, in the layout of full, a value that was edited in the layout
// of view. What view does not know or has retired comes from original, which
// has the layout of full: structs match by position, lists by index and maps
// by key. Where original has no counterpart, defaults stand in.
func Merge(dst []byte, full, view *Shape, original, edited []byte) []byte {
	dst, _ = conversion{keepRetired: true}.value(dst, full, view, original, edited)
	return dst
}

// conversion moves a value between layouts. In its methods src starts with a
// value of from, and original is a value of to, or nil. They return what
// follows the value in src.
type conversion struct {
	// keepRetired takes the fields that from has retired from original.
	keepRetired bool
}

func (c conversion) value(dst []byte, to, from *Shape, original, src []byte) (out, rest []byte) {
	switch {
	case Same(to, from) && (!c.keepRetired || !from.holdsRetired):
		size := from.sizeOf(src)
		return append(dst, src[:size]...), src[size:]
	case to.Kind == KindStruct:
		return c.fields(dst, to, from, original, src)
	}
	return c.entries(dst, to, from, original, src)
}

// split cuts the first value off b.
func (s *Shape) split(b []byte) (value, rest []byte) {
	size := s.sizeOf(b)
	return b[:size], b[size:]
}

func (c conversion) fields(dst []byte, to, from *Shape, original, src []byte) (out, rest []byte) {
	dst, src = abi.Append16(dst, abi.Array16, uint16(len(to.Fields))), src[abi.StructHeadSize:]
	if len(original) == 0 {
		original = to.zero
	}
	original = original[abi.StructHeadSize:]
	for i, f := range to.Fields {
		var kept []byte
		kept, original = f.Shape.split(original)
		switch {
		case i >= len(from.Fields):
			dst = append(dst, kept...)
		case c.keepRetired && from.Fields[i].Retired:
			dst = append(dst, kept...)
			_, src = from.Fields[i].Shape.split(src)
		default:
			dst, src = c.value(dst, f.Shape, from.Fields[i].Shape, kept, src)
		}
	}
	for _, unknown := range from.Fields[min(len(to.Fields), len(from.Fields)):] {
		_, src = unknown.Shape.split(src)
	}
	return dst, src
}

// entries converts a list or a map. Keys ascend in both maps, so one pass over
// each finds the counterparts.
func (c conversion) entries(dst []byte, to, from *Shape, original, src []byte) (out, rest []byte) {
	n := abi.Load32(src)
	dst, src = append(dst, src[:abi.LengthHeadSize]...), src[abi.LengthHeadSize:]
	if len(original) > 0 {
		original = original[abi.LengthHeadSize:]
	}
	for range n {
		var key, kept []byte
		if to.Key != nil {
			key, src = to.Key.split(src)
			dst = append(dst, key...)
			kept, original = to.seek(original, key)
		} else if len(original) > 0 {
			kept, original = to.Elem.split(original)
		}
		dst, src = c.value(dst, to.Elem, from.Elem, kept, src)
	}
	return dst, src
}

// seek returns the value of key in a map's pairs, or nil, and the pairs with higher keys.
func (s *Shape) seek(pairs, key []byte) (value, rest []byte) {
	for len(pairs) > 0 {
		order := s.Key.compareKeys(pairs, key)
		if order > 0 {
			break
		}
		_, pairs = s.Key.split(pairs)
		if value, pairs = s.Elem.split(pairs); order == 0 {
			return value, pairs
		}
	}
	return nil, pairs
}
