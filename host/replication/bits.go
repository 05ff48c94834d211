package replication

import (
	"encoding/binary"
	"math/bits"
)

// wordBits is the most bits that one 64-bit load or store moves at any offset.
const wordBits = 56

// slackBytes lets a whole word be loaded from any byte that has been written.
const slackBytes = 16

func lowBits(v uint64, width int) uint64 { return v & (1<<(uint(width)&63) - 1) }

// bitWriter packs numbers lowest bit first. Lowering n takes back what was written.
type bitWriter struct {
	buf []byte
	n   int
}

// put writes up to wordBits bits. v must have no higher bit set.
func (w *bitWriter) put(v uint64, width int) {
	if w.n>>3+slackBytes > len(w.buf) {
		w.grow()
	}
	b, used := w.buf[w.n>>3:], uint(w.n&7)
	binary.LittleEndian.PutUint64(b, uint64(b[0])&(1<<used-1)|v<<used)
	w.n += width
}

func (w *bitWriter) grow() { w.buf = append(w.buf, make([]byte, len(w.buf)+2*MaxPacket)...) }

func (w *bitWriter) flag(set bool) bool {
	var v uint64
	if set {
		v = 1
	}
	w.put(v, 1)
	return set
}

// fixed writes up to 64 bits.
func (w *bitWriter) fixed(v uint64, width int) {
	if width > wordBits {
		w.put(lowBits(v, 32), 32)
		v, width = v>>32, width-32
	}
	w.put(v, width)
}

// countCode returns the Exp-Golomb code of order 2, which suits numbers that are mostly small.
func countCode(n uint32) (code uint64, width int) {
	x := uint64(n) + 4
	top := uint(bits.Len64(x)-1) & 63
	return ((x^1<<top)<<1 | 1) << ((top - 2) & 63), int(2*top - 1)
}

func (w *bitWriter) count(n uint32) { w.fixed(countCode(n)) }

// wide writes any number after its width.
func (w *bitWriter) wide(v uint64) {
	width := bits.Len64(v | 1)
	if width <= wordBits-6 {
		w.put(uint64(width-1)|v<<6, 6+width)
		return
	}
	w.put(uint64(width-1), 6)
	w.fixed(v, width)
}

func (w *bitWriter) data(b []byte) {
	for ; len(b) >= 8; b = b[wordBits/8:] {
		w.put(lowBits(binary.LittleEndian.Uint64(b), wordBits), wordBits)
	}
	for _, c := range b {
		w.put(uint64(c), 8)
	}
}

// copyBits writes the bits from start to end of what another writer holds.
func (w *bitWriter) copyBits(from []byte, start, end int) {
	for (w.n+end-start)>>3+slackBytes > len(w.buf) {
		w.grow()
	}
	to, source := w.buf[w.n>>3:], from[start>>3:]
	used, skipped := uint(w.n&7), uint(start&7)
	carry := uint64(to[0]) & (1<<used - 1)
	w.n += end - start
	for left := end - start; ; left -= wordBits {
		carry |= lowBits(binary.LittleEndian.Uint64(source)>>skipped, min(left, wordBits)) << used
		if binary.LittleEndian.PutUint64(to, carry); left <= wordBits {
			return
		}
		to, source, carry = to[wordBits/8:], source[wordBits/8:], carry>>wordBits
	}
}

func (w *bitWriter) sized(b []byte) {
	w.count(uint32(len(b)))
	w.data(b)
}

// bytes returns what was written, padded with zeros.
func (w *bitWriter) bytes() []byte {
	w.put(0, 0)
	return w.buf[:(w.n+7)>>3]
}

// bitReader reads what bitWriter wrote. Past the end it gives zeros and fails.
type bitReader struct {
	buf    []byte
	n      int
	failed bool
}

func (r *bitReader) left() int { return 8*len(r.buf) - r.n }

func (r *bitReader) get(width int) uint64 {
	if width > wordBits {
		return r.get(32) | r.get(width-32)<<32
	}
	if r.failed = r.failed || width > r.left(); r.failed {
		return 0
	}
	rest := r.buf[r.n>>3:]
	if len(rest) < 8 {
		var word [8]byte
		copy(word[:], rest)
		rest = word[:]
	}
	v := binary.LittleEndian.Uint64(rest) >> (r.n & 7)
	r.n += width
	return lowBits(v, width)
}

func (r *bitReader) flag() bool {
	if r.failed = r.failed || r.left() == 0; r.failed {
		return false
	}
	r.n++
	return r.buf[(r.n-1)>>3]>>((r.n-1)&7)&1 != 0
}

func (r *bitReader) count() int {
	width := 2
	for !r.flag() {
		if width++; width > 30 {
			r.failed = true
			return 0
		}
	}
	return int(1<<width|r.get(width)) - 4
}

func (r *bitReader) wide() uint64 { return r.get(int(r.get(6)) + 1) }

// sized appends a string of bytes that follows its length.
func (r *bitReader) sized(dst []byte) []byte {
	n := r.count()
	if n > r.left()/8 {
		r.failed = true
		return dst
	}
	for ; n >= 7; n -= 7 {
		dst = binary.LittleEndian.AppendUint64(dst, r.get(wordBits))[:len(dst)+7]
	}
	for range n {
		dst = append(dst, byte(r.get(8)))
	}
	return dst
}
