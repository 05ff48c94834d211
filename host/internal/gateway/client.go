package gateway

import (
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// farewellWait is how long a close waits for the output that is held back.
	farewellWait = time.Second
	// acceptPatience is how many times longer a client has to accept the types,
	// which may be large, than it had to sign in.
	acceptPatience = 3
)

var dismissalCodes = [...]transport.Code{
	dispatch.Shutdown: session.CodeShutdown,
	dispatch.Replaced: session.CodeReplaced,
	dispatch.Denied:   session.CodeDenied,
	dispatch.Faulty:   session.CodeFaulty,
}

// client is a connection that has signed in. It implements dispatch.Client,
// dispatch.Watcher, dispatch.Traveller and dispatch.Visitor.
type client struct {
	hub     *hub
	conn    *transport.Conn
	account string
	room    *dispatch.Room
	// acceptBy is when the client must have accepted the types. It is zero once
	// it has, and the hold on the room is then join's.
	acceptBy transport.Time
	// player is nil before the join is complete, and once the stay has ended.
	player *dispatch.Player
	// moving says that it has a seat in room, and has yet to go there.
	moving bool
	// former is the stay that a move has ended, until the next is asked for.
	former *dispatch.Player
	// closedInMove says that a pass has seen the connection end meanwhile.
	closedInMove bool
	// busy says that the client is in hub.busy.
	busy     bool
	finished bool
	// warned says that it has been told of the drain.
	warned bool

	// These are for a cluster. visit never changes.
	visit
	toldNodes *nodeList
	departure *departure

	// farewell is why the server is about to close the connection, by closeBy.
	farewell *transport.Reason
	closeBy  transport.Time

	input
	state
	router  session.Router
	held    heldOutput
	teacher teacher
}

// attend makes sure of a call to serve in the next pass.
func (c *client) attend() {
	h := c.hub
	if !c.busy {
		c.busy, h.busy = true, append(h.busy, c)
	}
	h.due = 0
}

// awaitAcceptance teaches the types, and has the client join once it sends
// anything more. One that cannot talk closes instead, and so replaces nobody.
// It returns when to look again.
func (c *client) awaitAcceptance(now transport.Time) transport.Time {
	switch {
	case c.conn.Unread() > 0:
		c.acceptBy = 0
		// A new room opens in a task that this pass may have missed.
		c.hub.worker.Post(c.join)
		return transport.Never
	case now >= c.acceptBy:
		c.end(transport.CodeTimeout, "the client did not accept the server's types in time")
	case c.teacher.known == nil && c.conn.Err() == nil:
		return min(c.teach(c.hub.catalog, now), c.acceptBy)
	}
	return c.acceptBy
}

// join hands the hold on the room to dispatch, unless it is too late for that.
func (c *client) join() {
	if c.hub.gateway.stopping.Load() {
		c.end(session.CodeShutdown, stoppingText)
	}
	if c.finished || c.farewell != nil || c.conn.Err() != nil && c.conn.Unread() == 0 {
		c.room.Unseat()
		return
	}
	if former := c.former; former != nil {
		c.former = nil
		former.MoveOn(c.room)
	} else {
		c.room.Join(c.account, c)
	}
}

// Joined implements dispatch.Client.
func (c *client) Joined(player *dispatch.Player) {
	if c.finished {
		c.hub.worker.Post(func() { player.Leave(leaveReason(c.conn.Reason())) })
		return
	}
	c.player, c.teacher.welcome = player, welcomeOwed
	c.watch(player)
	c.composeWelcome()
	c.regulate()
	c.hub.gateway.config.Log.Debug("a player joined", "account", c.account, "room", c.room.Name, "address", c.conn.RemoteAddr())
	c.attend()
}

func (c *client) composeWelcome() {
	welcome := session.Welcome{Account: c.account, Room: c.room.Name, Kept: c.player.Followed()}
	if n := c.hub.gateway.nodes; n != nil {
		welcome.Stay = formatStay(n.Self().Node, c.visit)
		c.tellOfNodes()
	}
	if welcome.Kept {
		// The mark tells the client when it can drop the objects that have not come again.
		c.lastMark = c.player.MarkAll()
	}
	c.teacher.greeting = welcome.Append(session.Frame{Mark: uint32(c.lastMark)}.AppendPrefixes(nil))
}

// Dismiss implements dispatch.Client.
func (c *client) Dismiss(why dispatch.Dismissal, text string) {
	c.player = nil
	c.end(dismissalCodes[why], text)
}

// end has the connection closed, after the output that it has been given.
func (c *client) end(code transport.Code, text string) {
	if c.farewell == nil && !c.finished {
		c.farewell, c.closeBy = &transport.Reason{Code: code, Text: text}, udp.Now().Add(farewellWait)
		c.attend()
	}
}

// serve gives the client its turn. It returns whether it needs one in each
// further pass, and by when the next must come.
func (c *client) serve(now transport.Time) (again bool, due transport.Time) {
	if c.finished {
		return false, transport.Never
	}
	if c.hub.gateway.stopping.Load() && c.departure == nil {
		c.end(session.CodeShutdown, stoppingText)
	}
	due = transport.Never
	switch {
	case c.farewell != nil || c.cutOff():
	case c.departure != nil:
		due = c.handBack(now)
	case c.moving && (c.conn.Err() == nil || c.conn.Unread() > 0):
		return c.depart(now)
	case c.moving:
		c.end(transport.CodeNormal, "")
	case c.acceptBy != 0:
		due = c.awaitAcceptance(now)
	case c.player != nil:
		c.warnOfDrain()
		c.tellOfNodes()
		due = c.read(now)
	}
	if c.farewell != nil {
		c.leave(c.farewell.Text)
		due = c.closeBy
	}
	due = min(due, c.release(now))
	c.regulate()
	switch closed := c.conn.Err() != nil; {
	case c.farewell != nil && (closed || c.held.empty() || now >= c.closeBy),
		closed && (c.cutOff() || c.conn.Unread() == 0):
		c.finish()
		return false, transport.Never
	case c.player == nil && c.farewell == nil:
		return c.acceptBy != 0 || c.departure != nil, due
	}
	return c.conn.Unread() > 0 || c.syncTag != 0 || !c.held.empty() || !c.teacher.knows(c.hub.catalog, ""), due
}

// cutOff tells whether the server itself has closed the connection. In any other
// case what the client sent before the end still runs, since it was acknowledged.
func (c *client) cutOff() bool {
	reason := c.conn.Reason()
	return c.conn.Err() != nil && !reason.Remote && reason.Code != transport.CodeTimeout
}

func (c *client) leave(reason string) {
	if player := c.player; player != nil {
		c.player = nil
		c.hub.gateway.config.Log.Debug("a player left", "account", c.account, "room", c.room.Name, "reason", reason)
		player.Leave(reason)
	}
}

// finish lets go of everything. The transport sees the close through by itself.
func (c *client) finish() {
	if c.farewell == nil {
		c.farewell = &transport.Reason{Code: session.CodeShutdown, Text: stoppingText}
	}
	c.conn.Close(c.farewell.Code, c.farewell.Text)
	c.finished = true
	c.held.discard()
	if c.acceptBy != 0 || c.moving {
		c.room.Unseat()
	}
	c.hub.gateway.seats.free(c.account)
	delete(c.hub.clients, c)
	c.leave(leaveReason(c.conn.Reason()))
}

// leaveReason is what plugins are told. It has no word that a client chose.
func leaveReason(reason transport.Reason) string {
	switch {
	case reason.Remote && reason.Code == transport.CodeNormal:
		return "the client left"
	case reason.Remote && reason.Code == session.CodeOutdated:
		return "the client needs an update"
	case reason.Remote:
		return fmt.Sprintf("the client closed the connection with code %d", reason.Code)
	case reason.Code == transport.CodeTimeout:
		return "the link was lost"
	}
	return reason.Text
}
