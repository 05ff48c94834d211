//go:build !wasm

package abi

import "encoding/binary"

// Load16 loads a uint16, an int16, an enum or a struct's field count.
func Load16(b []byte) uint16 { return binary.BigEndian.Uint16(b[1:3]) }

// Load32 loads a uint32, an int32 or a length.
func Load32(b []byte) uint32 { return binary.BigEndian.Uint32(b[1:5]) }

// Load64 loads a uint64, an int64 or a ref.
func Load64(b []byte) uint64 { return binary.BigEndian.Uint64(b[1:9]) }

// Store16 replaces the number after a format byte.
func Store16(b []byte, v uint16) { binary.BigEndian.PutUint16(b[1:3], v) }

// Store32 replaces the number after a format byte.
func Store32(b []byte, v uint32) { binary.BigEndian.PutUint32(b[1:5], v) }

// Store64 replaces the number after a format byte.
func Store64(b []byte, v uint64) { binary.BigEndian.PutUint64(b[1:9], v) }

// Word returns eight bytes as a little-endian number, to compare them at once.
func Word(b *[8]byte) uint64 { return binary.LittleEndian.Uint64(b[:]) }

func orWord(b *[8]byte, bits uint64) { binary.LittleEndian.PutUint64(b[:], Word(b)|bits) }

func copy16(to, from *[16]byte) { *to = *from }
