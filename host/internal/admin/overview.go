package admin

import (
	"net/http"
	"time"
)

func (a *API) overview(r *http.Request) (any, error) {
	stats, err := a.Engine.Stats(r.Context())
	if err != nil {
		return nil, err
	}
	overview := map[string]any{
		"version": a.Version, "started": a.started, "uptime_ms": milliseconds(time.Since(a.started)), "url": a.URL, "ready": true,
		"workers": len(stats.Busy), "tick_rate": time.Second / stats.TickPeriod,
		"plugins": len(a.Engine.Build().Plugins()), "rooms": stats.Rooms, "players": stats.Players,
	}
	if a.Node != nil {
		overview["cluster"] = a.wholeCluster(stats)
	}
	if err := a.Server.Ready(); err != nil {
		overview["ready"], overview["problem"] = false, err.Error()
	}
	return overview, nil
}
