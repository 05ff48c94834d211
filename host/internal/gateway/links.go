package gateway

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/thwonk-host/thwonk/host/transport"
)

// Link describes the connection of one player.
type Link struct {
	Account, Room string
	Carrier       transport.Carrier
	Address       netip.AddrPort
	// Stats has the round trip, the loss (none on a WebSocket) and the traffic.
	transport.Stats
	// Queued is the bytes that have yet to reach the client.
	Queued int
	// Lost says that the connection is in its grace period.
	Lost bool
}

// Links describes every player that is in a room, in order of account. It waits
// for each worker in turn, so a worker must not call it.
func (g *Gateway) Links() []Link {
	var links []Link
	g.onEachHub(func(h *hub) {
		for c := range h.clients {
			if c.player != nil {
				links = append(links, Link{
					Account: c.account, Room: c.room.Name, Carrier: c.conn.Carrier(), Address: c.conn.RemoteAddr(),
					Stats: c.conn.Stats(), Queued: c.conn.Queued() + c.held.bytes, Lost: c.conn.LinkLost(),
				})
			}
		}
	})
	slices.SortFunc(links, func(a, b Link) int { return cmp.Compare(a.Account, b.Account) })
	return links
}

// Totals is what has passed through a gateway since it began.
type Totals struct {
	// Online is the number of accounts that are signed in now.
	Online  int
	Traffic transport.Totals
	Drops   transport.Drops
}

// Totals waits for no worker.
func (g *Gateway) Totals() Totals {
	return Totals{Online: g.seats.taken(), Traffic: g.server.Totals(), Drops: g.server.Drops()}
}
