package transport

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/flynn/noise"

	"github.com/thwonk-host/thwonk/internal/intmap"
)

const (
	// cookieEpoch is how often cookies change. Those of the epoch before still count.
	cookieEpoch = 10 * time.Second
	// One network may start a handshake every handshakeEvery, after a burst of
	// handshakeBurst. That is a few percent of a core.
	handshakeEvery = 4 * time.Millisecond
	handshakeBurst = 512
	// rateBuckets is how many networks are told apart, by a keyed hash.
	rateBuckets = 4096
	// ipv6Network is the prefix that one subscriber usually holds whole.
	ipv6Network = 64
)

// Server answers handshakes and routes packets to the hubs that own their
// connections. Any goroutine may call its methods.
type Server struct {
	endpoint
	lobby  lobby
	secret [keySize]byte // lasts for this run
	resets cipher.Block  // keyed by the private key, so that tokens outlast a restart

	mu    sync.Mutex // guards the rest; taken before any mailbox's
	conns intmap.Map[Conn]
	// warmed only keeps the compiler from dropping the reads of warm.
	warmed int
	// bySecret has those on WebSockets.
	bySecret  map[secretHash]*Conn
	farewells farewells
	mac       hash.Hash
	paidTo    [rateBuckets]Time // when each network's handshakes so far are paid off
	scratch   [3][64]byte
}

// NewServer returns a server and its lobby's hub; see [Server.NewHub] for writer and wake.
func NewServer(key PrivateKey, config Config, writer Writer, wake func()) (*Server, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{endpoint: endpoint{config: config}, bySecret: map[secretHash]*Conn{}}
	if _, err := io.ReadFull(s.config.Random, s.secret[:]); err != nil {
		return nil, fmt.Errorf("draw the cookie secret: %w", err)
	}
	s.mac = hmac.New(sha256.New, s.secret[:])
	s.resets = newBlock(sha256.Sum256(append([]byte(prologue+" reset"), key[:]...)))
	public := key.Public()
	s.lobby = lobby{
		hub:     s.NewHub(writer, wake),
		key:     noise.DHKey{Private: key[:], Public: public[:]},
		byHello: map[[helloNoise]byte]*Conn{},
	}
	return s, nil
}

// Lobby returns the hub where connections begin. Its goroutine does the key
// work of handshakes, so it should not also run a game.
func (s *Server) Lobby() *Hub { return s.lobby.hub }

// NewHub returns a hub to move connections to. Its packets go to writer. wake is
// called, from any goroutine, when the hub needs polling; it must not block.
func (s *Server) NewHub(writer Writer, wake func()) *Hub {
	return &Hub{endpoint: &s.endpoint, server: s, writer: writer, wake: wake}
}

// Deliver copies packets to their hubs, and then wakes each of those at most
// once. Answers that need no connection go to reply; none is larger than the
// packet that drew it.
func (s *Server) Deliver(packets []Packet, now Time, reply Writer) {
	toWake := make([]*Hub, 0, 64)
	s.mu.Lock()
	s.warm(packets)
	for i := range packets {
		if hub := s.route(&packets[i], now, reply); hub != nil {
			toWake = append(toWake, hub)
		}
	}
	s.mu.Unlock()
	reply.Flush()
	for _, hub := range toWake {
		hub.wake()
	}
}

// route returns the hub that the packet makes it necessary to wake, if any.
func (s *Server) route(p *Packet, now Time, reply Writer) *Hub {
	switch size := len(p.Data); {
	case size == MaxPacket && p.Data[0] == packetHello:
		return s.routeHello(p, now, reply)
	case size < minToServer || size > MaxPacket || p.Data[0] != packetToServer:
		s.drop(DropMalformed)
		return nil
	}
	id := binary.BigEndian.Uint32(p.Data[1:])
	c := s.conns.Get(uint64(id))
	if c == nil {
		s.drop(DropUnknown)
		token := s.resetToken(id)
		reply.WritePacket(append(append(s.scratch[0][:0], packetReset), token[:]...), p.From)
	} else if hub := c.owner.Load(); hub.postPacket(c, p.Data, p.From, now) {
		return hub
	}
	return nil
}

func (s *Server) routeHello(p *Packet, now Time, reply Writer) *Hub {
	h := hello{from: p.From, noise: [helloNoise]byte(p.Data[helloNoiseAt:])}
	if p.Data[1] != Version {
		reply.WritePacket(h.appendRefusal(s.scratch[0][:0]), p.From)
		return nil
	}
	cookie, epoch := p.Data[helloCookieAt:helloNoiseAt], now/Time(cookieEpoch)
	if !hmac.Equal(cookie, s.cookie(&h, epoch)) && !hmac.Equal(cookie, s.cookie(&h, epoch-1)) {
		if [cookieSize]byte(cookie) != [cookieSize]byte{} {
			s.drop(DropCookie)
		}
		reply.WritePacket(append(h.appendAnswer(s.scratch[0][:0], packetCookie), s.cookie(&h, epoch)...), p.From)
		return nil
	}
	if !s.allowHandshake(p.From.Remote.Addr(), now) {
		s.drop(DropHandshakes)
		return nil
	}
	wake := s.lobby.hub.mailbox.post(func(m *mail) {
		if len(m.hellos) < maxHellos {
			m.hellos = append(m.hellos, h)
		} else {
			s.drop(DropHandshakes)
		}
	})
	if wake {
		return s.lobby.hub
	}
	return nil
}

// digest returns a keyed hash that is valid until the next one.
func (s *Server) digest(addr netip.Addr, number uint64, extra []byte) []byte {
	ip := addr.As16()
	input := binary.BigEndian.AppendUint64(append(s.scratch[1][:0], ip[:]...), number)
	s.mac.Reset()
	s.mac.Write(append(input, extra...))
	return s.mac.Sum(s.scratch[2][:0])
}

func (s *Server) cookie(h *hello, epoch Time) []byte {
	remote := h.from.Remote
	return s.digest(remote.Addr(), uint64(epoch)<<16|uint64(remote.Port()), h.noise[:keySize])[:cookieSize]
}

func (s *Server) allowHandshake(addr netip.Addr, now Time) bool {
	if addr = addr.Unmap(); addr.Is6() {
		addr = netip.PrefixFrom(addr, ipv6Network).Masked().Addr()
	}
	paidTo := &s.paidTo[binary.BigEndian.Uint32(s.digest(addr, 0, nil))%rateBuckets]
	if paidTo.Sub(now) >= handshakeBurst*handshakeEvery {
		return false
	}
	*paidTo = max(*paidTo, now).Add(handshakeEvery)
	return true
}

func (s *Server) resetToken(id uint32) [tokenSize]byte {
	block := s.scratch[1][:tokenSize]
	clear(block)
	binary.BigEndian.PutUint32(block, id)
	s.resets.Encrypt(block, block)
	return [tokenSize]byte(block)
}

// register gives c the first free ID at or after the one drawn for it.
func (s *Server) register(c *Conn, id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.conns.Get(uint64(id)) != nil {
		id++
	}
	s.conns.Set(uint64(id), c)
	c.id, c.resetToken = id, s.resetToken(id)
}

func (s *Server) forget(c *Conn) {
	admitted := c.pending == nil
	s.lobby.release(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.web == nil {
		s.conns.Delete(uint64(c.id))
		return
	}
	key := sha256.Sum256(c.web.secret[:])
	// Strangers, and clients that leave or give up, must not crowd out those that were closed.
	if s.bySecret[key] != nil && admitted && !c.reason.Remote && c.reason.Code != CodeTimeout {
		s.farewells.add(key, c.reason)
	}
	delete(s.bySecret, key)
}

// Len returns the number of connections in all hubs, closing ones and
// unfinished handshakes included. A server that shuts down waits for zero.
func (s *Server) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns.Len() + len(s.bySecret)
}
