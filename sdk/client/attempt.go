package client

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// attemptTimeout is how long a node has to answer before the next is tried.
	attemptTimeout = 2 * time.Second
	// retryPause is the mean wait after a node has said no.
	retryPause = 250 * time.Millisecond
)

// attempt is a sign-in at another node. No plugin knows of it until the client
// accepts the types, so it costs the present connection nothing.
type attempt struct {
	address string
	cancel  context.CancelFunc
	// link is nil until the address has been looked up.
	link *udp.Client
	// first is the node's first frame, once that has come and is no redirect.
	first []byte
}

func (j *journey) dropAttempt() {
	if a := j.attempt; a != nil {
		if a.cancel(); a.link != nil {
			abandon(a.link)
		}
		j.attempt = nil
	}
}

func (c *Client) beginAttempt() {
	j := c.journey
	ctx, cancel := context.WithCancel(context.Background())
	a := &attempt{address: j.next, cancel: cancel}
	if a.address == "" {
		if j.tries == 0 {
			rand.Shuffle(len(c.nodes), func(i, k int) { c.nodes[i], c.nodes[k] = c.nodes[k], c.nodes[i] })
		}
		// Those that it has been on come last, since they may be running or have started again.
		all := slices.Compact(slices.Concat(c.nodes, []string{j.from, c.address}))
		a.address = all[j.tries%len(all)]
		j.tries++
	}
	j.attempt, j.next = a, ""
	go c.dial(ctx, a, j.needsToken)
}

// dial has a goroutine of its own, since a token and a name may be slow to get.
func (c *Client) dial(ctx context.Context, a *attempt, needsToken bool) {
	var token string
	var link *udp.Client
	server, err := transport.ParseURL(a.address)
	if err == nil && needsToken {
		token, err = c.options.RefreshToken(ctx)
	}
	if err == nil {
		link, err = udp.Dial(server, transport.Config{Timeout: attemptTimeout}, c.alarm.Wake)
	}
	c.mu.Lock()
	defer c.alarm.Wake()
	defer c.mu.Unlock()
	switch j := c.journey; {
	case ctx.Err() != nil:
		if link != nil {
			_ = link.Close() // it has sent nothing
		}
	case err != nil:
		c.setback(transport.Reason{Code: transport.CodeTimeout, Text: err.Error()})
	default:
		if a.link = link; needsToken {
			c.options.Token, j.needsToken, j.refreshed = token, false, true
		}
	}
}

// advanceAttempt returns when to go on.
func (c *Client) advanceAttempt() transport.Time {
	j := c.journey
	a, now := j.attempt, udp.Now()
	if a.link == nil {
		return transport.Never
	}
	conn := a.link.Conn
	a.link.Hub.Poll(now)
	for event := range a.link.Hub.Events() {
		if event.Kind == transport.Opened {
			c.signIn(conn, j.request)
		}
	}
	if a.first == nil {
		payload, _ := conn.Receive()
		if frame, err := session.Parse(payload); err == nil && frame.Kind == session.KindRedirect {
			if to, err := session.ParseRedirect(frame.Body); err == nil {
				c.follow(to)
				return now
			}
		}
		a.first = bytes.Clone(payload)
	}
	switch {
	case conn.Err() != nil:
		c.setback(conn.Reason())
	case conn.LinkLost():
		c.setback(transport.Reason{Code: transport.CodeTimeout, Text: "the node fell silent"})
	case a.first != nil && (c.over || c.conn.LinkLost()):
		c.arrive()
	default:
		return a.link.Hub.Flush(now)
	}
	return now
}

// setback decides what follows a sign-in that has failed.
func (c *Client) setback(reason transport.Reason) {
	j := c.journey
	j.dropAttempt()
	j.hops, j.tryAt = 0, udp.Now().Add(retryPause/2+rand.N(retryPause))
	switch reason.Code {
	case session.CodeNodeAlive, session.CodeSameNode:
		if c.over && reason.Code == session.CodeSameNode {
			// It was kicked or replaced while it could not hear.
			c.giveUp(cmp.Or(j.cause, closedError(reason)))
		}
		return
	case session.CodeUnauthorized:
		if j.request.Token != "" {
			j.request.Token = "" // the pass has expired, and the token may not have
		} else if j.needsToken = c.options.RefreshToken != nil && c.options.GuestKey == nil && !j.refreshed; !j.needsToken {
			c.giveUp(closedError(reason))
		}
	case session.CodeFull:
		if c.welcome.Account == "" {
			c.giveUp(closedError(reason))
		} else if j.request.Room != c.welcome.Room {
			// On one node the move would have failed, and left the player where it was.
			j.request.Room, j.request.Token, j.tryAt = c.welcome.Room, "", 0
			return
		}
	case session.CodeDenied, session.CodeReplaced, session.CodeOutdated, session.CodeFaulty, transport.CodeProtocol:
		c.giveUp(closedError(reason))
	}
	if j.cause = closedError(reason); c.over {
		c.tellLink(false)
	}
}

// arrive makes the attempt the client's connection.
func (c *Client) arrive() {
	j := c.journey
	a, lost := j.attempt, !c.over
	a.cancel()
	j.attempt = nil
	if c.leaveConnection(); lost {
		c.breakOff()
	}
	j.sentOn, j.arrived = false, true
	c.earlier = c.stats()
	c.link, c.conn, c.address, c.over = a.link, a.link.Conn, a.address, false
	c.router, c.learner = session.Router{}, session.Learner{}
	if c.err != nil {
		c.conn.Close(transport.CodeNormal, "")
	}
	c.receive(a.first)
}
