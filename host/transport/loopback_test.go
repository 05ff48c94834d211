package transport

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"
)

// loopback joins a server and its clients with no delay and no allocation.
type loopback struct {
	t      testing.TB
	now    Time
	server *Server
	key    PrivateKey
	// clients is indexed by port.
	clients []*Client
	batch   [1]Packet
	// tap, if set, sees each packet and tells whether it passes.
	tap func(packet []byte) bool
}

// wire is the Writer of the client with that port, or of the server.
type wire struct {
	*loopback
	port int
}

const serverPort = -1

func (wire) Flush() {}

func (w wire) WritePacket(packet []byte, to Path) {
	switch {
	case w.tap != nil && !w.tap(packet):
	case w.port != serverPort:
		w.batch[0] = Packet{Data: packet, From: Path{Remote: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(w.port))}}
		w.server.Deliver(w.batch[:], w.now, w.server.Lobby().writer)
	case int(to.Remote.Port()) < len(w.clients):
		w.clients[to.Remote.Port()].Deliver(packet, w.now)
	}
}

func newLoopback(t testing.TB) *loopback {
	l := &loopback{t: t, now: Time(1893456000 * time.Second), key: PrivateKey(bytes.Repeat([]byte{0x11}, keySize))}
	var err error
	config := Config{Random: rand.NewChaCha8([32]byte{1})}
	if l.server, err = NewServer(l.key, config, wire{l, serverPort}, func() {}); err != nil {
		t.Fatal(err)
	}
	return l
}

// connect returns both ends of an admitted connection. The server's stays in the lobby's hub.
func (l *loopback) connect(config Config) (client, server *Conn) {
	c, err := NewClient(netip.AddrPort{}, l.key.Public(), config, wire{l, len(l.clients)}, func() {})
	if err != nil {
		l.t.Fatal(err)
	}
	l.clients = append(l.clients, c)
	for range 4 {
		l.now = l.now.Add(time.Millisecond)
		l.pass(c.Hub)
		l.pass(l.server.Lobby())
	}
	server = l.server.conns.Get(uint64(c.Conn.id))
	server.Admit()
	l.pass(l.server.Lobby())
	l.pass(c.Hub)
	return c.Conn, server
}

// pass reads and discards every message.
func (l *loopback) pass(hub *Hub) {
	hub.Poll(l.now)
	for event := range hub.Events() {
		for _, ok := event.Conn.Receive(); ok; _, ok = event.Conn.Receive() {
		}
	}
	hub.Flush(l.now)
}

func (l *loopback) tick(d time.Duration) {
	l.now = l.now.Add(d)
	l.pass(l.server.Lobby())
	for _, c := range l.clients {
		l.pass(c.Hub)
	}
}
