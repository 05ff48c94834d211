package admin

import (
	"net/http"
	"runtime/debug"
	"time"
)

func (a *API) overview(r *http.Request) (any, error) {
	stats, err := a.Engine.Stats(r.Context())
	if err != nil {
		return nil, err
	}
	overview := map[string]any{
		"version": "", "started": a.started, "uptime_ms": milliseconds(time.Since(a.started)), "url": a.URL, "ready": true,
		"workers": len(stats.Busy), "tick_rate": time.Second / stats.TickPeriod,
		"plugins": len(a.Engine.Build().Plugins()), "rooms": stats.Rooms, "players": stats.Players,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		overview["version"] = build.Main.Version
	}
	if err := a.Server.Ready(); err != nil {
		overview["ready"], overview["problem"] = false, err.Error()
	}
	return overview, nil
}
