package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
)

// maxListedRooms is the most rooms in one thwonk.Rooms.
const maxListedRooms = 1000

var errFull = errors.New("is full")

// A pool is a kind of room with a size. Its rooms are named like duel-1, and
// asking for the pool's own name gives the fullest of them that has a seat free.

// pool returns the pool that a room's name belongs to, and its size.
func (e *Engine) pool(name string) (pool string, size int) {
	if size := e.config.RoomSizes[name]; size > 0 {
		return name, size
	}
	if i := strings.LastIndexByte(name, '-'); i > 0 && e.config.RoomSizes[name[:i]] > 0 {
		return name[:i], e.config.RoomSizes[name[:i]]
	}
	return "", 0
}

// seat is FindSeat for a room that is on this node.
func (e *Engine) seat(name, account string) (*Room, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	pool, size := e.pool(name)
	if name == pool && name != MainRoom {
		if name = e.fullestOpen(pool); name == "" {
			name = e.nextInPool(pool)
		}
	}
	if room := e.rooms[name]; room != nil && size > 0 && room.seats >= size && !room.awaited[account] {
		return nil, fmt.Errorf("the room %s %w", name, errFull)
	}
	room, err := e.hold(name)
	if err == nil {
		room.seats++
		e.noteSeats(room)
	}
	return room, err
}

// fullestOpen returns "" if none of the pool's rooms has a seat free.
func (e *Engine) fullestOpen(pool string) string {
	var best *Room
	for room := range e.vacancies[pool] {
		if best == nil || cmp.Or(cmp.Compare(room.seats, best.seats), cmp.Compare(best.Name, room.Name)) > 0 {
			best = room
		}
	}
	if best == nil {
		return ""
	}
	return best.Name
}

// nextInPool uses no number again, so that a new match inherits nothing of an old one.
func (e *Engine) nextInPool(pool string) string {
	for {
		e.lastInPool[pool]++
		// The store keeps the count of IDs with whatever the room stores, so the next run starts above.
		e.accounts.ids.Next()
		if name := pool + "-" + strconv.Itoa(e.poolStart+e.lastInPool[pool]); e.rooms[name] == nil {
			return name
		}
	}
}

// noteSeats keeps vacancies to the pooled rooms that have players and space.
func (e *Engine) noteSeats(room *Room) {
	pool, size := e.pool(room.Name)
	if size == 0 {
		return
	}
	if e.vacancies[pool] == nil {
		e.vacancies[pool] = map[*Room]struct{}{}
	}
	if delete(e.vacancies[pool], room); room.seats > 0 && room.seats < size && !room.moved {
		e.vacancies[pool][room] = struct{}{}
	}
}

// Unseat undoes FindSeat. It may be called from any goroutine.
func (r *Room) Unseat() {
	e := r.worker.engine
	e.mu.Lock()
	r.seats--
	e.noteSeats(r)
	e.mu.Unlock()
	r.Release()
}

// RoomInfo describes an open room. Size is 0 if it has no limit.
type RoomInfo struct {
	Name    string `json:"name"`
	Players int    `json:"players"`
	Size    int    `json:"size"`
}

// Rooms lists the open rooms whose names start with prefix, by name.
func (e *Engine) Rooms(prefix string) []RoomInfo {
	rooms := []RoomInfo{}
	e.mu.Lock()
	for name, room := range e.rooms {
		if strings.HasPrefix(name, prefix) {
			_, size := e.pool(name)
			rooms = append(rooms, RoomInfo{name, room.seats, size})
		}
	}
	e.mu.Unlock()
	slices.SortFunc(rooms, func(a, b RoomInfo) int { return cmp.Compare(a.Name, b.Name) })
	return rooms
}

// listRooms takes [tag, prefix].
func (tx *transaction) listRooms(r *abi.Reader) error {
	e, tag, text := tx.worker.engine, r.Uint(), r.Text()
	prefix := string(text[:min(len(text), maxNameBytes+1)])
	return tx.askLater(roomsType, tag, func() []byte {
		rooms := e.roomsEverywhere(prefix)
		b := abi.Append32(abi.Append64(appendHead(nil, roomsType), abi.Uint64, tag), abi.Array32, uint32(len(rooms)))
		for _, room := range rooms {
			b = abi.AppendString(abi.Append16(b, abi.Array16, 3), room.Name)
			b = abi.Append32(abi.Append32(b, abi.Uint32, uint32(room.Players)), abi.Uint32, uint32(room.Size))
		}
		return b
	})
}

// move takes [account, room].
func (tx *transaction) move(r *abi.Reader) error {
	w := tx.worker
	p, name := w.cascade.room.byAccount[string(r.Text())], string(r.Text())
	if err := CheckName("room name", name); err != nil || p == nil {
		return err
	}
	return tx.outside(func() { p.afterOutput(func() { p.moveTo(name) }) })
}

// afterOutput runs a task between cascades, once the player has been given all
// that has been sent to it so far.
func (p *Player) afterOutput(task func()) {
	w := p.room.worker
	w.Post(func() {
		if p.Delayed() {
			w.delay(p.lastWait, func() { w.Post(task) })
		} else {
			task()
		}
	})
}

func (p *Player) moveTo(name string) {
	w := p.room.worker
	if !p.seated || name == p.room.Name {
		return
	}
	if w.engine.cluster != nil {
		p.moveAcross(name)
		return
	}
	p.takeSeat(w.engine.seat(name, ""))
}

func (p *Player) takeSeat(room *Room, err error) {
	if err != nil {
		p.room.worker.log.Warn("a player could not be moved", "account", p.Account, "error", err)
		return
	}
	p.client.Move(room)
	p.Leave("moved to " + room.Name)
}
