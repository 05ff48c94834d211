package transport

import (
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	// maxSocketMessage fits a full window of frames with their records, and
	// maxEarlyMessage the window of a connection that is not yet admitted.
	maxSocketMessage = 1_500_000
	maxEarlyMessage  = MaxBeforeAdmit + 1<<10
	// MaxOpen is the size of the largest first message of a WebSocket.
	MaxOpen = 1 << 10
	// maxUnwritten is more than the window ever lets wait for the carrier. Only a
	// client that acknowledges or pings without reading gets there.
	maxUnwritten = maxWindow + 2*MaxPayload
	// idleSocketSpace is the most that a socket's buffer keeps after a burst.
	idleSocketSpace = 32 << 10
)

// Socket is one WebSocket, as the buffers between its carrier's two goroutines and
// the hub, which never waits for either. A connection has a new one each time it resumes.
type Socket struct {
	remote  netip.AddrPort
	onEnd   func()
	resumed uint64 // the count of frames that its open gave
	// admitted lifts the limit on the size of a message.
	admitted atomic.Bool

	mu       sync.Mutex
	readable sync.Cond // for the writing goroutine
	writable sync.Cond // for the reading goroutine
	conn     *Conn     // nil until a hub has taken the socket up
	input    socketInput
	nudged   bool // the hub has been told of input
	output   []byte
	ended    bool // it takes no more of either
}

// socketInput is what has come since the hub last looked.
type socketInput struct {
	records  []byte
	messages int
	at       Time  // of the last
	fault    error // follows the records, as does cut
	cut      bool
}

func newSocket(remote netip.AddrPort, onEnd func()) *Socket {
	s := &Socket{remote: remote, onEnd: onEnd}
	s.readable.L, s.writable.L = &s.mu, &s.mu
	return s
}

// MaxMessage returns the size of the largest message that the client may send now.
func (s *Socket) MaxMessage() int {
	if s.admitted.Load() {
		return maxSocketMessage
	}
	return maxEarlyMessage
}

// Deliver copies a message for the hub. It waits while that has more than
// [Socket.MaxMessage] to look at. If the hub needs waking, it returns the function
// for that, which the carrier must call, and may put off to gather more messages.
func (s *Socket) Deliver(message []byte, now Time) (wake func()) {
	if err := checkRecords(message); err != nil {
		s.Fault(err)
		return nil
	}
	return s.post(func(in *socketInput) {
		in.records, in.messages, in.at = append(in.records, message...), in.messages+1, now
	})
}

// Fault closes the connection for a breach of the protocol.
func (s *Socket) Fault(err error) { wakeNow(s.post(func(in *socketInput) { in.fault = err })) }

// Leave closes the connection as if the client had sent a close with [CodeNormal].
func (s *Socket) Leave(now Time) { wakeNow(s.Deliver(appendCloseRecord(nil, Reason{}), now)) }

// Cut reports that the WebSocket has ended. The connection waits to be resumed.
func (s *Socket) Cut() { wakeNow(s.post(func(in *socketInput) { in.cut = true })) }

func (s *Socket) post(change func(*socketInput)) (wake func()) {
	s.mu.Lock()
	for len(s.input.records) > s.MaxMessage() && !s.ended {
		s.writable.Wait()
	}
	var c *Conn
	if !s.ended && s.input.fault == nil {
		change(&s.input)
		if !s.nudged {
			c, s.nudged = s.conn, true
		}
	}
	s.mu.Unlock()
	if c == nil {
		return nil
	}
	return c.nudge()
}

// Next waits for a message to write. It takes back the one before, for its space.
// It returns nil after the last, and the carrier then closes the WebSocket.
func (s *Socket) Next(written []byte) (message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.output) == 0 {
		if s.ended {
			return nil
		}
		s.readable.Wait()
	}
	message, s.output = s.output, reuse(written)
	return message
}

// End makes [Socket.Deliver] and [Socket.Next] wait no more.
func (s *Socket) End() {
	s.mu.Lock()
	first := !s.ended
	s.ended = true
	s.mu.Unlock()
	s.readable.Signal()
	s.writable.Broadcast()
	if first {
		s.onEnd()
	}
}

// take gives the hub the input in return for spare space.
func (s *Socket) take(c *Conn, spare []byte) (in socketInput) {
	s.mu.Lock()
	in, s.input = s.input, socketInput{records: reuse(spare)}
	s.conn, s.nudged = c, false
	s.mu.Unlock()
	s.writable.Broadcast()
	return in
}

// write copies records for the carrier, and tells whether that is keeping up.
func (s *Socket) write(records []byte) bool {
	s.mu.Lock()
	keepingUp := len(s.output) <= maxUnwritten
	if !s.ended {
		s.output = append(s.output, records...)
	}
	s.mu.Unlock()
	s.readable.Signal()
	return keepingUp
}

func (s *Socket) refuse(code Code, text string) {
	s.write(appendCloseRecord(nil, newReason(code, text)))
	s.End()
}

func reuse(space []byte) []byte {
	if cap(space) > idleSocketSpace {
		return nil
	}
	return space[:0]
}

// nudge has the connection's hub look at its sockets. Their input stays with
// them, so it keeps its order while the connection moves.
func (c *Conn) nudge() (wake func()) {
	if h := c.owner.Load(); h.mailbox.post(func(m *mail) { m.nudged = append(m.nudged, c) }) {
		return h.wake
	}
	return nil
}

func wakeNow(wake func()) {
	if wake != nil {
		wake()
	}
}
