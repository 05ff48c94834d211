package registry

// HoldsNumber reports whether an integer or a float is valid and canonical.
// format is its first byte, and the low bytes of word are the rest.
func (s *Shape) HoldsNumber(format byte, word uint64) bool {
	st := &s.steps[0]
	unused := uint(72-8*st.size) & 63
	return format == st.format && st.holdsBits(word<<unused, unused)
}
