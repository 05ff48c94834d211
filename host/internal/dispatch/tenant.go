package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

// In a cluster, all that is meant for another holder goes by way of the node,
// which hands it back if the holder is here. missives.go says what crosses,
// cargo.go how a room or an account moves, and travel.go how a player does.

const (
	topicRooms, topicErasing = "rooms", "erasing"
	// roomsWait is how long a list of rooms waits for the other nodes' parts.
	roomsWait = 2 * time.Second
)

// tenant is the engine as its node sees it.
type tenant struct{ *Engine }

// Tenant is for starting the engine's cluster node, once plugins are installed.
func (e *Engine) Tenant() cluster.Tenant { return tenant{e} }

func (e *Engine) joinCluster(node *cluster.Node) {
	e.cluster, e.pools = node, map[string]*poolTurn{}
	e.abroad = abroad{askers: map[uint64]*parcel{}, receipts: map[cluster.Ticket]*Receipt{}}
	e.accounts.ids.Share(node.Lease().Slot, store.MaxNodes)
	for pool := range e.config.RoomSizes {
		e.pools[pool] = &poolTurn{seating: make(chan struct{}, 1)}
	}
	node.Handle(topicRooms, func(_ context.Context, _ int64, prefix []byte) ([]byte, error) {
		return msgpack.Marshal(firstRooms(e.Rooms(string(prefix))))
	})
	node.Handle(topicErasing, func(ctx context.Context, _ int64, account []byte) ([]byte, error) {
		if err := node.Gather(ctx); err != nil {
			return nil, err
		}
		e.dropUndelivered(string(account))
		// This goes behind all else that the node has for the account.
		return nil, e.Save(ctx, string(account))
	})
}

// callInMail has every node's mail for an account reach it, so that none comes
// after its erasure.
func (e *Engine) callInMail(ctx context.Context, account string) error {
	if err := CheckName("account", account); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	if err := e.cluster.CallAll(ctx, topicErasing, []byte(account)); err != nil {
		return fmt.Errorf("the account is not erased, since a node may still have mail for it; try again once all nodes answer: %w", err)
	}
	return nil
}

func (a address) place() cluster.Place { return cluster.Place{Room: a.room, Account: a.account} }

// Has counts mail that has been put aside, which the next owner's would overtake.
func (t tenant) Has(at cluster.Place) bool {
	return t.inMemory(at) || len(t.aside.queuesAt(address{at.Room, at.Account})) > 0
}

func (t tenant) inMemory(at cluster.Place) bool {
	if d := &t.accounts; at.Room == "" {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.byName[at.Account] != nil || d.timers[at.Account] > 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rooms[at.Room] != nil || t.closing[at.Room] != nil || t.stranded[at.Room] != nil || len(t.vacancies[at.Room]) > 0
}

func (t tenant) Behind() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stopping || t.accounts.mailBytes.Load() > maxMailBytes/2
}

func (t tenant) Load() (load cluster.Load) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, room := range t.rooms {
		load.Players += room.seats
	}
	load.Rooms = len(t.rooms)
	return load
}

func (t tenant) Continue(id uint64) { t.accounts.ids.Raise(id) }

func (t tenant) Adopt(letters []store.Letter) (items []*cluster.Item) {
	for _, stored := range letters {
		if p, when, err := t.storedTimer(stored); err == nil {
			items = append(items, t.parcelItem(p, when))
		} else if p := t.deliverable(stored); p != nil {
			items = append(items, t.parcelItem(p, nil))
		}
	}
	return items
}

func firstRooms(rooms []RoomInfo) []RoomInfo { return rooms[:min(len(rooms), maxListedRooms)] }

// roomsEverywhere leaves out the rooms of a node that does not answer.
func (e *Engine) roomsEverywhere(prefix string) []RoomInfo {
	if e.cluster == nil {
		return firstRooms(e.Rooms(prefix))
	}
	peers := e.cluster.Peers()
	parts := make([][]RoomInfo, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		if peer.Ready && !peer.Late {
			asking.Go(func() { parts[i] = e.roomsOn(peer, prefix) })
		}
	}
	asking.Wait()
	rooms := slices.Concat(parts...)
	slices.SortFunc(rooms, func(a, b RoomInfo) int { return cmp.Compare(a.Name, b.Name) })
	return firstRooms(slices.CompactFunc(rooms, func(a, b RoomInfo) bool { return a.Name == b.Name }))
}

// roomsOn returns none if the node does not answer.
func (e *Engine) roomsOn(peer cluster.Peer, prefix string) (rooms []RoomInfo) {
	ctx, cancel := context.WithTimeout(e.ctx, roomsWait)
	defer cancel()
	if answer, err := e.cluster.Call(ctx, peer.Node, topicRooms, []byte(prefix)); err == nil {
		_ = msgpack.Unmarshal(answer, &rooms)
	}
	return rooms
}

// fullOn spares a player the way to another node's room that has no seat for it.
func (e *Engine) fullOn(peer cluster.Peer, name string) bool {
	if pool, size := e.pool(name); size == 0 || name == pool && name != MainRoom || !e.cluster.Connected() {
		return false
	}
	return slices.ContainsFunc(e.roomsOn(peer, name), func(r RoomInfo) bool { return r.Name == name && r.Size > 0 && r.Players >= r.Size })
}
