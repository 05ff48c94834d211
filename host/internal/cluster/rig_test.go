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

const (
	// patience is for a loaded machine.
	patience = time.Minute
	// With longTerm no lease is late or runs out unless a test sees to it.
	longTerm, quickBeat = 20 * time.Minute, 100 * time.Millisecond
	// hour is a timer's delay, in milliseconds, that only passHour can see out.
	hour = 3_600_000
)

// rig is a cluster of engines in this process, on real PostgreSQL and NATS.
type rig struct {
	*testing.T
	postgres string
	nats     *natstest.Server
	// joining, which may be nil, runs while a node has a lease and does not yet serve.
	joining func()
	// These are for each further node. A roomLimit of 0 is the default.
	term, beat time.Duration
	roomLimit  int
	// ahead is how far the engines' clock is ahead of the real one.
	ahead  atomic.Int64
	visits atomic.Int64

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

func start(t *testing.T, count int) (*rig, []*node) { return startWithTerm(t, count, longTerm) }

// startWithTerm is for a test in which a lease runs out by itself.
func startWithTerm(t *testing.T, count int, term time.Duration) (*rig, []*node) {
	t.Parallel()
	r := &rig{T: t, postgres: storetest.Postgres(t), nats: natstest.Start(t), term: term, beat: quickBeat}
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
		n.Node, err = cluster.Join(cluster.Config{Store: n.store, NATS: nats, Term: r.term, Beat: r.beat, Name: name, Log: log})
		r.must(err)
	}
	n.engine, err = dispatch.New(dispatch.Config{
		Workers: 2, Store: n.store, Cluster: n.Node, RoomSizes: map[string]int{"duel": 2}, Log: log,
		Limits: dispatch.Limits{CascadeTime: 1000 * time.Hour, Cascade: 2000, Rooms: r.roomLimit},
		Now:    func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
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
	r.mu.Lock()
	r.nodes = append(r.nodes, n)
	first := len(r.nodes) == 1
	r.mu.Unlock()
	if r.must(errors.Join(n.Start(n.engine.Tenant()), n.Announce(cluster.Addresses{}))); first {
		// Otherwise its place, and so each node's load and mail, would be left to a race.
		n.open(cluster.MainRoom)
	}
	return n
}

func (r *rig) passHour() {
	r.ahead.Add(int64(hour * time.Millisecond))
	for _, n := range r.nodes {
		n.engine.Wake()
	}
}

// briefly is for what must not succeed, however long it is given.
func (r *rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), 300*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

// stall keeps all of a node's workers busy until the result is called.
func (n *node) stall() (resume func()) {
	began, end := make(chan struct{}), make(chan struct{})
	for _, w := range n.engine.Workers() {
		w.Post(func() {
			began <- struct{}{}
			<-end
		})
		<-began
	}
	resume = sync.OnceFunc(func() { close(end) })
	n.rig.Cleanup(resume)
	return resume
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
	n.rig.must(n.empty())
	n.stop()
}

// empty is drain, without the stop.
func (n *node) empty() error {
	ctx, cancel := context.WithTimeout(n.rig.Context(), patience)
	defer cancel()
	return n.Drain(ctx)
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
