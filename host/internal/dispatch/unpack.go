package dispatch

import (
	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// arrival is a cargo with its layouts read.
type arrival struct {
	cargo
	engine  *Engine
	classes []*registry.Type
}

// Unpack enters the room and the accounts at once, so that their mail waits for
// the worker that fills them.
func (t tenant) Unpack(data []byte) {
	e, d := t.Engine, &t.accounts
	c := &arrival{engine: e}
	if err := c.read(data); err != nil {
		e.config.Log.Error("what another node handed over cannot be read, so only its stored state is kept", "error", err)
		return
	}
	var room *Room
	if c.Room != nil {
		room = c.enterRoom()
	}
	accounts := make([]*account, len(c.Accounts))
	d.mu.Lock()
	for i, packed := range c.Accounts {
		a := &account{holder: room, state: loading, space: world.Space{Account: packed.Space.Name}}
		if room == nil {
			a.holder = d.offlineHolder(packed.Space.Name)
		}
		accounts[i], d.byName[packed.Space.Name] = a, a
	}
	d.mu.Unlock()

	for i, a := range accounts {
		if offline, timers := d.offlineHolder(a.space.Account), c.Accounts[i].Space.Timers; len(timers) > 0 {
			offline.worker.Post(func() { c.setTimers(offline, timers) })
		}
		if room == nil {
			w := a.holder.worker
			w.Post(func() { c.fillAccount(w, a, c.Accounts[i]) })
		}
	}
	if room != nil {
		room.worker.Post(func() { c.fillRoom(room, accounts) })
	}
	for _, far := range c.Waiting {
		if err := e.receiveParcel(cluster.Hold{}, far); err != nil {
			e.config.Log.Warn("a stored message cannot be delivered yet, and stays in the store", "id", far.ID, "why", err)
		}
	}
}

func (c *arrival) read(data []byte) error {
	if err := msgpack.Unmarshal(data, &c.cargo); err != nil {
		return err
	}
	schemas := make([]*registry.Schema, len(c.Schemas))
	for i, source := range c.Schemas {
		var err error
		if schemas[i], err = registry.ParseNamed(source.Name, source.Name, []byte(source.Text)); err != nil {
			return err
		}
	}
	for _, layout := range c.Layouts {
		c.classes = append(c.classes, schemas[layout.Schema].Type(layout.Class))
	}
	return nil
}

// enterRoom heeds no limit on rooms, since refusing would end a match.
func (c *arrival) enterRoom() *Room {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	room := e.addRoom(c.Room.Space.Name)
	room.seats, room.awaited = len(c.Accounts), map[string]bool{}
	// One hold lasts until it is filled.
	room.holds += room.seats + 1
	for _, packed := range c.Accounts {
		room.awaited[packed.Space.Name] = true
	}
	for _, timer := range c.Room.Space.Timers {
		if timer.ID != 0 {
			room.holds++
		}
	}
	e.noteSeats(room)
	return room
}

func (c *arrival) fillRoom(r *Room, accounts []*account) {
	w := r.worker
	r.seed, r.ticks, r.switched = c.Room.Seed, c.Room.Ticks, c.Room.Switched
	c.fill(w, &r.world.Room, c.Room.Space.Objects)
	r.attach(&r.world.Room)
	r.world.ContinueFrom(c.Room.LastID)
	for i, a := range accounts {
		packed := c.Accounts[i]
		c.fillAccount(w, a, packed)
		a.attached = true
		r.attach(&a.space)
		p := &Player{Account: a.space.Account, room: r, account: a, viewpoint: packed.Viewpoint}
		a.player = p
		p.await(packed.Visit)
		r.enrol(p)
		p.sit()
		for _, group := range packed.Groups {
			c.engine.budget(group[0]).Refund(-memberCost)
			r.joinGroup(groupKey{group[0], group[1]}, p)
		}
	}
	c.setTimers(r, c.Room.Space.Timers)
	r.start(true)
	r.Release()
}

func (c *arrival) fillAccount(w *Worker, a *account, packed *accountCargo) {
	c.fill(w, &a.space, packed.Space.Objects)
	for _, key := range packed.Keys {
		a.remember(storedKey(key))
	}
	a.state, a.activeAt = ready, w.uptime
	c.engine.accounts.relist(a)
}

// fill leaves out the objects of a class that this node has never loaded.
func (c *arrival) fill(w *Worker, space *world.Space, objects []objectCargo) {
	rows := make([]store.Row, 0, len(objects))
	for _, object := range objects {
		theirs := c.classes[object.Layout]
		if ours := w.build.Types.Widest(theirs.ID); ours != nil {
			rows = append(rows, store.Row{
				Layout: ours, ID: object.ID, Version: object.Version, Owner: object.Owner, Set: object.Set,
				Fields: registry.Adapt(nil, theirs.Body, ours.Body, object.Fields),
			})
		}
	}
	w.restore(space, rows)
	for _, theirs := range c.classes {
		// It may be persistent here, after a reload that had not reached the other node.
		if !theirs.Persist {
			space.NeverStored(theirs.ID)
		}
	}
}

func (c *arrival) setTimers(r *Room, letters []store.Letter) {
	w := r.worker
	for _, stored := range letters {
		c.engine.accounts.ids.Raise(stored.ID)
		if p, _, when, err := decodeLetter(stored, w.build.Types.Widest); err == nil {
			r.restoreTimer(p, when)
			continue
		} else if stored.ID != 0 && r.Name != "" {
			r.Release()
		}
		w.log.Warn("a timer from another node cannot be set, since its type is not loaded here", "room", r.Name)
	}
}
