package abi

import (
	"math/bits"
	"unsafe"
)

// These do what numbers.go does. For Wasm, Go compiles encoding/binary to one
// checked access a byte, in functions too large to inline. Wasm is little-endian
// and allows any alignment, so one access and a few rotations do instead.

// Load16 loads a uint16, an int16, an enum or a struct's field count.
func Load16(b []byte) uint16 {
	return bits.ReverseBytes16(*(*uint16)(unsafe.Pointer((*[2]byte)(b[1:3]))))
}

// Load32 loads a uint32, an int32 or a length.
func Load32(b []byte) uint32 { return swap32(*(*uint32)(unsafe.Pointer((*[4]byte)(b[1:5])))) }

// Load64 loads a uint64, an int64 or a ref.
func Load64(b []byte) uint64 { return swap64(*(*uint64)(unsafe.Pointer((*[8]byte)(b[1:9])))) }

// Store16 replaces the number after a format byte.
func Store16(b []byte, v uint16) {
	*(*uint16)(unsafe.Pointer((*[2]byte)(b[1:3]))) = bits.ReverseBytes16(v)
}

// Store32 replaces the number after a format byte.
func Store32(b []byte, v uint32) { *(*uint32)(unsafe.Pointer((*[4]byte)(b[1:5]))) = swap32(v) }

// Store64 replaces the number after a format byte.
func Store64(b []byte, v uint64) { *(*uint64)(unsafe.Pointer((*[8]byte)(b[1:9]))) = swap64(v) }

// Word returns eight bytes as a little-endian number, to compare them at once.
func Word(b *[8]byte) uint64 { return *(*uint64)(unsafe.Pointer(b)) }

func orWord(b *[8]byte, bits uint64) { *(*uint64)(unsafe.Pointer(b)) |= bits }

func swap32(v uint32) uint32 {
	return bits.RotateLeft32(v&0xff00ff00, 8) | bits.RotateLeft32(v&0x00ff00ff, 24)
}

// swap64 takes each byte from one of two rotations, twice over.
func swap64(v uint64) uint64 {
	v ^= (v ^ bits.RotateLeft64(v, 16)) & 0x00ff00ff00ff00ff
	return bits.RotateLeft64(v^(v^bits.RotateLeft64(v, 32))&0x00ffff0000ffff00, 8)
}

func copy16(to, from *[16]byte) {
	words, source := (*[2]uint64)(unsafe.Pointer(to)), (*[2]uint64)(unsafe.Pointer(from))
	words[0], words[1] = source[0], source[1]
}
