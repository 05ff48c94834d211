package registry

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
)

// maxJSONBytes has room for the largest message with every byte escaped.
const maxJSONBytes = 8 * MaxMessageBytes

// anyShape stands in where JSON does not fit the schema. The validator then says why.
var anyShape = newShape(KindAny)

// FromJSON appends the canonical form of one untrusted JSON value. Binary data
// is base64, enums go by name, vectors are arrays and a map's integer keys are
// strings. For a struct, null or no text at all means every default.
func (s *Shape) FromJSON(dst, text []byte) ([]byte, error) {
	if len(text) > maxJSONBytes {
		return dst, faultf("the JSON has %d bytes and the limit is %d", len(text), maxJSONBytes)
	}
	if s.Kind == KindStruct && len(bytes.TrimSpace(text)) == 0 {
		return append(dst, s.zero...), nil
	}
	if !json.Valid(text) {
		return dst, jsonSyntax(text)
	}
	r := jsonReader{rest: text}
	spelled, problem := r.value(dst, s, s.enclosing)
	if problem != nil {
		return dst, problem
	}
	out, err := s.Validate(spelled, spelled[len(dst):])
	if err != nil {
		return dst, err
	}
	return append(out[:len(dst)], out[len(spelled):]...), nil
}

func jsonSyntax(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return faultf("malformed JSON at byte %d: %v", syntax.Offset, syntax)
	}
	return err
}

// jsonReader respells well-formed JSON as msgpack. It is not encoding/json's
// decoder because that replaces bad UTF-8, drops repeated keys and allocates.
type jsonReader struct{ rest []byte }

// peek skips to the next byte that matters.
func (r *jsonReader) peek() byte {
	for r.rest[0] <= ' ' || r.rest[0] == ',' || r.rest[0] == ':' {
		r.rest = r.rest[1:]
	}
	return r.rest[0]
}

func (r *jsonReader) value(dst []byte, s *Shape, depth int) ([]byte, *fault) {
	switch r.peek() {
	case '[', '{':
		return r.container(dst, s, depth)
	case '"':
		if s.Kind == KindBinary {
			return r.binary(dst)
		}
		return r.text(dst)
	}
	end := 0
	for end < len(r.rest) && r.rest[end] > ' ' && r.rest[end] != ',' && r.rest[end] != ']' && r.rest[end] != '}' {
		end++
	}
	word := r.rest[:end]
	r.rest = r.rest[end:]
	switch {
	case word[0] == 't' || word[0] == 'f':
		return append(dst, abi.BoolByte(word[0] == 't')), nil
	case word[0] == 'n' && s.Kind == KindStruct:
		return append(dst, abi.FixArray), nil
	case word[0] == 'n':
		return append(dst, abi.Nil), nil
	}
	return s.jsonNumber(dst, word)
}

// appendDigits appends the integer that text spells, if it spells one of 64 bits.
func appendDigits(dst, text []byte) (out []byte, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	n := uint64(0)
	for _, c := range digits {
		digit := uint64(c - '0')
		if digit > 9 || n > (math.MaxUint64-digit)/10 {
			return dst, false
		}
		n = 10*n + digit
	}
	switch {
	case len(digits) == 0, negative && n > 1<<63:
		return dst, false
	case negative && n > 0:
		return appendShortHead(dst, abi.KindNegative, -n), true
	}
	return appendShortHead(dst, abi.KindUint, n), true
}

func (s *Shape) jsonNumber(dst, word []byte) ([]byte, *fault) {
	if !s.Kind.hasFloats() {
		if out, ok := appendDigits(dst, word); ok {
			return out, nil
		}
	} else if f, err := strconv.ParseFloat(string(word), s.Kind.floatBits()); err == nil {
		return s.appendFloat(dst, f), nil
	}
	const largestExact = 1<<53 - 1
	f, err := strconv.ParseFloat(string(word), 64)
	switch {
	case (s.Kind.isInteger() || s.Kind == KindRef) && math.Abs(f) > largestExact:
		return nil, faultf("%s is not an integer in plain digits from %s to %s", quote(word), s.Kind.formatInteger(s.low), s.Kind.formatInteger(s.high))
	case err != nil:
		return nil, faultf("%s is too large for a float", quote(word))
	}
	return abi.AppendFloat64(dst, f), nil
}

func (r *jsonReader) text(dst []byte) ([]byte, *fault) {
	head := len(dst)
	dst, r.rest = abi.Append32(dst, abi.Str32, 0), r.rest[1:]
	for {
		plain := 0
		for r.rest[plain] != '"' && r.rest[plain] != '\\' {
			plain++
		}
		dst, r.rest = append(dst, r.rest[:plain]...), r.rest[plain:]
		if r.rest[0] == '"' {
			r.rest = r.rest[1:]
			abi.Store32(dst[head:], uint32(len(dst)-head-abi.LengthHeadSize))
			return dst, nil
		}
		char := r.escape()
		if utf16.IsSurrogate(char) {
			half := char
			if r.rest[0] == '\\' {
				char = utf16.DecodeRune(half, r.escape())
			}
			if char == half || char == utf8.RuneError {
				return nil, faultf(`\u%04x is half of a surrogate pair, which is not valid UTF-8`, half)
			}
		}
		dst = utf8.AppendRune(dst, char)
	}
}

// The letters that may follow a backslash in JSON, and what they stand for.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

func (r *jsonReader) escape() rune {
	if i := strings.IndexByte(escapeLetters, r.rest[1]); i >= 0 {
		r.rest = r.rest[2:]
		return rune(escapedBytes[i])
	}
	var code [2]byte
	_, _ = hex.Decode(code[:], r.rest[2:6]) // json.Valid has checked the digits
	r.rest = r.rest[6:]
	return rune(code[0])<<8 | rune(code[1])
}

func (r *jsonReader) binary(dst []byte) ([]byte, *fault) {
	spelled, problem := r.text(dst)
	if problem != nil {
		return nil, problem
	}
	encoded := spelled[len(dst)+abi.LengthHeadSize:]
	out, err := base64.StdEncoding.AppendDecode(spelled, encoded)
	if err != nil {
		return nil, faultf("%s is not base64", quote(encoded))
	}
	return abi.AppendBinary(out[:len(dst)], out[len(spelled):]), nil
}

func (r *jsonReader) container(dst []byte, s *Shape, depth int) (_ []byte, problem *fault) {
	if depth >= abi.MaxDepth {
		return nil, tooDeep()
	}
	head, format := len(dst), byte(abi.Array32)
	if r.rest[0] == '{' {
		format = abi.Map32
	}
	dst, r.rest = abi.Append32(dst, format, 0), r.rest[1:]
	n := 0
	for ; r.peek() != ']' && r.peek() != '}'; n++ {
		if format == abi.Map32 {
			dst, problem = r.pair(dst, s, depth+1)
		} else if dst, problem = r.value(dst, s.elementShape(n), depth+1); problem != nil {
			problem = problem.inElement(n)
		}
		if problem != nil {
			return nil, problem
		}
	}
	r.rest = r.rest[1:]
	abi.Store32(dst[head:], uint32(n))
	return dst, nil
}

// elementShape says how to read an element when s is spelled as an array.
func (s *Shape) elementShape(index int) *Shape {
	switch {
	case s.Kind.isVector():
		return s
	case s.Elem != nil:
		return s.Elem
	case index < len(s.Fields) && !s.Fields[index].Retired:
		return s.Fields[index].Shape
	}
	return anyShape
}

func (r *jsonReader) pair(dst []byte, s *Shape, depth int) (_ []byte, problem *fault) {
	start := len(dst)
	if dst, problem = r.text(dst); problem != nil {
		return nil, problem.inKey()
	}
	key, inner := dst[start+abi.LengthHeadSize:], anyShape
	if position, found := s.positions[string(key)]; found && s.Kind == KindStruct {
		if dst, problem = r.value(dst, s.elementShape(position), depth); problem != nil {
			return nil, problem.inField(s.Fields[position].Name)
		}
		return dst, nil
	}
	if s.Kind == KindMap {
		inner = s.Elem
		if !s.Key.Kind.isText() {
			if out, ok := appendDigits(dst[:start], key); ok {
				dst = out
			}
		}
	}
	out, problem := r.value(dst, inner, depth)
	if problem != nil {
		return nil, problem.inEntry(dst[start:])
	}
	return out, nil
}
