package dispatch

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

// A stored parcel is not used up on a listener that cannot be called. If its fate
// depends on that listener, all of it is put aside. Otherwise it runs, and a copy
// for that listener alone is put aside. Either stays in the store meanwhile.

// maxAsideBytes bounds the parcels that are put aside. More wait in the store alone.
const maxAsideBytes = 64 << 20

// aside is the stored parcels that wait for a listener which is paused, restarting
// or away. In a cluster they stay with their room or account, and move with it.
type aside struct {
	bytes atomic.Int64

	mu     sync.Mutex
	queues map[address][]*asideQueue
	// last is the serial of the newest parcel.
	last uint64
	// overflowed says that the log has been told of the bound.
	overflowed bool
}

// need is alike for parcels that wait for the same listeners.
type need struct {
	typ            abi.TypeID
	only, listener string
}

// asideQueue is what waits at one address with one need, oldest first.
type asideQueue struct {
	need    need
	parcels []*parcel
	// timed says that a retry is due.
	timed atomic.Bool
}

func (p *parcel) cost() int64 { return int64(len(p.data) + letterOverhead) }

// mayWait is false if someone waits for the answer, who is told of the failure instead.
func (p *parcel) mayWait() bool {
	awaited := p.settled != nil || p.far != nil || p.route.typ.Reply != nil && !p.answered
	return p.letter != 0 && (p.errand == runFirst || !awaited)
}

// decides reports whether the fate of a message on that route depends on l.
func (l *listener) decides(r *route) bool {
	return l.Phase == abi.Guard && !l.Optional || l.Phase == abi.Handle && (l.own || r.typ.Reply != nil)
}

// idleFor returns how long it is at least until l can be called, or 0.
func (w *Worker) idleFor(l *listener) time.Duration {
	if until := time.Duration(l.health.pausedUntil.Load()); until == untilResumed {
		return never
	} else if until > w.uptime {
		return until - w.uptime
	}
	if in := w.instances[l.plugin.index]; in.guest == nil && in.restore(w.uptime) != nil {
		return timerRetry
	}
	return 0
}

// awaitedBy returns a listener that the parcel needs and cannot have now, and for how long.
func (w *Worker) awaitedBy(room *Room, p *parcel) (*listener, time.Duration) {
	route := w.build.route(p.route.typ.ID)
	if route == nil {
		return nil, 0
	}
	var phases [2][]*listener
	addressed := p.errand == runFirst || p.errand == runFirstAndReturn
	switch {
	case addressed:
		phases[0] = w.build.relink(p.listeners[:1])
	case p.errand == runAll:
		phases[0] = w.build.relink(p.listeners)
	case p.only == "":
		phases[0] = route.guards
		fallthrough
	default:
		phases[1] = route.actors
	}
	for _, listeners := range phases {
		for _, l := range listeners {
			if addressed || l.decides(route) && room.listens(l) && (p.only == "" || p.only == l.plugin.Name) {
				if wait := w.idleFor(l); wait > 0 {
					return l, wait
				}
			}
		}
	}
	return nil, 0
}

// lacksPlugin reports whether the parcel's type has gone, or the plugin that it is for.
func (w *Worker) lacksPlugin(p *parcel) bool {
	if p.errand == runFirst || p.errand == runFirstAndReturn {
		if name, _, _ := strings.Cut(p.listeners[0].key, "/"); w.build.plugin(name) == nil {
			return true
		}
	}
	return w.build.route(p.route.typ.ID) == nil
}

// waitOf returns how long it is at least until a parcel can be opened, or 0.
func (w *Worker) waitOf(room *Room, p *parcel) time.Duration {
	if w.lacksPlugin(p) {
		return never
	}
	for i, l := range p.listeners {
		// A stand-in may be for a plugin that has come back since.
		if l.plugin == nil {
			p.listeners[i] = w.build.listenersOf(p.route.typ, []string{l.key})[0]
		}
	}
	_, wait := w.awaitedBy(room, p)
	return wait
}

// putAside reports whether a parcel that may wait has to.
func (w *Worker) putAside(room *Room, p *parcel) bool {
	if !room.closed && w.waitOf(room, p) == 0 {
		return false
	}
	// Its client need not be left unread for so long.
	p.returned()
	if p.player, p.from = nil, (address{}); room.closed {
		w.engine.ship(p)
	} else {
		w.keepAside(p)
	}
	return true
}

// keepAside leaves the parcel to the store if too many wait.
func (w *Worker) keepAside(p *parcel) {
	a := &w.engine.aside
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bytes.Load() > maxAsideBytes {
		if !a.overflowed {
			w.log.Warn("too many stored messages wait for a listener; further ones stay in the store until the server restarts", "type", p.route.typ.Name)
		}
		a.overflowed = true
		return
	}
	queues, n := a.queues[p.to], need{typ: p.route.typ.ID, only: p.only}
	if len(p.listeners) > 0 {
		n.listener = p.listeners[0].key
	}
	i := slices.IndexFunc(queues, func(q *asideQueue) bool { return q.need == n })
	if i < 0 {
		i, queues = len(queues), append(queues, &asideQueue{need: n})
		a.queues[p.to] = queues
		// A resume that has just come has missed this queue.
		w.retryAfter(0, p.to, queues[i])
	}
	a.last++
	p.shared, p.serial, queues[i].parcels = nil, a.last, append(queues[i].parcels, p)
	a.bytes.Add(p.cost())
}

// keepFor makes a stored message's copy for a listener that is being passed over.
func (w *Worker) keepFor(l *listener, m *message, account string) {
	if !m.stored || l.Phase == abi.Guard || l.decides(m.route) {
		return
	}
	to := w.cascade.here()
	if l.at >= 0 {
		to = address{account: account}
	}
	p := w.wrap(m, to)
	p.errand, p.listeners, p.answered = runFirst, []*listener{l}, true
	p.player, p.settled, p.far, p.key, p.passedOver = nil, nil, nil, nil, true
}

func (w *Worker) retryAfter(wait time.Duration, at address, q *asideQueue) {
	if wait != never && !q.timed.Swap(true) {
		w.after(wait, func() {
			q.timed.Store(false)
			w.engine.retryAt(at)
		})
	}
}

// retryAside is for when a plugin has been resumed or replaced.
func (e *Engine) retryAside() {
	e.aside.mu.Lock()
	var places []address
	for at := range e.aside.queues {
		places = append(places, at)
	}
	e.aside.mu.Unlock()
	for _, at := range places {
		e.retryAt(at)
	}
}

func (e *Engine) retryAt(at address) {
	if e.cluster == nil {
		e.retryHere(at)
		return
	}
	e.cluster.Send(&cluster.Item{
		To: at.place(), IfOwned: true,
		Here:   func(cluster.Hold) { e.retryHere(at) },
		Encode: func() []byte { return cluster.Pack(missive{Retry: true}) },
	})
}

// retryHere leaves the parcels in their queues if it can, where nothing overtakes them.
func (e *Engine) retryHere(at address) {
	if at.room == "" {
		e.accounts.post(at.account, letter{deliver: func(holder *Room, a *account) { holder.worker.catchUp(holder, a, at) }})
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if room, err := e.hold(at.room); err == nil {
		room.worker.postTo(room, 0, func() {
			room.worker.catchUp(room, nil, at)
			room.Release()
		})
	} else if !e.stopping {
		e.strand(append(e.aside.takeAll(at), e.takeStranded(at.room)...)...)
	}
}

// catchUp opens those of an address's parcels that need wait no longer, oldest first.
func (w *Worker) catchUp(room *Room, holder *account, at address) {
	for a := &w.engine.aside; !room.closed; {
		var oldest *parcel
		var from *asideQueue
		for _, q := range a.queuesAt(at) {
			if p := a.first(q); p == nil {
				continue
			} else if wait := w.waitOf(room, p); wait > 0 {
				w.retryAfter(wait, at, q)
			} else if oldest == nil || p.serial < oldest.serial {
				oldest, from = p, q
			}
		}
		if oldest == nil {
			return
		}
		if a.take(from, oldest) {
			w.openNow(room, holder, oldest)
		}
	}
}

func (a *aside) queuesAt(at address) []*asideQueue {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.queues[at])
}

func (a *aside) first(q *asideQueue) *parcel {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(q.parcels) == 0 {
		return nil
	}
	return q.parcels[0]
}

// take removes the first parcel of a queue, unless takeAll has meanwhile.
func (a *aside) take(q *asideQueue, p *parcel) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(q.parcels) == 0 {
		return false
	}
	q.parcels[0], q.parcels = nil, q.parcels[1:]
	a.bytes.Add(-p.cost())
	if len(q.parcels) == 0 {
		if a.queues[p.to] = slices.DeleteFunc(a.queues[p.to], func(other *asideQueue) bool { return other == q }); len(a.queues[p.to]) == 0 {
			delete(a.queues, p.to)
		}
	}
	return true
}

func (a *aside) takeAll(at address) (parcels []*parcel) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, q := range a.queues[at] {
		parcels, q.parcels = append(parcels, q.parcels...), nil
	}
	for _, p := range parcels {
		a.bytes.Add(-p.cost())
	}
	delete(a.queues, at)
	slices.SortFunc(parcels, func(a, b *parcel) int { return cmp.Compare(a.serial, b.serial) })
	return parcels
}

// dropWaiting forgets the stored messages that wait in memory for an erased account.
func (e *Engine) dropWaiting(account string) {
	e.aside.takeAll(address{account: account})
	e.dropUndelivered(account)
}

func (e *Engine) dropUndelivered(account string) {
	e.undelivered.Lock()
	defer e.undelivered.Unlock()
	e.undelivered.letters = slices.DeleteFunc(e.undelivered.letters, func(l store.Letter) bool { return l.Account == account })
}
