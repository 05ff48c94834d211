package abi

import "unsafe"

const (
	// keeperChunkSize trades the cost of an allocation against what one kept
	// string holds back from the garbage collector.
	keeperChunkSize = 1024
	// keeperLargest is the longest string that shares a chunk.
	keeperLargest = keeperChunkSize / 4
)

// Keeper copies strings out of reused buffers into chunks that are never
// overwritten, so they stay valid without an allocation each. The zero value
// is ready to use.
type Keeper struct {
	chunk *[keeperChunkSize]byte
	free  int
}

// String loads a canonical string and returns what follows it.
func (k *Keeper) String(b []byte) (s string, rest []byte) {
	n := int(Load32(b))
	data, rest := b[LengthHeadSize:LengthHeadSize+n], b[LengthHeadSize+n:]
	if n == 0 || n > keeperLargest {
		return string(data), rest
	}
	if n > k.free {
		k.chunk, k.free = new([keeperChunkSize]byte), keeperChunkSize
	}
	k.free -= n
	kept := k.chunk[k.free:]
	copy(kept, data)
	return unsafe.String(unsafe.SliceData(kept), n), rest
}
