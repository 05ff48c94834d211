package store

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// packedPrefix starts the base64 of a value that JSON cannot hold.
	packedPrefix = "msgpack:"
	// safeJSONBytes is so far below the registry's limits that JSON of this
	// length is sure to be read back.
	safeJSONBytes = 256 << 10
	// escape starts the spelling of a byte that PostgreSQL's text cannot hold.
	escape = 1
)

// family is a way to keep values in a column.
type family uint8

const (
	asJSON family = iota
	asBoolean
	asInteger
	asUnsigned
	asRef
	asFloat
	asText
	asBlob
)

func familyOf(kind registry.Kind) family {
	switch kind {
	case registry.KindBool:
		return asBoolean
	case registry.KindInt8, registry.KindInt16, registry.KindInt32, registry.KindInt64,
		registry.KindUint8, registry.KindUint16, registry.KindUint32, registry.KindEnum:
		return asInteger
	case registry.KindUint64:
		return asUnsigned
	case registry.KindRef:
		return asRef
	case registry.KindFloat32, registry.KindFloat64:
		return asFloat
	case registry.KindString, registry.KindAccount:
		return asText
	case registry.KindBinary:
		return asBlob
	}
	return asJSON
}

func (d *dialect) typeOf(f family) string {
	return [...]string{asJSON: d.text, asBoolean: d.boolean, asInteger: d.integer, asUnsigned: d.unsigned,
		asRef: d.integer, asFloat: d.float, asText: d.text, asBlob: d.blob}[f]
}

// codec turns a field's canonical values into those of its column, and back.
type codec struct {
	shape    *registry.Shape
	family   family
	holdsAny bool
}

func codecOf(shape *registry.Shape) codec {
	return codec{shape, familyOf(shape.Kind), holdsAny(shape)}
}

func holdsAny(s *registry.Shape) bool {
	return s.Kind == registry.KindAny || s.Elem != nil && holdsAny(s.Elem) ||
		slices.ContainsFunc(s.Fields, func(f *registry.Field) bool { return holdsAny(f.Shape) })
}

// encode may return a part of value.
func (c codec) encode(value []byte) any {
	if c.family == asJSON {
		return c.encodeJSON(value)
	}
	_, n, size := abi.Head(value)
	switch {
	case c.family == asBoolean:
		return n == 1
	case c.family == asFloat:
		return math.Float64frombits(n)
	case c.family == asText:
		return toText(string(value[size:]))
	case c.family == asBlob:
		return value[size:]
	case c.family == asRef && n == 0:
		return nil
	case c.family == asUnsigned && n > math.MaxInt64:
		// SQLite sorts text after every number, and these are all of one length.
		return fmt.Sprintf("%020d", n)
	}
	return int64(n)
}

func (c codec) encodeJSON(value []byte) string {
	text := c.shape.ToJSON(nil, value)
	if c.holdsAny || len(text) > safeJSONBytes {
		if back, err := c.shape.FromJSON(nil, text); err != nil || !bytes.Equal(back, value) {
			return packedPrefix + base64.StdEncoding.EncodeToString(value)
		}
	}
	return string(text)
}

// decode appends the canonical form of what a column holds, which an operator may have put there.
func (c codec) decode(dst []byte, held any) ([]byte, error) {
	var spelled []byte
	switch v := held.(type) {
	case nil:
		if c.family != asRef {
			return dst, errors.New("it is NULL")
		}
		spelled = []byte{0}
	case bool:
		spelled = []byte{abi.BoolByte(v)}
	case int64:
		switch {
		case c.family == asBoolean && (v == 0 || v == 1):
			spelled = []byte{abi.BoolByte(v == 1)}
		case c.family == asRef:
			spelled = abi.Append64(nil, abi.Uint64, uint64(v))
		default:
			spelled = abi.Append64(nil, abi.Int64, uint64(v))
		}
	case float64:
		spelled = abi.AppendFloat64(nil, v)
	case []byte:
		spelled = abi.AppendBinary(nil, v)
	case string:
		return c.decodeText(dst, v)
	}
	return c.shape.Validate(dst, spelled)
}

func (c codec) decodeText(dst []byte, text string) ([]byte, error) {
	switch c.family {
	case asUnsigned:
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return c.shape.Validate(dst, abi.Append64(nil, abi.Uint64, n))
		}
	case asJSON:
		packed, isPacked := strings.CutPrefix(text, packedPrefix)
		if !isPacked {
			return c.shape.FromJSON(dst, []byte(text))
		}
		spelled, err := base64.StdEncoding.DecodeString(packed)
		if err != nil {
			return dst, err
		}
		return c.shape.Validate(dst, spelled)
	}
	return c.shape.Validate(dst, abi.AppendString(nil, fromText(text)))
}

// literal spells what encode returned in SQL, where a parameter cannot go.
func (d *dialect) literal(value any) string {
	switch v := value.(type) {
	case bool:
		return fmt.Sprintf("'%d'", abi.BoolByte(v)-abi.False)
	case float64:
		return fmt.Sprintf(d.floatFormat, v)
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case []byte:
		return fmt.Sprintf(d.blobFormat, v)
	}
	return fmt.Sprint(value)
}

// toText spells any bytes as text that both databases take. UTF-8 keeps its order.
func toText(s string) string {
	if strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, escape) < 0 && utf8.ValidString(s) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		char, size := utf8.DecodeRuneInString(s)
		if char <= escape || char == utf8.RuneError && size == 1 {
			out = hex.AppendEncode(append(out, escape), []byte{s[0]})
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

func fromText(s string) string {
	var out []byte
	for {
		at := strings.IndexByte(s, escape)
		if at < 0 || at+3 > len(s) {
			if out == nil {
				return s
			}
			return string(out) + s
		}
		if decoded, err := hex.DecodeString(s[at+1 : at+3]); err == nil {
			out, s = append(append(out, s[:at]...), decoded...), s[at+3:]
		} else {
			out, s = append(out, s[:at+1]...), s[at+1:]
		}
	}
}

// blob keeps a nil slice from becoming NULL.
func blob(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
