package registry

import (
	"math"

	"github.com/thwonk-host/thwonk/abi"
)

// Kind is the family of a Shape.
type Kind uint8

// The kinds, each with its canonical form.
const (
	KindBool     Kind = iota // true or false
	KindInt8                 // int 8
	KindInt16                // int 16
	KindInt32                // int 32
	KindInt64                // int 64; a schema may write "int"
	KindUint8                // uint 8
	KindUint16               // uint 16
	KindUint32               // uint 32
	KindUint64               // uint 64
	KindFloat32              // float 32
	KindFloat64              // float 64
	KindString               // str 32
	KindAccount              // str 32
	KindBinary               // bin 32
	KindEnum                 // uint 16, the value's position
	KindRef                  // uint 64, an object's ID or 0
	KindVec2                 // fixarray of two float 32
	KindVec3                 // fixarray of three float 32
	KindStruct               // array 16 of every field
	KindList                 // array 32
	KindOwnsMany             // array 32 of refs
	KindMap                  // map 32, keys ascending
	KindAny                  // any valid msgpack, as it came
)

// kinds describes each Kind: its name in a schema, its canonical size if that
// is fixed, and the format byte that starts its canonical form.
var kinds = [...]struct {
	name   string
	size   int
	format byte
}{
	KindBool:     {"bool", 1, abi.False},
	KindInt8:     {"int8", 2, abi.Int8},
	KindInt16:    {"int16", 3, abi.Int16},
	KindInt32:    {"int32", 5, abi.Int32},
	KindInt64:    {"int64", 9, abi.Int64},
	KindUint8:    {"uint8", 2, abi.Uint8},
	KindUint16:   {"uint16", 3, abi.Uint16},
	KindUint32:   {"uint32", 5, abi.Uint32},
	KindUint64:   {"uint64", 9, abi.Uint64},
	KindFloat32:  {"float32", 5, abi.Float32},
	KindFloat64:  {"float64", 9, abi.Float64},
	KindString:   {"string", 0, abi.Str32},
	KindAccount:  {"account", 0, abi.Str32},
	KindBinary:   {"binary", 0, abi.Bin32},
	KindEnum:     {"enum", 3, abi.Uint16},
	KindRef:      {"ref", 9, abi.Uint64},
	KindVec2:     {"vec2", 11, abi.FixArray | 2},
	KindVec3:     {"vec3", 16, abi.FixArray | 3},
	KindStruct:   {"struct", 0, abi.Array16},
	KindList:     {"list", 0, abi.Array32},
	KindOwnsMany: {"ownsmany", 0, abi.Array32},
	KindMap:      {"map", 0, abi.Map32},
	KindAny:      {"any", 0, abi.Nil},
}

// String returns the kind's name in a schema.
func (k Kind) String() string { return kinds[k].name }

func (k Kind) isSigned() bool  { return k >= KindInt8 && k <= KindInt64 }
func (k Kind) isInteger() bool { return k >= KindInt8 && k <= KindUint64 }
func (k Kind) isVector() bool  { return k == KindVec2 || k == KindVec3 }
func (k Kind) isText() bool    { return k == KindString || k == KindAccount }
func (k Kind) isKey() bool     { return k.isInteger() || k.isText() || k == KindEnum }

// hasFloats includes the vectors.
func (k Kind) hasFloats() bool { return k == KindFloat32 || k == KindFloat64 || k.isVector() }

// parts is the number of floats in a vector.
func (k Kind) parts() int { return int(kinds[k].format &^ abi.FixArray) }

// floatBits is the width of each float in a kind that has floats.
func (k Kind) floatBits() int {
	if k == KindFloat64 {
		return 64
	}
	return 32
}

// hasLength says that a schema may set the kind's length.
func (k Kind) hasLength() bool {
	return k == KindString || k == KindBinary || k == KindList || k == KindOwnsMany || k == KindMap
}

func integerRange(kind Kind) (low, high uint64) {
	high = math.MaxUint64 >> (64 - 8*(kinds[kind].size-1))
	if kind.isSigned() {
		return ^(high >> 1), high >> 1
	}
	return 0, high
}

func floatRange(kind Kind) (least, most float64) {
	if kind == KindFloat64 {
		return -math.MaxFloat64, math.MaxFloat64
	}
	return -math.MaxFloat32, math.MaxFloat32
}

// builtins maps the names that a type attribute may hold to their kinds.
var builtins = func() map[string]Kind {
	byName := map[string]Kind{"int": KindInt64}
	for kind := range Kind(len(kinds)) {
		if kind != KindStruct && kind != KindEnum {
			byName[kind.String()] = kind
		}
	}
	return byName
}()
