// Package gateway joins the network to dispatch. A lobby goroutine signs each
// client in and moves its connection to the worker that runs its room. There a
// hub teaches it the types, has it join once it accepts them, submits what it
// sends, and sends what its room has for it.
//
// To follow a client, read lobby.go, hub.go, client.go, input.go, output.go and
// state.go in that order. What a cluster adds is in nodes.go, stay.go and redirect.go.
//
// It imports abi, registry, replication, dispatch, cluster and the transport's packages.
package gateway

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/host/transport/ws"
)

// Config sets up a Gateway. Zero fields take their defaults.
type Config struct {
	// Listen is HOST:PORT. The default is a free port on loopback.
	Listen string
	// Key is what clients know the server by. The default is a new one.
	Key transport.PrivateKey
	// TokenSecret checks tokens, and has at least 32 bytes. Without one no token is accepted.
	TokenSecret []byte
	// Guests lets in anybody who has a key of their own.
	Guests bool
	// MinClientVersion, such as "1.4", turns away clients with a lower version or none.
	MinClientVersion string
	// MessagesPerSecond (default 10,000) and BytesPerSecond (default 4 MiB) are
	// how fast one client is read, after a burst of one second's worth.
	MessagesPerSecond, BytesPerSecond int
	// StateBytesPerSecond (default 512 KiB) is the most object state that one
	// client is sent. It gets less if its link carries less.
	StateBytesPerSecond int
	// MaxPlayers is the most accounts online at once. The default is 10,000.
	MaxPlayers int
	// Web serves WebSockets too, if it has a Listen. Its limits, impairment and log are the gateway's.
	Web ws.Config
	// WebOnly leaves out the UDP socket.
	WebOnly   bool
	Transport udp.Config
	// Node is the engine's, if that is one of a cluster. It must not have started yet.
	Node *cluster.Node
	Log  *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	if c.Key == (transport.PrivateKey{}) {
		c.Key = transport.NewPrivateKey()
	}
	c.MessagesPerSecond = cmp.Or(c.MessagesPerSecond, 10_000)
	c.BytesPerSecond = cmp.Or(c.BytesPerSecond, 4<<20)
	c.StateBytesPerSecond = cmp.Or(c.StateBytesPerSecond, replication.DefaultBudget)
	c.MaxPlayers = cmp.Or(c.MaxPlayers, 10_000)
	c.Transport.MaxQueue = cmp.Or(c.Transport.MaxQueue, 4<<20)
	c.Transport.AdmitTimeout = cmp.Or(c.Transport.AdmitTimeout, 10*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	c.Web.MaxPending, c.Web.OpenTimeout = c.Transport.MaxPending, c.Transport.AdmitTimeout
	c.Web.Impair, c.Web.Log = c.Transport.Impair, c.Log
	return c
}

func (c Config) check() error {
	if min(c.MessagesPerSecond, c.BytesPerSecond, c.StateBytesPerSecond, c.MaxPlayers) < 0 {
		return fmt.Errorf("the limits on messages a second (%d), bytes a second (%d), state a second (%d) and players (%d) must not be negative",
			c.MessagesPerSecond, c.BytesPerSecond, c.StateBytesPerSecond, c.MaxPlayers)
	}
	if _, ok := parseVersion(c.MinClientVersion); !ok && c.MinClientVersion != "" {
		return fmt.Errorf("the minimum client version %q is not numbers with dots between them, such as 1.4.2", c.MinClientVersion)
	}
	if len(c.TokenSecret) > 0 {
		return session.CheckSecret(c.TokenSecret)
	}
	return nil
}
