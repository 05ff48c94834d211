// Package netsim runs real transport servers and clients over made-up links. A
// [Network] does so in virtual time on the caller's goroutine, and the same seed
// gives the same run. A [Pipe] puts the same links in the way of real traffic.
//
// It may import package transport and nothing else of this project.
package netsim

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

const (
	// epoch is where virtual time begins: 2030-01-01.
	epoch = transport.Time(1893456000 * time.Second)
	port  = 7777
	// maxPassesAtOnce is how often a hub may ask to be polled again with no time passing.
	maxPassesAtOnce = 100_000
)

// Network is one server and its clients.
type Network struct {
	now     transport.Time
	agenda  agenda
	random  *rand.ChaCha8
	key     transport.PrivateKey
	server  *Server
	hosts   map[netip.AddrPort]*Host
	issued  uint32 // addresses
	runners []*runner
}

// New returns an empty network.
func New(seed uint64) *Network {
	var chaChaSeed [32]byte
	binary.BigEndian.PutUint64(chaChaSeed[:], seed)
	n := &Network{now: epoch, random: rand.NewChaCha8(chaChaSeed), hosts: map[netip.AddrPort]*Host{}}
	_, _ = n.random.Read(n.key[:]) // it never fails
	return n
}

// Now returns the virtual time.
func (n *Network) Now() transport.Time { return n.now }

// Key returns the server's public key.
func (n *Network) Key() transport.PublicKey { return n.key.Public() }

// ServerAddr returns the server's address.
func (*Network) ServerAddr() netip.AddrPort { return address(0) }

func address(number uint32) netip.AddrPort {
	var ip [4]byte
	binary.BigEndian.PutUint32(ip[:], 10<<24+1+number)
	return netip.AddrPortFrom(netip.AddrFrom4(ip), port)
}

// NewLink returns a link seeded from the network.
func (n *Network) NewLink(conditions Conditions) *Link { return NewLink(conditions, n.random.Uint64()) }

// Run lets virtual time pass. Every hub first gets a pass, so whatever the
// caller did to it since the last run takes effect.
func (n *Network) Run(d time.Duration) { n.RunUntil(d, func() bool { return false }) }

// RunUntil is Run, but stops as soon as done is true and tells whether it was.
func (n *Network) RunUntil(limit time.Duration, done func() bool) bool {
	for _, r := range n.runners {
		r.wake()
	}
	end := n.now.Add(limit)
	for !done() {
		if n.agenda.next() > end {
			n.now = end
			return done()
		}
		next := n.agenda.take()
		n.now = next.at
		next.run()
	}
	return true
}

// runner stands in for a hub's goroutine.
type runner struct {
	network *Network
	hub     *transport.Hub // nil once stopped
	pass    func(*transport.Hub)
	due     transport.Time
	repeats int
}

func (n *Network) newRunner(pass func(*transport.Hub)) *runner {
	r := &runner{network: n, pass: pass, due: transport.Never}
	n.runners = append(n.runners, r)
	return r
}

func (r *runner) wake() { r.schedule(r.network.now) }

func (r *runner) schedule(at transport.Time) {
	if at < r.due {
		r.due = at
		r.network.agenda.add(at, r.run)
	}
}

func (r *runner) run() {
	now := r.network.now
	if r.due != now || r.hub == nil {
		return
	}
	r.due = transport.Never
	r.hub.Poll(now)
	r.pass(r.hub)
	deadline := r.hub.Flush(now)
	if deadline > now {
		r.repeats = 0
	} else if r.repeats++; r.repeats > maxPassesAtOnce {
		panic("netsim: a hub never sleeps: does its pass take all its events?")
	}
	r.schedule(max(deadline, now))
}
