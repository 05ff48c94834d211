package transport

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net/netip"
	"time"
)

const (
	// MaxPacket is the size of the largest packet. Every IPv6 path carries it whole.
	MaxPacket = 1200
	// MaxPayload is the size of the largest message: 1 MiB and a header for the layer above.
	MaxPayload = 1<<20 + 256
	// MaxUnfragmented is the size of the largest message that travels in one packet.
	MaxUnfragmented = 1136
	// Lanes is the number of independent orders on a connection.
	Lanes = 16
	// MaxBeforeAdmit is how many unread bytes a client may have at the server
	// before [Conn.Admit]. A sign-in message of up to 12 KiB fits.
	MaxBeforeAdmit = 16 << 10
	// MessageOverhead is what a message counts for in a queue, beyond its
	// payload. It keeps the number of tiny messages bounded too.
	MessageOverhead = 64
)

// Config holds the settings of a server or a client. A zero field means its default.
type Config struct {
	// Timeout is the silence after which the link counts as lost, and the time
	// that a client allows its handshake. Default 5 s, and at least 2 s, as
	// an idle peer speaks once a second. A connected client uses the server's value.
	Timeout time.Duration
	// Grace is how long a connection whose link is lost waits for it to return.
	// Default 30 s. A connected client uses the server's value.
	Grace time.Duration
	// MaxQueue bounds [Conn.Queued]. A connection that would pass it is closed
	// with [CodeOverflow]. Default 4 MiB.
	MaxQueue int
	// MaxPending bounds the connections that a server has not yet admitted. A
	// newcomer beyond it displaces the oldest. Default 4096.
	MaxPending int
	// AdmitTimeout is how long a connection may wait for [Conn.Admit]. Default 10 s.
	AdmitTimeout time.Duration
	// Random is the source of keys and connection IDs. Default crypto/rand.
	// Anything else is only for simulations.
	Random io.Reader

	// firstNumber is where packet numbers and message IDs start. Tests put it near a wrap.
	firstNumber int64
}

// The range of the durations in a Config.
const (
	minTimeout = 2 * keepAlive
	maxSetting = 24 * time.Hour
)

// resolve fills in the defaults and checks the result.
func (c Config) resolve() (Config, error) {
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.Grace = cmp.Or(c.Grace, 30*time.Second)
	c.MaxQueue = cmp.Or(c.MaxQueue, 4<<20)
	c.MaxPending = cmp.Or(c.MaxPending, 4096)
	c.AdmitTimeout = cmp.Or(c.AdmitTimeout, 10*time.Second)
	if c.Random == nil {
		c.Random = rand.Reader
	}
	switch {
	case c.Timeout < minTimeout || c.Timeout > maxSetting:
		return c, fmt.Errorf("the time-out is %v: set it between %v and %v", c.Timeout, minTimeout, maxSetting)
	case min(c.Grace, c.AdmitTimeout) < 0 || max(c.Grace, c.AdmitTimeout) > maxSetting:
		return c, fmt.Errorf("the grace period is %v and the time to sign in %v: set each between 0 and %v",
			c.Grace, c.AdmitTimeout, maxSetting)
	case c.MaxQueue < 0 || c.MaxPending < 0:
		return c, fmt.Errorf("the queue limit is %d and the lobby's %d: neither may be negative", c.MaxQueue, c.MaxPending)
	}
	return c, nil
}

// Time is an instant on a clock that never steps back, in nanoseconds since 1970.
type Time int64

// Never is the deadline of a hub that has nothing to wait for.
const Never Time = math.MaxInt64

// Add returns the instant d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Path is the pair of addresses that a packet travels between.
type Path struct {
	Remote netip.AddrPort
	// Local is the address that the peer dialled, where the carrier knows it.
	Local netip.Addr
}

// Packet is a datagram that a carrier received.
type Packet struct {
	Data []byte
	From Path
}

// Writer is a carrier's sending half. Each hub has its own, so it needs no lock.
type Writer interface {
	// WritePacket sends or buffers a packet, and must not keep the slice.
	// A packet that cannot be sent is simply lost.
	WritePacket(packet []byte, to Path)
	// Flush sends what is buffered.
	Flush()
}
