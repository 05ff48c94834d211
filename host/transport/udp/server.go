package udp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

const (
	// socketBuffer is asked of the system, which may grant less.
	socketBuffer = 4 << 20
	// readSpace is a byte more than any valid packet, so that a longer one shows.
	readSpace = transport.MaxPacket + 1
	// errorPause keeps a socket that fails on every read from spinning.
	errorPause = time.Millisecond
)

// Config holds the settings of a server.
type Config struct {
	transport.Config
	// Impair is what to do to packets in each direction, for development. A
	// Latency of 50 ms adds 100 ms to the round trip.
	Impair netsim.Conditions
}

// packetSocket is a server's socket. One goroutine reads; each writer belongs to one goroutine.
type packetSocket interface {
	// read returns packets that are valid until the next read, or net.ErrClosed.
	read() ([]transport.Packet, error)
	newWriter() transport.Writer
	close() error
}

// Server is a transport server on a UDP socket.
type Server struct {
	*transport.Server
	url        transport.URL
	addr       netip.AddrPort
	socket     packetSocket
	in, out    *netsim.Pipe // nil unless impaired
	readErrors atomic.Uint64
	stopped    chan struct{}
}

// Listen binds HOST:PORT and starts reading. The caller must run the lobby's
// hub, which wakeLobby wakes. With no host, or an unspecified one, it serves
// IPv4 and IPv6 on every address.
func Listen(address string, key transport.PrivateKey, config Config, wakeLobby func()) (*Server, error) {
	if i := config.Impair; i.Latency < 0 || i.Jitter < 0 || !(i.Loss >= 0 && i.Loss <= 1) {
		return nil, fmt.Errorf("cannot add latency %v, jitter %v and loss %v: times must not be negative, "+
			"and loss is a share from 0 to 1", i.Latency, i.Jitter, i.Loss)
	}
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	udp := conn.(*net.UDPConn)
	_, _ = udp.SetReadBuffer(socketBuffer), udp.SetWriteBuffer(socketBuffer) // smaller ones work too
	addr := udp.LocalAddr().(*net.UDPAddr).AddrPort()
	socket, err := newSocket(udp)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	return serve(socket, addr, key, config, wakeLobby)
}

func serve(socket packetSocket, addr netip.AddrPort, key transport.PrivateKey, config Config, wake func()) (*Server, error) {
	s := &Server{socket: socket, addr: unmap(addr), stopped: make(chan struct{})}
	s.url = transport.URL{Key: key.Public(), Address: s.addr.String()}
	if addr.Addr().IsUnspecified() {
		s.url.Address = fmt.Sprint("127.0.0.1:", addr.Port())
	}
	if config.Impair != (netsim.Conditions{}) {
		s.impair(config.Impair)
	}
	var err error
	if s.Server, err = transport.NewServer(key, config.Config, s.newWriter(), wake); err != nil {
		return nil, errors.Join(err, socket.close())
	}
	go s.read()
	return s, nil
}

func (s *Server) impair(conditions netsim.Conditions) {
	writer := s.socket.newWriter()
	s.out = netsim.NewPipe(netsim.NewLink(conditions, rand.Uint64()), func(packet []byte, to transport.Path) {
		writer.WritePacket(packet, to)
		writer.Flush()
	})
	s.in = netsim.NewPipe(netsim.NewLink(conditions, rand.Uint64()), func(packet []byte, from transport.Path) {
		s.Deliver([]transport.Packet{{Data: packet, From: from}}, Now(), s.out)
	})
}

func (s *Server) newWriter() transport.Writer {
	if s.out != nil {
		return s.out
	}
	return s.socket.newWriter()
}

func (s *Server) read() {
	defer close(s.stopped)
	replies := s.newWriter()
	for {
		packets, err := s.socket.read()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.readErrors.Add(1)
			time.Sleep(errorPause)
		case s.in == nil:
			s.Deliver(packets, Now(), replies)
		default:
			for _, p := range packets {
				s.in.WritePacket(p.Data, p.From)
			}
		}
	}
}

// NewHub returns a hub that sends on the server's socket. wake is called, from
// any goroutine, when the hub needs polling; it must not block.
func (s *Server) NewHub(wake func()) *transport.Hub { return s.Server.NewHub(s.newWriter(), wake) }

// Addr returns the address that is bound.
func (s *Server) Addr() netip.AddrPort { return s.addr }

// URL returns what a client dials. For a server on every address it names loopback.
func (s *Server) URL() transport.URL { return s.url }

// ReadErrors counts the failed reads of the socket, after each of which reading went on.
func (s *Server) ReadErrors() uint64 { return s.readErrors.Load() }

// Close closes the socket and tells nobody. To give clients a reason, first
// close their connections and run the hubs until Len is zero.
func (s *Server) Close() error {
	err := s.socket.close()
	<-s.stopped
	if s.in != nil {
		s.in.Close()
		s.out.Close()
	}
	return err
}

func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
