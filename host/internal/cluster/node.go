// Package cluster makes several servers one. It knows which node owns each room
// and account, carries mail to the owner, and moves what a node owns when it
// drains or dies. PostgreSQL decides every question of ownership; NATS only
// carries bytes, and may lose them.
//
// To follow a message, read places.go, clerk.go, link.go and inbox.go in that order.
//
// It imports store and no other package of this module.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/store"
)

// DefaultTerm leaves time, within ten seconds, for a dead node's rooms to reopen
// and their clients to return.
const DefaultTerm = 5 * time.Second

// ErrStopped is the answer of a node that has been closed, or has lost its lease.
var ErrStopped = errors.New("the node has stopped")

// Place is a room or an account.
type Place = store.Space

// Config sets up a Node.
type Config struct {
	// Store is shared.
	Store *store.Store
	// NATS is one or more URLs, with commas between them. The files, which may be
	// empty, hold a user's credentials and the authority that signed the servers' certificates.
	NATS, CredentialsFile, AuthorityFile string
	// Term is how long a silent node keeps what it owns. Beat is how often it renews
	// its lease and reads the roster, by default a tenth of that.
	Term, Beat time.Duration
	// Name and Version are for operators.
	Name, Version string
	Log           *slog.Logger
}

// Tenant is what runs a node's rooms and accounts. Has and Receive may be called
// with the node locked, so they must not wait, nor call Send or Find.
type Tenant interface {
	// Has reports whether anything of a place is in memory, or on its way there.
	Has(Place) bool
	// Receive takes what an Item's Encode returned. With no data it opens a room.
	Receive(at Hold, data []byte)
	// Behind asks other nodes to keep their mail for now.
	Behind() bool
	Load() Load
	// Pack takes a place out of memory, once it has handled the mail that it has,
	// and hands its last changes to the store. It may change nothing and return ErrStays.
	// visit is that of BringBack, or empty.
	Pack(ctx context.Context, place Place, visit string, seize Seize) (Cargo, error)
	// Continue makes the IDs of new letters higher than one.
	Continue(id uint64)
	// Unpack takes what another node's Pack made.
	Unpack(data []byte)
	// Adopt returns the mail that a dead node's letters stand for.
	Adopt([]store.Letter) []*Item
}

// Node is one server's part in a cluster. Its methods are safe for concurrent use.
type Node struct {
	config Config
	lease  *store.Lease
	wire   *wire
	tenant Tenant

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// sent and reached are the generations of plugins that its mail may come
	// from, and that it can read.
	sent, reached atomic.Uint64
	queuedBytes   atomic.Int64
	counters      counters
	// sealed says that a drain is nearly over, and no other node can hand this one anything.
	sealed atomic.Bool

	roster roster
	calls  calls

	// custody is held from taking letters over until their copies in flight are void.
	custody sync.Mutex

	// mu guards the rest, every place, and what waits in the links.
	mu     sync.Mutex
	places map[Place]*place
	// unsent counts the items of each sender that no owner has taken yet.
	unsent map[Place]int
	// flying has the items on a link that are letters.
	flying  map[uint64]*Item
	links   map[int64]*link
	inboxes map[int64]*inbox
	clerk   clerk
}

// Join connects to NATS and keeps the store's lease alive. The other nodes give
// this one nothing until Start and Announce.
func Join(config Config) (*Node, error) {
	config.Term = cmp.Or(config.Term, DefaultTerm)
	config.Beat = cmp.Or(config.Beat, config.Term/beatsPerTerm)
	n := &Node{
		config: config, lease: config.Store.Lease(),
		places: map[Place]*place{}, unsent: map[Place]int{}, flying: map[uint64]*Item{},
		links: map[int64]*link{}, inboxes: map[int64]*inbox{},
	}
	n.clerk.wake = newBell()
	n.calls = calls{waiting: map[uint64]*call{}, handlers: map[string]Handler{}}
	n.roster.self = Peer{Node: n.lease.Node, Name: config.Name, Version: config.Version, Started: time.Now()}
	n.life, n.stop = context.WithCancel(context.Background())
	err := n.pulse()
	if err == nil {
		n.wire, err = dial(n.life, config, n.lease)
	}
	if err != nil {
		n.stop()
		return nil, err
	}
	n.Handle(topicBring, n.giveUp)
	n.Handle(topicArrivals, func(context.Context, int64, []byte) ([]byte, error) {
		n.expectArrivals()
		return nil, nil
	})
	n.Handle(topicRoster, func(context.Context, int64, []byte) ([]byte, error) { return nil, n.pulse() })
	n.running.Go(n.beat)
	n.running.Go(func() {
		select {
		case <-n.lease.Lost():
			n.stop()
		case <-n.life.Done():
		}
	})
	return n, nil
}

// Start takes over what stopped servers have left, and begins to take mail.
func (n *Node) Start(tenant Tenant) error {
	n.tenant = tenant
	for _, node := range append(n.roster.ended(), 0) {
		if err := n.inherit(node); err != nil {
			return err
		}
	}
	if err := n.wire.listen(n.receive); err != nil {
		return err
	}
	n.roster.change(func(*Peer) { n.roster.load = tenant.Load })
	n.running.Go(n.keepBooks)
	return nil
}

// Close stops the node. Close its tenant first, and its store afterwards.
func (n *Node) Close() {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	n.wire.close()
	n.running.Wait()
}

// Lease returns the node's lease.
func (n *Node) Lease() *store.Lease { return n.lease }

// Term returns how long a silent node keeps what it owns.
func (n *Node) Term() time.Duration { return n.config.Term }

// Wake is for the store to call after each commit.
func (n *Node) Wake() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		if len(l.ready) > 0 {
			l.wake.ring()
		}
	}
}

// QueuedBytes returns the size of the mail that no owner has taken yet.
func (n *Node) QueuedBytes() int64 {
	if queued := n.queuedBytes.Load(); queued > 0 && n.life.Err() == nil {
		return queued
	}
	return 0
}

// Installing says that plugins of a generation are about to run here. Other nodes
// leave this one's mail waiting until they have called Installed with it too.
func (n *Node) Installing(generation uint64) { n.sent.Store(generation) }

// Installed says that this node can read the mail of a generation.
func (n *Node) Installed(generation uint64) {
	n.reached.Store(generation)
	n.roster.change(func(self *Peer) { self.Lagging = false })
}

// Lag says that this node could not install the cluster's plugins. It is given no
// rooms until Installed, since it could neither read their mail nor keep all their objects.
func (n *Node) Lag() { n.roster.change(func(self *Peer) { self.Lagging = true }) }

// spawn needs n.mu held, so that it cannot come after Close has begun to wait.
func (n *Node) spawn(job func()) {
	if n.life.Err() == nil {
		n.running.Go(job)
	}
}

// sleep reports whether ctx has outlasted the wait.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// bell wakes one goroutine, however often it is rung.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Traffic counts what a node has sent since it started.
type Traffic struct {
	// Items crossed to other nodes in Requests to NATS, of that many Bytes.
	Items, Requests, Bytes uint64
	// Lookups read owners from PostgreSQL, and Trades changed them or took letters over.
	Lookups, Trades uint64
}

type counters struct{ items, requests, bytes, lookups, trades atomic.Uint64 }

// Traffic returns the counts so far.
func (n *Node) Traffic() Traffic {
	c := &n.counters
	return Traffic{c.items.Load(), c.requests.Load(), c.bytes.Load(), c.lookups.Load(), c.trades.Load()}
}
