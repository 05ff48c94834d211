package dispatch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/recording"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

var errOutOfOrder = errors.New("the recording is damaged: its entries do not fit together")

// Replayer runs a recording's entries on workers that do nothing of their own
// accord: no timer fires and nothing leaves a room, since all that came of such
// things is in the recording.
type Replayer struct {
	engine   *Engine
	swaps    map[int]*swap
	rooms    map[roomKey]*Room
	accounts map[heldKey]*account
}

type roomKey struct {
	worker int
	name   string
}

type heldKey struct {
	room *Room
	name string
}

// Difference is where a replay first departs from its recording.
type Difference struct {
	Room string
	Time time.Time
	// Message is the input that led to it, with its sender.
	Message string
	// Recorded and Replayed are the first effects that differ. Either is empty if
	// there were no more.
	Recorded, Replayed string
}

// NewReplayer returns a replayer for a server that had this Config, and whose store
// remembered those types. The Config has no Store.
func NewReplayer(config Config, remembered *registry.Registry) *Replayer {
	e := newEngine(config, remembered)
	for _, w := range e.workers {
		w.useTape(nil)
	}
	return &Replayer{engine: e, swaps: map[int]*swap{}, rooms: map[roomKey]*Room{}, accounts: map[heldKey]*account{}}
}

// Engine is for linking builds.
func (r *Replayer) Engine() *Engine { return r.engine }

// Install readies a build for the workers to adopt under that number. changed
// names the plugins that are not the recorded ones.
func (r *Replayer) Install(number int, build *Build, changed map[string]bool) error {
	next, err := r.engine.prepare(build)
	if err != nil {
		return err
	}
	r.swaps[number] = next
	r.engine.latest.Store(next)
	for _, w := range r.engine.workers {
		w.tape.changed = changed
	}
	// Every worker had adopted the last build before this one was made.
	if older := r.swaps[number-2]; older != nil {
		older.closeInstances(r.swaps[number-1])
		delete(r.swaps, number-2)
	}
	return nil
}

// Close closes every instance.
func (r *Replayer) Close() {
	latest := r.engine.latest.Load()
	for _, s := range r.swaps {
		if s != latest {
			s.closeInstances(latest)
		}
	}
	latest.closeInstances(nil)
}

// Play runs an entry that is no header or build.
func (r *Replayer) Play(entry *recording.Entry) (*Difference, error) {
	if entry.Worker < 0 || entry.Worker >= len(r.engine.workers) {
		return nil, errOutOfOrder
	}
	w, key := r.engine.workers[entry.Worker], roomKey{entry.Worker, entry.Room}
	w.posted, w.mailed = nil, nil
	if entry.Adopt != nil {
		if r.swaps[*entry.Adopt] == nil || w.swap == r.swaps[*entry.Adopt] {
			return nil, errOutOfOrder
		}
		w.switchTo(r.swaps[*entry.Adopt])
		return nil, nil
	}
	room := r.rooms[key]
	switch {
	case entry.Room == "":
		room = w.offline
	case entry.Attach != nil && entry.Attach.Account == "":
		room = r.reopen(w, key)
	case room == nil:
		return nil, errOutOfOrder
	}
	switch {
	case entry.Attach != nil:
		return nil, r.attach(room, entry.Attach)
	case entry.Detach != nil:
		if a := r.accounts[heldKey{room, *entry.Detach}]; a != nil && a.player == nil {
			room.world.Detach(&a.space)
			a.space.Discard()
			delete(r.accounts, heldKey{room, *entry.Detach})
		}
	case entry.Cascade != nil:
		return r.play(room, entry.Cascade)
	}
	return nil, nil
}

func (r *Replayer) reopen(w *Worker, key roomKey) *Room {
	if old := r.rooms[key]; old != nil {
		old.world.Room.Discard()
		w.rooms = slices.DeleteFunc(w.rooms, func(room *Room) bool { return room == old })
	}
	room := newRoom(w, key.name)
	room.opened, r.rooms[key], w.rooms = true, room, append(w.rooms, room)
	return room
}

func (r *Replayer) attach(room *Room, recorded *recording.Space) error {
	w, space := room.worker, &room.world.Room
	if name := recorded.Account; name != "" {
		a := &account{holder: room, state: ready, space: world.Space{Account: name}}
		r.accounts[heldKey{room, name}], space = a, &a.space
	} else if room == w.offline {
		return errOutOfOrder
	}
	var rows []store.Row
	seen := map[uint64]bool{}
	for _, object := range recorded.Objects {
		layout := r.engine.Build().Types.Widest(abi.TypeID(object.Class))
		if layout == nil || !layout.IsClass {
			return errOutOfOrder
		}
		fields, err := layout.Body.Validate(nil, object.Fields)
		if err != nil || seen[object.ID] || room.world.Get(object.ID) != nil {
			return errors.Join(fmt.Errorf("the recording's %s %d does not fit the plugins", layout.Name, object.ID), err)
		}
		seen[object.ID] = true
		rows = append(rows, store.Row{Layout: layout, ID: object.ID, Version: object.Version, Owner: object.Owner, Set: object.Set, Fields: fields})
	}
	w.restore(space, rows)
	room.world.Attach(space)
	return nil
}

// absentClient stands for a player's client in a replay.
type absentClient struct{}

func (absentClient) Joined(*Player)            {}
func (absentClient) Deliver(*Output)           {}
func (absentClient) Move(*Room)                {}
func (absentClient) Dismiss(Dismissal, string) {}

func (r *Replayer) play(room *Room, script *recording.Cascade) (*Difference, error) {
	w := room.worker
	p, keys, _, err := decodeLetter(store.Letter{Data: script.Message}, w.build.Types.ByID)
	if err != nil || p.route.typ.IsClass {
		return nil, fmt.Errorf("a recorded message does not fit the plugins: %w", err)
	}
	p.listeners = w.build.listenersOf(p.route.typ, keys)
	p.key, w.tape.script, w.tape.cascade = nil, script, nil
	w.now = time.Unix(0, script.Now)
	switch a := r.accounts[heldKey{room, p.account}]; {
	case script.Kind == "":
		w.open(room, r.accounts[heldKey{room, script.Holder}], p)
	case a != nil && script.Kind == recording.Join && a.player == nil:
		(&Player{Account: p.account, room: room, client: absentClient{}}).seat(a)
	case a != nil && script.Kind == recording.Leave && a.player != nil && p.route.typ == leaveType:
		start, end := leaveType.Body.FieldAt(p.data, 1)
		a.player.Leave(string(p.data[start+abi.LengthHeadSize : end]))
	default:
		return nil, errOutOfOrder
	}
	var replayed []string
	if w.tape.cascade != nil {
		replayed = w.tape.cascade.Effects
	}
	if slices.Equal(replayed, script.Effects) {
		return nil, nil
	}
	d := &Difference{Room: room.Name, Time: time.Unix(0, script.Now), Message: p.route.typ.Name + " " + string(p.route.typ.Body.ToJSON(nil, p.data))}
	if p.sender != "" {
		d.Message += fmt.Sprintf(" from %q", p.sender)
	}
	recorded := append(slices.Clip(script.Effects), "")
	for i, effect := range append(replayed, "") {
		if d.Recorded, d.Replayed = recorded[i], effect; effect != recorded[i] || i == len(recorded)-1 {
			break
		}
	}
	return d, nil
}
