package transport

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync/atomic"
)

const overText = "the server has restarted or dropped this connection: connect again"

// webLink is what a connection over a WebSocket has in place of keys and packets.
type webLink struct {
	// offered is a socket that asks to resume. Any goroutine may set it, under the server's lock.
	offered atomic.Pointer[Socket]
	socket  *Socket // nil while the link is cut
	secret  [secretSize]byte
	spare   []byte

	received uint64 // frames from the client
	reported uint64 // how many of them the last ack said were read
	acked    uint64 // frames that the client has acknowledged
	unacked  ring[sentFrame]
	flying   int // their cost
	ackedAt  Time

	pong     uint64
	owesPong bool
}

// sentFrame has no message if that was untracked.
type sentFrame struct {
	message *outgoing
	sentAt  Time
	cost    int32
	list    uint8 // where the message waited
}

// Attach takes the first message of a WebSocket, which opens a connection or
// resumes one. If it can do neither, the socket has only its refusal to write.
// onEnd is called once, from any goroutine, when the socket has been given its
// last message; it must not block.
func (s *Server) Attach(first []byte, remote netip.AddrPort, now Time, onEnd func()) *Socket {
	socket := newSocket(remote, onEnd)
	var opening record
	if checkRecords(first) == nil {
		first, _ = opening.parse(first)
	}
	switch {
	case opening.kind != recordOpen || len(first) > 0:
		s.drop(DropMalformed)
		socket.refuse(CodeProtocol, "the first message must be binary, and hold one open record")
	case opening.extra != socketVersion:
		socket.refuse(CodeRefused, fmt.Sprintf("the server speaks version %d of the WebSocket carrier, not %d", socketVersion, opening.extra))
	case opening.data != nil:
		socket.resumed = opening.number
		s.offer(socket, opening.data, now)
	default:
		s.toLobby(socket, now)
	}
	return socket
}

func (s *Server) toLobby(socket *Socket, now Time) {
	s.mu.Lock()
	allowed := s.allowHandshake(socket.remote.Addr(), now)
	s.mu.Unlock()
	hub := s.lobby.hub
	wake := hub.mailbox.post(func(m *mail) {
		if allowed = allowed && len(m.sockets) < s.config.MaxPending; allowed {
			m.sockets = append(m.sockets, socket)
		}
	})
	if wake {
		hub.wake()
	}
	if !allowed {
		s.drop(DropHandshakes)
		socket.refuse(CodeBusy, busyText)
	}
}

func (s *Server) offer(socket *Socket, secret []byte, now Time) {
	key := sha256.Sum256(secret)
	s.mu.Lock()
	c, allowed := s.bySecret[key], s.allowHandshake(socket.remote.Addr(), now)
	over := s.farewells.answer(key)
	var displaced *Socket
	if c != nil && allowed {
		displaced = c.web.offered.Swap(socket)
	}
	s.mu.Unlock()
	switch {
	case !allowed: // with no close record, the client tries again
		s.drop(DropHandshakes)
		socket.End()
	case c == nil:
		s.drop(DropUnknown)
		socket.refuse(over.Code, over.Text)
	default:
		wakeNow(c.nudge())
	}
	if displaced != nil {
		displaced.End()
	}
}

func (l *lobby) handleSocket(socket *Socket, now Time) {
	server := l.hub.server
	var drawn [2 * secretSize]byte
	if _, err := io.ReadFull(server.config.Random, drawn[:]); err != nil {
		socket.refuse(CodeBusy, busyText)
		return
	}
	c := newConn(l.hub, Path{}, now)
	c.binding, c.web = [32]byte(drawn[:]), &webLink{secret: [secretSize]byte(drawn[secretSize:])}
	c.state, c.admitBy, c.in.window = open, now.Add(server.config.AdmitTimeout), MaxBeforeAdmit
	c.pending = l.pending.PushBack(&newcomer{conn: c})
	server.mu.Lock()
	server.bySecret[sha256.Sum256(c.web.secret[:])] = c
	server.mu.Unlock()
	l.hub.emit(Opened, c)
	c.plug(socket, now)
	c.readSocket(now)
	l.makeRoom(now)
}

// plug makes socket the connection's, and greets the client on it.
func (c *Conn) plug(socket *Socket, now Time) {
	w := c.web
	w.socket, c.path.Remote = socket, socket.remote
	socket.admitted.Store(c.pending == nil)
	c.rtt, c.congestion = newRoundTrip(), congestion{window: firstSocketWindow}
	c.askedAt, w.reported, w.owesPong = 0, 0, false // so a ping and an ack follow
	c.countReceived(1, 0)
	c.heard(now)
	c.writeSocket(appendHelloRecord(nil, c.binding, w.secret, w.received, c.timeout, c.grace))
}

// resume goes on from the last frame that the client has. Those after it get
// new numbers, so what has lost its point meanwhile can be left out.
func (c *Conn) resume(socket *Socket, now Time) {
	w := c.web
	if w.socket != nil {
		w.socket.End()
	}
	w.socket = socket
	if _, err := c.settleFrames(socket.resumed); err != nil {
		c.violated(err)
		return
	}
	frames := make([]sentFrame, 0, w.unacked.size)
	for w.unacked.size > 0 {
		frames = append(frames, w.unacked.pop())
	}
	for _, f := range slices.Backward(frames) {
		switch m, o := f.message, &c.out; {
		case m == nil:
		case m.state == withdrawn:
			c.settle(m, ErrReplaced) // any other cause has been reported
		case m.once:
			c.settle(m, ErrUnconfirmed)
		default:
			m.state, o.started = waiting, o.started-int(m.cost)
			o.unlink(m)
			o.link(m, f.list, nil)
		}
	}
	w.flying = 0
	c.dropStale()
	c.plug(socket, now)
}

// cut begins the grace period without waiting for the time-out.
func (c *Conn) cut() {
	c.web.socket.End()
	c.web.socket = nil
	if !c.linkLost {
		c.linkLost = true
		c.hub.emit(LinkLost, c)
	}
}

// unplug follows the server's forgetting of the connection, after which no socket is offered.
func (w *webLink) unplug(why Reason) {
	if w.socket != nil {
		w.socket.End()
		w.socket = nil
	}
	if offered := w.offered.Swap(nil); offered != nil {
		offered.refuse(why.Code, why.Text)
	}
}
