package replication

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxRowBytes bounds a row that a mirror builds, in which defaults stand in for
// what was not sent.
const maxRowBytes = registry.MaxCanonicalBytes + 1<<20

// codec turns a canonical value of any shape into a blob, and back. A blob is
// whole bytes, so that two versions of it can be compared.
type codec struct {
	shape  *registry.Shape
	number *number
	// inner has a struct's fields, a list's element, or a map's key and element.
	inner []*codec
}

// codecs shares the codec of a struct between its uses.
type codecs map[*registry.Shape]*codec

func (known codecs) of(s *registry.Shape) *codec {
	if known[s] == nil {
		c := &codec{shape: s, number: numberOf(s)}
		for _, f := range s.Fields {
			c.inner = append(c.inner, known.of(f.Shape))
		}
		for _, part := range []*registry.Shape{s.Key, s.Elem} {
			if part != nil {
				c.inner = append(c.inner, known.of(part))
			}
		}
		known[s] = c
	}
	return known[s]
}

// encode appends the blob of the canonical value that src starts with.
func (c *codec) encode(dst, src []byte) (out, rest []byte) {
	switch s, n := c.shape, c.number; {
	case n != nil:
		for i := range n.parts {
			dst = binary.AppendUvarint(dst, n.fold(n.code(src[n.head()+i*n.size:])))
		}
		return dst, src[s.Size:]
	case s.Kind == registry.KindStruct:
		src = src[abi.StructHeadSize:]
		for i, field := range c.inner {
			before := len(dst)
			if dst, src = field.encode(dst, src); s.Fields[i].Retired {
				dst = dst[:before]
			}
		}
		return dst, src
	case s.Elem != nil:
		count := abi.Load32(src)
		dst, src = binary.AppendUvarint(dst, uint64(count)), src[abi.LengthHeadSize:]
		for range count {
			for _, part := range c.inner {
				dst, src = part.encode(dst, src)
			}
		}
		return dst, src
	}
	var data []byte
	if c.shape.Kind == registry.KindAny {
		size := abi.Size(src)
		data, rest = src[:size], src[size:]
	} else {
		data, rest = abi.LoadData(src)
	}
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...), rest
}

// decode appends the canonical form of the untrusted blob that src starts with.
func (c *codec) decode(dst []byte, src *byteReader) []byte {
	if src.failed = src.failed || len(dst) > maxRowBytes; src.failed {
		return dst
	}
	switch s, n := c.shape, c.number; {
	case n != nil:
		var codes [3]uint64
		for i := range n.parts {
			codes[i] = n.unfold(src.varint())
		}
		return n.appendValue(dst, codes[:])
	case s.Kind == registry.KindStruct:
		dst = abi.Append16(dst, abi.Array16, uint16(len(c.inner)))
		for i, field := range c.inner {
			if s.Fields[i].Retired {
				dst = append(dst, s.Fields[i].Default...)
			} else {
				dst = field.decode(dst, src)
			}
		}
		return dst
	case s.Elem != nil:
		count := src.varint()
		dst = abi.Append32(dst, s.Default()[0], uint32(count))
		for ; count > 0 && !src.failed; count-- {
			for _, part := range c.inner {
				dst = part.decode(dst, src)
			}
		}
		return dst
	}
	data := src.take(src.varint())
	if c.shape.Kind == registry.KindAny {
		out, err := c.shape.Validate(dst, data)
		src.failed = src.failed || err != nil
		return out
	}
	src.failed = src.failed || c.shape.Kind != registry.KindBinary && !utf8.Valid(data)
	return append(abi.Append32(dst, c.shape.Default()[0], uint32(len(data))), data...)
}

// byteReader reads untrusted bytes. Past the end it gives nothing and fails.
type byteReader struct {
	rest   []byte
	failed bool
}

func (r *byteReader) varint() uint64 {
	v, size := binary.Uvarint(r.rest)
	r.failed = r.failed || size <= 0
	r.rest = r.rest[max(size, 0):]
	return v
}

func (r *byteReader) take(n uint64) (data []byte) {
	if r.failed = r.failed || n > uint64(len(r.rest)); !r.failed {
		data, r.rest = r.rest[:n], r.rest[n:]
	}
	return data
}
