package replication

import (
	"math"
	"math/bits"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// maxSteps is the most steps of precision that a float64 counts exactly.
	// Beyond it a code counts floats.
	maxSteps = 1 << 52
	// maxBoundedSteps is the furthest from zero that bounds may be for a fixed width.
	maxBoundedSteps = 1 << 31
	// maxScale keeps the arithmetic finite. A precision past it, or past its inverse, is ignored.
	maxScale = 1e100
)

// number turns a bool, an integer, an enum, a ref, a float or each part of a
// vector into a code: an integer that changes little when the value does.
type number struct {
	// parts is 1 but for a vector, and size the canonical bytes of each.
	parts, size int
	format      byte
	// width is the bits of a code, or 0 if that varies.
	width int
	// signed codes of varying width travel zigzagged.
	signed bool
	// A code is the integer or the count of steps, less low.
	low uint64
	// scale is the steps in a unit, or 0 for what is not quantised.
	scale, least, most float64
}

// numberOf returns nil for a shape that is not a number.
func numberOf(s *registry.Shape) *number {
	if s.Size == 0 || s.Kind == registry.KindStruct {
		return nil
	}
	n := &number{parts: 1, size: s.Size, format: s.Default()[0]}
	if s.Kind == registry.KindVec2 || s.Kind == registry.KindVec3 {
		n.parts, n.size, n.format = int(n.format&^abi.FixArray), 5, abi.Float32
	}
	switch n.format {
	case abi.False:
		n.width = 1
	case abi.Float32, abi.Float64:
		n.quantise(s)
	case abi.Int8, abi.Int16:
		n.width = 8 * (n.size - 1)
		n.low = ^uint64(0) << (n.width - 1)
	case abi.Uint8, abi.Uint16:
		n.width = 8 * (n.size - 1)
	case abi.Int32, abi.Int64:
		n.signed = true
	}
	return n
}

func (n *number) quantise(s *registry.Shape) {
	n.least, n.most = s.FloatBounds()
	if s.Precision < 1/maxScale || s.Precision > maxScale {
		n.width = 8 * (n.size - 1)
		return
	}
	n.scale = 1 / s.Precision
	low, high := math.RoundToEven(n.least*n.scale), math.RoundToEven(n.most*n.scale)
	if n.signed = low < -maxBoundedSteps || high > maxBoundedSteps; !n.signed {
		n.low, n.width = uint64(int64(low)), bits.Len64(uint64(high-low)|1)
	}
}

func (n *number) isFloat() bool { return n.format == abi.Float32 || n.format == abi.Float64 }

// head is the bytes before the first part.
func (n *number) head() int { return min(n.parts-1, 1) }

// code reads one canonical part.
func (n *number) code(b []byte) uint64 {
	if n.scale != 0 {
		if n.format == abi.Float32 {
			return n.steps(float64(abi.LoadFloat32(b)))
		}
		return n.steps(abi.LoadFloat64(b))
	}
	switch n.format {
	case abi.False:
		return uint64(b[0] & 1)
	case abi.Uint8:
		return uint64(abi.Load8(b))
	case abi.Int8:
		return uint64(int8(abi.Load8(b))) - n.low
	case abi.Uint16:
		return uint64(abi.Load16(b))
	case abi.Int16:
		return uint64(int16(abi.Load16(b))) - n.low
	case abi.Uint32, abi.Float32:
		return uint64(abi.Load32(b))
	case abi.Int32:
		return uint64(int32(abi.Load32(b)))
	}
	return abi.Load64(b)
}

// steps clamps because a value can be out of bounds after a return to an earlier schema.
func (n *number) steps(f float64) uint64 {
	if f < n.least {
		f = n.least
	} else if f > n.most {
		f = n.most
	}
	steps := math.RoundToEven(f * n.scale)
	if math.Abs(steps) <= maxSteps {
		return uint64(int64(steps)) - n.low
	}
	code := maxSteps + math.Float64bits(math.Abs(f)) - math.Float64bits(maxSteps/n.scale)
	if f < 0 {
		return -code
	}
	return code
}

// float returns the finite value of any code.
func (n *number) float(code uint64) (f float64) {
	switch steps := int64(code + n.low); {
	case n.scale == 0 && n.format == abi.Float32:
		f = float64(math.Float32frombits(uint32(code)))
	case n.scale == 0:
		f = math.Float64frombits(code)
	case -maxSteps <= steps && steps <= maxSteps:
		f = min(max(float64(steps)/n.scale, n.least), n.most)
	default:
		f = math.Float64frombits(uint64(max(steps, -steps)) - maxSteps + math.Float64bits(maxSteps/n.scale))
		f = min(max(math.Copysign(f, float64(steps)), n.least), n.most)
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return 0
	}
	return f
}

// appendValue appends the canonical form of a value, given the code of each part.
func (n *number) appendValue(dst []byte, codes []uint64) []byte {
	if n.parts > 1 {
		dst = append(dst, abi.FixArray|byte(n.parts))
	}
	for _, code := range codes[:n.parts] {
		switch {
		case n.format == abi.Float32:
			dst = abi.AppendFloat32(dst, float32(n.float(code)))
		case n.format == abi.Float64:
			dst = abi.AppendFloat64(dst, n.float(code))
		case n.size == 1:
			dst = append(dst, abi.BoolByte(code&1 == 1))
		default:
			dst = append(dst, n.format)
			for shift := 8 * (n.size - 2); shift >= 0; shift -= 8 {
				dst = append(dst, byte((code+n.low)>>shift))
			}
		}
	}
	return dst
}

func (n *number) fold(code uint64) uint64 {
	if n.signed {
		return zigzag(code)
	}
	return code
}

func (n *number) unfold(folded uint64) uint64 {
	if n.signed {
		return unzigzag(folded)
	}
	return folded
}

func (n *number) write(w *bitWriter, code uint64) {
	if n.width > 0 {
		w.fixed(code, n.width)
	} else {
		w.wide(n.fold(code))
	}
}

func (n *number) read(r *bitReader) uint64 {
	if n.width > 0 {
		return r.get(n.width)
	}
	return n.unfold(r.wide())
}
