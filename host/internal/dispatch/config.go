// Package dispatch runs rooms on workers and routes each message through its
// listeners, one transaction per call. It reaches plugins through abi.Guest and
// players through Client, so it knows neither Wasm nor the network.
//
// To follow a message, read player.go, cascade.go, phases.go, call.go,
// effects.go and commit.go in that order. Its output leaves by outbox.go, and mail
// for elsewhere by parcel.go. What a cluster adds starts in tenant.go.
//
// It imports abi, registry, replication, cluster, fetch, histogram, intmap, recording, store and world.
package dispatch

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/recording"
)

// Config sets up an Engine. Zero fields take their defaults.
type Config struct {
	Workers  int
	TickRate int
	Limits   Limits
	// Store is nil on a server that keeps nothing.
	Store Store
	// Cluster is nil on a server that stands alone. Start it with Engine.Tenant.
	Cluster *cluster.Node
	// Grants is keyed by plugin, and RoomSizes by pool. Bans may be nil.
	Grants    map[string]Grant
	RoomSizes map[string]int
	Bans      Bans
	// Record, if not nil, gets every input and its effects.
	Record *recording.Writer
	// Now is the engine's clock.
	Now func() time.Time
	// Seed starts the chance of a room that opens.
	Seed func(room string) uint64
	Log  *slog.Logger
}

// Limits bounds what plugins and clients can make the host do.
type Limits struct {
	// Effects is the most effects and queries in one call.
	Effects int
	// Cascade is the most messages that one message may lead to.
	Cascade int
	// CascadeTime is how long plugins may run in one cascade.
	CascadeTime time.Duration
	// Objects is the most objects of one class in one room or account.
	Objects int
	// Timers is the most timers of one plugin in one room.
	Timers int
	// StateBytes bounds one plugin's objects and timers over the whole server.
	StateBytes int
	Rooms      int
	// RoomLinger is how long an empty room stays open.
	RoomLinger time.Duration
}

const (
	// maxMailBytes bounds the messages on their way between holders. At half of
	// it clients are left unread, so that it is rarely reached.
	maxMailBytes = 128 << 20
	// maxNameBytes bounds the name of a room, a timer or a listener.
	maxNameBytes = 128
	// minTimerPeriod keeps a repeating timer from filling its worker.
	minTimerPeriod = time.Millisecond
	// maxTimerDelay keeps a due time far from overflow.
	maxTimerDelay = 10 * 365 * 24 * time.Hour
)

// WorkerCount is how many workers an Engine with this Config has.
func (c Config) WorkerCount() int { return cmp.Or(c.Workers, runtime.GOMAXPROCS(0)) }

func (c Config) withDefaults() Config {
	c.Workers = c.WorkerCount()
	c.TickRate = cmp.Or(c.TickRate, 30)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Seed == nil {
		c.Seed = func(string) uint64 { return rand.Uint64() }
	}
	l := &c.Limits
	l.Effects = cmp.Or(l.Effects, 250_000)
	l.Cascade = cmp.Or(l.Cascade, 10_000)
	l.CascadeTime = cmp.Or(l.CascadeTime, 250*time.Millisecond)
	l.Objects = cmp.Or(l.Objects, 1_000_000)
	l.Timers = cmp.Or(l.Timers, 100_000)
	l.StateBytes = cmp.Or(l.StateBytes, 1<<30)
	l.Rooms = cmp.Or(l.Rooms, 50_000)
	l.RoomLinger = cmp.Or(l.RoomLinger, time.Minute)
	return c
}
