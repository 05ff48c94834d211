package abi

import "math"

// The canonical form is msgpack in which each declared type has one spelling,
// so that a guest finds a field by its offset. The functions in this file
// write that form, and load from bytes that the host has already validated.
// A load's argument starts at the value's format byte.

// The sizes of the canonical heads.
const (
	StructHeadSize = 3 // array 16
	LengthHeadSize = 5 // str 32, bin 32, array 32 or map 32
)

// Load8 loads a uint8 or an int8.
func Load8(b []byte) uint8 { return b[1] }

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

// StoreFloat32 replaces a float32.
func StoreFloat32(b []byte, v float32) { Store32(b, math.Float32bits(v)) }

// StoreFloat64 replaces a float64.
func StoreFloat64(b []byte, v float64) { Store64(b, math.Float64bits(v)) }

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
