package world

import "slices"

// slack is the array that a slice lies in, once that has been changed near its
// front. With it the slice can grow and shrink at either end for the same cost.
type slack[T any] struct{ array []T }

// shifted is how many elements replace moves for a change in length.
func shifted(size, start, length int) int { return min(start, size-start-length) }

// replace is slices.Replace, but moves whichever side of the change is shorter.
// s must be what it last returned, or a part of that.
func (k *slack[T]) replace(s []T, start, length int, value ...T) []T {
	growth := len(value) - length
	if shifted(len(s), start, length) < start || start+length == len(s) {
		if len(s)+growth > cap(s) {
			k.array = nil
		}
		return slices.Replace(s, start, start+length, value...)
	}
	if k.array == nil {
		k.array = s[:cap(s)]
	}
	from := len(k.array) - cap(s)
	if from < growth {
		spare := len(s) / 4
		from = spare + growth
		k.array = make([]T, from+len(s)+spare)
		s = append(k.array[from:from], s...)
	}
	next := k.array[from-growth : from+len(s)]
	copy(next, s[:start])
	copy(next[start:], value)
	clear(s[:max(0, -growth)])
	return next
}
