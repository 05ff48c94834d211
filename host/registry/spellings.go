package registry

import (
	"math"

	"github.com/thwonk-host/thwonk/abi"
)

// Named appends a canonical value with its structs as maps by field name,
// without retired fields, and its enums as strings. An enum number that this
// version does not know stays a number.
func (s *Shape) Named(dst, canonical []byte) []byte {
	dst, _ = s.named(dst, canonical)
	return dst
}

func (s *Shape) named(dst, src []byte) (out, rest []byte) {
	switch s.Kind {
	case KindEnum:
		if number := int(abi.Load16(src)); number < len(s.Values) {
			return appendShortString(dst, s.Values[number]), src[s.Size:]
		}
	case KindStruct:
		head, count := len(dst), uint16(0)
		dst, src = abi.Append16(dst, abi.Map16, 0), src[abi.StructHeadSize:]
		for _, f := range s.Fields {
			if f.Retired {
				_, src = f.Shape.split(src)
			} else {
				dst, src = f.Shape.named(appendShortString(dst, f.Name), src)
				count++
			}
		}
		abi.Store16(dst[head:], count)
		return dst, src
	case KindList, KindMap:
		n := abi.Load32(src)
		dst, src = append(dst, src[:abi.LengthHeadSize]...), src[abi.LengthHeadSize:]
		for range n {
			if s.Key != nil {
				dst, src = s.Key.named(dst, src)
			}
			dst, src = s.Elem.named(dst, src)
		}
		return dst, src
	}
	value, rest := s.split(src)
	return append(dst, value...), rest
}

func appendShortString(dst []byte, text string) []byte {
	return append(appendShortHead(dst, abi.KindString, uint64(len(text))), text...)
}

// Compact appends well-formed msgpack with each value in its shortest
// spelling. Floats keep their width.
func Compact(dst, valid []byte) []byte {
	for len(valid) > 0 {
		kind, n, size := abi.Head(valid)
		switch kind {
		case abi.KindInvalid:
			return append(dst, valid...) // for the receiver to refuse
		case abi.KindNil, abi.KindBool, abi.KindFloat:
			dst = append(dst, valid[:size]...)
		case abi.KindString, abi.KindBinary, abi.KindExt:
			dst = append(appendShortHead(dst, kind, n), valid[size:][:n]...)
			size += int(n)
		default:
			dst = appendShortHead(dst, kind, n)
		}
		valid = valid[size:]
	}
	return dst
}

// appendShortHead is the reverse of abi.Head for integers and for all that has a length.
func appendShortHead(dst []byte, kind abi.Kind, n uint64) []byte {
	switch kind {
	case abi.KindUint:
		if n < abi.FixMap {
			return append(dst, byte(n))
		}
		return appendNarrowest(dst, abi.Uint8, 1, n, n)
	case abi.KindNegative:
		if int64(n) >= -32 {
			return append(dst, byte(n))
		}
		return appendNarrowest(dst, abi.Int8, 1, ^n<<1, n)
	case abi.KindString:
		if n < 32 {
			return append(dst, abi.FixStr|byte(n))
		}
		return appendNarrowest(dst, abi.Str8, 1, n, n)
	case abi.KindBinary:
		return appendNarrowest(dst, abi.Bin8, 1, n, n)
	case abi.KindExt:
		for i := range byte(5) {
			if n-1 == 1<<i {
				return append(dst, abi.FixExt1+i)
			}
		}
		return appendNarrowest(dst, abi.Ext8, 1, n-1, n-1)
	}
	fixed, wide := byte(abi.FixArray), byte(abi.Array16)
	if kind == abi.KindMap {
		fixed, wide = abi.FixMap, abi.Map16
	}
	if n < 16 {
		return append(dst, fixed|byte(n))
	}
	return appendNarrowest(dst, wide, 2, n, n)
}

// appendNarrowest appends n in the first width that holds magnitude. Within a
// family, each format byte has twice the width of the one before.
func appendNarrowest(dst []byte, format byte, width int, magnitude, n uint64) []byte {
	for magnitude > math.MaxUint64>>(64-8*width) {
		format, width = format+1, 2*width
	}
	return appendNumber(dst, format, width, n)
}
