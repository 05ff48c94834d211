package abi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
)

// MaxDepth is how deeply arrays and maps may nest in one value.
const MaxDepth = 32

const timestampExt = 0xff

var (
	errMalformed = errors.New("malformed msgpack")
	errTooDeep   = fmt.Errorf("a value nests more than %d deep", MaxDepth)
	errMapKey    = errors.New("a map key must be a string or an integer")
)

// Ext is a msgpack extension value other than a timestamp.
type Ext struct {
	Type int8
	Data []byte
}

// DecodeValue decodes the first value in b, in any spelling, and returns what
// follows it. The result shares nothing with b and is made of nil, bool,
// int64, uint64 (above math.MaxInt64 only), float64, string, []byte,
// time.Time, Ext, []any and map[string]any, or map[any]any if a key is an
// integer.
func DecodeValue(b []byte) (value any, rest []byte, err error) {
	// Head bounds each count alone. Nested arrays could each claim the same bytes.
	if Size(b) < 0 {
		return nil, nil, errMalformed
	}
	return decodeValue(b, 0)
}

func decodeValue(b []byte, depth int) (any, []byte, error) {
	kind, n, size := Head(b)
	b = b[size:]
	switch kind {
	case KindNil:
		return nil, b, nil
	case KindBool:
		return n == 1, b, nil
	case KindUint, KindNegative:
		if kind == KindUint && n > math.MaxInt64 {
			return n, b, nil
		}
		return int64(n), b, nil
	case KindFloat:
		return math.Float64frombits(n), b, nil
	case KindString:
		return string(b[:n]), b[n:], nil
	case KindBinary:
		return bytes.Clone(b[:n]), b[n:], nil
	case KindExt:
		return decodeExt(b[0], b[1:n]), b[n:], nil
	case KindArray:
		return decodeList(b, int(n), depth)
	case KindMap:
		flat, rest, err := decodeList(b, 2*int(n), depth)
		if err != nil {
			return nil, nil, err
		}
		pairs, err := pairUp(flat)
		return pairs, rest, err
	}
	return nil, nil, errMalformed
}

func decodeList(b []byte, n, depth int) (list []any, rest []byte, err error) {
	if depth == MaxDepth {
		return nil, nil, errTooDeep
	}
	list = make([]any, n)
	for i := range list {
		if list[i], b, err = decodeValue(b, depth+1); err != nil {
			return nil, nil, err
		}
	}
	return list, b, nil
}

func pairUp(flat []any) (any, error) {
	named := true
	for i := 0; i < len(flat); i += 2 {
		switch flat[i].(type) {
		case string:
		case int64, uint64:
			named = false
		default:
			return nil, errMapKey
		}
	}
	if named {
		return collect[string](flat), nil
	}
	return collect[any](flat), nil
}

func collect[K comparable](flat []any) map[K]any {
	pairs := make(map[K]any, len(flat)/2)
	for i := 0; i < len(flat); i += 2 {
		pairs[flat[i].(K)] = flat[i+1]
	}
	return pairs
}

func decodeExt(extType byte, data []byte) any {
	if extType == timestampExt {
		switch len(data) {
		case 4:
			return time.Unix(int64(binary.BigEndian.Uint32(data)), 0).UTC()
		case 8:
			packed := binary.BigEndian.Uint64(data)
			return time.Unix(int64(packed&(1<<34-1)), int64(packed>>34)).UTC()
		case 12:
			return time.Unix(int64(binary.BigEndian.Uint64(data[4:])), int64(binary.BigEndian.Uint32(data))).UTC()
		}
	}
	return Ext{Type: int8(extType), Data: bytes.Clone(data)}
}

// AppendValue appends v, which may be anything that DecodeValue returns or any
// other boolean, number, string, slice or map. A map's pairs are sorted, so
// equal values give equal bytes.
func AppendValue(b []byte, v any) ([]byte, error) {
	return appendValue(b, v, 0)
}

func appendValue(b []byte, v any, depth int) (_ []byte, err error) {
	switch v := v.(type) {
	case nil:
		return append(b, Nil), nil
	case []byte:
		return AppendBinary(b, v), nil
	case Ext:
		return append(append(Append32(b, Ext32, uint32(len(v.Data))), byte(v.Type)), v.Data...), nil
	case time.Time:
		b = binary.BigEndian.AppendUint32(append(b, Ext8, 12, timestampExt), uint32(v.Nanosecond()))
		return binary.BigEndian.AppendUint64(b, uint64(v.Unix())), nil
	}
	value := reflect.ValueOf(v)
	switch kind := value.Kind(); {
	case kind == reflect.Bool:
		return append(b, BoolByte(value.Bool())), nil
	case value.CanInt():
		return Append64(b, Int64, uint64(value.Int())), nil
	case value.CanUint():
		return Append64(b, Uint64, value.Uint()), nil
	case kind == reflect.Float32:
		return AppendFloat32(b, float32(value.Float())), nil
	case kind == reflect.Float64:
		return AppendFloat64(b, value.Float()), nil
	case kind == reflect.String:
		return AppendString(b, value.String()), nil
	case kind != reflect.Slice && kind != reflect.Array && kind != reflect.Map:
		return nil, fmt.Errorf("a %T cannot be free-form data: use booleans, numbers, strings, slices and maps", v)
	case depth == MaxDepth:
		return nil, errTooDeep
	case kind == reflect.Map:
		return appendMap(b, value, depth)
	}
	b = Append32(b, Array32, uint32(value.Len()))
	for i := range value.Len() {
		if b, err = appendValue(b, value.Index(i).Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func appendMap(b []byte, value reflect.Value, depth int) ([]byte, error) {
	pairs := make([][]byte, 0, value.Len())
	for entry := value.MapRange(); entry.Next(); {
		pair, err := appendValue(nil, entry.Key().Interface(), depth+1)
		if kind, _, _ := Head(pair); err == nil && kind != KindString && kind != KindUint && kind != KindNegative {
			err = errMapKey
		}
		if err == nil {
			pair, err = appendValue(pair, entry.Value().Interface(), depth+1)
		}
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	slices.SortFunc(pairs, bytes.Compare)
	b = Append32(b, Map32, uint32(len(pairs)))
	for _, pair := range pairs {
		b = append(b, pair...)
	}
	return b, nil
}
