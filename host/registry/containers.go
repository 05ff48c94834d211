package registry

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/thwonk-host/thwonk/abi"
)

// container validates the inside of a struct, a list or a map whose head
// announced n entries. The parser has bounded how deeply shapes nest.
func (v *validator) container(dst []byte, s *Shape, kind abi.Kind, n int) ([]byte, *fault) {
	want := abi.KindArray
	if s.Kind == KindMap {
		want = abi.KindMap
	}
	switch {
	case s.Kind == KindStruct && kind == abi.KindArray:
		return v.fieldsInOrder(dst, s, n)
	case s.Kind == KindStruct && kind == abi.KindMap:
		return v.fieldsByName(dst, s, n)
	case s.Kind == KindStruct, kind != want && kind != abi.KindNil:
		return nil, s.wrongKind(kind)
	case n > s.Length:
		return nil, faultf("it has %d entries and the limit is %d", n, s.Length)
	case int64(n)*int64(s.Elem.Size) > int64(v.limit-len(dst)):
		return nil, tooLarge()
	}
	dst = abi.Append32(dst, kinds[s.Kind].format, uint32(n))
	if s.Kind == KindMap {
		return v.pairs(dst, s, n)
	}
	return v.elements(dst, s, n)
}

func (v *validator) field(dst []byte, f *Field) ([]byte, *fault) {
	if f.Retired {
		size := abi.Size(v.src[v.at:])
		if size < 0 {
			return nil, malformed().inField(f.Name)
		}
		v.at += size
		return append(dst, f.Default...), nil
	}
	dst, problem := v.value(dst, f.Shape)
	if problem != nil {
		return nil, problem.inField(f.Name)
	}
	return dst, nil
}

func (v *validator) fieldsInOrder(dst []byte, s *Shape, n int) (_ []byte, problem *fault) {
	dst = abi.Append16(dst, abi.Array16, uint16(len(s.Fields)))
	given := min(n, len(s.Fields))
	for i := 0; i < given; i++ {
		if s.steps[1+i].action != stop {
			var done int
			if dst, done = v.usual(dst, s.steps[1+i:1+given]); i+done == given {
				break
			}
			i += done
		}
		if dst, problem = v.field(dst, s.Fields[i]); problem != nil {
			return nil, problem
		}
	}
	for _, missing := range s.Fields[given:] {
		dst = append(dst, missing.Default...)
	}
	for i := len(s.Fields); i < n; i++ {
		if problem := v.freeForm(); problem != nil {
			return nil, problem.inElement(i)
		}
	}
	return dst, nil
}

// span locates part of the output, counting from the start of its container.
type span struct{ start, end uint32 }

// fieldsByName validates the fields as they come and then puts them in order,
// so that the input is read once however deeply such maps nest.
func (v *validator) fieldsByName(dst []byte, s *Shape, n int) (_ []byte, problem *fault) {
	dst = abi.Append16(dst, abi.Array16, uint16(len(s.Fields)))
	base := len(dst)
	var spans [MaxFields]span
	inOrder := n == len(s.Fields)
	for i := range n {
		kind, length := v.head()
		if kind != abi.KindString {
			return nil, expected("a field's name", kind)
		}
		name, position := v.data(length), i
		if i >= len(s.Fields) || s.Fields[i].Name != string(name) {
			var found bool
			if position, found = s.positions[string(name)]; !found {
				return nil, s.unknownMember("a field", name)
			}
			inOrder = false
		}
		if spans[position].end > 0 {
			return nil, faultf("the field is given twice").inField(s.Fields[position].Name)
		}
		start := len(dst)
		if dst, problem = v.field(dst, s.Fields[position]); problem != nil {
			return nil, problem
		}
		spans[position] = span{uint32(start - base), uint32(len(dst) - base)}
	}
	if inOrder {
		return dst, nil
	}
	end := len(dst)
	for i, f := range s.Fields {
		if given := spans[i]; given.end > 0 {
			dst = append(dst, dst[base:][given.start:given.end]...)
		} else {
			dst = append(dst, f.Default...)
		}
	}
	return append(dst[:base], dst[end:]...), nil
}

func (v *validator) elements(dst []byte, s *Shape, n int) (_ []byte, problem *fault) {
	for i := 0; i < n; {
		done := 0
		if s.steps[0].action != stop {
			dst, done = v.usual(dst, s.steps[:min(n-i, elementBatch)])
		}
		if done == 0 {
			if dst, problem = v.value(dst, s.Elem); problem != nil {
				return nil, problem.inElement(i)
			}
		}
		if i += max(done, 1); len(dst) > v.limit {
			return nil, tooLarge()
		}
	}
	return dst, nil
}

func (v *validator) pairs(dst []byte, s *Shape, n int) (_ []byte, problem *fault) {
	base, previous, ascending := len(dst), len(dst), true
	for i := range n {
		start, key := len(dst), v.src[v.at:]
		if dst, problem = v.value(dst, s.Key); problem != nil {
			return nil, problem.inKey()
		}
		ascending = ascending && (i == 0 || s.Key.compareKeys(dst[previous:], dst[start:]) < 0)
		previous = start
		if dst, problem = v.value(dst, s.Elem); problem != nil {
			return nil, problem.inEntry(key)
		}
		if len(dst) > v.limit {
			return nil, tooLarge()
		}
	}
	if ascending {
		return dst, nil
	}
	return s.sortPairs(dst, base)
}

// compareKeys orders the canonical keys that a and b start with: numbers by
// value and strings by their bytes.
func (s *Shape) compareKeys(a, b []byte) int {
	if s.Size == 0 {
		a, _ = abi.LoadData(a)
		b, _ = abi.LoadData(b)
		return bytes.Compare(a, b)
	}
	if s.Kind.isSigned() && a[1] != b[1] {
		return cmp.Compare(int8(a[1]), int8(b[1]))
	}
	return bytes.Compare(a[:s.Size], b[:s.Size])
}

var spanPool = sync.Pool{New: func() any { return new([]span) }}

// sortPairs orders the pairs in dst[base:] by key and refuses a repeated key.
func (s *Shape) sortPairs(dst []byte, base int) ([]byte, *fault) {
	pooled := spanPool.Get().(*[]span)
	defer spanPool.Put(pooled)
	pairs, spans := dst[base:], (*pooled)[:0]
	for at := 0; at < len(pairs); {
		start := at
		at += s.Key.sizeOf(pairs[at:])
		at += s.Elem.sizeOf(pairs[at:])
		spans = append(spans, span{uint32(start), uint32(at)})
	}
	*pooled = spans
	compare := func(a, b span) int { return s.Key.compareKeys(pairs[a.start:], pairs[b.start:]) }
	slices.SortFunc(spans, compare)
	for i, pair := range spans {
		if i > 0 && compare(spans[i-1], pair) == 0 {
			return nil, faultf("the key is given twice").inEntry(pairs[pair.start:])
		}
		dst = append(dst, pairs[pair.start:pair.end]...)
	}
	return append(dst[:base], dst[base+len(pairs):]...), nil
}
