package sandbox

import (
	"fmt"

	"github.com/tetratelabs/wazero/experimental"
)

// memory is a guest's linear memory. All of its addresses are reserved at the
// start, so growing copies nothing and views stay valid.
type memory struct {
	mapped []byte
	// used is the part that the guest has grown into.
	used []byte
	// refused says that the guest asked to pass the limit during this call.
	refused bool
}

// MemoryBytes returns the size of the instance's linear memory.
func (in *instance) MemoryBytes() int { return len(in.memory.used) }

// view is the one place where a guest's pointer and length become bytes.
func (m *memory) view(pointer uint32, length uint64) ([]byte, error) {
	end := uint64(pointer) + length
	if end > uint64(len(m.used)) {
		return nil, badSpan{pointer, length}
	}
	return m.used[pointer:end:end], nil
}

type badSpan struct {
	pointer uint32
	length  uint64
}

func (s badSpan) Error() string {
	return fmt.Sprintf("passed the host %d bytes at %#x, which is outside its memory", s.length, s.pointer)
}

// Allocate implements experimental.MemoryAllocator.
func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements experimental.LinearMemory. The limit is enforced here
// and not by wazero, which would not tell that it had been reached.
func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.mapped)) || commitMemory(m.mapped[:size]) != nil {
		m.refused = true
		return nil
	}
	m.used = m.mapped[:size]
	return m.used
}

// Free leaves the unmapping to the instance, because wazero does not call it
// after every kind of failed start.
func (*memory) Free() {}
