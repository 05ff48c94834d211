package transport

import (
	"container/heap"
	"math/bits"
)

const (
	// minRing is a ring's first capacity.
	minRing = 4
	// idleRing is the capacity below which a ring is not worth shrinking.
	idleRing = 32
)

// ring is a queue that allocates only to grow.
type ring[T any] struct {
	items      []T // its length is a power of two
	head, size int
}

func (r *ring[T]) at(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }

func (r *ring[T]) push(item T) {
	if r.size == len(r.items) {
		r.resize(max(minRing, 2*r.size))
	}
	*r.at(r.size) = item
	r.size++
}

func (r *ring[T]) pop() (item T) {
	first := r.at(0)
	item, *first = *first, item
	r.head = (r.head + 1) & (len(r.items) - 1)
	r.size--
	return item
}

func (r *ring[T]) resize(capacity int) {
	items := make([]T, capacity)
	for i := range r.size {
		items[i] = *r.at(i)
	}
	r.items, r.head = items, 0
}

// trim gives back what a burst made the ring take.
func (r *ring[T]) trim() {
	if len(r.items) > idleRing && r.size < len(r.items)/8 {
		r.resize(max(minRing, 1<<bits.Len(uint(r.size))))
	}
}

// timer is a place in a timerQueue, embedded in its owner.
type timer[T any] struct {
	owner T
	slot  int // index in the queue plus one; zero while stopped
}

// timerQueue is a heap of timers. It has their times itself, since comparing
// those would otherwise wait for the memory of one owner after another.
type timerQueue[T any] []dueTimer[T]

type dueTimer[T any] struct {
	*timer[T]
	due Time
}

func (q *timerQueue[T]) set(t *timer[T], due Time) {
	if t.slot == 0 {
		*q = append(*q, dueTimer[T]{t, Never})
		t.slot = len(*q)
	}
	if queued := &(*q)[t.slot-1]; queued.due != due {
		queued.due = due
		heap.Fix(q, t.slot-1)
	}
}

func (q *timerQueue[T]) stop(t *timer[T]) {
	if t.slot != 0 {
		heap.Remove(q, t.slot-1)
	}
}

func (q *timerQueue[T]) next() Time {
	if len(*q) == 0 {
		return Never
	}
	return (*q)[0].due
}

// take stops the earliest timer and returns its owner.
func (q *timerQueue[T]) take() T { return heap.Pop(q).(*timer[T]).owner }

func (q *timerQueue[T]) Len() int           { return len(*q) }
func (q *timerQueue[T]) Less(i, j int) bool { return (*q)[i].due < (*q)[j].due }

func (q *timerQueue[T]) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i+1, j+1
}

func (q *timerQueue[T]) Push(t any) { q.set(t.(*timer[T]), Never) }

func (q *timerQueue[T]) Pop() any {
	s, last := *q, len(*q)-1
	t := s[last].timer
	s[last], t.slot, *q = dueTimer[T]{}, 0, s[:last]
	return t
}
