package transport

import (
	"fmt"
	"slices"
)

// Delivery is the promise that a message travels under.
type Delivery uint8

const (
	// Ordered messages arrive once, in the order of sending within their lane.
	Ordered Delivery = iota
	// Unordered messages arrive once, each as soon as it can.
	Unordered
	// Latest messages replace older ones with the same key. The newest arrives,
	// and an older one never arrives after it.
	Latest
	// Unreliable messages are sent once and arrive at most once.
	Unreliable
)

// Message is a payload and how to deliver it. The zero options mean ordered, on lane 0.
type Message struct {
	// The payload is Header followed by Body. Both are copied before the send returns.
	Header, Body []byte
	// Prepared, if set, is the payload instead, and is not copied.
	Prepared *Prepared
	Delivery Delivery
	// Lane, below [Lanes], matters only to Ordered.
	Lane uint8
	// Key matters only to Latest. A connection has one set of keys, and small
	// ones take fewer bytes.
	Key uint64
}

// Prepared is a payload kept to be sent many times. Any goroutine may use it.
type Prepared struct{ payload buffer }

// Prepare copies header and body into a payload.
func Prepare(header, body []byte) *Prepared {
	return &Prepared{payload: buffer{data: slices.Concat(header, body)}}
}

func (m *Message) size() int {
	if m.Prepared != nil {
		return len(m.Prepared.payload.data)
	}
	return len(m.Header) + len(m.Body)
}

func (m *Message) check() error {
	switch {
	case m.size() > MaxPayload:
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, m.size(), MaxPayload)
	case m.Lane >= Lanes:
		return fmt.Errorf("there is no lane %d: use 0 to %d", m.Lane, Lanes-1)
	case m.Delivery > Unreliable:
		return fmt.Errorf("there is no delivery %d: use Ordered, Unordered, Latest or Unreliable", m.Delivery)
	}
	return nil
}

// shared returns the payload in a buffer that the caller releases, or nil if it fits inline.
func (m *Message) shared() *buffer {
	switch {
	case m.Prepared != nil:
		return &m.Prepared.payload
	case m.size() <= maxInline:
		return nil
	}
	return newBuffer(m.Header, m.Body)
}
