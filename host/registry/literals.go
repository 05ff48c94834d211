package registry

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/thwonk-host/thwonk/abi"
)

// bound applies min, max, precision and wrap to s.
func (p *parser) bound(e *element, s *Shape) {
	what := "the type " + s.typeName()
	switch {
	case s.Kind.isInteger():
		p.forbid(e, what, "precision", "wrap")
		s.low, s.high = p.integer(e, "min", s.Kind, s.low), p.integer(e, "max", s.Kind, s.high)
	case s.Kind.hasFloats():
		s.least, s.most = p.float(e, "min", s.Kind, s.least), p.float(e, "max", s.Kind, s.most)
		if s.Precision = p.float(e, "precision", KindFloat64, 0); e.has("precision") && s.Precision <= 0 {
			p.fail(e, `precision must be above zero; give the step to round to, such as "0.01"`)
		}
		if s.Wraps = p.choice(e, "wrap", "false", "true") == 1; s.Wraps && (!e.has("min") || !e.has("max") || s.least == s.most) {
			p.fail(e, `a value that wraps needs a range; add one, such as min="0" max="360"`)
		}
	default:
		p.forbid(e, what, "min", "max", "precision", "wrap")
	}
	if s.Kind.less(s.high, s.low) || s.most < s.least {
		p.fail(e, "min is above max; swap them")
	}
}

// less compares two integers of kind k.
func (k Kind) less(a, b uint64) bool {
	if k.isSigned() {
		return int64(a) < int64(b)
	}
	return a < b
}

func (k Kind) formatInteger(n uint64) string {
	if k.isSigned() {
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatUint(n, 10)
}

func (k Kind) formatFloat(f float64) string { return string(appendFloatText(nil, f, k.floatBits())) }

// appendFloatText appends the shortest text that reads back as f, with an
// exponent only where JavaScript would use one.
func appendFloatText(dst []byte, f float64, bits int) []byte {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, f, format, -1, bits)
}

func (p *parser) integer(e *element, attribute string, kind Kind, absent uint64) uint64 {
	if !e.has(attribute) {
		return absent
	}
	text, bits := e.get(attribute), 8*(kinds[kind].size-1)
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, bits)
	if kind.isSigned() {
		var signed int64
		signed, err = strconv.ParseInt(text, 10, bits)
		n = uint64(signed)
	}
	if err != nil {
		low, high := integerRange(kind)
		p.fail(e, "%s cannot be %s; use a whole number from %s to %s", attribute, quote(text), kind.formatInteger(low), kind.formatInteger(high))
	}
	return n
}

func (p *parser) float(e *element, attribute string, kind Kind, absent float64) float64 {
	if !e.has(attribute) {
		return absent
	}
	return p.floatFrom(e, attribute, e.get(attribute), kind)
}

// floatFrom rounds to the kind's width, as the validator does, so that a value
// written the same way as its bound is within it.
func (p *parser) floatFrom(e *element, attribute, text string, kind Kind) float64 {
	f, err := strconv.ParseFloat(text, kind.floatBits())
	if err != nil || !isFinite(f) {
		p.fail(e, `%s cannot be %s; use a number that fits a float%d, written like "-1.5"`, attribute, quote(text), kind.floatBits())
		return 0
	}
	if f == 0 {
		return 0 // not -0, which would be a second spelling
	}
	return f
}

// nearestZero returns the value of a field that declares no default.
func (s *Shape) nearestZero() []byte {
	var zero []byte
	switch kind := s.Kind; {
	case kind == KindBool || kind == KindAny:
		zero = []byte{kinds[kind].format}
	case kind.isVector():
		zero = []byte{kinds[kind].format}
		for range kind.parts() {
			zero = s.appendFloat(zero, min(max(0, s.least), s.most))
		}
	case kind.hasFloats():
		zero = s.appendFloat(nil, min(max(0, s.least), s.most))
	case s.Size == 0:
		zero = abi.Append32(nil, kinds[kind].format, 0)
	case kind.isSigned():
		zero = s.appendInteger(nil, uint64(min(max(0, int64(s.low)), int64(s.high))))
	default:
		zero = s.appendInteger(nil, s.low)
	}
	return slices.Clip(zero)
}

// defaultOf returns the canonical form of a field's default attribute.
func (p *parser) defaultOf(e *element, s *Shape) []byte {
	var value []byte
	switch kind := s.Kind; {
	case kind == KindBool:
		value = []byte{abi.BoolByte(p.choice(e, "default", "false", "true") == 1)}
	case kind.isInteger():
		value = s.appendInteger(nil, p.integer(e, "default", kind, 0))
	case kind.isVector():
		parts := strings.FieldsFunc(strings.Trim(e.get("default"), "[]"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		value = abi.Append32(nil, abi.Array32, uint32(len(parts)))
		for _, part := range parts {
			value = s.appendFloat(value, p.floatFrom(e, "default", part, kind))
		}
	case kind.hasFloats():
		value = s.appendFloat(nil, p.float(e, "default", kind, 0))
	case kind == KindEnum:
		value = abi.AppendString(nil, e.get("default"))
	case kind.isText():
		text, _ := e.raw("default")
		value = abi.AppendString(nil, text)
	case kind == KindBinary:
		data, err := base64.StdEncoding.DecodeString(e.get("default"))
		if err != nil {
			p.fail(e, "default cannot be %s; write binary data in base64", quote(e.get("default")))
		}
		value = abi.AppendBinary(nil, data)
	default:
		p.forbid(e, "the type "+s.typeName(), "default")
		return nil
	}
	canonical, err := s.Validate(nil, value)
	if err != nil {
		p.fail(e, "bad default: %w; give a value that the field allows", err)
	}
	return slices.Clip(canonical)
}

// defaultText is the reverse of defaultOf.
func (f *Field) defaultText() string {
	kind, value := f.Shape.Kind, f.Default
	_, n, size := abi.Head(value)
	switch {
	case kind == KindBool:
		return strconv.FormatBool(n == 1)
	case kind == KindEnum:
		return f.Shape.Values[n]
	case kind.isText():
		return string(value[size:])
	case kind == KindBinary:
		return base64.StdEncoding.EncodeToString(value[size:])
	case kind.isVector():
		var parts []string
		for part := range slices.Chunk(value[size:], kinds[KindFloat32].size) {
			parts = append(parts, kind.formatFloat(float64(abi.LoadFloat32(part))))
		}
		return strings.Join(parts, " ")
	case kind.hasFloats():
		return kind.formatFloat(math.Float64frombits(n))
	}
	return kind.formatInteger(n)
}
