package client

import (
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
	hub := c.link.Hub
	hub.Poll(udp.Now())
	for event := range hub.Events() {
		switch event.Kind {
		case transport.Opened:
			c.signIn()
		case transport.LinkLost, transport.Resumed:
			c.inbox.push(entry{kind: entryLink, up: event.Kind == transport.Resumed}, nil)
		case transport.Closed:
			over = true
		}
	}
	// At the end, what is unread is bounded by the transport's window.
	for over || c.inbox.abandoned.Load() || c.inbox.hasRoom(len(c.waiters) > 0) {
		payload, ok := c.conn.Receive()
		if !ok {
			break
		}
		if err := c.take(payload); errors.Is(err, ErrOutdated) {
			c.fail(err)
		} else if err != nil {
			c.fail(&ClosedError{Code: transport.CodeProtocol, Text: err.Error()})
		}
	}
	if c.inbox.overflowing() {
		c.failHandlerWait()
	}
	if c.err == nil && c.conn.Err() != nil {
		c.err = closedError(c.conn.Reason())
	}
	now := udp.Now()
	if c.err != nil && c.conn.Queued() == 0 {
		c.giveUpAt = min(c.giveUpAt, now.Add(closeWait))
	}
	// This Flush also settles the tracked sends of a connection that is over.
	return min(hub.Flush(now), c.giveUpAt), over || now >= c.giveUpAt
}

func (c *Client) signIn() {
	o := &c.options
	request := session.SignIn{Room: o.Room, ClientVersion: o.Version, Token: o.Token}
	if o.GuestKey != nil {
		request.SignAsGuest(o.GuestKey, c.conn.Binding())
	}
	_ = c.conn.Send(transport.Message{Body: request.Append(nil)}) // a failure comes as the Closed event
}

// take routes a frame. It skips the kinds that a newer server may add.
func (c *Client) take(payload []byte) error {
	frame, err := session.Parse(payload)
	if err != nil || c.inbox.abandoned.Load() || c.inbox.spoilt {
		return err
	}
	known := c.types.Load()
	switch frame.Kind {
	case session.KindSchemaPart, session.KindSchema, session.KindTypes:
		return c.learn(frame)
	case session.KindWelcome:
		return c.takeWelcome(frame.Body)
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
	_ = c.conn.Send(transport.Message{Body: session.TypesFrame(nil), Lane: session.TypesLane}) // a failure comes as the Closed event
}

func (c *Client) takeWelcome(body []byte) error {
	welcome, err := session.ParseWelcome(body)
	if err != nil || welcome.Account == "" || c.types.Load() == nil {
		return errors.New("the server's welcome is malformed or out of turn")
	}
	if c.welcome.Account == "" {
		close(c.welcomed)
	} else {
		// A plugin has moved the player, and the old room's marks will never be reached.
		c.releaseAllHeld()
		c.mirror.Reset()
		c.inbox.push(entry{kind: entryMove}, []byte(welcome.Room))
	}
	c.welcome = welcome
	c.accept()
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
