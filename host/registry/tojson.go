package registry

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
)

// ToJSON appends a canonical value as the compact JSON that FromJSON reads,
// with fields in schema order and without the retired. Control characters are
// escaped, so the text is safe in a terminal. Inside an any, binary data
// becomes base64 and an extension {"ext":TYPE,"data":BASE64}.
func (s *Shape) ToJSON(dst, canonical []byte) []byte {
	dst, _ = s.toJSON(dst, canonical)
	return dst
}

func (s *Shape) toJSON(dst, src []byte) (out, rest []byte) {
	kind, n, size := abi.Head(src)
	format, src := src[0], src[size:]
	switch kind {
	case abi.KindBool:
		return strconv.AppendBool(dst, n == 1), src
	case abi.KindUint:
		if n < uint64(len(s.Values)) {
			return appendJSONName(dst, s.Values[n]), src
		}
		return strconv.AppendUint(dst, n, 10), src
	case abi.KindNegative:
		return strconv.AppendInt(dst, int64(n), 10), src
	case abi.KindFloat:
		if format == abi.Float32 {
			return appendFloatText(dst, math.Float64frombits(n), 32), src
		}
		return appendFloatText(dst, math.Float64frombits(n), 64), src
	case abi.KindString:
		return appendJSONString(dst, src[:n]), src[n:]
	case abi.KindBinary:
		return appendJSONBinary(dst, src[:n]), src[n:]
	case abi.KindExt:
		dst = strconv.AppendInt(append(dst, `{"ext":`...), int64(int8(src[0])), 10)
		return append(appendJSONBinary(append(dst, `,"data":`...), src[1:n]), '}'), src[n:]
	case abi.KindArray:
		if s.Kind == KindStruct {
			return s.fieldsToJSON(dst, src)
		}
		dst = append(dst, '[')
		for i := range int(n) {
			dst, src = s.elementShape(i).toJSON(separate(dst), src)
		}
		return append(dst, ']'), src
	case abi.KindMap:
		return s.pairsToJSON(dst, src, int(n))
	}
	return append(dst, "null"...), src
}

// separate appends a comma unless an array or an object has only just begun.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

func (s *Shape) fieldsToJSON(dst, src []byte) (out, rest []byte) {
	dst = append(dst, '{')
	for _, f := range s.Fields {
		if f.Retired {
			_, src = f.Shape.split(src)
		} else {
			dst, src = f.Shape.toJSON(append(appendJSONName(separate(dst), f.Name), ':'), src)
		}
	}
	return append(dst, '}'), src
}

func (s *Shape) pairsToJSON(dst, src []byte, n int) (out, rest []byte) {
	key := s.Key
	if key == nil {
		key = anyShape
	}
	dst = append(dst, '{')
	for i := range n {
		dst = separate(dst)
		start := len(dst)
		if dst, src = key.toJSON(dst, src); dst[start] != '"' {
			dst = append(dst, `""`...)
			copy(dst[start+1:], dst[start:len(dst)-2])
			dst[start] = '"'
		}
		dst, src = s.elementShape(i).toJSON(append(dst, ':'), src)
	}
	return append(dst, '}'), src
}

// appendJSONName takes a name from a schema, which needs no escapes.
func appendJSONName(dst []byte, name string) []byte {
	return append(append(append(dst, '"'), name...), '"')
}

func appendJSONBinary(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	copied := 0
	for at := 0; at < len(text); {
		if c := text[at]; c >= ' ' && c <= '~' && c != '"' && c != '\\' {
			at++
			continue
		}
		char, size := utf8.DecodeRune(text[at:])
		// Some readers take the Unicode line and paragraph separators for the end of a line.
		if char < utf8.RuneSelf || unicode.IsControl(char) || char == '\u2028' || char == '\u2029' {
			dst, copied = append(dst, text[copied:at]...), at+size
			if i := strings.IndexRune(escapedBytes, char); i >= 0 {
				dst = append(dst, '\\', escapeLetters[i])
			} else {
				dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(char >> 8), byte(char)})
			}
		}
		at += size
	}
	return append(append(dst, text[copied:]...), '"')
}
