package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// waiter is a call or a sync that the server has yet to answer.
type waiter struct {
	tag       uint64
	inHandler bool
	// again is a call's frame, if it is safe to send to another node should this one die.
	again []byte
	// answered gets one value, after which the fields below are set.
	answered chan struct{}
	types    *types
	frame    session.Frame
	err      error
}

func (c *Client) newWaiter() *waiter {
	return &waiter{inHandler: c.inbox.inHandler(), answered: make(chan struct{}, 1)}
}

func (c *Client) enlist(w *waiter) (tag uint64) {
	// With nothing outstanding, not even an abandoned call, tags can start over and stay short.
	if c.unanswered == 0 {
		c.lastTag = 0
	}
	c.lastTag++
	c.unanswered++
	w.tag, c.waiters[c.lastTag] = c.lastTag, w
	c.inbox.strained = c.inbox.strained || w.inHandler && c.inbox.full()
	return w.tag
}

func (c *Client) answer(frame session.Frame, known *types) {
	c.unanswered--
	w := c.waiters[frame.Tag]
	if w == nil {
		return
	}
	delete(c.waiters, frame.Tag)
	if frame.Kind == session.KindSync && !w.inHandler {
		c.inbox.push(entry{kind: entrySync, sync: w}, nil)
		return
	}
	frame.Body = bytes.Clone(frame.Body)
	w.types, w.frame = known, frame
	w.answered <- struct{}{}
}

// failHandlerWait breaks the deadlock of a handler whose answer cannot be read.
func (c *Client) failHandlerWait() {
	for tag, w := range c.waiters {
		if w.inHandler {
			delete(c.waiters, tag)
			w.err = ErrBacklog
			w.answered <- struct{}{}
		}
	}
}

// wait returns when w is answered or ctx ends, or with the connection's error once over is closed.
func (c *Client) wait(ctx context.Context, w *waiter, over <-chan struct{}) error {
	select {
	case <-w.answered:
		return w.err
	case <-ctx.Done():
	case <-over:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters[w.tag] == w {
		delete(c.waiters, w.tag)
	}
	switch {
	case len(w.answered) > 0:
		<-w.answered
		return w.err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return c.err
}

// Call sends a request and returns its reply, or a *RefusedError if it was
// rejected or vetoed or it failed. If ctx ends first the request may still run.
// The mirror has what the request changed by then. The reply does not wait for
// the handlers of that, nor of the messages before it.
func Call[R any, P abi.Loader[R]](ctx context.Context, c *Client, request abi.Request[R], options ...SendOption) (reply R, err error) {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encode(o, request, options); err != nil {
		return reply, err
	}
	known, typ, err := c.call(ctx, o)
	if err != nil {
		return reply, err
	}
	return load[R, P](known, typ, o)
}

// CallJSON is Call for a request that is known by its qualified name.
func (c *Client) CallJSON(ctx context.Context, typeName string, data []byte, options ...SendOption) (reply []byte, err error) {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encodeJSON(o, typeName, data, options); err != nil {
		return nil, err
	}
	if o.typ.Reply == nil {
		return nil, fmt.Errorf("%s is no request, since its schema names no reply: use SendJSON", o.typ.Name)
	}
	_, typ, err := c.call(ctx, o)
	if err != nil {
		return nil, err
	}
	return typ.Body.ToJSON(nil, o.canonical), nil
}

// call leaves the reply, whose type it returns, in o.canonical.
func (c *Client) call(ctx context.Context, o *outgoing) (known *types, typ *registry.Type, err error) {
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	w := c.newWaiter()
	if err := c.post(ctx, o, w, nil); err != nil {
		return nil, nil, err
	}
	if err := c.wait(ctx, w, c.disconnected); errors.Is(err, ErrNodeLost) {
		return nil, nil, &RefusedError{Type: o.typ.Name, Reason: plugin.RefusalFailed, Text: err.Error()}
	} else if err != nil {
		return nil, nil, err
	}
	typ, o.canonical, err = w.types.validate(o.canonical[:0], w.frame.Type, w.frame.Body)
	if err != nil || typ.ID != (plugin.Refused{}).TypeInfo().ID {
		return w.types, typ, err
	}
	refused, err := load[plugin.Refused](w.types, typ, o)
	if err != nil {
		return nil, nil, err
	}
	refused.Type = o.typ.Name
	return nil, nil, (*RefusedError)(&refused)
}

func load[M any, P abi.Loader[M]](known *types, typ *registry.Type, o *outgoing) (m M, err error) {
	own, err := known.adapt(&o.value, P(&m).TypeInfo(), typ, o.canonical)
	if err == nil {
		P(&m).LoadMsgpack(own, &o.keeper)
	}
	return m, err
}

// Sync returns once the server has handled everything that was sent before it,
// and the handlers here have seen all that the server had sent by then, its
// objects and latest types included. Unreliable messages and actions do not count.
// Called from a handler, it returns once all that has arrived. In a cluster it may
// fail with ErrNodeLost.
func (c *Client) Sync(ctx context.Context) error {
	w := c.newWaiter()
	if err := c.fence(ctx, w); err != nil {
		return err
	}
	if w.inHandler {
		return c.wait(ctx, w, c.disconnected)
	}
	return c.wait(ctx, w, c.done)
}

func (c *Client) fence(ctx context.Context, w *waiter) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.types.Load() == nil {
		return errNotConnected
	}
	tag := c.enlist(w)
	c.fences++
	c.alarm.Wake()
	err := c.await(ctx, func() bool {
		if c.waiters[tag] == w && c.mustPark() {
			c.parked.push(parcel{frame: session.Frame{Kind: session.KindSync, Tag: tag}.Append(nil)})
			return true
		}
		return c.waiters[tag] != w || c.router.Fence(c.conn, tag, 0)
	})
	c.fences--
	if err != nil {
		delete(c.waiters, tag)
	}
	c.progress.Broadcast()
	c.alarm.Wake()
	return err
}
