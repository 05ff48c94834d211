package gateway

import (
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
)

// moveRecheck is how often a moving client is looked at while its link drains.
const moveRecheck = 5 * time.Millisecond

var errMovedAway = errors.New("the player was moved to another room before the answer came, and the request may have run")

// Move implements dispatch.Client.
func (c *client) Move(to *dispatch.Room) {
	c.former, c.player, c.room, c.moving = c.player, nil, to, true
	c.refuseUnanswered()
	c.attend()
}

// refuseUnanswered is for when the room can no longer reach the client, since
// every request is owed an answer.
func (c *client) refuseUnanswered() {
	for tag, count := range c.unanswered {
		for range count {
			c.Deliver(refusal("", tag, errMovedAway))
		}
	}
}

// depart hands the connection to its new room's worker, once all that the old
// room sent has been acknowledged: no callback of this hub may run afterwards.
// A lost state packet counts until the client has been told to skip it, so none
// can arrive behind the next welcome.
func (c *client) depart(now transport.Time) (again bool, due transport.Time) {
	due = c.release(now)
	switch closed := c.conn.Err() != nil; {
	case closed && !c.closedInMove:
		// It goes along for the sake of what is unread, once it has reported its tracked sends.
		c.closedInMove = true
		return true, now
	case !closed && (!c.held.empty() || c.teacher.subject != nil || c.conn.Queued() > 0):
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
		// A new room opens in a task that this pass may have missed.
		h.worker.Post(c.join)
	} else {
		c.acceptBy = now.Add(acceptPatience * h.gateway.config.Transport.AdmitTimeout)
	}
	c.attend()
}
