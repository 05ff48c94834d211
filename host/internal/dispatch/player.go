package dispatch

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/recording"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

// Client is the far end of a player. Its methods are called on the worker of
// the room that it joins, and must not call back into dispatch.
type Client interface {
	// Joined comes before any Deliver.
	Joined(player *Player)
	// Deliver hands over a message. out is valid during the call only.
	Deliver(out *Output)
	// Move ends the stay, with a seat in another room for Player.MoveOn.
	// Joined then comes again, on that room's worker.
	Move(to *Room)
	// Dismiss is the last call, unless the client left first. It may come in
	// place of Joined.
	Dismiss(why Dismissal, text string)
}

// Dismissal says why the server ended a player's stay.
type Dismissal uint8

// The dismissals.
const (
	Shutdown Dismissal = iota
	Replaced
	Denied
	Faulty
)

// Player is an account's stay in a room.
type Player struct {
	Account string
	room    *Room
	account *account
	client  Client
	// signIn orders the account's clients. A move keeps it.
	signIn uint64
	// resumes is the visit that the stay goes on with, in a cluster. That orders it instead.
	resumes string
	// readyAt is the uptime until which the player is throttled.
	readyAt time.Duration
	// seated is true between passing the guards of Join and leaving.
	seated    bool
	viewer    *replication.Viewer
	viewpoint *viewpoint
	// away counts its messages that wait for a handler at another holder. The
	// next must not overtake them.
	away atomic.Int32
	// laneWaits is the epoch that each lane is held until.
	laneWaits    [registry.MaxLane + 1]uint64
	lastWait     uint64
	delayedBytes int
	// envelope is that of the messages which the client sends, encoded once.
	envelope []byte
	own      ownObject
	groups   map[groupKey]struct{}
	// onward is the room that it is being moved to.
	onward   string
	followed bool
	// kicked says that it is to be dismissed once it has had its output.
	kicked bool
}

// Join seats an account, which CheckName has passed, in the room. It takes over
// one seat. If the account is already in a room, that stay ends
// first. The client hears of the outcome later.
func (r *Room) Join(account string, client Client) {
	p := &Player{Account: account, room: r, client: client}
	if visitor, ok := client.(Visitor); ok && visitor.Returning() {
		p.resumes = visitor.Visit()
	} else {
		p.signIn = r.worker.engine.signIns.Add(1)
	}
	r.join(p)
}

// MoveOn is Join for the client of a stay that ended with a Move. It gives way to
// a client that has joined as the account since its own Join.
func (p *Player) MoveOn(to *Room) {
	to.join(&Player{Account: p.Account, room: to, client: p.client, signIn: p.signIn, resumes: visitOf(p.client)})
}

func (p *Player) giveWay() {
	p.client.Dismiss(Replaced, replacedText)
	p.room.Unseat()
}

func (r *Room) join(p *Player) {
	r.post(func() {
		if e := r.worker.engine; e.cluster != nil {
			p.bringAccount()
		} else {
			e.accounts.post(p.Account, letter{join: p})
		}
	}, p.neverSeated)
}

// seat completes a join, once the room holds the account.
func (p *Player) seat(a *account) {
	room, w := p.room, p.room.worker
	p.account, a.player = a, p
	if room.closed {
		p.findShut()
		p.vacate()
		return
	}
	if text, missed := p.missedKick(); missed {
		p.turnAway(Denied, text)
		return
	}
	if a.strikes.count(w.uptime) >= maxStrikes {
		p.turnAway(Faulty, tooManyFaults)
		return
	}
	if bans := w.engine.config.Bans; bans != nil {
		if reason, banned := bans.Banned(p.Account, w.now); banned {
			p.turnAway(Denied, reason)
			return
		}
	}
	room.enrol(p)
	m := w.begin(room, w.build.route(joinType.ID))
	m.data, m.account, m.cause = joinMessage(p.Account), p.Account, p.Account
	if w.tape != nil {
		w.tape.begin(recording.Join, &parcel{message: *m})
	}
	// The guards run first and alone, since only a player who has passed them
	// may receive anything.
	if w.guard(m); m.refused != nil {
		text := m.refused.Text
		w.drain()
		p.turnAway(Denied, text)
		return
	}
	p.sit()
	p.client.Joined(p)
	w.drain()
}

func (r *Room) enrol(p *Player) {
	if r.byAccount == nil {
		r.byAccount = map[string]*Player{}
	}
	r.byAccount[p.Account] = p
}

func (p *Player) sit() {
	sent := envelope{origin: abi.FromClient, sender: p.Account, cause: p.Account}
	p.envelope = sent.appendTo(nil, p.Account, p.room)
	p.room.players, p.seated = append(p.room.players, p), true
	p.room.worker.activity.players++
}

func (p *Player) turnAway(why Dismissal, text string) {
	p.client.Dismiss(why, text)
	p.vacate()
}

// Room returns the player's room.
func (p *Player) Room() *Room { return p.room }

// Wait returns how long the player's input should be left unread, because it
// has caused faults or the server is behind.
func (p *Player) Wait() time.Duration {
	w := p.room.worker
	behind := w.engine.store != nil && w.engine.store.Behind() && w.engine.store.Err() == nil
	if behind || w.engine.mailWaiting() > maxMailBytes/2 || p.room.closed || p.delayedBytes > slowDelayedBytes || p.away.Load() > 0 {
		return time.Millisecond
	}
	return max(0, p.readyAt-w.uptime)
}

// Leave ends the stay from the client's side.
func (p *Player) Leave(reason string) {
	if !p.seated {
		return
	}
	p.seated = false
	room, w := p.room, p.room.worker
	if w.activity.players--; room.closed {
		// The room is on its way to another node, with the account.
		w.forsakenBytes += p.delayedBytes
		return
	}
	room.players = slices.DeleteFunc(room.players, func(other *Player) bool { return other == p })
	m := w.begin(room, w.build.route(leaveType.ID))
	m.data, m.account, m.cause = leaveMessage(p.Account, reason), p.Account, p.Account
	if w.tape != nil {
		w.tape.begin(recording.Leave, &parcel{message: *m})
	}
	w.drain()
	p.vacate()
}

func (p *Player) dismiss(why Dismissal, text string) {
	if p.seated {
		p.client.Dismiss(why, text)
		p.Leave(text)
	}
}

// vacate hands the account to its offline holder.
func (p *Player) vacate() {
	room, w := p.room, p.room.worker
	p.account.player = nil
	w.forsakenBytes += p.delayedBytes
	delete(room.byAccount, p.Account)
	if p.viewer != nil {
		p.viewer.Close()
	}
	for key := range p.groups {
		room.leaveGroup(key, p)
	}
	w.engine.accounts.move(p.account, w.engine.accounts.offlineHolder(p.Account))
	room.Unseat()
}
