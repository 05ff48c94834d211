package host

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// advisedHeapBytes is well above the heap of a core's worth of players.
const advisedHeapBytes = 256 << 20

// preferHugePages asks for huge pages under the heap. A tick visits a few pages of
// every player, more than the processor can keep addresses for. Many distributions
// give huge pages only where asked, and Go never asks. The advice stays with the
// addresses, which are not touched here and which the heap then reuses.
var preferHugePages = sync.OnceFunc(func() {
	// A kernel without them refuses, and nothing is lost.
	_ = unix.Madvise(make([]byte, advisedHeapBytes), unix.MADV_HUGEPAGE)
	runtime.GC()
})
