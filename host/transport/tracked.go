package transport

import (
	"errors"
	"iter"
	"time"
)

const (
	// maxIdleSends and maxIdleRecipients bound the finished sends that a hub keeps for reuse.
	maxIdleSends      = 16 << 10
	maxIdleRecipients = 1024
	// longestInterval keeps sums of intervals from overflowing.
	longestInterval = 24 * time.Hour
)

// Tracking is the fate of a tracked send. Every field is optional.
//
// The callbacks get Data first. They run on the hub's goroutine, inside Poll or
// Flush and never inside Track or Cancel, and may call anything but Poll and Flush.
type Tracking struct {
	Data any

	// Approve is asked before each transmission to each recipient. False cancels that recipient.
	Approve func(data any, to *Conn) bool
	// Build, in place of the message's payload, appends one to space for each
	// transmission. A first result above [MaxUnfragmented] is fragmented and
	// never built again; a later one above it fails with [ErrTooLarge].
	Build func(data any, to *Conn, space []byte) []byte

	// Exactly one of Ack and Fail is called for each recipient that is not
	// cancelled. Ack means received, not read. Fail means not confirmed: the
	// message may have arrived all the same.
	Ack  func(data any, to *Conn)
	Fail func(data any, to *Conn, why error)
	// Done is called exactly once, last, however the send ends.
	Done func(data any)

	// Interval is the wait after the first try. It doubles after each, up to
	// MaxInterval (default 2 s, or Interval if that is more). If both are zero
	// the wait follows the round trip, and all but the last ends early on a loss.
	Interval, MaxInterval time.Duration
	// Tries is the most transmissions, after which one more interval passes
	// before Fail. Zero means until the connection closes; 1 means no resend,
	// as does Unreliable delivery.
	Tries int
	// CloseOnFail closes a connection with [CodeUndelivered] when its tries run out.
	CloseOnFail bool
}

// send is a tracked send. Only its hub's goroutine may touch any field but hub.
type send struct {
	Tracking
	hub        *Hub
	id         uint64 // zero while idle
	recipients []recipient
	unsettled  int
}

type recipient struct {
	conn      *Conn
	message   *outgoing // nil once reported, or gone to another hub
	cancelled bool
	settled   bool
}

// outcome is the end of one recipient's part in a send. With no recipients, index is -1.
type outcome struct {
	send  *send
	id    uint64
	index int
	err   error
}

// Ticket names a tracked send. It is harmless to use after Done, as is the zero Ticket.
type Ticket struct {
	send *send
	id   uint64
}

// Track is [Hub.Send] with callbacks and a resend policy. If it returns an
// error, nothing was sent and no callback will run. A recipient that has
// already closed or moved fails.
func (h *Hub) Track(to Recipients, message Message, tracking Tracking) (Ticket, error) {
	if err := message.check(); err != nil {
		return Ticket{}, err
	}
	switch {
	case tracking.Interval < 0 || tracking.MaxInterval < 0 || tracking.Tries < 0:
		return Ticket{}, errors.New("a tracked send's intervals and tries must not be negative")
	case tracking.Build != nil && message.size() > 0:
		return Ticket{}, errors.New("a tracked send has both a payload and Build: let Build write the header too")
	}
	s, shared := h.newSend(), message.shared()
	s.Tracking = tracking
	var single [1]*Conn
	for index, c := range h.resolve(&to, &single) {
		s.recipients = append(s.recipients, recipient{conn: c})
		err := ErrMoved
		if h.Owns(c) {
			err = c.enqueue(&message, shared, s.newTracker(index), nil)
		}
		if err != nil {
			h.outcomes.push(outcome{send: s, id: s.id, index: index, err: err})
		}
	}
	shared.release()
	if s.unsettled = len(s.recipients); s.unsettled == 0 {
		h.outcomes.push(outcome{send: s, id: s.id, index: -1})
	}
	return Ticket{send: s, id: s.id}, nil
}

func (h *Hub) newSend() (s *send) {
	if last := len(h.idleSends) - 1; last >= 0 {
		s, h.idleSends = h.idleSends[last], h.idleSends[:last]
	} else {
		s = &send{hub: h}
	}
	h.lastSend++
	s.id = h.lastSend
	return s
}

func (s *send) newTracker(index int) *tracker {
	t := trackerPool.Get().(*tracker)
	t.report = outcome{send: s, id: s.id, index: index}
	t.consults = s.Approve != nil || s.Build != nil
	t.closeOnFail, t.maxTries = s.CloseOnFail, s.Tries
	t.timed = s.Interval > 0 || s.MaxInterval > 0
	t.interval, t.maxInterval = min(s.Interval, longestInterval), min(s.MaxInterval, longestInterval)
	return t
}

// report passes on what became of a message, once.
func (c *Conn) report(m *outgoing, err error) {
	c.tellFate(m, err == nil)
	t := m.tracker
	if t == nil || t.report.send == nil {
		return
	}
	o := t.report
	o.err, t.report.send = err, nil
	if t.closeOnFail && errors.Is(err, ErrUnconfirmed) {
		c.abort(CodeUndelivered, "a message that had to arrive was not acknowledged")
	}
	home := o.send.hub
	if !t.away {
		o.send.recipients[o.index].message = nil
		home.outcomes.push(o)
	} else if home.mailbox.post(func(m *mail) { m.outcomes = append(m.outcomes, o) }) {
		home.wake()
	}
}

// runCallbacks leaves the outcomes that callbacks cause for the next call, so that a pass always ends.
func (h *Hub) runCallbacks() {
	for range h.verdicts.size {
		v := h.verdicts.pop()
		v.fate.Settle(v.conn, v.acked)
	}
	for range h.outcomes.size {
		o := h.outcomes.pop()
		s := o.send
		if s.id != o.id {
			continue
		}
		if o.index >= 0 {
			s.settle(&s.recipients[o.index], o.err)
		}
		if s.unsettled == 0 {
			s.finish()
		}
	}
}

func (s *send) settle(r *recipient, err error) {
	if r.settled {
		return
	}
	r.settled = true
	s.unsettled--
	switch {
	case r.cancelled || errors.Is(err, errCancelled):
	case err == nil && s.Ack != nil:
		s.Ack(s.Data, r.conn)
	case err != nil && s.Fail != nil:
		s.Fail(s.Data, r.conn, err)
	}
}

func (s *send) finish() {
	done, data := s.Done, s.Data
	clear(s.recipients)
	s.Tracking, s.id, s.recipients = Tracking{}, 0, s.recipients[:0]
	if h := s.hub; len(h.idleSends) < maxIdleSends && cap(s.recipients) <= maxIdleRecipients {
		h.idleSends = append(h.idleSends, s)
	}
	if done != nil {
		done(data)
	}
}

// ID returns a number that no other send of the hub has.
func (t Ticket) ID() uint64 { return t.id }

// Waiting yields the recipients that have not yet acknowledged, failed or been cancelled.
func (t Ticket) Waiting() iter.Seq[*Conn] {
	return func(yield func(*Conn) bool) {
		for _, r := range t.recipients() {
			if !r.settled && !r.cancelled && !yield(r.conn) {
				return
			}
		}
	}
}

// Cancel stops the send. No Ack or Fail follows, only Done. What has already
// left may still arrive.
func (t Ticket) Cancel() {
	for index := range t.recipients() {
		t.send.cancel(index)
	}
}

// CancelFor stops the send for one recipient.
func (t Ticket) CancelFor(c *Conn) {
	for index, r := range t.recipients() {
		if r.conn == c {
			t.send.cancel(index)
		}
	}
}

func (t Ticket) recipients() []recipient {
	if t.send == nil || t.send.id != t.id {
		return nil
	}
	return t.send.recipients
}

func (s *send) cancel(index int) {
	r := &s.recipients[index]
	if r.settled || r.cancelled {
		return
	}
	r.cancelled = true
	if r.message != nil {
		r.conn.withdraw(r.message, errCancelled)
	} else {
		s.hub.outcomes.push(outcome{send: s, id: s.id, index: index})
	}
}
