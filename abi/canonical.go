package abi

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// The canonical form is msgpack in which each declared type has one spelling,
// so that a guest finds a field by its offset. The functions in this file
// write that form, and load from bytes that the host has already validated.
// A load's argument starts at the value's format byte.
//
// Wasm has no big-endian access. One little-endian access and a swap is much
// cheaper there than a bounds-checked access for each byte.

// The sizes of the canonical heads.
const (
	StructHeadSize = 3 // array 16
	LengthHeadSize = 5 // str 32, bin 32, array 32 or map 32
)

// Load8 loads a uint8 or an int8.
func Load8(b []byte) uint8 { return b[1] }

// Load16 loads a uint16, an int16, an enum or a struct's field count.
func Load16(b []byte) uint16 { return bits.ReverseBytes16(binary.LittleEndian.Uint16(b[1:3])) }

// Load32 loads a uint32, an int32 or a length.
func Load32(b []byte) uint32 { return bits.ReverseBytes32(binary.LittleEndian.Uint32(b[1:5])) }

// Load64 loads a uint64, an int64 or a ref.
func Load64(b []byte) uint64 { return bits.ReverseBytes64(binary.LittleEndian.Uint64(b[1:9])) }

// LoadFloat32 loads a float32.
func LoadFloat32(b []byte) float32 { return math.Float32frombits(Load32(b)) }

// LoadFloat64 loads a float64.
func LoadFloat64(b []byte) float64 { return math.Float64frombits(Load64(b)) }

// LoadData splits a string or binary into its data and what follows it.
func LoadData(b []byte) (data, rest []byte) {
	end := LengthHeadSize + int(Load32(b))
	return b[LengthHeadSize:end], b[end:]
}

// Store8 replaces the number after a format byte.
func Store8(b []byte, v uint8) { b[1] = v }

// Store16 replaces the number after a format byte.
func Store16(b []byte, v uint16) { binary.LittleEndian.PutUint16(b[1:3], bits.ReverseBytes16(v)) }

// Store32 replaces the number after a format byte.
func Store32(b []byte, v uint32) { binary.LittleEndian.PutUint32(b[1:5], bits.ReverseBytes32(v)) }

// Store64 replaces the number after a format byte.
func Store64(b []byte, v uint64) { binary.LittleEndian.PutUint64(b[1:9], bits.ReverseBytes64(v)) }

// BoolByte returns the one byte that spells v.
func BoolByte(v bool) byte {
	if v {
		return True
	}
	return False
}

// Append8 appends a format byte and an 8-bit number.
func Append8(b []byte, format, v byte) []byte { return append(b, format, v) }

// Append16 appends a format byte and a 16-bit number.
func Append16(b []byte, format byte, v uint16) []byte {
	return append(b, format, byte(v>>8), byte(v))
}

// Append32 appends a format byte and a 32-bit number.
func Append32(b []byte, format byte, v uint32) []byte {
	return append(b, format, byte(v>>24), byte(v>>16), byte(v>>8), byte(v))
}

// Append64 appends a format byte and a 64-bit number.
func Append64(b []byte, format byte, v uint64) []byte {
	return append(b, format, byte(v>>56), byte(v>>48), byte(v>>40), byte(v>>32),
		byte(v>>24), byte(v>>16), byte(v>>8), byte(v))
}

// AppendFloat32 appends a float32.
func AppendFloat32(b []byte, v float32) []byte { return Append32(b, Float32, math.Float32bits(v)) }

// AppendFloat64 appends a float64.
func AppendFloat64(b []byte, v float64) []byte { return Append64(b, Float64, math.Float64bits(v)) }

// AppendString appends a string.
func AppendString(b []byte, v string) []byte {
	return append(Append32(b, Str32, uint32(len(v))), v...)
}

// AppendBinary appends binary data.
func AppendBinary(b, v []byte) []byte {
	return append(Append32(b, Bin32, uint32(len(v))), v...)
}
