package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// These keep a silent connection from staying open.
const (
	adminHeaderTimeout = 10 * time.Second
	adminIdleTimeout   = 2 * time.Minute
)

var (
	errStopping = errors.New("the server is stopping")
	errJoining  = errors.New("the node has yet to join its cluster")
	errLagging  = errors.New("the node cannot switch to its cluster's plugins")
)

// Ready returns nil, or why players should be sent to another server.
func (h *Host) Ready() error {
	if h.stopping.Load() || h.Draining() {
		return errStopping
	}
	// A rolling upgrade must not stop the next node before this one can take its rooms.
	if h.node != nil && !h.node.Self().Ready {
		return errJoining
	} else if h.node != nil && h.node.Self().Lagging {
		return errLagging
	}
	return h.Health()
}

// Stats is what the workers have done since the server started. For the tick
// times of a while, take it twice:
//
//	p99 := after.Ticks.Since(&before.Ticks).Quantile(0.99)
type Stats = dispatch.Stats

// Stats waits for each worker in turn, so a native plugin must not call it.
func (h *Host) Stats(ctx context.Context) (*Stats, error) { return h.engine.Stats(ctx) }

// PluginReport has the calls, time, faults and memory of a plugin and its listeners.
type PluginReport = dispatch.PluginReport

// PluginReports describes the plugins that run, by name. It waits as Stats does.
func (h *Host) PluginReports(ctx context.Context) ([]PluginReport, error) {
	report, err := h.engine.Report(ctx)
	if err != nil {
		return nil, err
	}
	return report.Plugins, nil
}

// outlastClients has the admin address closed only once the clients have gone,
// so that it can say meanwhile that the server is not ready.
func (h *Host) outlastClients() error {
	h.stopAdmin = func() {}
	h.onClose(func() { h.stopAdmin() })
	return nil
}

func (h *Host) serveAdmin() error {
	// A node with no admin address still answers the others' consoles.
	if h.config.Admin == "" && h.node == nil {
		return nil
	}
	api := admin.New(admin.Config{
		Server: h, Engine: h.engine, Loader: h.loader, Bans: h.bans, Gateway: h.gateway, Node: h.node,
		URL: h.info.URL, Version: Version(), Log: h.config.Log,
	})
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { api.KeepHistory(ctx) })
	server := &http.Server{
		Handler:     api,
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Close does not wait for handlers, and none may outlast what it operates.
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				running.Add(1)
			case http.StateClosed, http.StateHijacked:
				running.Done()
			}
		},
		ReadHeaderTimeout: adminHeaderTimeout,
		IdleTimeout:       adminIdleTimeout,
		ErrorLog:          slog.NewLogLogger(h.config.Log.Handler(), slog.LevelWarn),
	}
	h.stopAdmin = func() {
		_ = server.Close()
		stop()
		h.loader.Withdraw()
		api.Close()
		running.Wait()
	}
	if h.config.Admin == "" {
		return nil
	}
	address, err := h.config.adminAddress()
	if err != nil {
		return err
	}
	service, err := h.secret(serviceTokenFile)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("listening for operators: %w", err)
	}
	h.info.Admin, h.info.Token = "http://"+dialAddress(listener.Addr().(*net.TCPAddr)), datadir.NewSecret()
	api.Tokens = admin.Tokens{Operator: h.info.Token, Service: service}
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			h.config.Log.Error("the admin API has stopped", "error", err)
		}
	})
	return nil
}
