package dispatch

import (
	"context"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// chore is something that the host does to an account where it is held. It is
// data, so that it can cross to another node.
type chore struct {
	Kind choreKind
	// Text is the reason for a kick, or the name of Plugin's timer.
	Text, Plugin string
	// Restart is that of a strike, and Send the one to cancel.
	Restart time.Duration
	Send    cluster.Ticket
}

// choreKind crosses between versions, so its values stay.
type choreKind uint8

const (
	choreKick choreKind = iota
	choreStrike
	choreSave
	choreErase
	choreStopTimer
	choreCancel
)

// Kick disconnects an account's client, if it has one. It may be called from any
// goroutine.
func (e *Engine) Kick(name, reason string) { e.assign(name, chore{Kind: choreKick, Text: reason}, nil) }

// Erase disconnects an account and removes its objects, keys and timers, from
// memory and from the store. It returns once that is durable.
func (e *Engine) Erase(ctx context.Context, name string) error {
	if e.cluster != nil {
		if err := e.callInMail(ctx, name); err != nil {
			return err
		}
	}
	return e.seeTo(ctx, name, chore{Kind: choreErase})
}

// Save returns once an account's lazy changes are stored.
func (e *Engine) Save(ctx context.Context, name string) error {
	return e.seeTo(ctx, name, chore{Kind: choreSave})
}

func (e *Engine) seeTo(ctx context.Context, name string, c chore) error {
	if err := CheckName("account", name); err != nil {
		return err
	}
	var failure error
	done := make(chan struct{})
	e.assign(name, c, func(err error) {
		failure = err
		close(done)
	})
	if err := e.await(ctx, done); err != nil {
		return err
	}
	return failure
}

// assign has a chore done. done is for a save or an erasure, and is otherwise nil.
func (e *Engine) assign(name string, c chore, done func(error)) {
	if e.cluster != nil {
		e.cluster.Send(e.choreItem(name, c, done))
	} else {
		e.doChore(name, c, done)
	}
}

func (e *Engine) doChore(name string, c chore, done func(error)) {
	switch d := &e.accounts; c.Kind {
	case choreKick:
		d.post(name, letter{ifKnown: true, deliver: func(_ *Room, a *account) {
			if p := a.player; p != nil {
				p.kicked = true
				p.afterOutput(func() { p.dismiss(Denied, c.Text) })
			}
		}})
	case choreStrike:
		d.post(name, letter{deliver: func(holder *Room, a *account) { strike(holder, a, c.Restart) }})
	case choreSave:
		// What is not loaded has no changes.
		d.post(name, letter{unloadable: func() { done(nil) }, needless: true, deliver: func(holder *Room, a *account) {
			holder.saveNow(&a.space)
			holder.worker.delay(holder.worker.lastEpoch, func() { done(nil) })
		}})
	case choreErase:
		// A row that cannot be read keeps the account from loading until it is deleted.
		d.post(name, letter{unloadable: func() { e.store.Erase(name) }, deliver: func(*Room, *account) {}})
		d.whenOffline(name, false, Denied, "the account has been erased", func(holder *Room, a *account) bool {
			holder.erase(a, done)
			return true
		})
	case choreStopTimer:
		holder := d.offlineHolder(name)
		holder.worker.postTo(holder, 0, func() {
			if t := holder.timers[c.Plugin][timerKey{name: c.Text, account: name}]; t != nil {
				holder.worker.begin(holder, nil)
				holder.stopTimer(t)
				holder.worker.drainFrom(1)
			}
		})
	case choreCancel:
		if r := e.abroad.takeReceipt(c.Send); r != nil {
			r.cancel()
		}
	}
}

// whenOffline dismisses an account's player, and then runs a task at its offline
// holder, behind whatever its leaving sets off, until the task reports success.
func (d *directory) whenOffline(name string, ifKnown bool, why Dismissal, text string, task func(holder *Room, a *account) bool) (posted bool) {
	l := letter{ifKnown: ifKnown}
	l.deliver = func(holder *Room, a *account) {
		if holder == holder.worker.offline && task(holder, a) {
			return
		}
		// First, so that the account cannot be let go in between.
		d.post(name, l)
		if a.player != nil {
			a.player.dismiss(why, text)
		}
	}
	return d.post(name, l)
}

func (r *Room) erase(a *account, done func(error)) {
	w := r.worker
	if route := w.build.route(eraseType.ID); len(route.actors) > 0 {
		m := w.begin(r, route)
		w.enterAccount(a)
		m.data, m.account = abi.AppendString(appendHead(nil, eraseType), a.space.Account), a.space.Account
		// What it sends to other rooms is stored, ahead of the erasure.
		w.cascade.durable = true
		w.drain()
	}
	w.engine.dropWaiting(a.space.Account)
	for _, t := range r.timersOf(a.space.Account) {
		r.dropTimer(t)
	}
	a.detach()
	a.space.Discard()
	a.keys = nil
	if store := w.engine.store; store != nil {
		a.space.Unstored = store.Erase(a.space.Account)
	}
	w.delay(a.space.Unstored, func() { done(nil) })
}

func (e *Engine) await(ctx context.Context, done chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-e.stop:
		return ErrClosed
	}
}
