package registry

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/thwonk-host/thwonk/abi"
)

// Number is a part of a canonical value that can be checked and copied as one
// word: a bool, an integer, a float, or one float of a vector.
type Number struct {
	// Word is where the eight bytes start that end with the number.
	Word int
	// Mask covers the number in that word, read as little-endian.
	Mask uint64

	// The two bytes at formatAt, under formatMask, must be format.
	formatAt           int
	format, formatMask uint16
	// unused is the bits of the word that come before the number.
	unused uint8
	// low and span bound its bits at the top of a word, once a negative float's are flipped.
	flip, low, span uint64
}

// Numbers returns the parts of a value of this shape that starts at an offset of
// at least 8, or nil if it is not made of such.
func (s *Shape) Numbers(offset int) (numbers []Number) {
	n := Number{formatAt: offset, format: uint16(kinds[s.Kind].format), formatMask: 0xff}
	end, width, low, high := offset+s.Size, s.Size-1, s.low, s.high
	switch kind := s.Kind; {
	case kind == KindBool:
		n.format, n.formatMask, n.formatAt, width, low, high = 0, 0, offset-1, 1, abi.False, abi.True
	case kind == KindFloat64:
		n.flip, low, high = math.MaxInt64, math.Float64bits(s.least), math.Float64bits(s.most)
	case kind.hasFloats():
		n.flip, width = math.MaxInt64, 4
		low, high = uint64(math.Float32bits(float32(s.least))), uint64(math.Float32bits(float32(s.most)))
	case !kind.isInteger() && kind != KindEnum && kind != KindRef:
		return nil
	}
	n.unused = uint8(64 - 8*width)
	n.Mask, n.low = math.MaxUint64<<n.unused, n.rank(low)
	n.span = n.rank(high) - n.low
	if !s.Kind.isVector() {
		n.Word = end - 8
		return []Number{n}
	}
	n.format, n.formatMask = n.format|abi.Float32<<8, math.MaxUint16
	for at := offset + 1; at < end; at += 1 + width {
		n.Word = at + 1 + width - 8
		numbers = append(numbers, n)
		n.formatAt, n.format, n.formatMask = at+1+width, abi.Float32, 0xff
	}
	return numbers
}

// rank puts numbers in their order, wrapping around. NaNs rank beyond the infinities.
func (n *Number) rank(word uint64) uint64 {
	word <<= n.unused & 63
	return word ^ uint64(int64(word)>>63)&n.flip
}

// Read returns the number's word in b, and whether it is canonical and valid.
// If it is not, Validate has the last say.
func (n *Number) Read(b []byte) (word uint64, holds bool) {
	word = binary.LittleEndian.Uint64(b[n.Word : n.Word+8 : n.Word+8])
	format := binary.LittleEndian.Uint16(b[n.formatAt : n.formatAt+2 : n.formatAt+2])
	return word, format&n.formatMask == n.format && n.rank(bits.ReverseBytes64(word))-n.low <= n.span
}
