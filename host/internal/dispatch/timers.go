package dispatch

import (
	"bytes"
	"container/heap"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// timerOverhead is roughly what a timer costs beyond its message's bytes.
	timerOverhead = 512
	// timerSlice is how long a worker fires timers before it sees to its clients.
	timerSlice = 5 * time.Millisecond
)

func timerCost(data []byte) int { return timerOverhead + len(data) }

type timerKey struct {
	name string
	// account keeps the timers of offline accounts apart.
	account string
	// serial tells unnamed timers apart.
	serial uint64
}

// timer is a plugin's message held until it is due, or a chore of the host.
type timer struct {
	due    time.Duration
	serial uint64
	place  int

	chore func()

	parcel parcel
	room   *Room
	key    timerKey
	period time.Duration
	budget *world.Budget
}

// timerQueue orders timers by due time, then by when they were set.
type timerQueue struct {
	heap   []*timer
	serial uint64
}

func (q *timerQueue) Len() int { return len(q.heap) }

func (q *timerQueue) Less(i, j int) bool {
	a, b := q.heap[i], q.heap[j]
	return a.due < b.due || (a.due == b.due && a.serial < b.serial)
}

func (q *timerQueue) Swap(i, j int) {
	q.heap[i], q.heap[j] = q.heap[j], q.heap[i]
	q.heap[i].place, q.heap[j].place = i, j
}

func (q *timerQueue) Push(t any) {
	t.(*timer).place = len(q.heap)
	q.heap = append(q.heap, t.(*timer))
}

func (q *timerQueue) Pop() any {
	last := len(q.heap) - 1
	q.heap[last], q.heap = nil, q.heap[:last]
	return nil
}

func (q *timerQueue) add(t *timer) {
	q.serial++
	t.serial = q.serial
	heap.Push(q, t)
}

func (q *timerQueue) remove(t *timer) { heap.Remove(q, t.place) }

// next returns when the first timer is due, or latest if that is sooner.
func (q *timerQueue) next(latest time.Duration) time.Duration {
	if len(q.heap) == 0 {
		return latest
	}
	return min(latest, q.heap[0].due)
}

// after runs a chore on the worker, between cascades.
func (w *Worker) after(delay time.Duration, chore func()) *timer {
	t := &timer{due: w.uptime + delay, chore: chore}
	w.timers.add(t)
	return t
}

func (r *Room) timerKey(s *staged) timerKey {
	if r.Name == "" {
		return timerKey{name: s.to, account: s.account}
	}
	return timerKey{name: s.to}
}

func (r *Room) setTimer(parent *message, s *staged) {
	w := r.worker
	r.stopNamedTimer(s)
	t := &timer{due: w.uptime + time.Duration(s.number), room: r, key: r.timerKey(s), budget: s.plugin.budget}
	t.parcel.message = s.emitted(parent, r)
	t.parcel.data, t.parcel.parent = bytes.Clone(s.data), nil
	if s.op == abi.OpEvery {
		// Whoever set it off, a repeating timer is the host's own message.
		t.period, t.parcel.cause = time.Duration(s.number), ""
	}
	w.timers.add(t)
	if s.to == "" {
		t.key.serial = t.serial
	}
	if r.timers == nil {
		r.timers = map[string]map[timerKey]*timer{}
	}
	if r.timers[s.plugin.Name] == nil {
		r.timers[s.plugin.Name] = map[timerKey]*timer{}
	}
	r.timers[s.plugin.Name][t.key] = t
}

func (r *Room) stopNamedTimer(s *staged) {
	if t := r.timers[s.plugin.Name][r.timerKey(s)]; t != nil {
		r.stopTimer(t)
	}
}

func (r *Room) stopTimer(t *timer) {
	r.worker.timers.remove(t)
	delete(r.timers[t.parcel.sender], t.key)
	t.budget.Refund(timerCost(t.parcel.data))
}

// fireTimers leaves those that are set meanwhile for the next pass, so that a
// timer which sets itself again cannot keep the worker.
func (w *Worker) fireTimers() {
	q, began := &w.timers, w.uptime
	for last := q.serial; len(q.heap) > 0 && w.uptime-began < timerSlice; {
		t := q.heap[0]
		if t.due > w.uptime || t.serial > last {
			return
		}
		if t.chore != nil {
			q.remove(t)
			t.chore()
			continue
		}
		if t.period == 0 {
			t.room.stopTimer(t)
		} else {
			q.remove(t)
			t.due += (w.uptime - t.due).Truncate(t.period) + t.period
			q.add(t)
		}
		if p := t.parcel; t.room == w.offline {
			w.mail(&p)
		} else {
			w.open(t.room, nil, &p)
		}
	}
}
