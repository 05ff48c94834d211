package registry

import (
	"math"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
)

// Validate checks that src is exactly one value of this shape, in any msgpack
// spelling, and appends its canonical form. Src is untrusted and must not
// overlap dst's spare capacity, any of which may be overwritten. After an error
// dst has its old length.
func (s *Shape) Validate(dst, src []byte) ([]byte, error) {
	if s.flat {
		if stepsLeft, outLeft, inLeft := takeUsual(s.steps, dst[len(dst):cap(dst)], src); stepsLeft+inLeft == 0 {
			return dst[:cap(dst)-outLeft], nil
		}
	}
	out, rest, err := s.ValidateNext(dst, src)
	if len(rest) > 0 {
		return dst, faultf("%d bytes follow the value", len(rest))
	}
	return out, err
}

// ValidateNext is Validate for the first value in src. It returns what follows.
func (s *Shape) ValidateNext(dst, src []byte) (out, rest []byte, err error) {
	v := validator{src: src[:min(len(src), MaxCanonicalBytes)], limit: len(dst) + MaxCanonicalBytes, depth: s.enclosing}
	out, problem := v.value(dst, s)
	switch {
	case problem == nil && len(out) <= v.limit:
		return out, src[v.at:], nil
	case problem == nil, problem.text == malformedText && len(src) > MaxCanonicalBytes:
		problem = tooLarge()
	}
	return dst, nil, problem
}

// validator is a position in untrusted bytes. Each method takes one value from
// there and appends its canonical form.
type validator struct {
	src []byte
	at  int
	// limit is the length that the output must not pass.
	limit int
	// depth counts the arrays and maps around the position.
	depth int
}

func (v *validator) head() (abi.Kind, uint64) {
	kind, n, size := abi.Head(v.src[v.at:])
	v.at += size
	return kind, n
}

// data takes the bytes that a head announced.
func (v *validator) data(n uint64) []byte {
	data := v.src[v.at:][:n]
	v.at += len(data)
	return data
}

func (v *validator) value(dst []byte, s *Shape) ([]byte, *fault) {
	if s.Kind == KindAny {
		start := v.at
		if problem := v.freeForm(); problem != nil {
			return nil, problem
		}
		return append(dst, v.src[start:v.at]...), nil
	}
	if s.flat {
		if stepsLeft, outLeft, inLeft := takeUsual(s.steps, dst[len(dst):cap(dst)], v.src[v.at:]); stepsLeft == 0 {
			v.at = len(v.src) - inLeft
			return dst[:cap(dst)-outLeft], nil
		}
	}
	kind, n := v.head()
	switch s.Kind {
	case KindBool:
		if kind != abi.KindBool {
			return nil, s.wrongKind(kind)
		}
		return append(dst, abi.BoolByte(n == 1)), nil
	case KindFloat32, KindFloat64:
		return s.float(dst, kind, n)
	case KindString, KindAccount, KindBinary:
		return v.text(dst, s, kind, n)
	case KindVec2, KindVec3:
		return v.vector(dst, s, kind, n)
	case KindStruct, KindList, KindOwnsMany, KindMap:
		v.depth++
		dst, problem := v.container(dst, s, kind, int(n))
		v.depth--
		return dst, problem
	case KindEnum:
		if kind == abi.KindString {
			name := v.data(n)
			position, found := s.positions[string(name)]
			if !found {
				return nil, s.unknownMember("a value of "+s.Name, name)
			}
			kind, n = abi.KindUint, uint64(position)
		}
	}
	return s.integer(dst, kind, n)
}

func (s *Shape) integer(dst []byte, kind abi.Kind, n uint64) ([]byte, *fault) {
	switch kind {
	case abi.KindUint, abi.KindNegative:
	case abi.KindFloat:
		switch f := math.Float64frombits(n); {
		case f != math.Trunc(f):
			return nil, faultf("%v is not a whole number", f)
		case f >= 0 && f < 1<<64:
			kind, n = abi.KindUint, uint64(f)
		case f < 0 && f >= -1<<63:
			kind, n = abi.KindNegative, uint64(int64(f))
		default:
			return nil, s.outOfRange(kind, n)
		}
	default:
		return nil, s.wrongKind(kind)
	}
	// The top bit means "negative" to a signed kind and "huge" to an unsigned one.
	misread := int64(n) < 0 && (kind == abi.KindNegative) != s.Kind.isSigned()
	if misread || n-s.low > s.high-s.low {
		return nil, s.outOfRange(kind, n)
	}
	return s.appendInteger(dst, n), nil
}

func (s *Shape) appendInteger(dst []byte, n uint64) []byte {
	return appendNumber(dst, kinds[s.Kind].format, s.Size-1, n)
}

// appendNumber appends a format byte and the low bytes of n.
func appendNumber(dst []byte, format byte, width int, n uint64) []byte {
	switch width {
	case 1:
		return abi.Append8(dst, format, byte(n))
	case 2:
		return abi.Append16(dst, format, uint16(n))
	case 4:
		return abi.Append32(dst, format, uint32(n))
	}
	return abi.Append64(dst, format, n)
}

// float32Overflow is the least number that rounds to infinity as a float32.
const float32Overflow = 0x1p128 - 0x1p103

func (s *Shape) float(dst []byte, kind abi.Kind, n uint64) ([]byte, *fault) {
	var f float64
	switch kind {
	case abi.KindFloat:
		f = math.Float64frombits(n)
	case abi.KindUint:
		f = float64(n)
	case abi.KindNegative:
		f = float64(int64(n))
	default:
		return nil, expected("a number", kind)
	}
	if s.Kind != KindFloat64 && math.Abs(f) < float32Overflow {
		f = float64(float32(f))
	}
	if f >= s.least && f <= s.most {
		return s.appendFloat(dst, f), nil
	}
	return nil, s.outOfRange(kind, n)
}

func (s *Shape) appendFloat(dst []byte, f float64) []byte {
	if s.Kind == KindFloat64 {
		return abi.AppendFloat64(dst, f)
	}
	return abi.AppendFloat32(dst, float32(f))
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func (v *validator) vector(dst []byte, s *Shape, kind abi.Kind, n uint64) (_ []byte, problem *fault) {
	if kind != abi.KindArray {
		return nil, s.wrongKind(kind)
	}
	if n != uint64(s.Kind.parts()) {
		return nil, faultf("a %s has %d numbers, not %d", s.Kind, s.Kind.parts(), n)
	}
	dst = append(dst, kinds[s.Kind].format)
	for i := range int(n) {
		kind, bits := v.head()
		if dst, problem = s.float(dst, kind, bits); problem != nil {
			return nil, problem.inElement(i)
		}
	}
	return dst, nil
}

func (v *validator) text(dst []byte, s *Shape, kind abi.Kind, n uint64) ([]byte, *fault) {
	if s.Kind == KindBinary && kind != abi.KindBinary && kind != abi.KindNil || s.Kind != KindBinary && kind != abi.KindString {
		return nil, s.wrongKind(kind)
	}
	if n > uint64(s.Length) {
		return nil, faultf("it has %d bytes and the limit is %d", n, s.Length)
	}
	data := v.data(n)
	if kind == abi.KindString && !utf8.Valid(data) {
		return nil, notUTF8(data)
	}
	return append(abi.Append32(dst, kinds[s.Kind].format, uint32(n)), data...), nil
}

// freeForm checks a value of the type any and appends nothing.
func (v *validator) freeForm() *fault {
	switch kind, n := v.head(); kind {
	case abi.KindInvalid:
		return malformed()
	case abi.KindFloat:
		if f := math.Float64frombits(n); !isFinite(f) {
			return notFinite(f)
		}
	case abi.KindString:
		if data := v.data(n); !utf8.Valid(data) {
			return notUTF8(data)
		}
	case abi.KindBinary, abi.KindExt:
		v.data(n)
	case abi.KindArray, abi.KindMap:
		if v.depth >= abi.MaxDepth {
			return tooDeep()
		}
		v.depth++
		for i := range int(n) {
			if kind == abi.KindMap {
				if problem := v.freeFormPair(); problem != nil {
					return problem
				}
			} else if problem := v.freeForm(); problem != nil {
				return problem.inElement(i)
			}
		}
		v.depth--
	}
	return nil
}

func (v *validator) freeFormPair() *fault {
	key := v.src[v.at:]
	if kind, _, _ := abi.Head(key); kind != abi.KindString && kind != abi.KindUint && kind != abi.KindNegative {
		return expected("a string or an integer as a map's key", kind)
	}
	if problem := v.freeForm(); problem != nil {
		return problem
	}
	if problem := v.freeForm(); problem != nil {
		return problem.inEntry(key)
	}
	return nil
}
