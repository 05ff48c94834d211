// Package nodetest runs a cluster in the process of a client's test, on real
// PostgreSQL and NATS, with links that the test can cut.
package nodetest

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/internal/natstest"
	"github.com/thwonk-host/thwonk/internal/proxytest"
)

// Cluster is what its nodes share.
type Cluster struct {
	// Tune, if set, changes the settings of each further node.
	Tune func(*host.Config)
	// Joins and Leaves count what the plugins of all nodes have seen.
	Joins, Leaves atomic.Int64
	// AtNextJoin, if set, runs once, before that client has been sent its welcome.
	AtNextJoin atomic.Pointer[func()]

	t              *testing.T
	postgres, nats string
	count          int
}

// New returns a cluster with no nodes, or skips the test if PostgreSQL or NATS is absent.
func New(t *testing.T) *Cluster {
	return &Cluster{t: t, postgres: storetest.Postgres(t), nats: natstest.Start(t).URL}
}

// Node is a server that all others reach through its links.
type Node struct {
	*host.Host
	// Name is n1 for the first. URL and Web are what it advertises.
	Name, URL, Web string

	relay         *relay
	web, pg, nats *proxytest.Proxy
}

// Add starts a node that runs the plugin of zoo.go.
func (c *Cluster) Add() *Node {
	t := c.t
	t.Helper()
	c.count++
	n := &Node{Name: fmt.Sprint("n", c.count), relay: newRelay(t), web: proxytest.Start(t, "")}
	n.Web = "http://" + n.web.Address
	config := host.Config{
		Listen: "127.0.0.1:0", Web: host.Web{Listen: "127.0.0.1:0"}, Workers: 2, Guests: true, Native: []abi.Program{c.zoo(n.Name)},
		Cluster: host.Cluster{Name: n.Name, Advertise: n.relay.front.LocalAddr().String(), AdvertiseWeb: n.Web},
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)).With("at", n.Name),
	}
	n.pg, config.Store = proxytest.Before(t, c.postgres)
	n.nats, config.Cluster.NATS = proxytest.Before(t, c.nats)
	if c.Tune != nil {
		c.Tune(&config)
	}
	var err error
	if n.Host, err = host.New(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		n.pg.Mend()
		n.Close()
	})
	bound, err := transport.ParseURL(n.Info().URL)
	if err != nil {
		t.Fatal(err)
	}
	n.relay.server.Store(&bound.Address)
	n.web.Point(strings.TrimPrefix(n.Info().Web, "http://"))
	n.URL = transport.URL{Key: bound.Key, Address: config.Cluster.Advertise}.String()
	return n
}

// Reach says whether clients can reach the node.
func (n *Node) Reach(up bool) {
	if n.relay.muted.Store(!up); up {
		n.web.Mend()
	} else {
		n.web.Cut()
	}
}

// CutStore leaves the node its clients and NATS.
func (n *Node) CutStore() { n.pg.Cut() }

// Vanish cuts every link, which to all others is the node's death.
func (n *Node) Vanish() {
	n.Reach(false)
	n.pg.Cut()
	n.nats.Cut()
}

// relay passes datagrams between clients and a server.
type relay struct {
	front  net.PacketConn
	server atomic.Pointer[string]
	muted  atomic.Bool
}

func newRelay(t *testing.T) *relay {
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{front: front}
	var running sync.WaitGroup
	running.Go(func() {
		backs := map[string]net.Conn{}
		for packet := make([]byte, transport.MaxPacket); ; {
			size, from, err := front.ReadFrom(packet)
			if err != nil {
				break
			} else if r.muted.Load() || r.server.Load() == nil {
				continue
			}
			back := backs[from.String()]
			if back == nil {
				if back, err = net.Dial("udp", *r.server.Load()); err != nil {
					continue
				}
				defer back.Close()
				backs[from.String()] = back
				running.Go(func() { r.answer(back, from) })
			}
			_, _ = back.Write(packet[:size])
		}
	})
	t.Cleanup(func() {
		front.Close()
		running.Wait()
	})
	return r
}

func (r *relay) answer(back net.Conn, to net.Addr) {
	for packet := make([]byte, transport.MaxPacket); ; {
		size, err := back.Read(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil && !r.muted.Load() {
			_, _ = r.front.WriteTo(packet[:size], to)
		}
	}
}
