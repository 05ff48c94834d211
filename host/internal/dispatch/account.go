package dispatch

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// letterOverhead is roughly what a letter costs beyond its message's bytes.
	letterOverhead = 512

	replacedText = "the account has signed in elsewhere"
)

// directory knows each account's holder, and carries mail to it. All that is
// meant for an account from elsewhere, a join included, passes through its
// mailbox, so it happens in order however often the account moves.
type directory struct {
	mu     sync.Mutex
	byName map[string]*account
	// timers counts those of each offline account, in a cluster.
	timers    map[string]int
	mailBytes atomic.Int64
	ids       world.IDs
	// offline has each worker's holder of offline accounts.
	offline []*Room
	seed    maphash.Seed
}

type accountState uint8

const (
	unloaded accountState = iota
	loading
	ready
)

type account struct {
	// Guarded by directory.mu.
	holder *Room
	mail   []letter
	// listed says that the account is in its holder's worker.mailed.
	listed bool

	// The rest belongs to the holder's worker.
	state accountState
	space world.Space
	// attached says that space is within the holder's reach.
	attached bool
	player   *Player
	strikes  strikes
	keys     []*idempotencyKey
	// activeAt is the uptime of its last letter.
	activeAt time.Duration

	// expiring belongs to the worker of its offline holder.
	expiring bool
}

// letter is either a player who wants the account, or work to do at its holder.
type letter struct {
	join    *Player
	deliver func(holder *Room, a *account)
	size    int
	// from is the room that sent a parcel, if that is on this node.
	from string
	// ifKnown spares loading an account just to find that it is offline.
	ifKnown bool
	// unloadable, if set, is called once if the account does not load in time. If
	// needless is set too, that takes the place of deliver.
	unloadable func()
	needless   bool
}

// offlineHolder is always the same for one account, so its timers can be found.
func (d *directory) offlineHolder(name string) *Room {
	return d.offline[maphash.String(d.seed, name)%uint64(len(d.offline))]
}

// post adds a letter to an account's mail, and reports whether it did.
func (d *directory) post(name string, l letter) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.byName[name]
	if a == nil {
		if l.ifKnown {
			return false
		}
		a = &account{holder: d.offlineHolder(name), space: world.Space{Account: name}}
		d.byName[name] = a
	}
	d.mailBytes.Add(int64(l.size + letterOverhead))
	a.mail = append(a.mail, l)
	a.list()
	return true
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

func (d *directory) relist(a *account) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a.listed = false
	a.list()
}

// move hands an account on. Its present holder's worker calls it, and must not
// touch the account afterwards.
func (d *directory) move(a *account, to *Room) {
	a.detach()
	d.mu.Lock()
	defer d.mu.Unlock()
	a.holder, a.listed = to, false
	a.list()
}

func (a *account) detach() {
	if a.attached {
		a.holder.saveNow(&a.space)
		a.holder.detach(&a.space)
		a.attached = false
	}
}

// take returns the account's next letter and its holder, if that is on w. A
// join stays in the mail until the account has reached the player's room, and
// everything does until the account is loaded.
func (d *directory) take(w *Worker, a *account) (l letter, holder *Room, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.holder.worker != w {
		return letter{}, nil, false
	}
	if len(a.mail) == 0 {
		a.listed, a.mail = false, nil
		return letter{}, a.holder, false
	}
	a.putJoinOff()
	l = a.mail[0]
	if a.state == ready && (l.join == nil || a.hasNewerThan(l.join) || (l.join.room == a.holder && (a.player == nil || a.player.awaits(l.join)))) {
		a.mail[0] = letter{}
		a.mail = a.mail[1:]
		w.taken = l.size + letterOverhead
	}
	return l, a.holder, true
}

func (a *account) hasNewerThan(p *Player) bool {
	if p.resumes != "" {
		return a.inLaterVisit(p.resumes)
	}
	return a.player != nil && a.player.signIn > p.signIn
}

// putJoinOff lets a room's own mail go ahead of a join to it, since what the room
// sends the account afterwards passes through no mailbox.
func (a *account) putJoinOff() {
	join := a.mail[0].join
	if join == nil || join.room != a.holder || a.holder.closed || a.player != nil {
		return
	}
	if i := slices.IndexFunc(a.mail, func(l letter) bool { return l.from == a.holder.Name }); i > 0 {
		earlier := a.mail[i]
		copy(a.mail[1:], a.mail[:i])
		a.mail[0] = earlier
	}
}

// forget takes accounts out of the directory, unless any of them has mail.
func (d *directory) forget(accounts ...*account) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(accounts, func(a *account) bool { return len(a.mail) > 0 }) {
		return false
	}
	for _, a := range accounts {
		delete(d.byName, a.space.Account)
	}
	return true
}
