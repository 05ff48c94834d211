package client

import (
	"context"
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/transport"
)

// Besides these, a tracked send can end with a *ClosedError.
var (
	ErrUnconfirmed = transport.ErrUnconfirmed
	ErrSuperseded  = transport.ErrReplaced
	ErrCancelled   = errors.New("the send was cancelled")
)

// Tracking is how a send is tried. Every field is optional.
type Tracking struct {
	// Tries is the most transmissions. Zero means until the connection ends, and
	// 1 means no resend.
	Tries int
	// Interval is the wait after the first try. It doubles up to MaxInterval.
	// By default it follows the round trip.
	Interval, MaxInterval time.Duration
}

// Receipt is the fate of a tracked send.
type Receipt struct {
	client   *Client
	tracking Tracking
	ticket   transport.Ticket
	done     chan struct{}
	err      error
}

// Track is Send with a resend policy and a receipt.
func (c *Client) Track(m abi.Message, tracking Tracking) (*Receipt, error) {
	o := outgoings.Get().(*outgoing)
	defer outgoings.Put(o)
	if err := c.encode(o, m, nil); err != nil {
		return nil, err
	}
	r := &Receipt{client: c, tracking: tracking, done: make(chan struct{}), err: ErrCancelled}
	if err := c.post(context.Background(), o, nil, r); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Receipt) track(m transport.Message) (err error) {
	c, conn := r.client, r.client.conn
	r.ticket, err = c.link.Hub.Track(transport.To(conn), m, transport.Tracking{
		Tries: r.tracking.Tries, Interval: r.tracking.Interval, MaxInterval: r.tracking.MaxInterval,
		Ack: func(any, *transport.Conn) { r.err = nil },
		Fail: func(_ any, _ *transport.Conn, why error) {
			if r.err = why; errors.Is(why, ErrClosed) {
				r.err = closedError(conn.Reason())
			}
		},
		Done: func(any) { close(r.done) },
	})
	return err
}

// Done is closed once the send has ended, however it did.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait returns nil once the server has received the message, which it may not yet
// have handled. After any error the message may have arrived all the same.
func (r *Receipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Cancel stops any further try. Messages behind it in its lane are not held up.
func (r *Receipt) Cancel() {
	c := r.client
	c.mu.Lock()
	r.ticket.Cancel()
	c.parked.cancel(r)
	c.mu.Unlock()
	c.alarm.Wake()
}
