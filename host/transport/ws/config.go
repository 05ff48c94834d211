// Package ws carries package transport over WebSockets, and serves a game's
// pages beside them. It owns the TCP listener, its TLS, and two goroutines for
// each WebSocket; the goroutines that run hubs are the caller's.
//
// It may import transport, transport/netsim, transport/udp (for its clock),
// localhost and userfile, and nothing else of this project.
package ws

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// Path is where WebSockets connect.
const Path = "/play"

// Config holds the settings of a server. docs/websocket.md explains most of them.
type Config struct {
	// Listen is HOST:PORT.
	Listen string
	// Cert and Key name PEM files, and turn TLS on.
	Cert, Key string
	// Proxy says that a proxy in front does the TLS, and is believed about clients' addresses.
	Proxy bool
	// Origins has patterns for the other sites whose pages may connect.
	Origins []string
	// Trusted, if set, lets in the pages of further origins.
	Trusted func(origin string) bool
	// Handler, if set, serves every other path.
	Handler http.Handler
	// Impair adds its Latency and Jitter in each direction, for development.
	Impair netsim.Conditions
	// MaxPending bounds the TCP connections that carry no game, whether they fetch
	// pages or have yet to send an open. A newcomer displaces the longest idle. Default 4096.
	MaxPending int
	// OpenTimeout is the time allowed for each of TLS, a request and an open. Default 10 s.
	OpenTimeout time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
}

func (c Config) check() error {
	if (c.Cert == "") != (c.Key == "") {
		return errors.New("TLS needs both web.cert and web.key")
	}
	for _, origin := range c.Origins {
		scheme, host, _ := strings.Cut(origin, "://")
		_, err := path.Match(origin, "")
		if err != nil || origin != "*" && (scheme == "" || host == "" || strings.Contains(host, "/")) {
			return fmt.Errorf(`web.origins has %q: write a scheme and a host with no path, such as "https://game.example", or "*"`, origin)
		}
	}
	return nil
}
