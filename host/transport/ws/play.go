package ws

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// lastWordsWait is how long a WebSocket may take over its last messages.
	lastWordsWait = 5 * time.Second
	// idleReadSpace is the most that a reader keeps after a large message.
	idleReadSpace = 32 << 10
)

var (
	errText     = errors.New("a text message, where all must be binary")
	errTooLarge = errors.New("a message is too large")
)

// play runs a WebSocket. The request's goroutine hands it on and returns, to free what HTTP holds.
func (s *Server) play(w http.ResponseWriter, r *http.Request) {
	if !s.admitsPage(r) {
		s.config.Log.Debug("a WebSocket was refused for its page's origin", "address", r.RemoteAddr, "origin", r.Header.Get("Origin"))
		http.Error(w, "a page of this origin may not connect: load it from this server by https, or list it in web.origins", http.StatusForbidden)
		return
	}
	conn := r.Context().Value(connKey{}).(net.Conn)
	if !s.conns.enter(conn) {
		http.Error(w, "the server is stopping", http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(cutAware{w}, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the origin is checked above
	if err != nil {
		s.config.Log.Debug("a WebSocket was refused", "address", r.RemoteAddr, "cause", err)
		s.conns.leave(conn)
		return
	}
	socket.SetReadLimit(-1) // the reader has its own, which lets it tell the client why
	go s.carry(&reader{socket: socket}, conn, s.clientAddress(r))
}

func (s *Server) carry(in *reader, conn net.Conn, from netip.AddrPort) {
	defer s.conns.leave(conn)
	defer conn.Close()
	defer func() { _ = in.socket.CloseNow() }()
	_ = conn.SetDeadline(time.Now().Add(s.config.OpenTimeout))
	first, err := in.read(func() int { return transport.MaxOpen })
	if err != nil && !isFault(err) {
		return
	}
	_ = conn.SetDeadline(time.Time{})
	s.conns.attach(conn)
	socket := s.transport.Attach(first, from, udp.Now(), func() { s.conns.detach(conn) })
	s.conns.onClose(conn, socket.End)

	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { s.write(in.socket, conn, socket) })
	deliver, flush := s.delayed(func(message []byte) {
		now := udp.Now()
		s.crowd.heard(socket, now, socket.Deliver(message, now))
	})
	for limit := socket.MaxMessage; err == nil; {
		var message []byte
		if message, err = in.read(limit); err == nil {
			deliver(message)
		}
	}
	switch flush(); {
	case isFault(err):
		socket.Fault(err)
	case websocket.CloseStatus(err) == websocket.StatusGoingAway:
		socket.Leave(udp.Now())
	default:
		socket.Cut()
	}
}

func (s *Server) write(to *websocket.Conn, conn net.Conn, socket *transport.Socket) {
	send, flush := s.delayed(func(message []byte) {
		// The connection's deadline ends a write that is stuck; a context would cost a timer for each.
		if to.Write(context.Background(), websocket.MessageBinary, message) != nil {
			_ = conn.Close() // the reader reports it
		}
	})
	for message := socket.Next(nil); message != nil; message = socket.Next(message) {
		send(message)
	}
	flush()
	_ = to.Close(websocket.StatusNormalClosure, "")
}

// reader reads messages into space of its own.
type reader struct {
	socket  *websocket.Conn
	limited io.LimitedReader
	space   bytes.Buffer
}

// read returns a message that is valid until the next. It asks for the limit
// once a message has begun, since that may rise while it waits.
func (r *reader) read(limit func() int) ([]byte, error) {
	if r.space.Reset(); r.space.Cap() > idleReadSpace {
		r.space = bytes.Buffer{}
	}
	kind, message, err := r.socket.Reader(context.Background())
	if err != nil {
		return nil, err
	} else if kind != websocket.MessageBinary {
		return nil, errText
	}
	most := limit()
	r.limited = io.LimitedReader{R: message, N: int64(most) + 1}
	if _, err := r.space.ReadFrom(&r.limited); err != nil {
		return nil, err
	} else if r.space.Len() > most {
		return nil, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, most)
	}
	return r.space.Bytes(), nil
}

func isFault(err error) bool { return errors.Is(err, errText) || errors.Is(err, errTooLarge) }

// clientAddress believes only the last entry of X-Forwarded-For, which is the proxy's own word.
func (s *Server) clientAddress(r *http.Request) netip.AddrPort {
	if s.config.Proxy {
		hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
		if addr, err := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:])); err == nil {
			return netip.AddrPortFrom(addr.Unmap().WithZone(""), 0)
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the HTTP server wrote it
	return peer
}
