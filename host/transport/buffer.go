package transport

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	// Pooled buffers hold 32, 64, ... 2048 bytes. Larger ones are left to the collector.
	smallestBufferBits = 5
	bufferClasses      = 7
)

var bufferPools [bufferClasses]sync.Pool

// buffer holds one payload. The recipients of a send share it, and they may
// have moved to different hubs by the time they let go, hence the atomic.
type buffer struct {
	data []byte
	// others counts the holders but one, so that a lone one needs no locked instruction.
	others atomic.Int32
	pool   *sync.Pool
}

// newBuffer returns a buffer with one holder and a copy of header and body.
func newBuffer(header, body []byte) *buffer {
	size := len(header) + len(body)
	class := bits.Len(uint(max(size, 1)-1) >> smallestBufferBits)
	var b *buffer
	if class >= bufferClasses {
		b = &buffer{data: make([]byte, 0, size)}
	} else if b, _ = bufferPools[class].Get().(*buffer); b == nil {
		b = &buffer{data: make([]byte, 0, 1<<(class+smallestBufferBits)), pool: &bufferPools[class]}
	}
	b.data = append(append(b.data[:0], header...), body...)
	return b
}

func (b *buffer) share() *buffer {
	if b != nil && b.pool != nil {
		b.others.Add(1)
	}
	return b
}

func (b *buffer) release() {
	if b == nil || b.pool == nil {
		return
	}
	for others := b.others.Load(); others > 0; others = b.others.Load() {
		if b.others.CompareAndSwap(others, others-1) {
			return
		}
	}
	b.pool.Put(b)
}
