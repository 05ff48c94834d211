package client

import (
	"cmp"
	"context"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// journeyPatience is how long a client looks for its room, as long as a server waits for a lost link.
	journeyPatience = 30 * time.Second
	// maxHops is how many redirects in a row count as a loop.
	maxHops = 16
	// Close waits up to settleWait for a node to read what was sent. At each
	// settleCheck it gives up if the link is lost.
	settleWait, settleCheck = 10 * time.Second, 2 * time.Second
)

// journey is the time between leaving one node of a cluster, or losing it, and
// the next welcome. Meanwhile all that the game sends is parked.
type journey struct {
	// request is the sign-in, whose token is a pass or nothing.
	request session.SignIn
	// from is the node that it began at, which that node's list leaves out.
	from string
	// next is where a redirect said to go, or empty for any node.
	next  string
	hops  int
	tries int
	// tryAt is when the next attempt may begin, and giveUpAt when none may.
	tryAt, giveUpAt transport.Time
	attempt         *attempt
	// cause is what the client ends with if it gives up.
	cause error

	// sentOn says that the present connection has had a redirect, and finished
	// that it has been told that no more will come. arrived says instead that it
	// is the new one, and awaits its welcome.
	sentOn, finished, arrived bool
	// broken says that messages may have been lost.
	broken bool
	// needsToken says that the token was refused, and refreshed that it is new.
	needsToken, refreshed bool
}

func (c *Client) beginJourney(why string) *journey {
	if c.journey == nil {
		c.journey = &journey{
			request:  session.SignIn{Room: cmp.Or(c.welcome.Room, c.options.Room), Stay: c.welcome.Stay, Why: why},
			from:     c.address,
			giveUpAt: udp.Now().Add(journeyPatience),
		}
	}
	return c.journey
}

func (c *Client) endJourney() {
	if c.journey != nil {
		c.journey.dropAttempt()
		c.journey = nil
	}
}

func (c *Client) tellLink(up bool) {
	if c.linkDown == up && c.welcome.Account != "" {
		c.linkDown = !up
		c.inbox.push(entry{kind: entryLink, up: up}, nil)
	}
}

func (c *Client) loseLink() {
	c.tellLink(false)
	if j := c.journey; j != nil && j.arrived {
		// Before its welcome it has nothing to resume.
		c.over = true
		c.conn.Close(transport.CodeTimeout, "the node fell silent")
	} else if len(c.nodes) > 0 {
		c.beginJourney(session.WhyLost)
	}
}

func (c *Client) regainLink() {
	c.tellLink(true)
	if j := c.journey; j != nil && !j.sentOn {
		c.endJourney()
	}
}

func (c *Client) takeRedirect(body []byte) error {
	to, err := session.ParseRedirect(body)
	if err != nil {
		return err
	}
	j := c.beginJourney(session.WhySent)
	if !j.broken {
		j.request.Why = session.WhySent
	}
	j.sentOn, j.finished, j.arrived = true, false, false
	c.follow(to)
	return nil
}

func (c *Client) follow(to session.Redirect) {
	j := c.journey
	j.dropAttempt()
	j.next, j.request.Room, j.request.Token, j.tryAt = to.Address, to.Room, to.Pass, 0
	if j.hops++; j.hops > maxHops {
		c.giveUp(&ClosedError{Code: session.CodeShutdown, Text: "the nodes keep sending the client on: the operator should check cluster.advertise"})
	}
}

// outlive reports whether the client carries on, now that its connection has ended.
func (c *Client) outlive(reason transport.Reason) bool {
	j, why := c.journey, session.WhyLost
	switch {
	case j != nil && j.arrived:
		j.arrived = false
		c.setback(reason)
		return true
	case j != nil && j.sentOn && reason.Code == session.CodeSentOn:
		c.parked.requeue()
		return true
	case reason.Code == session.CodeShutdown:
		why = session.WhyStopped
	case reason.Code != transport.CodeTimeout && reason.Code != transport.CodeReset:
		return false
	}
	if j == nil && len(c.nodes) == 0 {
		return false
	}
	if j = c.beginJourney(why); !j.sentOn {
		j.request.Why = why
	}
	j.cause = closedError(reason)
	c.breakOff()
	return true
}

// breakOff accepts that the last node will say no more.
func (c *Client) breakOff() {
	c.journey.broken = true
	c.tellLink(false)
	c.reclaimCalls()
}

// leaveConnection takes what has arrived on a link that is lost, and ends it.
func (c *Client) leaveConnection() {
	c.over = true
	c.read()
	abandon(c.link)
}

// abandon tells the server once, and settles the tracked sends.
func abandon(link *udp.Client) {
	link.Conn.Close(transport.CodeNormal, "")
	link.Hub.StopDraining()
	link.Hub.Flush(udp.Now())
	link.Hub.Poll(udp.Now())
	_ = link.Close() // nothing is left to lose
}

func (c *Client) giveUp(cause error) {
	if c.err == nil {
		c.err = cause
		c.conn.Close(transport.CodeNormal, "")
	}
}

// travel takes the journey a step further, and returns when to go on.
func (c *Client) travel() transport.Time {
	j, now := c.journey, udp.Now()
	// Lanes are independent, so the last word waits until all else has arrived.
	if j.sentOn && !j.finished && c.conn.Queued() == 0 {
		j.finished = true
		_ = c.conn.Send(transport.Message{Body: []byte{byte(session.KindRedirect)}}) // a failure comes as the Closed event
	}
	switch {
	case j.arrived:
		return transport.Never
	case now >= j.giveUpAt && c.over:
		c.giveUp(cmp.Or[error](j.cause, &ClosedError{Code: transport.CodeTimeout, Text: "no node let the client in"}))
		return now
	case j.attempt == nil && now < j.tryAt:
		return j.tryAt
	case j.attempt == nil:
		c.beginAttempt()
	}
	deadline := c.advanceAttempt()
	if c.over {
		return min(deadline, j.giveUpAt)
	}
	return deadline
}

// settle keeps Close from losing what a node has yet to read, and would hand back.
func (c *Client) settle() {
	if !c.linkedToNode() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), settleWait)
	defer cancel()
	go func() {
		for checks := time.Tick(settleCheck); c.linkedToNode(); {
			select {
			case <-checks:
			case <-ctx.Done():
				return
			}
		}
		cancel()
	}()
	// No handler will run, so the echo must not wait for any.
	w := &waiter{inHandler: true, answered: make(chan struct{}, 1)}
	if c.fence(ctx, w) == nil {
		_ = c.wait(ctx, w, c.disconnected) // it closes whatever the outcome
	}
}

func (c *Client) linkedToNode() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.Stay != "" && !c.linkDown
}
