package gateway

import (
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// handBackWait is how long a client that is sent on has to finish with this
// node. It leaves time to reach the seat that its room keeps.
const handBackWait = 10 * time.Second

const sentOnText = "the room is on another node"

var returnedHeader = []byte{byte(session.KindReturned)}

// departure is a client on its way to another node.
type departure struct {
	// redirect is nil once it has been sent.
	redirect []byte
	by       transport.Time
	// finished says that the client will send no more.
	finished bool
}

// redirectFrame makes a pass unless the account is a guest's, whose key does not expire.
func (g *Gateway) redirectFrame(to cluster.Peer, carrier transport.Carrier, account, room, pass string) (_ []byte, err error) {
	r := session.Redirect{Room: room, Pass: pass}
	if r.Address, err = g.nodes.addressFor(to, carrier, room); err == nil && pass == "" && !strings.HasPrefix(account, session.GuestPrefix) {
		r.Pass, err = session.NewPass(g.config.TokenSecret, account, room)
	}
	return r.Append(nil), err
}

// Redirect implements dispatch.Traveller.
func (c *client) Redirect(to cluster.Peer, room string) {
	g := c.hub.gateway
	c.player = nil
	c.refuseUnanswered()
	frame, err := g.redirectFrame(to, c.conn.Carrier(), c.account, room, "")
	if err != nil {
		g.signInLog.warn("a player could not be sent on", "account", c.account, "cause", err)
		c.end(session.CodeDenied, err.Error())
		return
	}
	c.departure = &departure{redirect: frame, by: udp.Now().Add(handBackWait)}
	c.attend()
}

// handBack sends the redirect behind the room's last output, and then returns all
// that the room has not read, until the client says that there is no more. So
// neither side keeps a copy of what it has sent. It returns when to go on.
func (c *client) handBack(now transport.Time) transport.Time {
	d := c.departure
	if now >= d.by || c.conn.Err() != nil {
		c.end(session.CodeShutdown, "the client did not follow its room in time")
		return now
	}
	if d.redirect != nil {
		if due := c.release(now); !c.held.empty() || c.teacher.subject != nil {
			return min(due, now.Add(moveRecheck))
		}
		// A send fails only on a connection that is closing.
		_ = c.conn.Send(transport.Message{Body: d.redirect, Lane: session.TypesLane})
		if d.redirect = nil; c.syncTag != 0 {
			c.giveBack(session.Frame{Kind: session.KindSync, Tag: c.syncTag}.Append(nil))
			c.syncTag = 0
		}
	}
	for count := 0; c.conn.Unread() > 0 && c.farewell == nil && !d.finished; count++ {
		if count == turnMessages {
			return now
		} else if c.conn.Queued() > c.hub.gateway.config.Transport.MaxQueue/2 {
			break
		}
		payload, _ := c.conn.Receive()
		switch frame, err := session.Parse(payload); {
		case err != nil:
			c.end(transport.CodeProtocol, err.Error())
		case frame.Kind == session.KindRedirect:
			d.finished = true
		case frame.Kind != session.KindTypes:
			c.giveBack(payload)
		}
	}
	// The code promises that all has arrived, which a close alone would not wait for on a lost link.
	if d.finished && c.conn.Queued() == 0 {
		c.end(session.CodeSentOn, sentOnText)
	}
	return d.by
}

func (c *client) giveBack(frame []byte) {
	// No frame that a room would have run is too large for this.
	_ = c.conn.Send(transport.Message{Header: returnedHeader, Body: frame, Lane: session.TypesLane})
}
