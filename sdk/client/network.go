package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// closeWait is how long a close waits to be confirmed, once all else has been.
const closeWait = time.Second

// run is the goroutine that keeps the connection going, whatever handlers do.
func (c *Client) run() {
	for {
		deadline, over := c.pass()
		if over {
			break
		}
		c.alarm.Sleep(context.Background(), deadline)
	}
	c.mu.Lock()
	_ = c.link.Close() // nothing is left to lose
	c.endJourney()
	c.parked.discard(c.err)
	c.releaseAllHeld()
	c.inbox.ended = true
	c.inbox.filled.Signal()
	c.progress.Broadcast()
	c.mu.Unlock()
	close(c.disconnected)
}

func (c *Client) pass() (deadline transport.Time, over bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.progress.Broadcast()
	deadline = transport.Never
	if !c.over {
		c.poll()
	}
	if c.journey != nil && c.err == nil {
		deadline = c.travel()
	}
	c.unpark()
	now := udp.Now()
	if c.err != nil && c.conn.Queued() == 0 {
		c.giveUpAt = min(c.giveUpAt, now.Add(closeWait))
	}
	// This Flush also settles the tracked sends of a connection that is over.
	return min(c.link.Hub.Flush(now), deadline, c.giveUpAt), c.over && c.err != nil || now >= c.giveUpAt
}

func (c *Client) poll() {
	c.link.Hub.Poll(udp.Now())
	for event := range c.link.Hub.Events() {
		switch event.Kind {
		case transport.Opened:
			c.signIn(c.conn, session.SignIn{Room: c.options.Room})
		case transport.LinkLost:
			c.loseLink()
		case transport.Resumed:
			c.regainLink()
		case transport.Closed:
			c.over = true
		}
	}
	c.read()
	if c.err != nil || c.conn.Err() == nil {
		return
	}
	if reason := c.conn.Reason(); !c.outlive(reason) {
		c.err = closedError(reason)
	}
}

func (c *Client) read() {
	// At the end, what is unread is bounded by the transport's window.
	for c.over || c.inbox.abandoned.Load() || c.inbox.hasRoom(len(c.waiters) > 0) {
		payload, ok := c.conn.Receive()
		if !ok {
			break
		}
		c.receive(payload)
	}
	if c.inbox.overflowing() {
		c.failHandlerWait()
	}
}

func (c *Client) receive(payload []byte) {
	if err := c.take(payload); errors.Is(err, ErrOutdated) {
		c.fail(err)
	} else if err != nil {
		c.fail(&ClosedError{Code: transport.CodeProtocol, Text: err.Error()})
	}
}

// signIn adds who the client is to a request, unless that has a pass.
func (c *Client) signIn(conn *transport.Conn, request session.SignIn) {
	o := &c.options
	request.ClientVersion, request.Token = o.Version, cmp.Or(request.Token, o.Token)
	if o.GuestKey != nil {
		request.SignAsGuest(o.GuestKey, conn.Binding())
	}
	_ = conn.Send(transport.Message{Body: request.Append(nil)}) // a failure comes as the Closed event
}

// take routes a frame. It skips the kinds that a newer server may add.
func (c *Client) take(payload []byte) error {
	frame, err := session.Parse(payload)
	if err != nil || c.err != nil && c.inbox.abandoned.Load() || c.inbox.spoilt {
		return err
	}
	known := c.types.Load()
	switch frame.Kind {
	case session.KindSchemaPart, session.KindSchema, session.KindTypes:
		return c.learn(frame)
	case session.KindWelcome:
		return c.takeWelcome(frame)
	case session.KindRedirect:
		return c.takeRedirect(frame.Body)
	case session.KindReturned:
		return c.parked.takeBack(frame.Body)
	case session.KindNodes:
		c.nodes, err = session.ParseNodes(frame.Body)
		return err
	case session.KindMessage, session.KindNotice, session.KindCall, session.KindSync, session.KindState:
		if c.welcome.Account == "" {
			return errors.New("the server sent a message before its welcome")
		}
		if frame.Kind == session.KindState {
			return c.takeState(frame.Body)
		}
		c.admit(frame, known)
	}
	return nil
}

// hand gives a frame whose turn has come to its caller or to the handlers.
func (c *Client) hand(frame session.Frame, known *types) {
	switch frame.Kind {
	case session.KindMessage:
		c.inbox.push(entry{kind: entryMessage, types: known, id: frame.Type}, frame.Body)
	case session.KindNotice:
		c.inbox.push(entry{kind: entryNotice, types: known, id: frame.Type}, frame.Body)
	case session.KindCall, session.KindSync:
		c.answer(frame, known)
	}
}

func (c *Client) learn(frame session.Frame) error {
	live, err := c.learner.Learn(frame)
	if live == nil {
		return err
	}
	next := newTypes(live, c.types.Load())
	if err := next.agreeWith(c.options.Schemas); err != nil {
		return err
	}
	for _, schema := range next.live.Schemas() {
		if err := c.mirror.Learn(schema); err != nil {
			return err
		}
	}
	c.types.Store(next)
	c.accept()
	return nil
}

// accept answers types or a welcome. The first answer lets the client join. The
// others carry the acknowledgement that the server holds messages back for, which
// on its own would dawdle.
func (c *Client) accept() {
	frame := session.Frame{Kind: session.KindTypes}
	if j := c.journey; j != nil {
		if j.sentOn {
			return
		}
		frame.Input = c.settledInput()
	}
	_ = c.conn.Send(transport.Message{Body: frame.Append(nil), Lane: session.TypesLane}) // a failure comes as the Closed event
}

func (c *Client) takeWelcome(frame session.Frame) error {
	welcome, err := session.ParseWelcome(frame.Body)
	if err != nil || welcome.Account == "" || c.types.Load() == nil {
		return errors.New("the server's welcome is malformed or out of turn")
	}
	j := c.journey
	switch {
	case c.welcome.Account == "":
		close(c.welcomed)
	case welcome.Kept && welcome.Room == c.welcome.Room && j != nil && !j.broken:
		c.carryOver(frame.Mark)
	default:
		// The old room's marks will never be reached.
		c.releaseAllHeld()
		c.dropCarried()
		c.mirror.Reset()
		c.inbox.push(entry{kind: entryMove}, []byte(welcome.Room))
	}
	c.welcome = welcome
	c.accept()
	if j != nil && j.arrived {
		c.endJourney()
		c.tellLink(true)
	}
	return nil
}

// fail ends the connection over a *ClosedError, and trusts no later frame.
func (c *Client) fail(err error) {
	if closed, ok := errors.AsType[*ClosedError](err); ok {
		c.inbox.spoilt = true
		c.hangUp(closed.Code, closed.Text)
	}
}

func (c *Client) hangUp(code transport.Code, text string) {
	if c.err == nil {
		c.err = &ClosedError{Code: code, Text: text}
		c.conn.Close(code, text)
	}
}
