package replication

import "math/bits"

// slotSet is a set of a viewer's slots.
type slotSet struct {
	words []uint64
	// any is false only if the set is empty.
	any bool
	// cursor is the slot at which a sweep that ran out of room goes on. It turns
	// back at the word end, so that slots added since cannot keep it from the first.
	cursor uint32
	end    int
}

func (s *slotSet) add(slot uint32) {
	s.words[slot>>6] |= 1 << (slot & 63)
	s.any = true
}

// sweep removes slots in rising order, from the cursor round to the cursor,
// until take refuses one.
func (s *slotSet) sweep(take func(slot uint32) bool) {
	for s.any {
		from := s.cursor
		if s.cursor, s.any = 0, from > 0; from == 0 {
			s.end = len(s.words)
		}
		skip := ^uint64(0) << (from & 63)
		for i := int(from >> 6); i < s.end; i++ {
			for word := s.words[i] & skip; word != 0; word &= word - 1 {
				slot := uint32(i<<6 + bits.TrailingZeros64(word))
				if !take(slot) {
					s.cursor, s.any = slot, true
					return
				}
				s.words[i] &^= word & -word
			}
			skip = ^uint64(0)
		}
	}
}

// queue is first in, first out, and keeps its memory.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) all() []T    { return q.items[q.head:] }
func (q *queue[T]) size() int   { return len(q.items) - q.head }
func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	clear(q.items[q.head : q.head+1])
	if q.head++; 2*q.head >= len(q.items) {
		n := copy(q.items, q.all())
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	return item
}

// swapOut removes an element by moving the last into its place.
func swapOut[T any](list []T, i int) []T {
	last := len(list) - 1
	list[i] = list[last]
	clear(list[last:])
	return list[:last]
}

// maxSpare bounds each list of things that are kept for reuse.
const maxSpare = 256

// spares keeps things for reuse.
type spares[T any] []*T

func (s *spares[T]) get() *T {
	if len(*s) == 0 {
		return new(T)
	}
	item := (*s)[len(*s)-1]
	*s = swapOut(*s, len(*s)-1)
	return item
}

func (s *spares[T]) put(item *T, most int) {
	if len(*s) < most {
		*s = append(*s, item)
	}
}
