package replication

import "math/bits"

// slotSet is a set of slots.
type slotSet struct {
	words []uint64
	// any is false only if the set is empty.
	any bool
	// cursor is the slot at which a sweep that ran out of room goes on. It turns
	// back at the word end, so that slots added since cannot keep it from the first.
	cursor uint32
	end    int
}

// grow lets the set hold the slots below count.
func (s *slotSet) grow(count int) {
	for 64*len(s.words) < count {
		s.words = append(s.words, 0)
	}
}

func (s *slotSet) add(slot uint32) {
	s.words[slot>>6] |= 1 << (slot & 63)
	s.any = true
}

func (s *slotSet) has(slot uint32) bool {
	return int(slot>>6) < len(s.words) && s.words[slot>>6]>>(slot&63)&1 != 0
}

func (s *slotSet) remove(slot uint32) {
	if int(slot>>6) < len(s.words) {
		s.words[slot>>6] &^= 1 << (slot & 63)
	}
}

// all yields the slots in rising order. The one that it yields may be removed.
func (s *slotSet) all(yield func(slot uint32) bool) {
	for i, word := range s.words {
		for ; word != 0; word &= word - 1 {
			if !yield(uint32(i<<6 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// lowestFrom returns the lowest slot of a set that has none below from.
func (s *slotSet) lowestFrom(from uint32) (slot uint32, found bool) {
	for i := int(from >> 6); i < len(s.words); i++ {
		if word := s.words[i]; word != 0 {
			return uint32(i<<6 + bits.TrailingZeros64(word)), true
		}
	}
	return 0, false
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
