package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// maxLoads is how many spaces are read from the store at once.
	maxLoads = 8
	// loadRetry is the wait after a load has failed, and loadPatience how long
	// a player waits before being turned away.
	loadRetry    = time.Second
	loadPatience = 5 * time.Second

	loadFailedText = "the server cannot read its store at the moment; try again"
)

// loaded is a space as the store has it.
type loaded struct {
	rows []store.Row
	keys []store.Key
}

// read loads a space off the workers, however long that takes. At each
// loadPatience it asks whether the space is still wanted.
func (e *Engine) read(space store.Space, done func(loaded), wanted func() bool) {
	e.reading.Go(func() {
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		result, patience := make(chan loaded, 1), time.NewTicker(loadPatience)
		defer patience.Stop()
		e.reading.Go(func() { e.keepLoading(ctx, space, result) })
		for {
			select {
			case l := <-result:
				done(l)
				return
			case <-patience.C:
				if !wanted() {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

func (e *Engine) keepLoading(ctx context.Context, space store.Space, result chan<- loaded) {
	for failures := 1; ; failures++ {
		select {
		case e.loads <- struct{}{}:
		case <-ctx.Done():
			return
		}
		rows, keys, err := e.store.Load(ctx, space)
		if <-e.loads; err == nil {
			result <- loaded{rows, keys}
			return
		}
		if failures&(failures-1) == 0 && ctx.Err() == nil {
			e.config.Log.Error("cannot load from the store; trying again", "room", space.Room, "account", space.Account, "error", err)
		}
		select {
		case <-time.After(loadRetry):
		case <-ctx.Done():
			return
		}
	}
}

// task is work for a room that is still loading. abort, which may be nil, is
// called in its place if loading keeps failing.
type task struct{ run, abort func() }

// post runs a task on the room's worker, in order, once the room is open.
func (r *Room) post(run, abort func()) {
	r.worker.Post(func() {
		if r.opened {
			run()
		} else {
			r.waiting = append(r.waiting, task{run, abort})
		}
	})
}

// load begins to open the room.
func (r *Room) load() {
	w := r.worker
	if w.engine.store == nil {
		r.open(loaded{})
		return
	}
	w.engine.read(store.Space{Room: r.Name}, func(l loaded) { w.Post(func() { r.open(l) }) }, func() bool {
		w.Post(r.abortWaiting)
		return true
	})
}

func (r *Room) abortWaiting() {
	waiting := r.waiting
	r.waiting = nil
	for _, t := range waiting {
		if t.abort == nil {
			r.waiting = append(r.waiting, t)
		} else {
			t.abort()
		}
	}
}

func (r *Room) open(l loaded) {
	w := r.worker
	w.restore(&r.world.Room, l.rows)
	r.attach(&r.world.Room)
	r.start(false)
}

// start lets the room run. A resumed one is like a reloaded one to its plugins.
func (r *Room) start(resumed bool) {
	w := r.worker
	r.opened, r.place = true, len(w.rooms)
	w.rooms = append(w.rooms, r)
	for _, p := range w.build.plugins {
		w.load(w.rooms[r.place:], p, resumed)
	}
	waiting := r.waiting
	r.waiting = nil
	for _, t := range waiting {
		t.run()
	}
}

// restore fills a space that no room has attached.
func (w *Worker) restore(space *world.Space, rows []store.Row) {
	for _, row := range rows {
		w.engine.accounts.ids.Raise(row.ID)
		space.Restore(w.relatedClass(row.Layout.ID), row.Layout, row.ID, row.Version, row.Owner, row.Set, row.Fields)
	}
	space.Relate(w.relatedClass)
}

// loadAccount holds an account's mail back until its objects are here.
func (w *Worker) loadAccount(a *account) {
	d := &w.engine.accounts
	w.engine.read(store.Space{Account: a.space.Account}, func(l loaded) {
		w.Post(func() {
			w.restore(&a.space, l.rows)
			for _, key := range l.keys {
				a.remember(storedKey(key))
			}
			a.state = ready
			d.relist(a)
		})
	}, func() bool {
		tasks, wanted := d.losePatience(a)
		for _, task := range tasks {
			task()
		}
		return wanted
	})
}

// losePatience returns what to do about the mail of an account that has not loaded,
// and removes what should not wait for it. If that is all, the account is forgotten.
func (d *directory) losePatience(a *account) (tasks []func(), wanted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range a.mail {
		if l := &a.mail[i]; l.join != nil {
			p := l.join
			tasks = append(tasks, func() { p.room.worker.Post(p.neverSeated) })
		} else if l.unloadable != nil {
			tasks, l.unloadable = append(tasks, l.unloadable), nil
		}
	}
	before := len(a.mail)
	a.mail = slices.DeleteFunc(a.mail, func(l letter) bool { return l.join != nil || l.needless })
	if d.mailBytes.Add(int64(len(a.mail)-before) * letterOverhead); len(a.mail) == 0 {
		delete(d.byName, a.space.Account)
	}
	return tasks, len(a.mail) > 0
}

func (p *Player) neverSeated() {
	p.client.Dismiss(Shutdown, loadFailedText)
	p.room.Unseat()
}
