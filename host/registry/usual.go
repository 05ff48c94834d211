package registry

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// This file is the validator's short cut. It takes small values in their usual
// spellings in one loop that makes no calls. It never refuses anything: where
// it stops, the general code decides. Tests hold the two to the same results.

// step is what the short cut needs to know about one shape, packed so that a
// struct's steps lie side by side.
type step struct {
	action action
	format byte
	signed bool
	// startsTriple says that this step and the next two take a float32.
	startsTriple bool
	// size is that of the canonical form, if that is fixed.
	size uint8
	// scale moves an integer of that size to the top of a word.
	scale uint64
	// low and span bound an integer, a float's rank, a string's length or a
	// struct's number of fields.
	low, span uint64
}

func (st *step) holds(n uint64) bool { return n-st.low <= st.span }

func (st *step) holdsFloat32(b []byte) bool { return st.holds(rank32(binary.BigEndian.Uint32(b))) }

// rank maps a float's bits, at the top of n, to an integer of the same order.
// NaNs rank beyond the infinities.
func rank(n uint64) uint64 { return n ^ (uint64(int64(n)>>63) | 1<<63) }

func rank32(bits uint32) uint64 { return rank(uint64(bits) << 32) }

type action uint8

const (
	stop action = iota
	takeInteger
	takeFloat32
	takeString
	takeStructHead
	takeFloat64
	takeBool
	takeVector
)

const (
	// longestUsualString is where the library's vectorised code starts to win.
	longestUsualString = 64
	// widestUsual is the room that any step but a string's can need.
	widestUsual = 16
	// elementBatch is how many of a list's elements share the cost of a call.
	elementBatch = 16
	// notASCII has the top bit of each byte in a word.
	notASCII = 0x8080808080808080
)

func (s *Shape) step() step {
	st := step{format: kinds[s.Kind].format, signed: s.Kind.isSigned(), size: uint8(kinds[s.Kind].size)}
	low, high := s.low, s.high
	switch kind := s.Kind; {
	case kind.isInteger() || kind == KindEnum || kind == KindRef:
		st.action, st.scale = takeInteger, 1<<(72-8*st.size)
	case kind == KindFloat64:
		st.action, low, high = takeFloat64, rank(math.Float64bits(s.least)), rank(math.Float64bits(s.most))
	case kind.hasFloats():
		st.action, low, high = takeFloat32, rank32(math.Float32bits(float32(s.least))), rank32(math.Float32bits(float32(s.most)))
		if kind.isVector() {
			st.action = takeVector
		}
	case kind == KindBool:
		st.action = takeBool
	case kind.isText():
		st.action, high = takeString, uint64(min(s.Length, longestUsualString))
	}
	st.low, st.span = low, high-low
	return st
}

// plan gives a finished shape its steps: a struct's are its head and its
// fields, a list's are a batch of elements, and any other has one of its own.
// A flat shape is one whose steps take a whole value.
func (s *Shape) plan() {
	switch s.Kind {
	case KindList, KindOwnsMany:
		s.steps = slices.Repeat([]step{s.Elem.step()}, elementBatch)
	case KindStruct:
		s.steps = make([]step, 1+len(s.Fields))
		s.steps[0] = step{action: takeStructHead, low: uint64(len(s.Fields))}
		for i, f := range s.Fields {
			if !f.Retired {
				s.steps[1+i] = f.Shape.step()
			}
		}
	default:
		s.steps = []step{s.step()}
	}
	for i := range len(s.steps) - 2 {
		s.steps[i].startsTriple = !slices.ContainsFunc(s.steps[i:i+3], func(st step) bool { return st.action != takeFloat32 })
	}
	s.flat = s.Elem == nil && !slices.ContainsFunc(s.steps, func(st step) bool { return st.action == stop })
}

// takeUsual takes one value from in for each step and writes it to out, while
// there is room. It returns how much of each of the three is left, and may have written further in out.
func takeUsual(steps []step, out, in []byte) (stepsLeft, outLeft, inLeft int) {
	be, le := binary.BigEndian, binary.LittleEndian
	// With no spare capacity, the compiler has fewer registers to keep.
	out, in = slices.Clip(out), slices.Clip(in)
	i := 0
	if len(steps) > 0 && steps[0].action == takeStructHead && len(in) > 0 && len(out) > widestUsual {
		fields := steps[0].low
		if uint64(in[0]) == abi.FixArray+fields && fields < 16 {
			in = in[1:]
		} else if in[0] == abi.Array16 && len(in) >= 3 && uint64(be.Uint16(in[1:])) == fields {
			in = in[3:]
		} else {
			goto done
		}
		out[0] = abi.Array16
		be.PutUint16(out[1:], uint16(fields))
		i, out = 1, out[3:]
	}
	for ; i < len(steps) && len(in) > 0 && len(out) > widestUsual; i++ {
		st, c := &steps[i], in[0]
		switch {
		case st.action == takeInteger:
			n, size := uint64(c), 1
			switch {
			case c < abi.FixMap:
			case c == abi.Uint16 && len(in) >= 3:
				n, size = uint64(be.Uint16(in[1:])), 3
			case c == abi.Uint8 && len(in) >= 2:
				n, size = uint64(in[1]), 2
			case c == abi.Uint32 && len(in) >= 5:
				n, size = uint64(be.Uint32(in[1:])), 5
			case c == abi.Uint64 && len(in) >= 9 && (!st.signed || in[1] < 0x80):
				n, size = be.Uint64(in[1:]), 9
			case !st.signed:
				goto done
			case c == abi.Int32 && len(in) >= 5:
				n, size = uint64(int32(be.Uint32(in[1:]))), 5
			case c == abi.Int64 && len(in) >= 9:
				n, size = be.Uint64(in[1:]), 9
			case c > abi.Map32:
				n = uint64(int8(c))
			case c == abi.Int16 && len(in) >= 3:
				n, size = uint64(int16(be.Uint16(in[1:]))), 3
			case c == abi.Int8 && len(in) >= 2:
				n, size = uint64(int8(in[1])), 2
			default:
				goto done
			}
			if !st.holds(n) {
				goto done
			}
			out[0] = st.format
			be.PutUint64(out[1:], n*st.scale)
			out, in = out[st.size&15:], in[size:]
		case st.action == takeFloat32:
			// Three floats in a row are a position, and common enough for their own path.
			if len(in) >= 15 && i+2 < len(steps) && st.startsTriple {
				if c != abi.Float32 || in[5] != abi.Float32 || in[10] != abi.Float32 ||
					!st.holdsFloat32(in[1:]) || !steps[i+1].holdsFloat32(in[6:]) || !steps[i+2].holdsFloat32(in[11:]) {
					goto done
				}
				*(*[15]byte)(out) = [15]byte(in)
				i, out, in = i+2, out[15:], in[15:]
				continue
			}
			if c != abi.Float32 || len(in) < 5 || !st.holdsFloat32(in[1:]) {
				goto done
			}
			out[0] = c
			le.PutUint32(out[1:], le.Uint32(in[1:]))
			out, in = out[5:], in[5:]
		case st.action == takeString:
			n, size := uint64(c^abi.FixStr), 1
			if n > 31 {
				if c == abi.Str32 && len(in) >= 5 {
					n, size = uint64(be.Uint32(in[1:])), 5
				} else if c == abi.Str8 && len(in) >= 2 {
					n, size = uint64(in[1]), 2
				} else {
					goto done
				}
			}
			text, to := in[size:], out[5:]
			if n > st.span || n > uint64(len(text)) || n > uint64(len(to)) {
				goto done
			}
			var seen uint64
			if n < 8 {
				for i, c := range text[:n] {
					to[i] = c
					seen |= uint64(c)
				}
			} else {
				// The last word overlaps the one before it.
				first, last := le.Uint64(text), le.Uint64(text[n-8:n])
				le.PutUint64(to, first)
				le.PutUint64(to[n-8:n], last)
				seen = first | last
				for end := uint64(16); end < n; end += 8 {
					word := le.Uint64(text[end-8 : end])
					le.PutUint64(to[end-8:end], word)
					seen |= word
				}
			}
			if seen&notASCII != 0 {
				goto done
			}
			out[0] = abi.Str32
			be.PutUint32(out[1:], uint32(n))
			out, in = to[n:], text[n:]
		case st.action == takeFloat64 && c == abi.Float64 && len(in) >= 9 && st.holds(rank(be.Uint64(in[1:]))):
			out[0] = c
			be.PutUint64(out[1:], be.Uint64(in[1:]))
			out, in = out[9:], in[9:]
		case st.action == takeBool && c|1 == abi.True:
			out[0] = c
			out, in = out[1:], in[1:]
		case st.action == takeVector && c == st.format && len(in) >= 11 && len(in) >= int(st.size):
			if in[1] != abi.Float32 || in[6] != abi.Float32 || !st.holdsFloat32(in[2:]) || !st.holdsFloat32(in[7:]) ||
				st.size == 16 && (in[11] != abi.Float32 || !st.holdsFloat32(in[12:])) {
				goto done
			}
			le.PutUint64(out, le.Uint64(in))
			le.PutUint64(out[st.size-8:], le.Uint64(in[st.size-8:]))
			out, in = out[st.size:], in[st.size:]
		default:
			goto done
		}
	}
done:
	return len(steps) - i, len(out), len(in)
}

// usual runs steps at the validator's position and returns how many it did.
func (v *validator) usual(dst []byte, steps []step) (_ []byte, done int) {
	stepsLeft, outLeft, inLeft := takeUsual(steps, dst[len(dst):cap(dst)], v.src[v.at:])
	v.at = len(v.src) - inLeft
	return dst[:cap(dst)-outLeft], len(steps) - stepsLeft
}
