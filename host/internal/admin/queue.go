package admin

import "sync"

// queue is a channel that is bounded by weight, and read in batches. Either end
// may close it.
type queue[T any] struct {
	changed       *sync.Cond
	items         []T
	weight, limit int
	closed        bool
}

func newQueue[T any](limit int) *queue[T] {
	return &queue[T]{changed: sync.NewCond(new(sync.Mutex)), limit: limit}
}

// put waits for room, and reports whether the queue is still open.
func (q *queue[T]) put(weight int, items ...T) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for q.weight >= q.limit && !q.closed {
		q.changed.Wait()
	}
	if !q.closed {
		q.items, q.weight = append(q.items, items...), q.weight+weight
		q.changed.Broadcast()
	}
	return !q.closed
}

// take waits for items and returns them all, or nil once it is closed and empty.
func (q *queue[T]) take() (items []T) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for q.items == nil && !q.closed {
		q.changed.Wait()
	}
	items, q.items, q.weight = q.items, nil, 0
	q.changed.Broadcast()
	return items
}

func (q *queue[T]) close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
