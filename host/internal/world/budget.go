package world

import (
	"fmt"
	"sync/atomic"
)

// Budget bounds the host memory that one plugin's state takes, over all rooms
// and accounts. It is safe for concurrent use.
type Budget struct {
	Limit int
	used  atomic.Int64
}

// Charge takes n bytes, or none if that would pass the limit.
func (b *Budget) Charge(n int) error {
	if b.used.Add(int64(n)) > int64(b.Limit) && n > 0 {
		b.Refund(n)
		return fmt.Errorf("the plugin's objects and timers would take more than %d bytes: destroy some, or raise limits.state_mib", b.Limit)
	}
	return nil
}

// Refund gives n bytes back.
func (b *Budget) Refund(n int) { b.used.Add(-int64(n)) }

// Used returns the bytes now charged.
func (b *Budget) Used() int { return int(b.used.Load()) }
