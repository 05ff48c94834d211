package client

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

const (
	// maxQueued is how much may be unacknowledged before senders wait.
	maxQueued = 1 << 20
	// maxKeyBytes is the longest idempotency key that a server takes.
	maxKeyBytes = 128
)

// outgoing is a message that the server's type has passed.
type outgoing struct {
	typ                      *registry.Type
	header, canonical, value []byte
	// keeper holds the strings of replies.
	keeper abi.Keeper
	key    string
	// numbered asks for the number that post leaves in input.
	numbered bool
	input    uint64
}

// SendOption changes how one message is sent.
type SendOption struct{ key string }

// Once gives a message an idempotency key, of 1 to 128 bytes with no control
// characters. If the account has used the key already, on any connection, the
// message does not run again and a request gets its first answer.
func Once(key string) SendOption { return SendOption{key} }

func (o *outgoing) reset(options []SendOption) error {
	o.key, o.numbered, o.input = "", false, 0
	for _, option := range options {
		if o.key = option.key; o.key == "" || len(o.key) > maxKeyBytes {
			return fmt.Errorf("the idempotency key has %d bytes; it needs 1 to %d", len(o.key), maxKeyBytes)
		}
	}
	return nil
}

var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

func (c *Client) encode(o *outgoing, m abi.Message, options []SendOption) error {
	if err := o.reset(options); err != nil {
		return err
	}
	known, info := c.types.Load(), m.TypeInfo()
	if known == nil {
		return errNotConnected
	}
	o.typ = known.live.ByID(info.ID)
	if err := known.sendable(o.typ, info.Name); err != nil {
		return err
	}
	_, err := known.view(info, o.typ)
	if err != nil {
		c.abandon(err)
		return err
	}
	o.value = m.AppendMsgpack(o.value[:0])
	o.canonical, err = o.typ.Body.Validate(o.canonical[:0], o.value)
	return o.compact(err)
}

func (c *Client) encodeJSON(o *outgoing, typeName string, data []byte, options []SendOption) (err error) {
	if err := o.reset(options); err != nil {
		return err
	}
	known := c.types.Load()
	if known == nil {
		return errNotConnected
	}
	o.typ = known.live.ByName(typeName)
	if err := known.sendable(o.typ, typeName); err != nil {
		return err
	}
	o.canonical, err = o.typ.Body.FromJSON(o.canonical[:0], data)
	return o.compact(err)
}

func (o *outgoing) compact(invalid error) error {
	if invalid != nil {
		return fmt.Errorf("%s: %w", o.typ.Name, invalid)
	}
	if o.value = registry.Compact(o.value[:0], o.canonical); len(o.value) > registry.MaxMessageBytes {
		return fmt.Errorf("%s is %d bytes; the limit is %d", o.typ.Name, len(o.value), registry.MaxMessageBytes)
	}
	return nil
}

// Send checks a message against the server's schema and queues it, first waiting
// if the server is behind. The answer to a request goes to the handlers.
func (c *Client) Send(m abi.Message, options ...SendOption) error {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encode(o, m, options); err != nil {
		return err
	}
	return c.post(context.Background(), o, nil, nil)
}

// SendInput is Send for a message whose effect the game predicts. It returns the
// message's number, counting from 1, which [Object.Input] and [Mirror.Input] reach
// once the server has handled it or a later one.
func (c *Client) SendInput(m abi.Message) (number uint64, err error) {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encode(o, m, nil); err != nil {
		return 0, err
	}
	o.numbered = true
	err = c.post(context.Background(), o, nil, nil)
	return o.input, err
}

// SendJSON is Send for a type that is known by its qualified name. Fields that
// data leaves out take their defaults, and it may be empty.
func (c *Client) SendJSON(typeName string, data []byte, options ...SendOption) error {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encodeJSON(o, typeName, data, options); err != nil {
		return err
	}
	return c.post(context.Background(), o, nil, nil)
}

// post queues a message. With a waiter it is a call, and with a receipt it is tracked.
func (c *Client) post(ctx context.Context, o *outgoing, w *waiter, receipt *Receipt) error {
	c.mu.Lock()
	defer c.alarm.Wake()
	defer c.mu.Unlock()
	if err := c.awaitRoom(ctx, len(o.value)); err != nil {
		return err
	}
	frame := session.Frame{Kind: session.KindMessage, Type: o.typ.ID, Key: o.key}
	if o.numbered {
		c.lastInput++
		o.input, frame.Input = c.lastInput, c.lastInput
	}
	if w != nil {
		frame.Kind, frame.Tag = session.KindCall, c.enlist(w)
	}
	o.header = frame.Append(o.header[:0])
	if w != nil && o.key != "" && c.welcome.Stay != "" {
		w.again = slices.Concat(o.header, o.value)
	}
	if c.mustPark() {
		c.park(o, receipt)
		return nil
	}
	m := c.router.Route(o.typ, o.canonical, c.conn.Queued() == 0)
	m.Header, m.Body = o.header, o.value
	return c.transmit(m, receipt)
}

func (c *Client) transmit(m transport.Message, receipt *Receipt) error {
	c.router.Sent(&m)
	if receipt != nil {
		return receipt.track(m)
	}
	return c.conn.Send(m)
}

func (c *Client) awaitRoom(ctx context.Context, size int) error {
	in := &c.inbox
	if c.err != nil || c.queued() < maxQueued && c.fences == 0 && !in.strained {
		return c.err
	}
	if !in.inHandler() {
		return c.await(ctx, func() bool { return c.queued() < maxQueued && c.fences == 0 && !in.strained })
	}
	// The server may be waiting for this client to read, so reading must go on.
	in.handlerSending = true
	c.alarm.Wake()
	err := c.await(ctx, func() bool {
		in.strained = in.strained || in.full()
		return c.queued() < maxQueued || in.overflowing()
	})
	if in.handlerSending = false; err == nil && !c.conn.HasRoom(c.parked.cost+size+transport.MessageOverhead) {
		return ErrBacklog
	}
	return err
}

// await holds mu, and lets go of it until ready returns true or ctx or the connection ends.
func (c *Client) await(ctx context.Context, ready func() bool) error {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.progress.Broadcast()
		})()
	}
	for c.err == nil && !ready() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.progress.Wait()
	}
	return c.err
}
