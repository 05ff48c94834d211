package udp

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

// rebindEvery is how long a client whose link is lost tries one socket before the next.
const rebindEvery = 3 * time.Second

// Client is a transport client on a UDP socket. While its link is lost it keeps
// trying new sockets, since the machine may have moved to another network.
type Client struct {
	*transport.Client
	server  *net.UDPAddr
	socket  *net.UDPConn // nil once closed
	boundAt transport.Time
	readers sync.WaitGroup
}

// Dial resolves the URL's host and returns without waiting for the server. The
// caller runs Hub, which wake wakes, and learns from its first event whether the
// connection opened. The client's methods belong to that goroutine.
func Dial(url transport.URL, config transport.Config, wake func()) (*Client, error) {
	server, err := net.ResolveUDPAddr("udp", url.Address)
	if err != nil {
		return nil, fmt.Errorf("find the server %s: %w", url.Address, err)
	}
	c := &Client{server: server}
	if c.Client, err = transport.NewClient(unmap(server.AddrPort()), url.Key, config, clientWriter{c}, wake); err != nil {
		return nil, err
	}
	if err := c.Rebind(); err != nil {
		return nil, err
	}
	return c, nil
}

// Rebind moves the connection to a new socket. Call it on news that the network
// has changed, to save waiting for the time-out.
func (c *Client) Rebind() error {
	c.boundAt = Now()
	socket, err := net.DialUDP("udp", nil, c.server)
	if err != nil {
		return err
	}
	_ = socket.SetReadBuffer(socketBuffer) // a smaller one works too
	err = c.Close()
	c.socket = socket
	c.readers.Go(func() { c.read(socket) })
	return err
}

func (c *Client) read(socket *net.UDPConn) {
	space := make([]byte, readSpace)
	for {
		size, err := socket.Read(space)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as a refusal from a server that is restarting
			time.Sleep(errorPause)
		default:
			c.Deliver(space[:size], Now())
		}
	}
}

// Close closes the socket and tells nobody. To give the server a reason, first
// close Conn and run Hub until its Closed event.
func (c *Client) Close() error {
	if c.socket == nil {
		return nil
	}
	err := c.socket.Close()
	c.socket = nil
	c.readers.Wait()
	return err
}

type clientWriter struct{ client *Client }

func (clientWriter) Flush() {}

func (w clientWriter) WritePacket(packet []byte, _ transport.Path) {
	c := w.client
	if c.socket == nil {
		return
	}
	if c.Conn.LinkLost() && Now().Sub(c.boundAt) >= rebindEvery {
		_ = c.Rebind() // with no network there is no new socket, and the old one stays
	}
	_, _ = c.socket.Write(packet) // a failure is one more lost packet
}
