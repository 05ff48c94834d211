package gateway

import (
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
)

// moveRecheck is how often a moving client is looked at while its link drains.
const moveRecheck = 5 * time.Millisecond

// Move implements dispatch.Client.
func (c *client) Move(to *dispatch.Room) {
	c.player, c.room, c.moving = nil, to, true
	c.attend()
}

// depart hands the connection to its new room's worker, once all that the old
// room sent has been acknowledged: no callback of this hub may run afterwards.
func (c *client) depart(now transport.Time) (again bool, due transport.Time) {
	due = c.release(now)
	if !c.held.empty() || c.teacher.subject != nil || c.conn.Queued() > 0 {
		return true, min(due, now.Add(moveRecheck))
	}
	delete(c.hub.clients, c)
	c.hub = c.hub.gateway.hubs[c.room.Worker().Index()]
	c.conn.Move(c.hub.transport)
	return false, transport.Never
}

// arrive takes a connection from the lobby, or from another room.
func (h *hub) arrive(c *client, now transport.Time) {
	h.clients[c] = struct{}{}
	if c.moving {
		c.moving = false
		c.join()
	} else {
		c.acceptBy = now.Add(acceptPatience * h.gateway.config.Transport.AdmitTimeout)
	}
	c.attend()
}
