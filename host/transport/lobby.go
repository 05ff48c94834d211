package transport

import (
	"container/list"
	"encoding/binary"
	"io"

	"github.com/flynn/noise"
)

// hello is a client's first message, from an address that its cookie has proved.
type hello struct {
	from  Path
	noise [helloNoise]byte
}

func (h *hello) appendAnswer(p []byte, kind byte) []byte {
	return append(append(p, kind), h.noise[:echoSize]...)
}

func (h *hello) appendRefusal(p []byte) []byte {
	return append(h.appendAnswer(p, packetRefusal), Version)
}

// lobby has the connections that are not yet admitted. Only its hub's goroutine touches it.
type lobby struct {
	hub     *Hub
	key     noise.DHKey
	pending list.List // of *newcomer, oldest first
	byHello map[[helloNoise]byte]*Conn
}

type newcomer struct {
	conn       *Conn
	hello      [helloNoise]byte
	welcome    []byte
	welcomedAt Time // zero if sent more than once
}

func (l *lobby) handleHello(h *hello, now Time) {
	if c := l.byHello[h.noise]; c != nil {
		n := c.pending.Value.(*newcomer)
		n.welcomedAt = 0
		l.hub.writer.WritePacket(n.welcome, h.from)
		return
	}
	if err := l.welcome(h, now); err != nil {
		l.hub.endpoint.drop(DropForged)
		l.hub.writer.WritePacket(h.appendRefusal(nil), h.from)
		return
	}
	l.makeRoom(now)
}

const busyText = "too many clients are signing in: try again"

// makeRoom displaces the oldest if there is one too many.
func (l *lobby) makeRoom(now Time) {
	if l.pending.Len() > l.hub.endpoint.config.MaxPending {
		oldest := l.pending.Front().Value.(*newcomer).conn
		wasOpen := oldest.state >= open
		oldest.abort(CodeBusy, busyText)
		if wasOpen {
			oldest.sendReason(now)
		}
		oldest.finish(oldest.reason)
	}
}

func (l *lobby) welcome(h *hello, now Time) error {
	config := &l.hub.endpoint.config
	handshake, err := newHandshake(config.Random, noise.Config{StaticKeypair: l.key})
	if err != nil {
		return err
	}
	if _, _, _, err := handshake.ReadMessage(nil, h.noise[:]); err != nil {
		return err
	}
	var id [connIDSize]byte
	if _, err := io.ReadFull(config.Random, id[:]); err != nil {
		return err
	}
	c := newConn(l.hub, h.from, now)
	c.state, c.admitBy, c.in.window = halfOpen, now.Add(config.AdmitTimeout), MaxBeforeAdmit
	c.in.advertised, c.askedAt = c.in.taken(), now
	l.hub.server.register(c, binary.BigEndian.Uint32(id[:]))
	payload := terms{id: c.id, clock: now, timeout: c.timeout, grace: c.grace, resetToken: c.resetToken}
	welcome, receiving, sending, err := handshake.WriteMessage(h.appendAnswer(nil, packetWelcome), payload.append(nil))
	if err != nil {
		c.finish(Reason{})
		return err
	}
	c.setKeys(handshake, sending, receiving)
	c.pending = l.pending.PushBack(&newcomer{conn: c, hello: h.noise, welcome: welcome, welcomedAt: now})
	l.byHello[h.noise] = c
	l.hub.writer.WritePacket(welcome, h.from)
	return nil
}

// opened follows the client's first sealed packet, which shows that its hello was no replay.
func (l *lobby) opened(c *Conn, at Time) {
	if n := c.pending.Value.(*newcomer); n.welcomedAt != 0 {
		c.rtt.observe(at.Sub(n.welcomedAt))
	}
	c.state = open
	l.pending.MoveToBack(c.pending)
	l.hub.emit(Opened, c)
}

// release may be called by any hub for a connection that has been admitted.
func (l *lobby) release(c *Conn) {
	if c.pending != nil {
		delete(l.byHello, l.pending.Remove(c.pending).(*newcomer).hello)
		c.pending, c.admitBy = nil, Never
	}
}

// Admit lifts the limits on a connection that has signed in: [MaxBeforeAdmit],
// and the AdmitTimeout and MaxPending of [Config]. [Conn.Move] does so too.
func (c *Conn) Admit() {
	if c.pending == nil {
		return
	}
	c.hub.server.lobby.release(c)
	c.in.window = receiveWindow
	c.hub.everyone.add(c)
	c.hub.touch(c)
}
