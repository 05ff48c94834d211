package ws

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
)

// cutAware hands the WebSocket library a connection that never returns io.EOF.
// The library takes that for the end of a message, and would pass on half of
// one as whole when a link is cut.
type cutAware struct{ http.ResponseWriter }

func (w cutAware) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	return cutAwareConn{conn}, buffered, err
}

type cutAwareConn struct{ net.Conn }

func (c cutAwareConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrClosedPipe
	}
	return n, err
}
