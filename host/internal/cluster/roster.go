package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

const (
	// beatsPerTerm is how often a lease is renewed before it would run out.
	beatsPerTerm = 10
	// greetingWait is how long a new node waits for the others to note it. One that
	// does not answer finds out with its next beat.
	greetingWait = 2 * time.Second

	topicRoster = "roster"
)

// Load is what a node carries.
type Load struct {
	Players int `json:"players"`
	Rooms   int `json:"rooms"`
}

// Addresses is where a node is reached from outside. Any may be empty.
type Addresses struct {
	// URL is for UDP clients, and Web for browsers.
	URL   string `json:"url"`
	Web   string `json:"web"`
	Admin string `json:"admin"`
}

// Peer is a node, as it last described itself.
type Peer struct {
	Node    int64     `json:"node"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Addresses
	Load
	// Ready says that it serves, and Draining that it is giving away what it has.
	Ready    bool `json:"ready"`
	Draining bool `json:"draining"`
	// Lagging says that it has failed to switch to the cluster's plugins.
	Lagging bool `json:"lagging"`
	// Late says that half of its lease has gone by unrenewed.
	Late bool `json:"late"`

	expired, ended bool
	// given counts the rooms that this node has sent its way since it said all this.
	given int
}

// Open reports whether the node takes new rooms and clients.
func (p *Peer) Open() bool { return p.Ready && !p.Draining && !p.Lagging && !p.Late }

func (p *Peer) weight() int { return p.Players + p.Rooms + p.given }

// roster is the nodes that had leases at the last pulse.
type roster struct {
	// pulsing keeps an older answer from replacing a newer one.
	pulsing sync.Mutex

	mu    sync.Mutex
	self  Peer
	load  func() Load
	peers []Peer
	// newest is the highest node so far. A lower one that is not in peers is dead.
	newest int64
	// renewed is the last pulse, and steady the first since any long gap.
	renewed, steady time.Time
}

func (r *roster) change(edit func(self *Peer)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.self)
}

// find needs r.mu held.
func (r *roster) find(node int64) *Peer {
	if i, ok := slices.BinarySearchFunc(r.peers, node, func(p Peer, node int64) int { return cmp.Compare(p.Node, node) }); ok {
		return &r.peers[i]
	}
	return nil
}

func (r *roster) peer(node int64) (peer Peer, known, dead bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.find(node); p != nil {
		return *p, true, false
	}
	return Peer{}, false, node <= r.newest
}

func (r *roster) all() []Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.peers)
}

func (r *roster) ended() (nodes []int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		if p.ended {
			nodes = append(nodes, p.Node)
		}
	}
	return nodes
}

// expired lists the nodes that may be inherited from. After the database has been
// away every lease has run out, so each node first gets a term to renew its own.
func (r *roster) expired(term time.Duration) (nodes []int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		if p.Node != r.self.Node && (p.ended || p.expired && r.renewed.Sub(r.steady) >= term) {
			nodes = append(nodes, p.Node)
		}
	}
	return nodes
}

// lightest returns the open node with the least load, and counts more against
// it. This node wins a tie, and stands in if none is open.
func (r *roster) lightest(more int) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	var best *Peer
	for i := range r.peers {
		p := &r.peers[i]
		if !p.Open() || p.Node == r.self.Node && r.self.Draining {
			continue
		}
		if best == nil || p.weight() < best.weight() || p.weight() == best.weight() && p.Node == r.self.Node {
			best = p
		}
	}
	if best == nil {
		return r.self.Node
	}
	best.given += more
	return best.Node
}

// Self describes this node.
func (n *Node) Self() Peer {
	n.roster.mu.Lock()
	defer n.roster.mu.Unlock()
	return n.roster.self
}

// Peers returns every node that has not stopped, this one too, oldest first.
func (n *Node) Peers() []Peer {
	return slices.DeleteFunc(n.roster.all(), func(p Peer) bool { return p.ended })
}

// Refresh brings Peers up to date now.
func (n *Node) Refresh() error { return n.pulse() }

// Announce tells the other nodes that this one serves, and where. Those that answer
// know when it returns, so that no list, kick or ban passes this one over.
func (n *Node) Announce(addresses Addresses) error {
	n.roster.change(func(self *Peer) { self.Addresses, self.Ready = addresses, true })
	if err := n.pulse(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.life, greetingWait)
	defer cancel()
	_ = n.callEach(ctx, slices.DeleteFunc(n.Peers(), func(p Peer) bool { return p.Late || p.Node == n.lease.Node }), topicRoster, nil)
	// They have just said what their loads are.
	_ = n.pulse()
	return nil
}

// pulse renews the lease and reads the roster.
func (n *Node) pulse() error {
	r, term := &n.roster, n.config.Term
	r.pulsing.Lock()
	defer r.pulsing.Unlock()
	var measure func() Load
	if r.change(func(*Peer) { measure = r.load }); measure != nil {
		load := measure()
		r.change(func(self *Peer) { self.Load = load })
	}
	report, err := json.Marshal(n.Self())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.life, term/2)
	defer cancel()
	members, err := n.lease.Renew(ctx, term, report)
	if err != nil {
		return err
	}
	peers := make([]Peer, len(members))
	for i, m := range members {
		p := &peers[i]
		// One that cannot be read is a node that is not ready.
		_ = json.Unmarshal(m.Report, p)
		p.Node, p.Late, p.expired, p.ended = m.Node, m.Left < term/2, m.Left == 0, m.Ended
		// The node that sent it says so too, but only if NATS is there.
		if m.Cargo && m.Node == n.lease.Node {
			n.expectArrivals()
		}
	}
	r.mu.Lock()
	if now := time.Now(); now.Sub(r.renewed) > term/2 {
		r.steady = now
	}
	r.peers, r.newest, r.renewed = peers, max(r.newest, peers[len(peers)-1].Node), time.Now()
	r.mu.Unlock()
	n.mourn()
	return nil
}

// beat is the goroutine that keeps the lease.
func (n *Node) beat() {
	failing := false
	for sleep(n.life, n.config.Beat) {
		err := n.pulse()
		switch {
		case n.life.Err() != nil:
		case err != nil:
			if !failing {
				n.config.Log.Warn("the node's lease could not be renewed", "error", err)
			}
			n.running.Go(n.askIfDead)
		case len(n.roster.expired(n.config.Term)) > 0:
			ctx, cancel := context.WithTimeout(n.life, n.config.Term/beatsPerTerm)
			// The next beat tries again.
			_ = n.lease.CutOffExpired(ctx)
			cancel()
			n.alertClerk(&n.clerk.bereaved)
		}
		failing = err != nil
	}
}

// askIfDead is for a node that alone has lost the database. It asks everyone,
// since its heir may have joined after its last pulse.
func (n *Node) askIfDead() {
	if r, _ := n.wire.request(n.life, &part{From: n.lease.Node, To: everyone}); r != nil && r.Verdict == senderDead {
		n.lease.Lose()
	}
}

// mourn forgets what leads to nodes that have gone.
func (n *Node) mourn() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for node, l := range n.links {
		if _, _, dead := n.roster.peer(node); dead {
			delete(n.links, node)
			l.cut()
		}
	}
	for node, in := range n.inboxes {
		if _, _, dead := n.roster.peer(node); dead {
			delete(n.inboxes, node)
			close(in.parts)
		}
	}
}
