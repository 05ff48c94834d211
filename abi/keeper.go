package abi

import "unsafe"

const (
	// keeperChunkSize trades the cost of an allocation against what one kept
	// string holds back from the garbage collector. Go takes memory for this
	// size 16 KiB at a time, and for those around it half as much.
	keeperChunkSize = 1408
	// keeperLargest is the longest string that shares a chunk.
	keeperLargest = keeperChunkSize / 4
)

// KeeperStride is the length up to which a string is copied as one block.
const KeeperStride = 16

// Keeper copies strings out of reused buffers into chunks that are never
// overwritten, so they stay valid without an allocation each. The zero value
// is ready to use.
type Keeper struct {
	chunk *[keeperChunkSize]byte
	free  int
}

// String loads a canonical string and returns what follows it.
func (k *Keeper) String(b []byte) (s string, rest []byte) {
	data, rest := LoadData(b)
	return k.keep(data), rest
}

// StringAt is String for a cursor. It may read up to KeeperStride bytes past a
// short string.
func (k *Keeper) StringAt(c Cursor) (s string) {
	Inline(func() {
		n := int(Load32((*[LengthHeadSize]byte)(c)[:]))
		data := Advance(c, LengthHeadSize)
		if (KeeperStride-n)|(k.free-KeeperStride) < 0 {
			s = k.keepAt(data, n)
			return
		}
		// What is copied past the string lands on bytes that are still free.
		to := unsafe.Add(unsafe.Pointer(k.chunk), keeperChunkSize-k.free)
		copy16((*[KeeperStride]byte)(to), (*[KeeperStride]byte)(data))
		k.free -= n
		s = unsafe.String(&(*[KeeperStride]byte)(to)[0], n&(2*KeeperStride-1))
	})
	return s
}

//go:noinline
func (k *Keeper) keepAt(c Cursor, n int) string { return k.keep(unsafe.Slice((*byte)(c), n)) }

func (k *Keeper) keep(data []byte) string {
	if len(data) == 0 || len(data) > keeperLargest {
		return string(data)
	}
	if k.free < max(len(data), KeeperStride) {
		k.chunk, k.free = new([keeperChunkSize]byte), keeperChunkSize
	}
	kept := k.chunk[keeperChunkSize-k.free:]
	k.free -= copy(kept, data)
	return unsafe.String(&kept[0], len(data))
}
