package gateway

import (
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// A budget is between these shares of what the congestion window carries. The
// least keeps state moving beside a long download. The most is above 1, since a
// window grows only while it is full.
const leastShare, mostShare = 0.25, 1.25

var stateHeader = []byte{byte(session.KindState)}

// state is the replication of the room's objects to one client.
type state struct {
	// viewer is nil before the join.
	viewer *replication.Viewer
	// lastMark is the highest that the client has been given in this room.
	lastMark  replication.Mark
	lastInput uint64
	// budget is what the viewer was last given, or 0 if it is paused.
	budget int
}

// watch starts the state afresh. Marks belong to one room, while inputs are
// numbered for the whole connection.
func (c *client) watch(player *dispatch.Player) {
	c.viewer, c.lastMark, c.budget = player.Watch(c), 0, 0
	c.viewer.SetInput(c.lastInput)
}

// SendState implements dispatch.Watcher.
func (c *client) SendState(packet []byte, receipt *replication.Receipt) {
	c.hub.transport.SendOnce(c.conn, stateHeader, packet, (*stateFate)(receipt))
	c.endIfOverflowed()
}

func (c *client) endIfOverflowed() {
	if c.viewer.Overflowed() {
		c.end(transport.CodeOverflow, "the client fell too far behind the actions of the objects that it sees")
	}
}

// stateFate is a receipt as a transport.Fate.
type stateFate replication.Receipt

func (f *stateFate) Settle(conn *transport.Conn, acked bool) {
	if receipt := (*replication.Receipt)(f); acked {
		receipt.Ack()
	} else {
		receipt.Lost()
	}
	conn.Data.(*client).regulate()
}

// regulate decides whether state may flow, and how fast. After a reload it runs
// before any scene is flushed, since the hub then attends to every client.
func (c *client) regulate() {
	switch {
	case c.player == nil:
	// A fence waits until nothing is under way, which steady state would never allow.
	case c.conn.LinkLost(), c.conn.Err() != nil, c.held.fencing, !c.teacher.knows(c.hub.catalog, ""):
		c.budget = 0
		c.viewer.Pause()
		c.endIfOverflowed()
	default:
		// Most calls change nothing, and leave the viewer out of the cache.
		if budget := max(1, min(linkBudget(c.conn.Stats(), c.conn.Queued()), c.hub.gateway.config.StateBytesPerSecond)); budget != c.budget {
			c.budget = budget
			c.viewer.SetBudget(budget)
			c.viewer.Resume()
		}
	}
}

// linkBudget returns the bytes a second that a link can take. It shrinks as the
// queue outgrows the window, so a packet waits there for a round trip at most.
func linkBudget(link transport.Stats, queued int) int {
	window := float64(link.Window)
	allowed := min(max(2*window-float64(queued), leastShare*window), mostShare*window)
	return int(allowed / max(link.RTT, time.Millisecond).Seconds())
}

// noteInput follows the handling of a message. The lanes may reorder inputs,
// and the number never goes back.
func (c *client) noteInput(number uint64) {
	if number > c.lastInput {
		c.lastInput = number
		c.viewer.SetInput(number)
	}
}
