// Package intmap is a hash table from integers to pointers. Every message makes
// several lookups, and Go's map is much slower at them.
//
// It imports the standard library only.
package intmap

import (
	"math/bits"
	"math/rand/v2"
)

const (
	firstSize = 4
	// Up to sparseSize a table grows when a quarter full. Memory is cheap at
	// that size, and a second probe is a branch that is guessed wrong.
	sparseSize = 4096
)

// multiplier is random, so that a client cannot choose keys that collide.
var multiplier = rand.Uint64() | 1

// Map never holds nil. The zero value is empty.
type Map[V any] struct {
	// slots is at most half full, and its length is a power of two.
	slots []slot[V]
	count int
}

type slot[V any] struct {
	key   uint64
	value *V
}

func hash(key uint64) uint64 {
	high, low := bits.Mul64(key, multiplier)
	return (high ^ low) * 0x9e3779b97f4a7c15 >> 32
}

// Get returns the key's value, or nil.
func (m *Map[V]) Get(key uint64) *V {
	if m.count == 0 {
		return nil
	}
	return m.slots[m.place(key)].value
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.count }

// place returns where the key is, or where it would go.
func (m *Map[V]) place(key uint64) uint64 {
	for i := hash(key); ; i++ {
		i &= uint64(len(m.slots) - 1)
		if s := &m.slots[i]; s.key == key || s.value == nil {
			return i
		}
	}
}

// Set stores a value, which must not be nil.
func (m *Map[V]) Set(key uint64, value *V) {
	if 2*m.count >= len(m.slots) || 4*m.count >= len(m.slots) && len(m.slots) < sparseSize {
		m.resize(max(firstSize, 2*len(m.slots)))
	}
	s := &m.slots[m.place(key)]
	if s.value == nil {
		m.count++
	}
	*s = slot[V]{key, value}
}

func (m *Map[V]) resize(size int) {
	old := m.slots
	m.slots = make([]slot[V], size)
	for _, s := range old {
		if s.value != nil {
			m.slots[m.place(s.key)] = s
		}
	}
}

// Delete removes a key, if it is there.
func (m *Map[V]) Delete(key uint64) {
	if m.Get(key) == nil {
		return
	}
	hole, mask := m.place(key), uint64(len(m.slots)-1)
	// Entries that probed past the hole move back, so that no probe ends early.
	for i := (hole + 1) & mask; m.slots[i].value != nil; i = (i + 1) & mask {
		if (i-hash(m.slots[i].key))&mask >= (i-hole)&mask {
			m.slots[hole], hole = m.slots[i], i
		}
	}
	m.slots[hole] = slot[V]{}
	if m.count--; len(m.slots) > 16*max(m.count, firstSize) {
		m.resize(len(m.slots) / 4)
	}
}
