package gateway

import (
	"errors"
	"net"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/host/transport/ws"
)

// carriers is one transport server with the sockets that feed it. Either kind may be nil.
type carriers struct {
	*transport.Server
	udp *udp.Server
	web *ws.Server
}

func listen(config Config, wakeLobby func()) (c carriers, err error) {
	if config.WebOnly {
		c.Server, err = transport.NewServer(config.Key, config.Transport.Config, noPackets{}, wakeLobby)
	} else if c.udp, err = udp.Listen(config.Listen, config.Key, config.Transport, wakeLobby); err == nil {
		c.Server = c.udp.Server
	}
	if err != nil || config.Web.Listen == "" {
		return c, err
	}
	if c.web, err = ws.Listen(c.Server, config.Web); err != nil {
		_ = c.close()
	}
	return c, err
}

func (c carriers) newHub(wake func()) *transport.Hub {
	if c.udp == nil {
		return c.NewHub(noPackets{}, wake)
	}
	return c.udp.NewHub(wake)
}

func (c carriers) close() (err error) {
	if c.web != nil {
		err = c.web.Close()
	}
	if c.udp != nil {
		err = errors.Join(err, c.udp.Close())
	}
	return err
}

// noPackets is the writer of a server that no packet reaches.
type noPackets struct{}

func (noPackets) WritePacket([]byte, transport.Path) {}
func (noPackets) Flush()                             {}

// URL returns what a client dials over UDP. The gateway must not be WebOnly.
func (g *Gateway) URL() transport.URL { return g.server.udp.URL() }

// WebAddr returns the address that Config.Web has bound, which it must name.
func (g *Gateway) WebAddr() *net.TCPAddr { return g.server.web.Addr() }
