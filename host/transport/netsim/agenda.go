package netsim

import (
	"container/heap"

	"github.com/thwonk-host/thwonk/host/transport"
)

// agenda is a queue of actions by time, and by order of adding within one instant.
type agenda struct {
	actions []action
	added   int
}

type action struct {
	at    transport.Time
	order int
	run   func()
}

func (a *agenda) add(at transport.Time, run func()) {
	a.added++
	heap.Push(a, action{at: at, order: a.added, run: run})
}

func (a *agenda) next() transport.Time {
	if len(a.actions) == 0 {
		return transport.Never
	}
	return a.actions[0].at
}

func (a *agenda) take() action { return heap.Pop(a).(action) }

func (a *agenda) Len() int      { return len(a.actions) }
func (a *agenda) Swap(i, j int) { a.actions[i], a.actions[j] = a.actions[j], a.actions[i] }
func (a *agenda) Push(item any) { a.actions = append(a.actions, item.(action)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.actions[i], &a.actions[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Pop() any {
	last := len(a.actions) - 1
	item := a.actions[last]
	a.actions[last] = action{}
	a.actions = a.actions[:last]
	return item
}
