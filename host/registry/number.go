package registry

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/thwonk-host/thwonk/abi"
)

// NumberWindow is the length of the widest number with its format byte.
const NumberWindow = 9

// Number is a part of a canonical value that can be checked and copied as one
// word: a bool, an integer, a float, or one float of a vector.
type Number struct {
	// Start is where the window starts that ends with the number.
	Start uint16
	// Mask covers the number in the window's last eight bytes, read as little-endian.
	Mask uint64
	// Next is the value's next part, if it has one.
	Next *Number

	// The window's first eight bytes, under formatMask, must be format.
	format, formatMask uint64
	// unused is the bits of the word that come before the number.
	unused uint8
	// low and span bound its bits at the top of a word, once a negative float's are flipped.
	flip, low, span uint64
}

// Numbers returns the first part of a value of this shape that starts at an offset of
// at least 8, within abi.StoreBytes, or nil if it is not made of such.
func (s *Shape) Numbers(offset int) *Number {
	n := Number{format: uint64(kinds[s.Kind].format), formatMask: 0xff}
	end, width, low, high := offset+s.Size, s.Size-1, s.low, s.high
	switch kind := s.Kind; {
	case kind == KindBool:
		n.format, n.formatMask, width, low, high = 0, 0, 1, abi.False, abi.True
	case kind == KindFloat64:
		n.flip, low, high = math.MaxInt64, math.Float64bits(s.least), math.Float64bits(s.most)
	case kind.hasFloats():
		n.flip, n.format, width = math.MaxInt64, abi.Float32, 4
		low, high = uint64(math.Float32bits(float32(s.least))), uint64(math.Float32bits(float32(s.most)))
	case !kind.isInteger() && kind != KindEnum && kind != KindRef:
		return nil
	}
	n.unused = uint8(64 - 8*width)
	n.Mask, n.low = math.MaxUint64<<n.unused, n.rank(low)
	n.span = n.rank(high) - n.low
	n.Start, n.format, n.formatMask = uint16(end-NumberWindow), n.format<<n.unused, n.formatMask<<n.unused
	if s.Kind.isVector() {
		for range (s.Size-1)/(1+width) - 1 {
			next := n
			n.Start, n.Next = n.Start-uint16(1+width), &next
		}
		n.format, n.formatMask = n.format|uint64(kinds[s.Kind].format)<<(n.unused-8), n.formatMask|n.formatMask>>8
	}
	return &n
}

// rank puts numbers in their order, wrapping around. NaNs rank beyond the infinities.
func (n *Number) rank(word uint64) uint64 {
	word <<= n.unused & 63
	return word ^ uint64(int64(word)>>63)&n.flip
}

// Read returns the number's word in b, and whether it is canonical and valid.
// If it is not, Validate has the last say.
func (n *Number) Read(b []byte) (word uint64, holds bool) {
	window := (*[NumberWindow]byte)(b[n.Start : int(n.Start)+NumberWindow])
	word = binary.LittleEndian.Uint64(window[1:])
	_, beyond := bits.Sub64(n.span, n.rank(bits.ReverseBytes64(word))-n.low, 0)
	return word, binary.LittleEndian.Uint64(window[:])&n.formatMask^n.format|beyond == 0
}
