package replication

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

// emptied keeps a list's memory, and nothing that it pointed to.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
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
