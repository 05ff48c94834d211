package abi

import (
	"encoding/binary"
	"math"
)

// Kind is the family of a msgpack value.
type Kind uint8

// The families. KindInvalid stands for a value that is cut short or starts
// with the one byte that msgpack never uses.
const (
	KindInvalid Kind = iota
	KindNil
	KindBool
	KindUint     // any integer from zero up, however it is spelled
	KindNegative // any integer below zero
	KindFloat
	KindString
	KindBinary
	KindArray
	KindMap
	KindExt
)

var kindNames = [...]string{
	"malformed msgpack", "nil", "a boolean", "an integer", "a negative integer",
	"a float", "a string", "binary data", "an array", "a map", "an extension",
}

// String names the kind as an error message would.
func (k Kind) String() string { return kindNames[k] }

// The msgpack format bytes.
const (
	FixMap   = 0x80
	FixArray = 0x90
	FixStr   = 0xa0
	Nil      = 0xc0
	False    = 0xc2
	True     = 0xc3
	Bin8     = 0xc4
	Bin32    = 0xc6
	Ext8     = 0xc7
	Ext32    = 0xc9
	Float32  = 0xca
	Float64  = 0xcb
	Uint8    = 0xcc
	Uint16   = 0xcd
	Uint32   = 0xce
	Uint64   = 0xcf
	Int8     = 0xd0
	Int16    = 0xd1
	Int32    = 0xd2
	Int64    = 0xd3
	FixExt1  = 0xd4
	Str8     = 0xd9
	Str32    = 0xdb
	Array16  = 0xdc
	Array32  = 0xdd
	Map16    = 0xde
	Map32    = 0xdf
)

// formats describes the bytes from Nil to Map32: the kind, and how many bytes
// of number follow.
var formats = [32]struct {
	kind  Kind
	width uint8
}{
	{KindNil, 0}, {KindInvalid, 0}, {KindBool, 0}, {KindBool, 0},
	{KindBinary, 1}, {KindBinary, 2}, {KindBinary, 4},
	{KindExt, 1}, {KindExt, 2}, {KindExt, 4},
	{KindFloat, 4}, {KindFloat, 8},
	{KindUint, 1}, {KindUint, 2}, {KindUint, 4}, {KindUint, 8},
	{KindNegative, 1}, {KindNegative, 2}, {KindNegative, 4}, {KindNegative, 8},
	{KindExt, 0}, {KindExt, 0}, {KindExt, 0}, {KindExt, 0}, {KindExt, 0},
	{KindString, 1}, {KindString, 2}, {KindString, 4},
	{KindArray, 2}, {KindArray, 4}, {KindMap, 2}, {KindMap, 4},
}

// Head reads the start of the first value in b, in any spelling, and returns
// how many bytes it took. The meaning of n depends on the kind:
//
//	KindBool                0 or 1
//	KindUint, KindNegative  the integer's bits
//	KindFloat               the bits of the value as a float64
//	KindString, KindBinary  the length of the data that follows
//	KindExt                 the same, counting the type byte that leads it
//	KindArray, KindMap      the number of elements or pairs that follow
//
// A length or count that the rest of b could not hold is KindInvalid, so n is
// always safe to slice or allocate by.
func Head(b []byte) (kind Kind, n uint64, size int) {
	if len(b) == 0 {
		return KindInvalid, 0, 0
	}
	c := b[0]
	size = 1
	switch {
	case c < FixMap:
		return KindUint, uint64(c), 1
	case c < FixArray:
		kind, n = KindMap, uint64(c&15)
	case c < FixStr:
		kind, n = KindArray, uint64(c&15)
	case c < Nil:
		kind, n = KindString, uint64(c&31)
	case c > Map32:
		return KindNegative, uint64(int8(c)), 1
	default:
		format := formats[c&31]
		kind = format.kind
		size += int(format.width)
		if len(b) < size {
			return KindInvalid, 0, 0
		}
		switch format.width {
		case 1:
			n = uint64(b[1])
		case 2:
			n = uint64(binary.BigEndian.Uint16(b[1:]))
		case 4:
			n = uint64(binary.BigEndian.Uint32(b[1:]))
		case 8:
			n = binary.BigEndian.Uint64(b[1:])
		}
		switch kind {
		case KindInvalid:
			return KindInvalid, 0, 0
		case KindUint, KindNil:
			return kind, n, size
		case KindBool:
			return kind, uint64(c & 1), size
		case KindNegative:
			unused := (64 - 8*format.width) & 63
			signed := int64(n<<unused) >> unused
			if signed >= 0 {
				kind = KindUint
			}
			return kind, uint64(signed), size
		case KindFloat:
			if c == Float32 {
				n = math.Float64bits(float64(math.Float32frombits(uint32(n))))
			}
			return kind, n, size
		case KindExt:
			if format.width == 0 {
				n = 1 << (c - FixExt1)
			}
			n++
		}
	}
	least := n
	if kind == KindMap {
		least *= 2
	}
	if least > uint64(len(b)-size) {
		return KindInvalid, 0, 0
	}
	return kind, n, size
}

// Size returns the length of the first value in b, or -1 if it is malformed.
// It does not recurse, so no depth of nesting can harm it.
func Size(b []byte) int {
	at := 0
	for pending := uint64(1); pending > 0; pending-- {
		kind, n, size := Head(b[at:])
		at += size
		switch kind {
		case KindInvalid:
			return -1
		case KindString, KindBinary, KindExt:
			at += int(n)
		case KindArray:
			pending += n
		case KindMap:
			pending += 2 * n
		}
	}
	return at
}
