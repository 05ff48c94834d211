package dispatch

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Each cascade hands its persistent changes to the store in one piece, as it
// ends, and learns the epoch in which they will be durable. Whatever follows
// from state that is not yet durable carries that epoch, and waits for it before
// it reaches a client.

// thisCascade stands for the epoch of the running cascade until it is known.
const thisCascade = math.MaxUint64

// lazyDelay is how long a change to a lazy group may go unsaved.
const lazyDelay = 2 * time.Second

// unavailableText refuses a call whose writes could not be stored.
const unavailableText = "the server cannot store anything at the moment; try again"

// Store is what dispatch needs of *store.Store.
type Store interface {
	Types() *registry.Registry
	Classes() []abi.TypeID
	Migrate(*registry.Registry) error
	Recover() (lastID uint64, letters []store.Letter, err error)
	Append(*store.Changes) (epoch uint64)
	Stored() uint64
	Behind() bool
	Err() error
	Load(context.Context, store.Space) ([]store.Row, []store.Key, error)
	Query(context.Context, store.Query) ([]store.Row, int, error)
	OperatorKeys(context.Context, []string) (map[string][]byte, error)
	Erase(account string) (epoch uint64)
}

// ledger is what the running cascade has for the store.
type ledger struct {
	store.Changes
	objects []world.Change
	// spaces lists those with changes that are not lazy.
	spaces []*world.Space
	keys   []*idempotencyKey
}

// depend notes that the running call has seen a space's persistent state.
func (tx *transaction) depend(class *classView, space *world.Space) {
	if class.Persistent {
		tx.wait = max(tx.wait, space.Unstored)
	}
}

// refusing reports whether the store is taking no new work.
func (e *Engine) refusing() bool { return e.store != nil && e.store.Err() != nil }

// dependOnAll notes that the running call may have seen any change made here.
func (tx *transaction) dependOnAll() {
	if tx.wait = max(tx.wait, tx.worker.lastEpoch); tx.worker.cascade.durable {
		tx.wait = thisCascade
	}
}

// storable reports whether the open transaction's changes could be stored. A
// cascade that has begun to store things goes on, so that it is stored whole.
func (tx *transaction) storable(mark int) bool {
	w := tx.worker
	if w.cascade.durable || !w.engine.refusing() {
		return true
	}
	ok := !tx.storesTimer
	tx.objects.Pending(mark, func(class *world.Class, mask world.Mask) {
		ok = ok && (!class.Persistent || mask&^class.Lazy == 0)
	})
	return ok
}

// enter notes a committed change to a persistent object.
func (w *Worker) enter(change *world.Change) {
	c, space := &w.cascade, change.Object.Space()
	if change.Mask&^change.Class.Lazy == 0 {
		c.room.saveLater(space, change)
		return
	}
	c.durable, w.tx.wait = true, thisCascade
	c.ledger.objects = append(c.ledger.objects, *change)
	c.touchSpace(space)
	if change.From != nil {
		c.touchSpace(change.From)
	}
}

func (c *cascade) touchSpace(space *world.Space) {
	if space.Unstored != thisCascade {
		space.Unstored, c.ledger.spaces = thisCascade, append(c.ledger.spaces, space)
	}
}

func (r *Room) saveLater(space *world.Space, change *world.Change) {
	if change.Object.Unsaved {
		return
	}
	if r.lazy == nil {
		r.lazy = map[*world.Space][]world.Change{}
	}
	if !r.saving {
		r.saving = true
		r.worker.after(lazyDelay, func() {
			r.saving = false
			r.saveNow(slices.Collect(maps.Keys(r.lazy))...)
		})
	}
	change.Object.Unsaved, r.lazy[space] = true, append(r.lazy[space], *change)
}

// saveNow stores the lazy changes of some spaces, between cascades.
func (r *Room) saveNow(spaces ...*world.Space) {
	if len(r.lazy) > 0 {
		r.worker.begin(r, nil)
		for _, space := range spaces {
			r.takeLazy(space)
		}
		r.worker.drainFrom(1)
	}
}

func (r *Room) takeLazy(space *world.Space) {
	if changes := r.lazy[space]; changes != nil {
		c := &r.worker.cascade
		c.ledger.objects, c.durable = append(c.ledger.objects, changes...), true
		delete(r.lazy, space)
	}
}

// persist stores the objects of classes that have only now become persistent.
func (r *Room) persist(space *world.Space) {
	w := r.worker
	if len(w.build.stored) == 0 {
		return
	}
	c := &w.cascade
	w.begin(r, nil)
	for class, object := range space.BeginStoring(w.build.stored) {
		c.ledger.objects, c.durable = append(c.ledger.objects, world.Change{Object: object, Class: class}), true
	}
	w.drainFrom(1)
}

func (r *Room) storeSpace(space *world.Space) store.Space {
	if space.Account != "" {
		return store.Space{Account: space.Account}
	}
	return store.Space{Room: r.Name}
}

// journal hands the cascade's changes to the store, and returns their epoch.
func (w *Worker) journal() (epoch uint64) {
	c, e := &w.cascade, w.engine
	l := &c.ledger
	for _, space := range l.spaces {
		c.room.takeLazy(space)
	}
	for _, change := range l.objects {
		object := change.Object
		object.Unsaved = false
		row := store.Row{Layout: change.Class.Layout, Space: c.room.storeSpace(object.Space()), ID: object.ID}
		if change.From != nil {
			l.Left = append(l.Left, c.room.storeSpace(change.From))
		}
		if object.Dead() {
			l.Delete = append(l.Delete, row)
			continue
		}
		// A lazy change may be from before a reload.
		row.Layout = w.build.stored[row.Layout.ID].Layout
		row.Version, row.Owner, row.Set, row.Fields = object.Version, object.Owner(), object.Set(), object.Row(row.Layout)
		row.Relinked = store.Only(object.TakeRelinked())
		l.Put = append(l.Put, row)
	}
	for _, p := range c.departures {
		p.letter = e.accounts.ids.Next()
		l.Letters = append(l.Letters, p.encode(nil))
	}
	for _, key := range l.keys {
		l.Keys = append(l.Keys, store.Key{Account: key.account, Name: key.name, Answer: key.answer})
	}
	l.LastID = e.accounts.ids.Last()
	epoch = e.store.Append(&l.Changes)
	for _, space := range l.spaces {
		space.Unstored = epoch
	}
	w.lastEpoch = epoch
	return epoch
}

// conclude ends a cascade that has anything to store, send or ask.
func (w *Worker) conclude() {
	c := &w.cascade
	l := &c.ledger
	if w.replaying() {
		c.outbox, c.departures = reuse(c.outbox), reuse(c.departures)
	}
	// An answer waits for its own cascade, and not for others that the worker ran.
	var own uint64
	if c.durable && w.engine.store != nil {
		own = w.journal()
	}
	for _, key := range l.keys {
		key.publish(own)
	}
	epoch := w.lastEpoch
	resolve := func(wait *uint64) {
		if *wait == thisCascade {
			*wait = epoch
		}
	}
	for _, p := range c.departures {
		if resolve(&p.wait); p.letter != 0 {
			p.wait = max(p.wait, epoch)
		}
		resolve(&p.answerWait)
	}
	for i := w.resolved; i < len(w.delayed); i++ {
		resolve(&w.delayed[i].wait)
	}
	w.flushOutbox(own)
	w.resolved = len(w.delayed)
	// Parcels go last, so that what they lead to cannot overtake this output.
	for _, p := range c.departures {
		if p.passedOver {
			w.keepAside(p)
		} else {
			w.engine.ship(p)
		}
	}
	c.departures, c.durable, c.eventful = reuse(c.departures), false, false
	*l = ledger{
		Changes: store.Changes{Put: reuse(l.Put), Delete: reuse(l.Delete), Letters: reuse(l.Letters), Delivered: reuse(l.Delivered), Keys: reuse(l.Keys)},
		objects: reuse(l.objects), spaces: reuse(l.spaces), keys: reuse(l.keys),
	}
}

func reuse[T any](list []T) []T {
	clear(list)
	return list[:0]
}
