package host

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/internal/localhost"
)

// Config describes a server. The tags are the keys of thwonk.toml, and
// docs/server.md explains each. The zero Config is a server with no plugins,
// files or sockets.
type Config struct {
	// Plugins is the folder of *.wasm and *.xml files to load and watch.
	Plugins string `toml:"plugins" path:"true"`
	// Data is the folder that the server keeps its keys and caches in. With
	// none, it has new keys at each start.
	Data string `toml:"data" path:"true"`
	// Store is the URL of a PostgreSQL database. By default persistent objects
	// are kept in SQLite, in Data; with neither they last as long as the server.
	Store string `toml:"store"`
	// Listen is the UDP address for clients, and Admin the HTTP address for
	// operators. An empty one is not served. With no host, as in ":7777", it is
	// loopback; port 0 picks a port.
	Listen string `toml:"listen"`
	Admin  string `toml:"admin"`
	// AdminRemote lets Admin, which has no TLS, be an address beyond loopback.
	AdminRemote bool `toml:"admin_remote"`

	// Record names a new file to record every room in, for Replay.
	Record string `toml:"-"`

	// Workers defaults to the number of processors.
	Workers int `toml:"workers" max:"1024"`
	// TickRate is in ticks a second. The default is 30.
	TickRate int `toml:"tick_rate" max:"1000"`
	// Order lists plugins whose listeners run first in each phase, in this
	// order, whatever they ask for themselves.
	Order []string `toml:"order"`

	// Guests lets clients sign in with a key of their own and no token.
	Guests bool `toml:"guests"`
	// MinClientVersion turns away clients that state a lower version.
	MinClientVersion string `toml:"min_client_version"`

	// Grants is keyed by plugin.
	Grants map[string]Grant `toml:"grants"`
	// Rooms gives each pool of rooms its size, in players.
	Rooms map[string]int `toml:"rooms"`

	// DrainSeconds is the longest that Drain waits for players to leave.
	DrainSeconds int `toml:"drain_seconds" max:"86400"`

	Cluster Cluster `toml:"cluster"`
	Web     Web     `toml:"web"`
	Limits  Limits  `toml:"limits"`
	Impair  Impair  `toml:"impair"`

	// Native adds plugins that run in this process, with no sandbox.
	Native []abi.Program `toml:"-"`
	// NativeSettings holds their settings as TOML, by plugin name.
	NativeSettings map[string]string `toml:"-"`
	// Log defaults to slog.Default.
	Log *slog.Logger `toml:"-"`

	// rehearsal is the test that drives the server, if one does.
	rehearsal *rehearsal
}

// Limits bounds plugins and clients. Zero means the default that
// docs/limits.md gives; no limit can be switched off.
type Limits struct {
	DeadlineMS        int `toml:"deadline_ms" max:"60000"`
	StartDeadlineMS   int `toml:"start_deadline_ms" max:"600000"`
	MemoryMiB         int `toml:"memory_mib" max:"2047"`
	ModuleMiB         int `toml:"module_mib" max:"1024"`
	LogBytesPerSecond int `toml:"log_bytes_per_second"`

	Effects  int `toml:"effects"`
	Cascade  int `toml:"cascade"`
	Objects  int `toml:"objects"`
	Timers   int `toml:"timers"`
	StateMiB int `toml:"state_mib" max:"1048576"`

	Rooms             int `toml:"rooms"`
	RoomLingerSeconds int `toml:"room_linger_seconds"`
	Players           int `toml:"players"`
	// These are for each client.
	MessagesPerSecond         int `toml:"messages_per_second"`
	BytesPerSecond            int `toml:"bytes_per_second"`
	ReplicationBytesPerSecond int `toml:"replication_bytes_per_second"`
}

// Impair makes the network worse in each direction, for development.
type Impair struct {
	LatencyMS   int     `toml:"latency_ms" max:"2000"`
	JitterMS    int     `toml:"jitter_ms" max:"2000"`
	LossPercent float64 `toml:"loss_percent" max:"100"`
}

// cascadeDeadlines is how many calls' worth of time one cascade may take.
const cascadeDeadlines = 5

// defaultModuleMiB is ten times the size of a usual Go plugin.
const defaultModuleMiB = 32

// checkRanges holds every number in a settings struct between 0 and its max tag.
func checkRanges(settings reflect.Value, prefix string) error {
	for field, value := range settings.Fields() {
		name := prefix + field.Tag.Get("toml")
		if value.Kind() == reflect.Struct {
			if err := checkRanges(value, name+"."); err != nil {
				return err
			}
		}
		if !value.CanInt() && !value.CanFloat() {
			continue
		}
		var most float64
		limit := cmp.Or(field.Tag.Get("max"), "2000000000")
		if _, err := fmt.Sscan(limit, &most); err != nil {
			return err
		}
		if n := value.Convert(reflect.TypeFor[float64]()).Float(); !(n >= 0 && n <= most) {
			return fmt.Errorf("%s is %v; it must be from 0, which means the default, to %s", name, value, limit)
		}
	}
	return nil
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func (l Limits) moduleBytes() int { return cmp.Or(l.ModuleMiB, defaultModuleMiB) << 20 }

func (l Limits) sandbox() sandbox.Limits {
	return sandbox.Limits{
		Deadline:          milliseconds(l.DeadlineMS),
		StartDeadline:     milliseconds(l.StartDeadlineMS),
		MemoryBytes:       l.MemoryMiB << 20,
		ModuleBytes:       l.moduleBytes(),
		LogBytesPerSecond: l.LogBytesPerSecond,
	}
}

func (l Limits) dispatch() dispatch.Limits {
	return dispatch.Limits{
		Effects:     l.Effects,
		Cascade:     l.Cascade,
		CascadeTime: cascadeDeadlines * milliseconds(l.DeadlineMS),
		Objects:     l.Objects,
		Timers:      l.Timers,
		StateBytes:  l.StateMiB << 20,
		Rooms:       l.Rooms,
		RoomLinger:  time.Duration(l.RoomLingerSeconds) * time.Second,
	}
}

func (i Impair) conditions() netsim.Conditions {
	return netsim.Conditions{Latency: milliseconds(i.LatencyMS), Jitter: milliseconds(i.JitterMS), Loss: i.LossPercent / 100}
}

// adminAddress is where the admin API is to listen.
func (c Config) adminAddress() (string, error) {
	address, err := bindAddress("admin", c.Admin)
	if err == nil && !c.AdminRemote && !localhost.Is(address) {
		return "", fmt.Errorf("admin is %s, where its tokens would cross the network unencrypted: "+
			"keep it on loopback, or set admin_remote = true if only a network that you trust, or a proxy with TLS, can reach it", c.Admin)
	}
	return address, err
}

// bindAddress makes an address that names no host mean loopback.
func bindAddress(setting, address string) (string, error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("%s must be HOST:PORT, such as 127.0.0.1:7777 or, for every network, 0.0.0.0:7777: %w", setting, err)
	}
	return net.JoinHostPort(cmp.Or(name, "127.0.0.1"), port), nil
}
