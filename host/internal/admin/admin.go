// Package admin serves the operator's address: the HTTP API that docs/admin.md
// describes, the console, metrics and profiles.
//
// It imports abi, cluster, console, dispatch, gateway, loader, registry, transport, lines and userfile.
package admin

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin/console"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/loader"
)

// Server is what the API needs of the host that its parts do not offer.
type Server interface {
	// Health is the store's, and Ready also says whether the server is stopping.
	Health() error
	Ready() error
	// Pause is that of the engine, but outlasts a restart.
	Pause(plugin string, paused bool) error
	Export(ctx context.Context, account string) ([]byte, error)
	Erase(ctx context.Context, account string) error
}

// Config is what the API operates.
type Config struct {
	Tokens Tokens
	Server Server
	Engine *dispatch.Engine
	Loader *loader.Loader
	Bans   Bans
	// Gateway is nil if no clients are served, and URL is what they dial.
	Gateway *gateway.Gateway
	URL     string
	// Node is nil unless the server is one of a cluster.
	Node    *cluster.Node
	Version string
	Log     *slog.Logger
}

// API is an http.Handler. Its history is empty unless KeepHistory runs.
type API struct {
	Config
	started time.Time
	// open needs no token, and hands the rest to guarded.
	open, guarded *http.ServeMux
	history       history
	relay         relay
}

// New returns the API. A node must not have started yet. Close comes last.
func New(config Config) *API {
	a := &API{Config: config, started: time.Now(), open: http.NewServeMux(), guarded: http.NewServeMux()}
	a.openRelay()
	for route, handle := range map[string]endpoint{
		"GET /api/overview":                   a.onAnyNode("overview"),
		"GET /api/history":                    a.onAnyNode("history"),
		"GET /api/health":                     a.onAnyNode("health"),
		"GET /api/plugins":                    a.onAnyNode("plugins"),
		"GET /api/plugins/{plugin}":           a.onAnyNode("plugin"),
		"PUT /api/plugins/{file}":             a.upload,
		"POST /api/plugins/{plugin}/rollback": a.rollBack,
		"POST /api/plugins/{plugin}/pause":    a.pause(true),
		"POST /api/plugins/{plugin}/resume":   a.pause(false),
		"DELETE /api/plugins/{plugin}":        a.remove,
		"POST /api/plugins/{plugin}/adopt":    a.adopt,
		"GET /api/nodes":                      a.nodes,
		"GET /api/types":                      a.onAnyNode("types"),
		"GET /api/rooms":                      a.rooms,
		"GET /api/players":                    a.players,
		"GET /api/bans":                       a.bans,
		"POST /api/kick":                      a.kick,
		"POST /api/ban":                       a.ban,
		"POST /api/unban":                     a.unban,
		"GET /api/objects":                    a.objectsAnywhere,
		"GET /api/account":                    a.export,
		"DELETE /api/account":                 a.erase,
	} {
		a.guarded.Handle(route, handle)
	}
	a.guarded.HandleFunc("POST /api/emit", func(w http.ResponseWriter, r *http.Request) { emit(w, r, a.Engine) })
	a.guarded.HandleFunc("GET /api/trace", a.trace)
	a.guarded.Handle("GET /metrics", a.metrics())
	// The command line is left out, since it may hold the store's password.
	a.guarded.HandleFunc("GET /debug/pprof/", pprof.Index)
	a.guarded.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	a.guarded.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	a.guarded.Handle("/", endpoint(func(r *http.Request) (any, error) {
		return nil, fail(http.StatusNotFound, "there is no route %.20s %.200q; see docs/admin.md", r.Method, r.URL.Path)
	}))

	for _, path := range []string{"/api/", "/metrics", "/debug/"} {
		a.open.HandleFunc(path, a.guard)
	}
	a.open.Handle("GET /healthz", probe(func() error { return nil }))
	a.open.Handle("GET /readyz", probe(a.Server.Ready))
	a.open.Handle("/", console.Handler())
	return a
}

// probe tells a stranger nothing but the status.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := http.StatusOK
		if check() != nil {
			status = http.StatusServiceUnavailable
		}
		http.Error(w, http.StatusText(status), status)
	}
}

func (a *API) health(*http.Request) (any, error) {
	return map[string]string{"store": "ok"}, a.Server.Health()
}

func (a *API) export(r *http.Request) (any, error) {
	q := readQuery(r, "name")
	if q.err != nil {
		return nil, q.err
	}
	exported, err := a.Server.Export(r.Context(), q.Get("name"))
	return json.RawMessage(exported), err
}

func (a *API) erase(r *http.Request) (any, error) {
	q := readQuery(r, "name")
	if q.err != nil {
		return nil, q.err
	}
	return map[string]string{"erased": q.Get("name")}, a.Server.Erase(r.Context(), q.Get("name"))
}
