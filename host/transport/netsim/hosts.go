package netsim

import (
	"net/netip"

	"github.com/thwonk-host/thwonk/host/transport"
)

// Server is the network's server.
type Server struct {
	*transport.Server
	network *Network
	runners []*runner
}

// serverWriter sends down the link of whichever host has the address.
type serverWriter struct{ network *Network }

func (serverWriter) Flush() {}

func (w serverWriter) WritePacket(packet []byte, to transport.Path) {
	n := w.network
	host := n.hosts[to.Remote]
	if host == nil {
		return
	}
	host.Down.carry(packet, n.now, func(data []byte, at transport.Time) {
		n.agenda.add(at, func() {
			if host.addr == to.Remote {
				host.receive(data)
			}
		})
	})
}

// NewServer starts the server, or restarts it with the same key and no memory.
// pass is the lobby's work between Poll and Flush.
func (n *Network) NewServer(config transport.Config, pass func(*transport.Hub)) *Server {
	if n.server != nil {
		for _, r := range n.server.runners {
			r.hub = nil
		}
	}
	config.Random = n.random
	r := n.newRunner(pass)
	server, err := transport.NewServer(n.key, config, serverWriter{n}, r.wake)
	if err != nil {
		panic(err) // a test gave an invalid config
	}
	r.hub = server.Lobby()
	n.server = &Server{Server: server, network: n, runners: []*runner{r}}
	return n.server
}

// NewHub adds a hub whose work between Poll and Flush is pass.
func (s *Server) NewHub(pass func(*transport.Hub)) *transport.Hub {
	r := s.network.newRunner(pass)
	r.hub = s.Server.NewHub(serverWriter{s.network}, r.wake)
	s.runners = append(s.runners, r)
	return r.hub
}

// Host is an address with a link to the server and one back. It is a
// [transport.Writer] whose packets all go to the server.
type Host struct {
	Up, Down *Link

	network *Network
	addr    netip.AddrPort
	receive func([]byte)
}

// NewHost returns a host that hands what it is sent to receive.
func (n *Network) NewHost(up, down *Link, receive func(packet []byte)) *Host {
	h := &Host{Up: up, Down: down, network: n, receive: receive}
	h.Rebind()
	return h
}

// Addr returns the host's present address.
func (h *Host) Addr() netip.AddrPort { return h.addr }

// Rebind moves the host to a new address. Packets for the old one are lost.
func (h *Host) Rebind() {
	n := h.network
	delete(n.hosts, h.addr)
	n.issued++
	h.addr = address(n.issued)
	n.hosts[h.addr] = h
}

// WritePacket sends a packet to the server.
func (h *Host) WritePacket(packet []byte, _ transport.Path) {
	n, from := h.network, transport.Path{Remote: h.addr}
	h.Up.carry(packet, n.now, func(data []byte, at transport.Time) {
		n.agenda.add(at, func() {
			if n.server != nil {
				n.server.Deliver([]transport.Packet{{Data: data, From: from}}, at, serverWriter{n})
			}
		})
	})
}

// Flush does nothing.
func (*Host) Flush() {}

// Client is a client on a host of its own.
type Client struct {
	*transport.Client
	*Host
}

// NewClient starts a client whose work between Poll and Flush is pass.
func (n *Network) NewClient(config transport.Config, up, down *Link, pass func(*transport.Hub)) *Client {
	config.Random = n.random
	c, r := &Client{}, n.newRunner(pass)
	c.Host = n.NewHost(up, down, func(packet []byte) { c.Deliver(packet, n.now) })
	var err error
	if c.Client, err = transport.NewClient(n.ServerAddr(), n.Key(), config, c.Host, r.wake); err != nil {
		panic(err) // a test gave an invalid config
	}
	r.hub = c.Hub
	return c
}
