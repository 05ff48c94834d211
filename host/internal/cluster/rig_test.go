package cluster_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is for a loaded machine.
const patience = time.Minute

// rig is a cluster of engines in this process, on real PostgreSQL and NATS.
type rig struct {
	*testing.T
	postgres string
	nats     *natstest.Server

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	rig    *rig
	store  *store.Store
	engine *dispatch.Engine
	*cluster.Node
	stop func()
}

func start(t *testing.T, count int) (*rig, []*node) {
	t.Parallel()
	r := &rig{T: t, postgres: storetest.Postgres(t), nats: natstest.Start(t)}
	for range count {
		r.add()
	}
	return r, slices.Clone(r.nodes)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) add() *node {
	r.Helper()
	n, name := &node{rig: r}, fmt.Sprint("n", len(r.nodes))
	log := slog.New(slog.NewTextHandler(r.Output(), nil)).With("at", name)
	var awake atomic.Bool
	var err error
	n.store, err = store.Open(store.Config{URL: r.postgres, Shared: true, Log: log, Wake: func() {
		if awake.Load() {
			n.engine.Wake()
			n.Wake()
		}
	}})
	r.must(err)
	n.Node, err = cluster.Join(cluster.Config{Store: n.store, NATS: r.nats.URL, Name: name, Log: log})
	r.must(err)
	n.engine, err = dispatch.New(dispatch.Config{
		Workers: 2, Store: n.store, Cluster: n.Node, RoomSizes: map[string]int{"duel": 2}, Log: log,
		Limits: dispatch.Limits{CascadeTime: patience, Cascade: 2000},
	})
	r.must(err)
	awake.Store(true)
	n.stop = sync.OnceFunc(func() {
		n.engine.Close()
		n.Close()
		_ = n.store.Close(context.Background()) // One that was killed has changes left.
	})
	r.Cleanup(n.stop)

	loaded, err := dispatch.NewPlugin("realm", newRealm())
	r.must(err)
	types, err := n.engine.Build().Types.With(loaded.Schema)
	r.must(err)
	build, err := n.engine.Link(types, []*dispatch.Plugin{loaded}, nil)
	r.must(err)
	_, err = n.engine.Install(build)
	r.must(errors.Join(err, n.Start(n.engine.Tenant()), n.Announce(cluster.Addresses{})))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes = append(r.nodes, n)
	return n
}

// kill loses all that the node has not stored.
func (n *node) kill() {
	n.Lease().Lose()
	n.stop()
}

func (n *node) drain() {
	n.rig.Helper()
	ctx, cancel := context.WithTimeout(n.rig.Context(), patience)
	defer cancel()
	n.rig.must(n.Drain(ctx))
	n.stop()
}

// open makes a room that nobody has this node's, until it drains or dies.
func (n *node) open(rooms ...string) {
	n.rig.Helper()
	for _, room := range rooms {
		hold, err := n.Find(n.rig.Context(), cluster.Place{Room: room}, cluster.Keep)
		n.rig.must(err)
		_, err = n.engine.Hold(room)
		hold.Release()
		n.rig.must(err)
	}
}

func order(to cluster.Place, m abi.Message) dispatch.Order {
	return dispatch.Order{Room: to.Room, Account: to.Account, Type: m.TypeInfo().ID, Data: m.AppendMsgpack(nil)}
}

func room(name string) cluster.Place    { return cluster.Place{Room: name} }
func account(name string) cluster.Place { return cluster.Place{Account: name} }

func (n *node) emit(to cluster.Place, m abi.Message) dispatch.Answer {
	n.rig.Helper()
	answers, err := n.engine.Emit(n.rig.Context(), []dispatch.Order{order(to, m)})
	n.rig.must(err)
	n.rig.must(answers[0].Invalid)
	return answers[0]
}

func jsonOf(answer dispatch.Answer) string {
	if answer.Refused != nil {
		return answer.Refused.Error()
	}
	return string(answer.Type.Body.ToJSON(nil, answer.Data))
}

func (n *node) read(at cluster.Place) (reading realm.Reading) {
	n.rig.Helper()
	n.rig.must(json.Unmarshal([]byte(jsonOf(n.emit(at, realm.Read{}))), &reading))
	return reading
}

// reads waits for a reading, and fails at once on one that can never become it.
func (n *node) reads(at cluster.Place, want realm.Reading) {
	n.rig.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		got := n.read(at)
		if got == want {
			return
		}
		if got.Disorder > 0 || got.Notes > want.Notes || got.Rings > want.Rings || time.Now().After(end) {
			n.rig.Fatalf("%v reads %+v, want %+v", at, got, want)
		}
	}
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.Fatal("never: " + what)
		}
	}
}

// player follows its room from node to node, as a client does.
type player struct {
	rig     *rig
	account string
	heard   chan string
	// settled gets each stay as it begins.
	settled chan *dispatch.Player
	stay    *dispatch.Player
}

func (n *node) join(account, room string) *player {
	n.rig.Helper()
	p := &player{rig: n.rig, account: account, heard: make(chan string, 100), settled: make(chan *dispatch.Player, 10)}
	n.rig.must(p.signIn(n, room))
	return p.arrives()
}

func (p *player) signIn(n *node, name string) error {
	room, err := n.engine.FindSeat(context.Background(), name, p.account)
	if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); ok {
		return p.signIn(p.rig.nodeOf(elsewhere.Peer), elsewhere.Place.Room)
	} else if err == nil {
		room.Join(p.account, p)
	}
	return err
}

func (r *rig) nodeOf(peer cluster.Peer) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.Lease().Node == peer.Node })]
}

func (p *player) arrives() *player {
	p.rig.Helper()
	select {
	case p.stay = <-p.settled:
	case <-time.After(patience):
		p.rig.Fatal(p.account + " never joined")
	}
	return p
}

func (p *player) Joined(stay *dispatch.Player) { p.settled <- stay }
func (p *player) Move(to *dispatch.Room)       { to.Join(p.account, p) }

func (p *player) Dismiss(_ dispatch.Dismissal, text string) { p.heard <- "dismissed: " + text }

func (p *player) Redirect(to cluster.Peer, room string) {
	go func() {
		if err := p.signIn(p.rig.nodeOf(to), room); err != nil {
			p.heard <- "lost: " + err.Error()
		}
	}()
}

func (p *player) Deliver(out *dispatch.Output) {
	p.heard <- string(out.Type.Body.ToJSON(nil, out.Data))
	out.Receipt.Delivered()
}

func (p *player) send(m abi.Message) { p.sendOnce("", m) }

func (p *player) sendOnce(key string, m abi.Message) {
	p.rig.Helper()
	var err error
	p.rig.must(p.stay.Room().Worker().Do(func() { err = p.stay.SubmitOnce(key, m.TypeInfo().ID, m.AppendMsgpack(nil), 1) }))
	p.rig.must(err)
}

func (p *player) hears(want ...string) {
	p.rig.Helper()
	for _, text := range want {
		select {
		case got := <-p.heard:
			if got != text {
				p.rig.Fatalf("%s heard %s, want %s", p.account, got, text)
			}
		case <-time.After(patience):
			p.rig.Fatalf("%s never heard %s", p.account, text)
		}
	}
}
