package ws

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/internal/localhost"
)

const (
	// maxHeaderBytes leaves room for a site's cookies.
	maxHeaderBytes = 16 << 10
	// idleTimeout is how long a TCP connection may wait between requests.
	idleTimeout = time.Minute
	// closeWait is how long Close lets WebSockets write their last messages.
	closeWait = 500 * time.Millisecond
)

// Server brings WebSockets to a transport server.
type Server struct {
	config    Config
	transport *transport.Server
	addr      *net.TCPAddr
	// local says that only this machine is served, with nothing to vouch for the Host of a request.
	local   bool
	http    http.Server
	conns   conns
	crowd   crowd
	serving sync.WaitGroup
}

// connKey finds a request's TCP connection in its context.
type connKey struct{}

// Listen binds the address and starts serving.
func Listen(server *transport.Server, config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.MaxPending, config.OpenTimeout = cmp.Or(config.MaxPending, 4096), cmp.Or(config.OpenTimeout, 10*time.Second)
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Handler == nil {
		config.Handler = http.NotFoundHandler()
	}
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, transport: server, local: config.Cert == "" && !config.Proxy}
	if s.local && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("web.listen is %s, where players' tokens would cross the network unencrypted: "+
			"set web.cert and web.key, or web.proxy = true if a proxy in front does the TLS", config.Listen)
	}
	var certificate *certificate
	if config.Cert != "" {
		if certificate, err = loadCertificate(config.Cert, config.Key, config.Log); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	s.addr = listener.Addr().(*net.TCPAddr)
	if certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificate.get, NextProtos: []string{"http/1.1"}})
	}
	s.conns.init(config.MaxPending)
	s.http = http.Server{
		Handler: http.HandlerFunc(s.route), ConnState: s.conns.note,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, tcpOf(conn))
		},
		ReadTimeout: config.OpenTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		// Anybody can cause these lines at will.
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	s.serving.Go(func() { _ = s.http.Serve(listener) })
	return s, nil
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	switch {
	// Any site can point its own name at loopback, and would then pass for the same origin.
	case s.local && !localhost.Is(r.Host):
		http.Error(w, "this server answers only to localhost; behind a proxy, set web.proxy = true", http.StatusForbidden)
	case r.URL.Path == Path:
		s.play(w, r)
	default:
		s.config.Handler.ServeHTTP(w, r)
	}
}

// Addr returns the address that is bound.
func (s *Server) Addr() *net.TCPAddr { return s.addr }

// Close closes every socket. To give clients a reason, first close their
// connections and run the hubs until the transport server's Len is zero.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Wait()
	s.conns.close(closeWait)
	return err
}
