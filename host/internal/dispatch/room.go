package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/host/internal/recording"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Room is one world of objects with its players.
type Room struct {
	// Name is empty for a worker's holder of offline accounts.
	Name   string
	worker *Worker
	// holds counts who keeps the room open, and seats the players among them.
	// Both are guarded by engine.mu.
	holds, seats int
	// awaited has the accounts whose seats are kept after a move between nodes, and
	// moved says that the room has left this node. Both are guarded by engine.mu.
	awaited map[string]bool
	moved   bool

	place int // in worker.rooms
	world world.World
	// players is in the order of joining.
	players   []*Player
	byAccount map[string]*Player
	// timers is keyed by plugin.
	timers map[string]map[timerKey]*timer
	// switched records, by key, the listeners that were switched on or off.
	switched map[string]bool
	groups   map[groupKey][]*Player
	// sends holds the tagged sends that are not yet confirmed.
	sends   map[sendKey]map[*Receipt]struct{}
	stage   *stage
	closing *timer
	// opened says that the room has loaded. Until then its work waits.
	opened  bool
	waiting []task
	// lazy is the changes that are to be stored within a while.
	lazy   map[*world.Space][]world.Change
	saving bool
	closed bool

	// seed changes for each cascade.
	seed    uint64
	ticks   uint64
	commits uint64
	// missedKicks has the reason for each client that was kicked while it followed the room here.
	missedKicks map[visitor]string
}

func newRoom(w *Worker, name string) *Room {
	return &Room{Name: name, worker: w, seed: w.engine.config.Seed(name)}
}

// Worker returns the worker that runs the room.
func (r *Room) Worker() *Worker { return r.worker }

// ErrBadName is in the error that CheckName returns.
var ErrBadName = fmt.Errorf("must be 1 to %d bytes of UTF-8 with no control characters", maxNameBytes)

// CheckName checks the name of a room or an account.
func CheckName(what, name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("the %s %.64q %w", what, name, ErrBadName)
	}
	return nil
}

// Hold opens the named room if need be, and keeps it open until Release. It
// may be called from any goroutine.
func (e *Engine) Hold(name string) (*Room, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.hold(name)
}

func (e *Engine) hold(name string) (*Room, error) {
	if err := CheckName("room name", name); err != nil {
		return nil, err
	}
	room := e.rooms[name]
	if e.stopping {
		return nil, ErrClosed
	}
	if room == nil {
		if len(e.rooms) >= e.config.Limits.Rooms {
			return nil, fmt.Errorf("the server already has its limit of %d rooms", e.config.Limits.Rooms)
		}
		room = e.addRoom(name)
		room.worker.Post(room.load)
	}
	room.holds++
	return room, nil
}

// addRoom needs e.mu held.
func (e *Engine) addRoom(name string) *Room {
	w := slices.MinFunc(e.workers, func(a, b *Worker) int { return cmp.Compare(a.roomCount, b.roomCount) })
	// Behind its own closing, the room finds all that it stored.
	w = cmp.Or(e.closing[name], w)
	w.roomCount++
	room := newRoom(w, name)
	if e.rooms[name] = room; name == MainRoom {
		// This hold is never released.
		room.holds++
	}
	return room
}

// Release undoes Hold. A room that nobody holds closes after a while. It may
// be called from any goroutine.
func (r *Room) Release() {
	e := r.worker.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.holds--; r.holds == 0 {
		r.post(func() {
			if r.closing != nil {
				r.worker.timers.remove(r.closing)
			}
			r.closing = r.worker.after(r.worker.limits.RoomLinger, r.closeIfUnheld)
		}, nil)
	}
}

// attach brings a space's objects into the room.
func (r *Room) attach(space *world.Space) {
	if t := r.worker.tape; t != nil {
		t.attach(r, space)
	}
	r.world.Attach(space)
	r.worker.lastEpoch = max(r.worker.lastEpoch, space.Unstored)
	r.persist(space)
	r.show(space)
}

func (r *Room) detach(space *world.Space) {
	if t := r.worker.tape; t != nil {
		t.add(r, recording.Entry{Detach: new(space.Account)}, 0)
	}
	r.hide(space)
	r.world.Detach(space)
}

func (r *Room) closeIfUnheld() {
	r.closing = nil
	e := r.worker.engine
	e.mu.Lock()
	unheld := r.holds == 0 && !r.closed
	if unheld {
		delete(e.rooms, r.Name)
		r.worker.roomCount--
		e.closing[r.Name] = r.worker
		e.shipStranded()
	}
	e.mu.Unlock()
	if unheld {
		r.close()
		e.mu.Lock()
		delete(e.closing, r.Name)
		e.mu.Unlock()
	}
}

func (r *Room) close() {
	w := r.worker
	r.dismissAll()
	for _, p := range w.build.plugins {
		r.unload(p, false)
	}
	// One plugin's Unload can make another set a timer.
	for plugin := range r.timers {
		r.forget(plugin, false)
	}
	r.saveNow(&r.world.Room)
	r.shut()
}

// shut takes a room that has been saved off its worker.
func (r *Room) shut() {
	w := r.worker
	r.closed = true
	r.world.Room.Discard()
	last := w.rooms[len(w.rooms)-1]
	last.place, w.rooms[r.place] = r.place, last
	w.rooms = slices.Delete(w.rooms, len(w.rooms)-1, len(w.rooms))
}

func (r *Room) dismissAll() {
	for len(r.players) > 0 {
		r.players[len(r.players)-1].dismiss(Shutdown, "the server is stopping")
	}
}

func (w *Worker) dismissAll() {
	for _, room := range w.rooms {
		room.dismissAll()
	}
}

func (w *Worker) closeRooms() {
	for len(w.rooms) > 0 {
		w.rooms[len(w.rooms)-1].close()
	}
}

// load tells a plugin that it has started in these rooms and, unless an
// earlier version of it knew, who is there.
func (w *Worker) load(rooms []*Room, p *linked, reload bool) {
	data := loadMessage(reload)
	for _, room := range rooms {
		room.tell(p, loadType, data, "")
		if !reload {
			for _, player := range slices.Clone(room.players) {
				room.tell(p, joinType, joinMessage(player.Account), player.Account)
			}
		}
	}
}

func (r *Room) unload(p *linked, removed bool) {
	r.tell(p, unloadType, appendHead(nil, unloadType), "")
	r.forget(p.Name, removed)
}

// forget drops a plugin's timers, groups and subscriptions. Its objects stay, and
// so do its stored timers unless it has been removed.
func (r *Room) forget(plugin string, removed bool) {
	r.worker.begin(r, nil)
	for _, t := range r.timers[plugin] {
		if removed {
			r.stopTimer(t)
		} else {
			r.dropTimer(t)
		}
	}
	r.worker.drainFrom(1)
	delete(r.timers, plugin)
	for key, members := range r.groups {
		if key.plugin == plugin {
			for _, player := range slices.Clone(members) {
				r.leaveGroup(key, player)
			}
		}
	}
	for key := range r.switched {
		if strings.HasPrefix(key, plugin+"/") {
			delete(r.switched, key)
		}
	}
}

// tell sends one of the host's messages to a single plugin.
func (r *Room) tell(p *linked, typ *registry.Type, data []byte, account string) {
	w := r.worker
	route := w.build.route(typ.ID)
	if len(route.actors) > 0 && !w.replaying() {
		m := w.begin(r, route)
		m.data, m.account, m.only = data, account, p.Name
		w.drain()
	}
}

func (r *Room) tick(route *route, step time.Duration, buffer []byte) {
	r.ticks++
	w := r.worker
	m := w.begin(r, route)
	m.data = w.cascade.keep(tickMessage(buffer, r.ticks, float32(step.Seconds())))
	w.drain()
}
