package dispatch

import (
	"bytes"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// address is a room or, if room is empty, the holder of an account.
type address struct{ room, account string }

// errand is what a parcel is to do when it arrives.
type errand uint8

const (
	// dispatchAll runs all of the message's listeners.
	dispatchAll errand = iota
	// runFirst runs the first of its listeners.
	runFirst
	// runFirstAndReturn then takes the rest of them back.
	runFirstAndReturn
	// runAll runs its listeners, and settles the message.
	runAll
)

// parcel is a message that has left its cascade, for another holder or a later
// time. It owns its bytes.
type parcel struct {
	message
	to, back, from address
	errand         errand
	listeners      []*listener
	shared         *spread
	// letter is the parcel's ID in the store, or 0.
	letter uint64
	// passedOver says that it is a copy for a listener that could not be called, and
	// serial orders those that are put aside.
	passedOver bool
	serial     uint64
}

// here returns the address of the running cascade.
func (c *cascade) here() address {
	if c.account != nil {
		return address{account: c.account.space.Account}
	}
	return address{room: c.room.Name}
}

// wrap makes a parcel that leaves when the cascade ends, and counts against its cap.
func (w *Worker) wrap(m *message, to address) *parcel {
	c := &w.cascade
	if c.shared == nil {
		c.shared = new(spread)
	}
	c.shared.messages.Add(1)
	p := &parcel{message: *m, to: to, from: c.here(), shared: c.shared}
	p.data, p.parent = bytes.Clone(m.data), nil
	c.departures = append(c.departures, p)
	return p
}

// ship sends a parcel on its way, opening its room if need be.
func (e *Engine) ship(p *parcel) {
	if e.cluster != nil {
		e.cluster.Send(e.parcelItem(p, nil))
	} else {
		e.shipHere(p)
	}
}

func (e *Engine) shipHere(p *parcel) {
	w := e.workers[0]
	if p.to.room == "" {
		e.accounts.post(p.to.account, letter{size: len(p.data), from: p.from.room, deliver: func(holder *Room, a *account) { holder.worker.open(holder, a, p) }})
		return
	}
	// Posting under the lock puts the parcel ahead of its room's closing.
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.shipToRoom(p)
	switch {
	case err == nil:
	case p.letter == 0:
		w.log.Warn("a message could not reach its room", "type", p.route.typ.Name, "room", p.to.room, "error", err)
		w.Post(func() { w.abandon(w.offline, p, "its room could not be opened") })
	case !e.stopping:
		if e.stranded[p.to.room] == nil {
			w.log.Warn("stored messages wait for their room to open", "type", p.route.typ.Name, "room", p.to.room, "error", err)
		}
		e.strand(p)
	}
}

// strand and takeStranded need e.mu held.
func (e *Engine) strand(parcels ...*parcel) {
	for _, p := range parcels {
		e.stranded[p.to.room] = append(e.stranded[p.to.room], p)
		e.accounts.mailBytes.Add(p.cost())
	}
}

func (e *Engine) takeStranded(room string) []*parcel {
	parcels := e.stranded[room]
	delete(e.stranded, room)
	for _, p := range parcels {
		e.accounts.mailBytes.Add(-p.cost())
	}
	return parcels
}

// shipToRoom needs e.mu held.
func (e *Engine) shipToRoom(p *parcel) error {
	room, err := e.hold(p.to.room)
	if err == nil {
		room.worker.postTo(room, len(p.data), func() {
			room.worker.open(room, nil, p)
			room.Release()
		})
	}
	return err
}

// shipStranded gives the place of a room that has closed to one that stored
// parcels wait for, before anyone else can take it. It needs e.mu held.
func (e *Engine) shipStranded() {
	for name, parcels := range e.stranded {
		for _, p := range parcels {
			// Only the first can fail.
			if e.shipToRoom(p) != nil {
				return
			}
			e.accounts.mailBytes.Add(-p.cost())
		}
		delete(e.stranded, name)
	}
}

// postTo runs deliver in another room, counted as mail while it waits.
func (w *Worker) postTo(room *Room, size int, deliver func()) {
	waiting := &w.engine.accounts.mailBytes
	waiting.Add(int64(size + letterOverhead))
	room.post(func() {
		deliver()
		waiting.Add(-int64(size + letterOverhead))
	}, nil)
}

// open carries out a parcel's errand in room. a is the account that it was
// mailed to, if any.
func (w *Worker) open(room *Room, a *account, p *parcel) {
	if w.engine.aside.bytes.Load() > 0 {
		w.catchUp(room, a, p.to)
		// A room's mail runs its players' listeners too, and passes through no mailbox.
		if a == nil && p.letter != 0 {
			for _, player := range slices.Clone(room.players) {
				w.catchUp(room, player.account, address{account: player.Account})
			}
		}
	}
	w.openNow(room, a, p)
}

func (w *Worker) openNow(room *Room, a *account, p *parcel) {
	mayWait := p.mayWait()
	if mayWait && w.putAside(room, p) {
		return
	}
	was := p.route.typ
	route := w.build.route(was.ID)
	if route == nil || room.closed {
		w.abandon(room, p, "its plugin or its room has gone")
		return
	}
	if player := p.player; p.errand == runAll && player != nil && player.room == room && player.seated {
		// What its handler sent the client from afar comes first.
		w.deliverMailOf(player.account, never)
	}
	m := w.beginParcel(room, a, p)
	m.stored, m.cleared = p.letter != 0, mayWait
	if m.route = route; route.typ != was {
		m.data = registry.Adapt(nil, was.Body, route.typ.Body, p.data)
	}
	if m.place = 0; w.tape != nil {
		adapted := *p
		adapted.message = *m
		w.tape.begin("", &adapted)
	}
	switch p.errand {
	case dispatchAll:
		w.drain()
		return
	case runAll:
		p.returned()
		w.answerAtHome(m)
		w.act(m, w.build.relink(p.listeners))
	default:
		for _, l := range w.build.relink(p.listeners[:1]) {
			account := m.account
			if l.at >= 0 {
				account = p.to.account
			}
			w.heed(l, m, w.call(l, m, account))
		}
		if p.errand == runFirstAndReturn {
			rest := w.wrap(m, p.back)
			rest.errand, rest.listeners = runAll, p.listeners[1:]
		}
	}
	w.drainFrom(1)
}

func (w *Worker) beginParcel(room *Room, a *account, p *parcel) *message {
	m := w.begin(room, nil)
	*m = p.message
	c := &w.cascade
	c.shared = p.shared
	w.enterAccount(a)
	if p.letter != 0 {
		c.ledger.Delivered, c.durable = append(c.ledger.Delivered, p.letter), true
	}
	return m
}

// enterAccount says which account, if any, the new cascade was mailed to.
func (w *Worker) enterAccount(a *account) {
	w.cascade.account = a
	if room := w.offline; w.cascade.room == room {
		// Offline accounts share a worker by chance, so they must not meet.
		if room.world.Only = &room.world.Room; a != nil {
			room.world.Only = &a.space
		}
	}
}

// returned lets the client that sent the message be read again.
func (p *parcel) returned() {
	if p.player != nil && p.errand >= runFirstAndReturn {
		p.player.away.Add(-1)
	}
}

// abandon tells whoever waits for a parcel that it has come to nothing.
func (w *Worker) abandon(room *Room, p *parcel, why string) {
	m := w.beginParcel(room, nil, p)
	p.returned()
	if m.origin != abi.FromHost {
		m.refused = &RefusedError{Type: m.route.typ.Name, Reason: Failed, Text: why}
		w.settle(m)
	}
	w.drainFrom(1)
}
