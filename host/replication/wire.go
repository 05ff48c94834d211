package replication

import "github.com/thwonk-host/thwonk/host/registry"

// A packet is a string of bits, each number lowest bit first:
//
//	number:24  milliseconds:24  1|input?  section...  0:3
//
// Each section starts with its kind.
const (
	sectionEnd     = iota
	sectionUpdates // records of objects whose heads the client has
	sectionHeaded  // records that each start with their object's head
	sectionAction
	sectionPiece
	sectionMark
)

// The widths of a packet's parts, in bits.
const (
	sectionBits = 3
	numberBits  = 24
	timeBits    = 24
	// lowWidthBits holds how many of a number's low bits are sent, or 0 for all.
	lowWidthBits = 4
	maxLowWidth  = 1<<lowWidthBits - 1
	// serialBits counts a blob's edits, far more than maxEdits.
	serialBits = 16
)

const (
	millisecond Time = 1e6
	// window is how far a packet's number may be ahead of the oldest whose fate
	// is unknown. It lets the default budget fill a link of a quarter of a second.
	window = 128
	// pieceBytes is the largest body that a record holds, and the size of the
	// pieces of a larger one. It leaves room in a packet for the longest heads.
	pieceBytes = 1024
	// maxBodyBytes bounds a group on the wire, where a quantised float32 can
	// take twice its canonical five bytes.
	maxBodyBytes = 2*registry.MaxCanonicalBytes + 64<<10
	// minEditable is the size from which a blob is worth sending as edits.
	minEditable = 32
	// maxEdits lets a blob that changes at every tick catch up after half a minute.
	maxEdits = 1024
	// actionWindow is how many actions may be under way, and so held out of order.
	actionWindow = 1024
)

// after compares two counters that may have wrapped.
func after(a, b uint32) bool { return int32(a-b) > 0 }

// nearest returns the number closest to guess that has the given low bits.
func nearest(low uint64, width int, guess uint64) uint64 {
	spare := uint(64-width) & 63
	return guess + uint64(int64((low-guess)<<spare)>>spare)
}

func zigzag(n uint64) uint64   { return n<<1 ^ uint64(int64(n)>>63) }
func unzigzag(n uint64) uint64 { return n>>1 ^ -(n & 1) }
