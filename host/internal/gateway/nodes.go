package gateway

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

const (
	// rosterPoll is how often the gateway looks whether the nodes have changed.
	rosterPoll = 100 * time.Millisecond
	// maxOrigins is how many nodes' origins are remembered, a few times the most in a cluster.
	maxOrigins = 1024
)

// nodeList is the other open nodes, for each carrier. It never changes.
type nodeList [transport.WebSocket + 1][]string

// nodes is what the gateway knows of its cluster. Any goroutine may use it.
type nodes struct {
	*cluster.Node
	list atomic.Pointer[nodeList]

	mu sync.Mutex
	// origins has the newest last. A page outlives the node that served it.
	origins []string
}

func newNodes(node *cluster.Node) *nodes {
	n := &nodes{Node: node}
	n.list.Store(new(nodeList))
	return n
}

func addressOf(peer cluster.Peer, carrier transport.Carrier) string {
	if carrier == transport.WebSocket {
		return peer.Web
	}
	return peer.URL
}

// watchNodes is the goroutine that keeps clients' lists current.
func (g *Gateway) watchNodes(ctx context.Context) {
	for poll := time.Tick(rosterPoll); ; {
		if g.nodes.refresh() {
			for _, h := range g.hubs {
				h.worker.Post(h.attendAll)
			}
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return
		}
	}
}

// refresh lists the nodes that follow this one in a ring, so that the clients of
// different nodes turn to different ones. It reports whether the list has changed.
func (n *nodes) refresh() bool {
	peers, self, next := n.Peers(), n.Self().Node, new(nodeList)
	n.noteOrigins(peers)
	at := max(0, slices.IndexFunc(peers, func(p cluster.Peer) bool { return p.Node == self }))
	for _, peer := range slices.Concat(peers[at:], peers[:at]) {
		for carrier, listed := range next {
			address := addressOf(peer, transport.Carrier(carrier))
			if peer.Node != self && peer.Open() && address != "" && len(listed) < session.MaxNodes {
				next[carrier] = append(listed, address)
			}
		}
	}
	if slices.EqualFunc(next[:], n.list.Load()[:], slices.Equal) {
		return false
	}
	n.list.Store(next)
	return true
}

func (n *nodes) noteOrigins(peers []cluster.Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, peer := range peers {
		if origin := originOf(peer.Web); origin != "" && !slices.Contains(n.origins, origin) {
			n.origins = append(n.origins[max(0, len(n.origins)+1-maxOrigins):], origin)
		}
	}
}

// originOf writes a URL's origin as a browser does, or returns "".
func originOf(address string) string {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil || u.Host == "" {
		return ""
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort)
}

// hasOrigin tells whether a page came from a node of the cluster.
func (n *nodes) hasOrigin(origin string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.origins, origin)
}

func (n *nodes) othersOpen() bool {
	self := n.Self().Node
	return slices.ContainsFunc(n.Peers(), func(p cluster.Peer) bool { return p.Node != self && p.Open() })
}

// addressFor returns where to send a client whose room is on a node. Any node
// can pass it on, so one that is unknown or about to stop has a stand-in.
func (n *nodes) addressFor(to cluster.Peer, carrier transport.Carrier, room string) (string, error) {
	if self := n.Self(); !to.Ready || to.Node == self.Node {
		if others := n.list.Load()[carrier]; self.Draining && len(others) > 0 {
			return others[0], nil
		}
		to = self
	}
	if address := addressOf(to, carrier); address != "" {
		return address, nil
	}
	return "", fmt.Errorf("the room %s is on a node that takes no %s clients: the operator must give all nodes the same listeners", room, carrier)
}

// tellOfNodes comes before the welcome, and after each change.
func (c *client) tellOfNodes() {
	n := c.hub.gateway.nodes
	if n == nil || c.toldNodes == n.list.Load() {
		return
	}
	c.toldNodes = n.list.Load()
	// A send fails only on a connection that is closing.
	_ = c.conn.Send(transport.Message{Body: session.NodesFrame(c.toldNodes[c.conn.Carrier()]), Lane: session.TypesLane})
}
