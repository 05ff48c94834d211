package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// packRetry is the wait for a room to finish closing, or for its accounts to be free.
const packRetry = time.Millisecond

// cargo is a room with its players' accounts, or one account, as it moves to
// another node. It has all their objects, whether or not those are stored.
type cargo struct {
	// Layouts has each version of a class that an object is in, and Schemas their sources.
	Schemas  []schemaCargo
	Layouts  []layoutCargo
	Room     *roomCargo
	Accounts []*accountCargo
	// Waiting is the stored mail that they have had and could not yet handle, oldest first.
	Waiting []*farParcel

	layouts map[*registry.Type]int
	schemas map[*registry.Schema]int
	letters []uint64
	// stranded is the room's mail, if the limit has kept it from opening.
	stranded []*parcel
}

type schemaCargo struct{ Name, Text string }

type layoutCargo struct {
	Schema int
	Class  string
}

type spaceCargo struct {
	Name    string
	Objects []objectCargo
	// Timers is in the order in which they fall due. An ID of 0 is not stored.
	Timers []store.Letter
}

type objectCargo struct {
	_msgpack    struct{} `msgpack:",as_array"` //nolint:unused // It is read by reflection.
	Layout      int
	ID, Version uint64
	Owner, Set  string
	Fields      []byte
}

type roomCargo struct {
	Space               spaceCargo
	Seed, Ticks, LastID uint64
	Switched            map[string]bool
}

type accountCargo struct {
	Space spaceCargo
	Keys  []store.Key
	// The rest is a player's. Groups has the plugin and the name of each.
	Groups    [][2]string
	Viewpoint *viewpoint
	// Visit names its client.
	Visit string
}

func (t tenant) Pack(ctx context.Context, at cluster.Place, visit string, seize cluster.Seize) (packed cluster.Cargo, err error) {
	c := &cargo{layouts: map[*registry.Type]int{}, schemas: map[*registry.Schema]int{}}
	if at.Room != "" {
		packed.Gone, err = t.packRoom(ctx, c, at.Room, seize)
	} else if err = t.checkVisit(ctx, at.Account, visit); err == nil {
		err = t.packAccount(ctx, c, at.Account)
	}
	for _, a := range c.Accounts {
		if err == nil {
			err = t.packOfflineTimers(c, &a.Space)
		}
	}
	if err != nil {
		return packed, err
	}
	if t.packWaiting(c, address{at.Room, at.Account}); c.Room == nil && len(c.Accounts)+len(c.Waiting) == 0 {
		return packed, nil
	}
	// Should this node die, the one that takes its slot must not give out these IDs again.
	t.store.Append(&store.Changes{LastID: t.accounts.ids.Last()})
	packed.Data, packed.Letters = cluster.Pack(c), c.letters
	if c.Room != nil {
		packed.Players = len(c.Accounts)
	}
	return packed, nil
}

func (e *Engine) packWaiting(c *cargo, at address) {
	parcels := append(e.aside.takeAll(at), c.stranded...)
	for _, a := range c.Accounts {
		parcels = append(parcels, e.aside.takeAll(address{account: a.Space.Name})...)
	}
	for _, p := range parcels {
		c.Waiting, c.letters = append(c.Waiting, e.packParcel(p, nil, e.awaitReturn(p))), append(c.letters, p.letter)
	}
}

// packAccount packs nothing if the store has it all.
func (e *Engine) packAccount(ctx context.Context, c *cargo, name string) error {
	d, done := &e.accounts, make(chan struct{})
	holder := d.offlineHolder(name)
	known := d.whenOffline(name, !e.hasTimers(name), Replaced, replacedText, func(_ *Room, a *account) bool {
		if a.detach(); !d.forget(a) {
			return false
		}
		if !a.space.AllStored() || e.hasTimers(name) {
			c.addAccount(a)
		}
		holder.abandonSends(func(r *Receipt) bool { return r.asker == name })
		a.space.Discard()
		close(done)
		return true
	})
	if !known {
		return nil
	}
	return e.await(ctx, done)
}

func (e *Engine) hasTimers(account string) bool {
	e.accounts.mu.Lock()
	defer e.accounts.mu.Unlock()
	return e.accounts.timers[account] > 0
}

func (e *Engine) packOfflineTimers(c *cargo, space *spaceCargo) error {
	if !e.hasTimers(space.Name) {
		return nil
	}
	holder := e.accounts.offlineHolder(space.Name)
	return holder.worker.Do(func() { space.Timers = c.takeTimers(holder.timersOf(space.Name)) })
}

func (e *Engine) packRoom(ctx context.Context, c *cargo, name string, seize cluster.Seize) (gone func(cluster.Peer), err error) {
	for {
		e.mu.Lock()
		room, closing := e.rooms[name], e.closing[name] != nil
		switch {
		case room == nil && !closing:
			c.stranded = e.takeStranded(name)
			e.mu.Unlock()
			return nil, nil
		case room != nil && len(room.awaited) > 0:
			// What it keeps for the clients that are following it here could not go along.
			e.mu.Unlock()
			return nil, cluster.ErrStays
		case room != nil:
			room.holds++
		}
		e.mu.Unlock()
		if room != nil {
			frozen, done := false, make(chan struct{})
			room.post(func() {
				frozen = room.freeze(c, seize)
				room.Release()
				close(done)
			}, nil)
			if err := e.await(ctx, done); err != nil {
				return nil, err
			}
			if frozen {
				return func(to cluster.Peer) { room.worker.Post(func() { room.sendPlayersOn(to) }) }, nil
			}
		}
		time.Sleep(packRetry)
	}
}

// freeze packs the room and shuts it, unless its players' accounts are busy. They
// stay seated, and unread, until it is known where it has gone.
func (r *Room) freeze(c *cargo, seize cluster.Seize) bool {
	w, e := r.worker, r.worker.engine
	if r.closed {
		return false
	}
	for _, p := range slices.Clone(r.players) {
		if p.seated {
			w.deliverMailOf(p.account, never)
		}
	}
	var names []string
	var accounts []*account
	for _, p := range r.players {
		if p.kicked {
			return false
		}
		names, accounts = append(names, p.Account), append(accounts, p.account)
	}
	if !seize(names, func() bool { return e.accounts.forget(accounts...) }) {
		return false
	}

	for _, p := range r.players {
		r.saveNow(&p.account.space)
		packed := c.addAccount(p.account)
		packed.Viewpoint, packed.Visit = p.viewpoint, visitOf(p.client)
		for key := range p.groups {
			packed.Groups = append(packed.Groups, [2]string{key.plugin, key.name})
			e.budget(key.plugin).Refund(memberCost)
		}
		p.account.space.Discard()
	}
	r.saveNow(&r.world.Room)
	c.Room = &roomCargo{Space: c.space(r.Name, &r.world.Room), Seed: r.seed, Ticks: r.ticks, LastID: r.world.LastID(), Switched: r.switched}
	c.Room.Space.Timers = c.takeTimers(r.timersOf(""))
	r.abandonSends(func(*Receipt) bool { return true })
	r.shut()

	e.mu.Lock()
	defer e.mu.Unlock()
	r.moved = true
	w.roomCount--
	delete(e.rooms, r.Name)
	e.noteSeats(r)
	e.shipStranded()
	return true
}

// abandonSends tells plugins, wherever they run next, that no receipt will come.
func (r *Room) abandonSends(chosen func(*Receipt) bool) {
	w := r.worker
	for key, receipts := range r.sends {
		for receipt := range receipts {
			if chosen(receipt) {
				delete(receipts, receipt)
				w.engine.ship(receipt.tidings(w.build.route(undeliveredType.ID), receipt.mishap(Unconfirmed)))
			}
		}
		if len(receipts) == 0 {
			delete(r.sends, key)
		}
	}
}

func (r *Room) sendPlayersOn(to cluster.Peer) {
	// What they were sent is stored by now, though this pass may have begun before.
	r.worker.releaseStored()
	for _, p := range r.players {
		if p.seated {
			p.redirect(to, cmp.Or(p.onward, r.Name))
			p.Leave("")
		}
	}
}

func (c *cargo) addAccount(a *account) *accountCargo {
	packed := &accountCargo{Space: c.space(a.space.Account, &a.space)}
	for _, key := range a.keys {
		packed.Keys = append(packed.Keys, store.Key{Account: key.account, Name: key.name, Answer: cmp.Or(key.kept.Load(), &keptAnswer{}).answer})
	}
	c.Accounts = append(c.Accounts, packed)
	return packed
}

func (c *cargo) space(name string, space *world.Space) spaceCargo {
	packed := spaceCargo{Name: name}
	for object := range space.All() {
		packed.Objects = append(packed.Objects, objectCargo{
			Layout: c.layout(object.Layout()), ID: object.ID, Version: object.Version,
			Owner: object.Owner(), Set: object.Set(), Fields: bytes.Clone(object.Row(object.Layout())),
		})
	}
	return packed
}

func (c *cargo) layout(class *registry.Type) int {
	if _, known := c.schemas[class.Schema]; !known {
		c.schemas[class.Schema], c.Schemas = len(c.Schemas), append(c.Schemas, schemaCargo{class.Schema.Name, class.Schema.Text()})
	}
	if _, known := c.layouts[class]; !known {
		c.layouts[class], c.Layouts = len(c.Layouts), append(c.Layouts, layoutCargo{c.schemas[class.Schema], class.Name})
	}
	return c.layouts[class]
}

func (c *cargo) takeTimers(timers []*timer) (letters []store.Letter) {
	slices.SortFunc(timers, func(a, b *timer) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.serial, b.serial)) })
	for _, t := range timers {
		if letters = append(letters, t.letter()); t.parcel.letter != 0 {
			c.letters = append(c.letters, t.parcel.letter)
		}
		t.room.dropTimer(t)
	}
	return letters
}
