package ws

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// conns bounds the TCP connections that carry no game, and knows the WebSockets,
// which the HTTP server forgets.
type conns struct {
	limit int

	mu      sync.Mutex
	pending list.List // of net.Conn, the longest idle first
	places  map[net.Conn]*list.Element
	// sockets has a function that stops each. It is nil after close.
	sockets map[net.Conn]func()
	running sync.WaitGroup
}

// tcpOf returns the connection beneath TLS, whose Close never waits.
func tcpOf(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return conn
}

func (c *conns) init(limit int) {
	c.limit, c.places, c.sockets = limit, map[net.Conn]*list.Element{}, map[net.Conn]func(){}
}

func (c *conns) note(conn net.Conn, state http.ConnState) {
	conn = tcpOf(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch place := c.places[conn]; {
	case state == http.StateNew:
		c.places[conn] = c.pending.PushBack(conn)
		for c.pending.Len() > c.limit {
			oldest := c.pending.Front().Value.(net.Conn)
			c.forget(oldest)
			_ = oldest.Close()
		}
	case state == http.StateClosed:
		c.forget(conn)
	case place != nil:
		c.pending.MoveToBack(place)
	}
}

func (c *conns) forget(conn net.Conn) {
	if place := c.places[conn]; place != nil {
		c.pending.Remove(place)
		delete(c.places, conn)
	}
}

// enter tells whether a WebSocket may run. If so, leave must follow.
func (c *conns) enter(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sockets != nil {
		c.sockets[conn] = func() {}
		c.running.Add(1)
	}
	return c.sockets != nil
}

// attach leaves a WebSocket to the transport's limits.
func (c *conns) attach(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(conn)
}

// detach counts a WebSocket again, while it says its last words.
func (c *conns) detach(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(lastWordsWait))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sockets[conn] != nil {
		c.places[conn] = c.pending.PushBack(conn)
	}
}

// onClose has stop called when the server closes, or now if it has.
func (c *conns) onClose(conn net.Conn, stop func()) {
	c.mu.Lock()
	closed := c.sockets == nil
	if !closed {
		c.sockets[conn] = stop
	}
	c.mu.Unlock()
	if closed {
		stop()
	}
}

func (c *conns) leave(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(conn)
	delete(c.sockets, conn)
	c.running.Done()
}

// close gives the WebSockets some time to write what they have, and waits until they are gone.
func (c *conns) close(wait time.Duration) {
	c.mu.Lock()
	sockets := c.sockets
	c.sockets = nil
	c.mu.Unlock()
	for _, stop := range sockets {
		stop()
	}
	cutOff := time.AfterFunc(wait, func() {
		for conn := range sockets {
			_ = conn.Close()
		}
	})
	defer cutOff.Stop()
	c.running.Wait()
}
