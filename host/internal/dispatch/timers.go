package dispatch

import (
	"bytes"
	"container/heap"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// timerOverhead is roughly what a timer costs beyond its message's bytes.
	timerOverhead = 512
	// timerRetry is how long a timer waits for its paused plugin, and a stored
	// one for its room, its plugin, its listeners or the store.
	timerRetry = 100 * time.Millisecond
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
	// unstored says that it was set in view of state that was not yet durable.
	unstored bool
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
	t := &timer{room: r, due: w.uptime + time.Duration(s.number), key: r.timerKey(s), unstored: w.tx.wait > w.released}
	if w.tx.wait != thisCascade {
		w.lastEpoch = max(w.lastEpoch, w.tx.wait)
	}
	t.parcel.message, t.parcel.to = s.emitted(parent, &w.cascade), w.cascade.returnAddress(s.account)
	t.parcel.data, t.parcel.parent = bytes.Clone(s.data), nil
	if s.op == abi.OpEvery {
		// Whoever set it off, a repeating timer is the host's own message.
		t.period, t.parcel.cause = time.Duration(s.number), ""
	}
	if s.route.typ.Persist && w.engine.store != nil {
		// A room stays open while it has a stored timer.
		w.engine.mu.Lock()
		r.holds++
		w.engine.mu.Unlock()
		t.parcel.letter = w.engine.accounts.ids.Next()
		w.storeTimer(t)
	}
	r.addTimer(t, s.plugin.budget)
}

func (w *Worker) storeTimer(t *timer) {
	c := &w.cascade
	c.ledger.Letters, c.durable = append(c.ledger.Letters, t.letter()), true
}

// restoreTimer sets a timer from the store or another node. A stored one takes over
// a hold on the room. It yields to one of its name that has been set since.
func (r *Room) restoreTimer(p *parcel, when *schedule) {
	w := r.worker
	t := &timer{due: w.uptime + when.due.Sub(w.now), period: when.period, parcel: *p, key: timerKey{name: when.name, account: p.to.account}}
	budget := w.engine.budget(p.sender)
	budget.Refund(-timerCost(p.data))
	outdated := when.name != "" && r.timers[p.sender][t.key] != nil
	if outdated {
		t.key.name = ""
	}
	if r.addTimer(t, budget); outdated {
		w.begin(r, nil)
		r.stopTimer(t)
		w.drainFrom(1)
	}
}

func (t *timer) letter() store.Letter {
	w := t.room.worker
	return t.parcel.encode(&schedule{name: t.key.name, due: w.now.Add(t.due - w.uptime), period: t.period})
}

// countOffline keeps track of the timers of offline accounts.
func (e *Engine) countOffline(t *timer, step int) {
	if t.key.name != "" {
		e.offlineTimers.Add(int64(step))
	}
	if d := &e.accounts; e.cluster != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.timers[t.key.account] += step; d.timers[t.key.account] == 0 {
			delete(d.timers, t.key.account)
		}
	}
}

// timersOf returns those that an offline holder has for an account.
func (r *Room) timersOf(account string) (found []*timer) {
	for _, timers := range r.timers {
		for key, t := range timers {
			if key.account == account {
				found = append(found, t)
			}
		}
	}
	return found
}

func (r *Room) addTimer(t *timer, budget *world.Budget) {
	t.room, t.budget = r, budget
	r.worker.timers.add(t)
	if t.key.name == "" {
		t.key.serial = t.serial
	}
	if r.Name == "" {
		r.worker.engine.countOffline(t, 1)
	}
	plugin := t.parcel.sender
	if r.timers == nil {
		r.timers = map[string]map[timerKey]*timer{}
	}
	if r.timers[plugin] == nil {
		r.timers[plugin] = map[timerKey]*timer{}
	}
	r.timers[plugin][t.key] = t
}

func (r *Room) stopNamedTimer(s *staged) {
	if e := r.worker.engine; r.Name != "" && s.to != "" && s.account != "" &&
		(e.offlineTimers.Load() > 0 || e.cluster != nil && r.byAccount[s.account] == nil) {
		// It may have been set while the account was offline.
		e.assign(s.account, chore{Kind: choreStopTimer, Plugin: s.plugin.Name, Text: s.to}, nil)
	}
	if t := r.timers[s.plugin.Name][r.timerKey(s)]; t != nil {
		r.stopTimer(t)
	}
}

// stopTimer ends a timer, in the store too, as part of the running cascade.
func (r *Room) stopTimer(t *timer) {
	if c := &r.worker.cascade; t.parcel.letter != 0 {
		c.ledger.Delivered, c.durable = append(c.ledger.Delivered, t.parcel.letter), true
	}
	r.dropTimer(t)
}

// dropTimer ends a timer in memory.
func (r *Room) dropTimer(t *timer) {
	r.worker.timers.remove(t)
	delete(r.timers[t.parcel.sender], t.key)
	t.budget.Refund(timerCost(t.parcel.data))
	if r.Name == "" {
		r.worker.engine.countOffline(t, -1)
	}
	if t.parcel.letter != 0 && r.Name != "" {
		r.Release()
	}
}

// fireTimers leaves those that are set meanwhile for the next pass, so that a
// timer which sets itself again cannot keep the worker.
func (w *Worker) fireTimers() {
	q, began := &w.timers, w.uptime
	for last := q.serial; len(q.heap) > 0 && w.uptime-began < timeSlice; {
		t := q.heap[0]
		if t.due > w.uptime || t.serial > last {
			return
		}
		if t.chore != nil {
			q.remove(t)
			t.chore()
			continue
		}
		w.fire(t)
	}
}

// readyFor reports whether a stored timer can fire. While it waits it can still be stopped.
func (w *Worker) readyFor(t *timer) bool {
	p := &t.parcel
	if !t.room.opened || w.engine.refusing() || w.build.route(p.route.typ.ID) == nil || w.build.plugin(p.sender) == nil {
		return false
	}
	l, _ := w.awaitedBy(t.room, p)
	return l == nil
}

func (w *Worker) fire(t *timer) {
	q, p := &w.timers, t.parcel
	if w.engine.isPaused(p.sender) || p.letter != 0 && !w.readyFor(t) {
		q.remove(t)
		t.due = w.uptime + timerRetry
		q.add(t)
		return
	}
	if t.unstored {
		p.wait, t.parcel.wait, t.unstored = w.lastEpoch, w.lastEpoch, false
	}
	if t.period == 0 {
		t.room.dropTimer(t)
	} else {
		q.remove(t)
		t.due += (w.uptime - t.due).Truncate(t.period) + t.period
		q.add(t)
	}
	if t.period != 0 && p.letter != 0 {
		// The next time is stored together with a letter for this one.
		w.begin(t.room, nil)
		w.storeTimer(t)
		w.wrap(&p.message, p.to)
		w.drainFrom(1)
	} else if t.room == w.offline {
		mailed := p
		mailed.from = p.to
		w.engine.ship(&mailed)
	} else {
		w.open(t.room, nil, &p)
	}
}
