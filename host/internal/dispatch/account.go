package dispatch

import (
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/host/internal/world"
)

// letterOverhead is roughly what a letter costs beyond its message's bytes.
const letterOverhead = 384

// directory knows each account's holder, and carries mail to it. All that is
// meant for an account from elsewhere, a join included, passes through its
// mailbox, so it happens in order however often the account moves.
type directory struct {
	mu        sync.Mutex
	byName    map[string]*account
	mailBytes atomic.Int64
	objectIDs world.AccountIDs
}

type account struct {
	// Guarded by directory.mu.
	holder *Room
	mail   []letter
	// listed says that the account is in its holder's worker.mailed.
	listed bool

	// The rest belongs to the holder's worker.
	space world.Space
	// attached says that space is within the holder's reach.
	attached bool
	player   *Player
	strikes  strikes
	// expiry forgets an offline account once its strikes have lapsed.
	expiring bool
}

// letter is either a player who wants the account, or work to do at its holder.
type letter struct {
	join    *Player
	deliver func(holder *Room, a *account)
	size    int
	// ifKnown spares creating an account just to find that it is offline.
	ifKnown bool
}

// post adds a letter to an account's mail. An account that is new starts
// offline on the worker near.
func (d *directory) post(near *Worker, name string, l letter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.byName[name]
	if a == nil {
		if l.ifKnown {
			return
		}
		a = &account{holder: near.offline, space: world.NewAccountSpace(name, &d.objectIDs)}
		d.byName[name] = a
	}
	d.mailBytes.Add(int64(l.size + letterOverhead))
	a.mail = append(a.mail, l)
	a.list()
}

func (a *account) list() {
	if a.listed {
		return
	}
	a.listed = true
	w := a.holder.worker
	w.mu.Lock()
	w.mailed = append(w.mailed, a)
	w.hasMail.Store(true)
	w.mu.Unlock()
	w.Wake()
}

// move hands an account on. Its present holder's worker calls it, and must not
// touch the account afterwards.
func (d *directory) move(a *account, to *Room) {
	if a.attached {
		a.holder.world.Detach(&a.space)
		a.attached = false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a.holder, a.listed = to, false
	a.list()
}

// take returns the account's next letter and its holder, if that is on w. A
// join stays in the mail until the account has reached the player's room.
func (d *directory) take(w *Worker, a *account) (l letter, holder *Room, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.holder.worker != w {
		return letter{}, nil, false
	}
	if len(a.mail) == 0 {
		a.listed, a.mail = false, nil
		if a.player == nil && a.space.Empty() && a.strikes.count(w.uptime) == 0 && d.byName[a.space.Account] == a {
			delete(d.byName, a.space.Account)
		}
		return letter{}, a.holder, false
	}
	l = a.mail[0]
	if l.join == nil || (l.join.room == a.holder && a.player == nil) {
		a.mail[0] = letter{}
		a.mail = a.mail[1:]
		d.mailBytes.Add(-int64(l.size + letterOverhead))
	}
	return l, a.holder, true
}

// maxLettersAtOnce lets a worker get back to its clients while one account's
// mail keeps coming.
const maxLettersAtOnce = 1024

func (w *Worker) deliverMail() {
	if !w.hasMail.Load() {
		return
	}
	w.mu.Lock()
	accounts := w.mailed
	w.mailed = nil
	w.hasMail.Store(false)
	w.mu.Unlock()
	for _, a := range accounts {
		w.deliverMailOf(a)
	}
}

func (w *Worker) deliverMailOf(a *account) {
	d := &w.engine.accounts
	for range maxLettersAtOnce {
		l, holder, ok := d.take(w, a)
		if !ok {
			if holder != nil {
				w.expireLater(a)
			}
			return
		}
		w.adopt()
		if !a.attached {
			holder.world.Attach(&a.space)
			a.attached = true
		}
		switch {
		case l.join == nil:
			l.deliver(holder, a)
		case a.player != nil:
			a.player.dismiss(Replaced, "the account has signed in elsewhere")
		case l.join.room == holder:
			l.join.seat(a)
		default:
			d.move(a, l.join.room)
		}
	}
	d.relist(a)
}

func (d *directory) relist(a *account) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a.listed = false
	a.list()
}

// expireLater looks again at an offline account that only its strikes keep.
func (w *Worker) expireLater(a *account) {
	if a.player != nil || a.expiring || a.strikes.count(w.uptime) == 0 {
		return
	}
	a.expiring = true
	w.after(maxStrikes*strikeLife, func() {
		w.engine.accounts.post(w, a.space.Account, letter{ifKnown: true, deliver: func(_ *Room, a *account) { a.expiring = false }})
	})
}
