// Package host is a Thwonk server inside a Go program. It only wires the parts
// together: gateway, dispatch, sandbox, loader, store, cluster and admin.
// docs/design.md follows a message through them. It imports no plugin, and of
// the SDK only sdk/web, to serve it.
//
//	server, err := host.New(host.Config{Plugins: "plugins", Data: "data", Listen: ":7777"})
//	if err != nil {
//		return err
//	}
//	return server.Run(ctx)
package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/loader"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// Host is a running server. Its methods are safe for concurrent use.
type Host struct {
	config      Config
	info        ServerInfo
	tokenSecret string
	engine      *dispatch.Engine
	loader      *loader.Loader
	store       *store.Store
	bans        *bans
	rules       *rules
	// pausing is held while a pause is made and saved.
	pausing sync.Mutex
	// gateway is nil if no clients are served.
	gateway *gateway.Gateway
	// node is nil unless the server is one of a cluster.
	node *cluster.Node
	// wake is the engine's, once there is one. The node is set before it.
	wake atomic.Pointer[dispatch.Engine]
	// closeErr says what could not be stored at the end.
	closeErr error

	// closers undo the start, last first.
	closers   []func()
	stopAdmin func()
	stopping  atomic.Bool
	closing   sync.Once
	closed    chan struct{}
}

// New starts a server: it loads the plugins, binds the addresses, begins to
// watch the plugins folder and writes server.json. The caller must call Run or
// Close.
func New(config Config) (*Host, error) {
	if err := checkRanges(reflect.ValueOf(config), ""); err != nil {
		return nil, err
	}
	for pool, size := range config.Rooms {
		if size < 1 {
			return nil, fmt.Errorf("rooms.%s is %d; a room's size is at least 1", pool, size)
		}
	}
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Listen != "" || config.Web.Listen != "" {
		preferHugePages()
	}
	h := &Host{config: config, closed: make(chan struct{})}
	for _, start := range []func() error{
		h.claimData, h.openStore, h.joinCluster, h.readTokenSecret, h.loadPlugins, h.outlastClients, h.serveClients, h.serveAdmin, h.admitNode, h.announce,
	} {
		if err := start(); err != nil {
			h.Close()
			return nil, err
		}
	}
	return h, nil
}

// Run serves until ctx is done or Close is called, and then closes the server.
// An error says that the last changes could not be stored, or is ErrFenced.
func (h *Host) Run(ctx context.Context) error {
	select {
	case <-h.fenced():
		h.Close()
		return ErrFenced
	case <-ctx.Done():
	case <-h.closed:
	}
	h.Close()
	return h.closeErr
}

// Close tells the clients why they are disconnected, stores all that is
// persistent, and stops the server.
func (h *Host) Close() {
	h.closing.Do(func() {
		h.stopping.Store(true)
		for _, stop := range slices.Backward(h.closers) {
			stop()
		}
		close(h.closed)
	})
}

// Info returns how to reach the server.
func (h *Host) Info() ServerInfo { return h.info }

// PluginStatus describes one file of the plugins folder.
type PluginStatus = loader.Status

// Plugins describes each file of the plugins folder, and each native plugin.
func (h *Host) Plugins() []PluginStatus { return slices.Clone(h.loader.Status()) }

// Token returns a token with which a client can sign in as account.
func (h *Host) Token(account string, ttl time.Duration) (string, error) {
	return session.NewToken([]byte(h.tokenSecret), account, ttl)
}

func (h *Host) onClose(stop func()) { h.closers = append(h.closers, stop) }

// inData returns the path of an entry of the data folder, if there is one.
func (h *Host) inData(name string) string {
	if h.config.Data == "" {
		return ""
	}
	return filepath.Join(h.config.Data, name)
}

func (h *Host) secret(file string) (secret string, err error) {
	if h.config.Data == "" {
		secret = datadir.NewSecret()
	} else if secret, err = datadir.EnsureSecret(h.inData(file)); err != nil {
		return "", err
	}
	if h.node != nil {
		return h.shareSecret(file, secret)
	}
	return secret, nil
}

func (h *Host) claimData() error {
	if h.config.Data != "" {
		unlock, err := datadir.Lock(h.config.Data)
		if err != nil {
			return err
		}
		h.onClose(func() { _ = unlock() })
		// One left by a server that was killed would send tools to a dead port.
		h.retract()
		db := datadir.StoreFile
		if err := datadir.Conceal(h.config.Data, datadir.KeyFile, datadir.TokenSecretFile, serviceTokenFile, db, db+"-wal", db+"-shm"); err != nil {
			// A secret may be mounted read-only.
			h.config.Log.Warn("other users of this machine may be able to read a secret", "error", err)
		}
	}
	return nil
}

func (h *Host) readTokenSecret() (err error) {
	h.tokenSecret, err = h.secret(datadir.TokenSecretFile)
	return err
}

func (h *Host) engineConfig() (engine dispatch.Config, err error) {
	c := h.config
	engine = dispatch.Config{Workers: c.Workers, TickRate: c.TickRate, Limits: c.Limits.dispatch(), RoomSizes: c.Rooms, Log: c.Log}
	if engine.Grants, err = h.grants(); err == nil {
		h.bans, err = h.openBans()
		engine.Bans = h.bans
	}
	return engine, err
}

func (h *Host) loadPlugins() error {
	c := h.config
	cache := h.inData(datadir.CacheDir)
	if c.rehearsal != nil {
		cache = c.rehearsal.cache
	}
	box, err := sandbox.New(c.Limits.sandbox(), cache, c.Log)
	if err != nil {
		return err
	}
	// Closing the sandbox closes every module that the loader compiled.
	h.onClose(box.Close)
	defer box.PutOffTrimming()()
	engine, err := h.engineConfig()
	if err != nil {
		return err
	}
	if engine.Record, err = h.startRecording(engine.WorkerCount()); err != nil {
		return err
	}
	if h.store != nil {
		engine.Store, engine.Cluster = h.store, h.node
	}
	if c.rehearsal != nil {
		c.rehearsal.direct(&engine)
	}
	if h.engine, err = dispatch.New(engine); err != nil {
		return err
	}
	h.wake.Store(h.engine)
	h.onClose(h.engine.Close)
	if err := h.restorePauses(); err != nil {
		return err
	}
	h.loader, err = h.openLoader(loader.Config{
		Dir: c.Plugins, LastGoodDir: h.inData(datadir.LastGoodDir), MaxFileBytes: c.Limits.moduleBytes(),
		Native: c.Native, NativeSettings: c.NativeSettings, Order: c.Order, Engine: h.engine, Sandbox: box, Log: c.Log,
	})
	// A test says itself when to reload.
	if err != nil || c.rehearsal != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { h.loader.Watch(ctx) })
	h.onClose(watching.Wait)
	h.onClose(stop)
	return nil
}

// clusterPluginsDir is the entry of a node's data folder that has a copy of the files that run.
const clusterPluginsDir = "cluster-plugins"

func (h *Host) openLoader(config loader.Config) (*loader.Loader, error) {
	if h.node == nil {
		return loader.Load(config)
	}
	return loader.Join(config, loader.ClusterConfig{Node: h.node, Store: h.store, CopyDir: h.inData(clusterPluginsDir)})
}

func (h *Host) admitNode() error { return h.loader.Admit(h.startNode) }

// dialAddress names loopback for a listener on every network.
func dialAddress(bound *net.TCPAddr) string {
	if bound.IP.IsUnspecified() {
		return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.Port}).String()
	}
	return bound.String()
}
