package cluster_test

import (
	"context"
	"crypto/rand"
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
	"github.com/thwonk-host/thwonk/internal/proxytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is for a loaded machine.
const patience = time.Minute

// rig is a cluster of engines in this process, on real PostgreSQL and NATS.
type rig struct {
	*testing.T
	postgres string
	nats     *natstest.Server
	// joining, which may be nil, runs while a node has a lease and does not yet serve.
	joining func()

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	rig    *rig
	store  *store.Store
	engine *dispatch.Engine
	*cluster.Node
	stop func()
	// The node's own links.
	postgres, nats *proxytest.Proxy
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

func (r *rig) add() *node { return r.launch(true) }

// launch starts a node, or a server that has the store to itself.
func (r *rig) launch(shared bool) *node {
	r.Helper()
	n, name := &node{rig: r}, fmt.Sprint("n", len(r.nodes))
	log := slog.New(slog.NewTextHandler(r.Output(), nil)).With("at", name)
	var awake atomic.Bool
	var err error
	var postgres, nats string
	n.postgres, postgres = proxytest.Before(r.T, r.postgres)
	n.nats, nats = proxytest.Before(r.T, r.nats.URL)
	n.store, err = store.Open(store.Config{URL: postgres, Shared: shared, Log: log, Wake: func() {
		if awake.Load() {
			if n.engine.Wake(); shared {
				n.Wake()
			}
		}
	}})
	r.must(err)
	if shared {
		n.Node, err = cluster.Join(cluster.Config{Store: n.store, NATS: nats, Name: name, Log: log})
		r.must(err)
	}
	n.engine, err = dispatch.New(dispatch.Config{
		Workers: 2, Store: n.store, Cluster: n.Node, RoomSizes: map[string]int{"duel": 2}, Log: log,
		Limits: dispatch.Limits{CascadeTime: patience, Cascade: 2000},
	})
	r.must(err)
	awake.Store(true)
	n.stop = sync.OnceFunc(func() {
		if n.engine.Close(); shared {
			n.Close()
		}
		_ = n.store.Close(context.Background()) // One that was killed has changes left.
	})
	r.Cleanup(n.stop)

	if n.install(newRealm()); !shared {
		return n
	}
	if r.joining != nil {
		r.joining()
	}
	r.must(errors.Join(n.Start(n.engine.Tenant()), n.Announce(cluster.Addresses{})))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes = append(r.nodes, n)
	return n
}

func (n *node) install(program abi.Program) {
	r := n.rig
	r.Helper()
	loaded, err := dispatch.NewPlugin("realm", program)
	r.must(err)
	types, err := n.engine.Build().Types.With(loaded.Schema)
	r.must(err)
	build, err := n.engine.Link(types, []*dispatch.Plugin{loaded}, nil)
	r.must(err)
	_, err = n.engine.Install(build)
	r.must(err)
}

// crash loses all that the node has not stored.
func (n *node) crash() {
	n.postgres.Cut()
	n.nats.Cut()
	n.Lease().Lose()
	n.stop()
}

// kill is crash, without the wait for its lease to run out.
func (n *node) kill() {
	n.crash()
	n.rig.number(fmt.Sprint("WITH ended AS (UPDATE thwonk_leases SET expires = '-infinity' WHERE node = ", n.Lease().Node, ") SELECT 0"))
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
	orders := []dispatch.Order{order(to, m)}
	orders[0].Key = rand.Text()
	answers, err := n.engine.Emit(n.rig.Context(), orders)
	if errors.Is(err, cluster.ErrNoAnswer) {
		// It went to a node that had just died.
		answers, err = n.engine.Emit(n.rig.Context(), orders)
	}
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
	// silent acknowledges nothing.
	silent atomic.Bool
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
	if p.silent.Load() && out.Receipt != nil {
		out.Receipt.Stop = func() { p.heard <- "cancelled" }
	} else {
		out.Receipt.Delivered()
	}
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
