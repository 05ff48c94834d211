package abi

// Reader takes values of expected kinds, in any spelling, from untrusted
// bytes. After the first mismatch it yields zero values and Failed is true.
type Reader struct {
	Rest   []byte
	Failed bool
}

var shortMasks = [KindExt + 1]byte{KindUint: 0x7f, KindArray: 7}

func (r *Reader) head(want Kind) uint64 {
	// These are the spellings that guests use for nearly every operation.
	if b := r.Rest; len(b) > 9 {
		switch c := b[0]; {
		case want == KindUint && c < FixMap, want == KindArray && c&0xf8 == FixArray, want == KindString && c == FixStr:
			r.Rest = b[1:]
			return uint64(c & shortMasks[want])
		case want == KindUint && c == Uint32:
			r.Rest = b[5:]
			return uint64(Load32(b))
		case want == KindUint && c == Uint64:
			r.Rest = b[9:]
			return Load64(b)
		}
	}
	kind, n, size := Head(r.Rest)
	if kind != want {
		r.Rest, r.Failed = nil, true
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

func (r *Reader) take(n int) []byte {
	data := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return data
}

// Bool reads a boolean.
func (r *Reader) Bool() bool { return r.head(KindBool) == 1 }

// Uint reads an integer that is not negative.
func (r *Reader) Uint() uint64 { return r.head(KindUint) }

// Array reads the head of an array and returns its length.
func (r *Reader) Array() int { return int(r.head(KindArray)) }

// Map reads the head of a map and returns its number of pairs.
func (r *Reader) Map() int { return int(r.head(KindMap)) }

// Text reads a string. The result aliases the input and may not be UTF-8.
func (r *Reader) Text() []byte { return r.take(int(r.head(KindString))) }

// Binary reads binary data. The result aliases the input.
func (r *Reader) Binary() []byte { return r.take(int(r.head(KindBinary))) }

// Raw reads one whole value of any kind. The result aliases the input.
func (r *Reader) Raw() []byte {
	size := Size(r.Rest)
	if size < 0 {
		r.Rest, r.Failed = nil, true
		return nil
	}
	return r.take(size)
}
