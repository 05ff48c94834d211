package dispatch

import "time"

const (
	// maxLettersAtOnce lets a worker get back to its clients while one account's
	// mail keeps coming.
	maxLettersAtOnce = 1024
	// accountLinger is how long an offline account's objects stay loaded.
	accountLinger = 10 * time.Second
)

func (w *Worker) deliverMail() {
	if w.hasMail.Load() {
		w.deliverWaitingMail()
	}
}

func (w *Worker) deliverWaitingMail() {
	w.mu.Lock()
	accounts := w.mailed
	w.mailed = nil
	w.hasMail.Store(false)
	w.mu.Unlock()
	until := w.uptime + timeSlice
	for i, a := range accounts {
		if w.uptime >= until {
			w.mu.Lock()
			w.mailed = append(accounts[i:], w.mailed...)
			w.hasMail.Store(true)
			w.mu.Unlock()
			w.Wake()
			return
		}
		w.deliverMailOf(a, until)
	}
}

func (w *Worker) deliverMailOf(a *account, until time.Duration) {
	d := &w.engine.accounts
	for n := 0; n < maxLettersAtOnce && w.uptime < until; n++ {
		l, holder, ok := d.take(w, a)
		if !ok {
			if holder == w.offline && a.state == ready {
				w.expire(a)
			}
			return
		}
		w.adopt()
		if a.state != ready {
			if a.state == unloaded && w.engine.store == nil {
				a.state = ready
				continue
			}
			if a.state == unloaded {
				a.state = loading
				w.loadAccount(a)
			}
			return
		}
		a.activeAt = w.uptime
		if !a.attached && (l.join == nil || l.join.room == holder) {
			a.attached = true
			holder.attach(&a.space)
		}
		switch {
		case l.join == nil:
			l.deliver(holder, a)
		case a.hasNewerThan(l.join):
			l.join.room.worker.Post(l.join.giveWay)
		case a.player != nil && a.player.awaits(l.join):
			a.player.signIn = l.join.signIn
			a.player.welcomeBack(l.join.client)
		case a.player != nil:
			a.player.dismiss(Replaced, replacedText)
		case l.join.room == holder:
			l.join.seat(a)
		default:
			d.move(a, l.join.room)
		}
		// Only now, so that the count is never 0 while a letter may lead to more.
		d.mailBytes.Add(-int64(w.taken))
		w.taken = 0
	}
	d.relist(a)
}

// expire lets an offline account go, once nothing would be lost with it.
func (w *Worker) expire(a *account) {
	d := &w.engine.accounts
	d.mu.Lock()
	idle := a.holder == w.offline && len(a.mail) == 0 && d.byName[a.space.Account] == a
	d.mu.Unlock()
	if !idle {
		return
	}
	if !a.space.AllStored() {
		// It stays, and within reach of a reload that makes its classes persistent.
		if !a.attached {
			a.attached = true
			w.offline.attach(&a.space)
		}
		return
	}
	wait := a.strikes.clearAt - w.uptime
	if !a.space.Empty() || len(a.keys) > 0 || a.space.Unstored > w.released {
		wait = max(wait, a.activeAt+accountLinger-w.uptime)
	}
	if wait > 0 {
		if !a.expiring {
			a.expiring = true
			w.after(wait, func() {
				a.expiring = false
				w.expire(a)
			})
		}
		return
	}
	// Its lazy changes must be with the store before anyone can load it again.
	if a.detach(); d.forget(a) {
		a.space.Discard()
	}
}
