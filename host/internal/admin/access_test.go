package admin_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// documentedRoutes also holds the manual to what is served.
func documentedRoutes(s *server) (routes []string) {
	manual, err := os.ReadFile("../../../docs/admin.md")
	s.must(err)
	routes = regexp.MustCompile(`(GET|PUT|POST) /(api|metrics|debug)[A-Za-z/]*`).FindAllString(string(manual), -1)
	if routes = slices.Compact(slices.Sorted(slices.Values(routes))); len(routes) < 20 {
		s.Fatalf("the manual has only %q", routes)
	}
	return append(routes, "DELETE /api/account", "GET /debug/pprof/heap")
}

func TestEveryRouteNeedsItsTokenAndItsOrigin(t *testing.T) {
	s := serve(t, host.Config{})
	service, err := host.ServiceToken(s.config.Data)
	s.must(err)
	for _, route := range documentedRoutes(s) {
		check := func(want int, headers ...string) {
			t.Helper()
			status, header, text := s.ask(route+"?token="+s.Info().Token, "", headers...)
			if status != want && (want != 0 || status == 401 || status == 403 || strings.Contains(text, "no route")) {
				t.Errorf("%s with %.1q gave %d, want %d: %.200s", route, headers, status, want, text)
			}
			if header.Get("Access-Control-Allow-Origin") != "" || header.Get("Set-Cookie") != "" {
				t.Errorf("%s has the headers %v", route, header)
			}
		}
		check(0, "Origin", s.Info().Admin)
		check(0, "Sec-Fetch-Site", "same-origin", "Origin", "https://behind.a.proxy.test")
		for _, wrong := range []string{"", "Bearer", "Bearer x", s.Info().Token, "Basic " + s.Info().Token} {
			check(401, "Authorization", wrong, "Cookie", "token="+s.Info().Token)
		}
		check(403, "Origin", "http://127.0.0.1:1")
		check(403, "Origin", "null")
		check(403, "Sec-Fetch-Site", "same-site")
		if slices.Contains([]string{"POST /api/emit", "GET /api/account", "GET /metrics"}, route) {
			check(0, "Authorization", "Bearer "+service)
		} else {
			check(403, "Authorization", "Bearer "+service)
		}
	}
	s.want("GET /debug/pprof/cmdline", "", 404)
	s.want("GET /api/nothing", "", 404, `{"error":"there is no route GET`)
	s.Close()
	if log := s.log.String(); strings.Contains(log, s.Info().Token) || strings.Contains(log, service) {
		t.Errorf("a token is in the log:\n%s", log)
	}
}

func TestNoAnswerCanBeFramedOrSniffed(t *testing.T) {
	s := serve(t, host.Config{})
	for route, want := range map[string]int{
		"GET /": 200, "GET /main.js": 200, "GET /nothing": 404, "GET /healthz": 200, "GET /readyz": 200,
		"GET /api/plugins": 403, "OPTIONS /api/kick": 403,
	} {
		// A link from another page may lead to the console.
		status, header, _ := s.ask(route, "", "Authorization", "", "Sec-Fetch-Site", "cross-site")
		policy := header.Get("Content-Security-Policy")
		if status != want || !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s gave %d with %v", route, status, header)
		}
	}
}

func TestADrainingServerIsAliveButNotReady(t *testing.T) {
	s := serve(t, host.Config{DrainSeconds: 3600})
	s.join("ann", "")
	s.want("GET /readyz", "", 200)
	ctx, stop := context.WithCancel(t.Context())
	var draining sync.WaitGroup
	draining.Go(func() { s.Drain(ctx) })
	defer draining.Wait()
	defer stop()
	s.await("the drain", s.Draining)
	if text := s.want("GET /readyz", "", 503); text != "Service Unavailable\n" {
		t.Errorf("a stranger is told %q", text)
	}
	s.want("GET /healthz", "", 200)
	s.want("GET /api/overview", "", 200, `"problem":"the server is stopping"`, `"ready":false`)
	s.want("GET /metrics", "", 200, "\nthwonk_ready 0\n")
}

func TestAServerIsNotReadyWhileItsClientsLeave(t *testing.T) {
	p, leaving, asked := plugin.New(plugin.Info{Name: "slow"}), make(chan struct{}), make(chan struct{})
	plugin.OnLeave(plugin.Observe, func(*plugin.Tx, plugin.Leave) error {
		close(leaving)
		<-asked
		return nil
	}, plugin.In(p))
	s := serve(t, host.Config{Native: []abi.Program{p}})
	s.join("ann", "")
	go s.Close()
	defer close(asked)
	<-leaving
	s.want("GET /readyz", "", 503)
}

func TestAServerIsNotReadyWhileItsStoreIsLocked(t *testing.T) {
	t.Parallel()
	s := serveProbe(t)
	db, err := sql.Open("sqlite", filepath.Join(s.config.Data, "store.db")+"?_pragma=busy_timeout(60000)&_txlock=immediate")
	s.must(err)
	defer db.Close()
	lock, err := db.Begin()
	s.must(err)
	s.must(s.join("bob", "").SendJSON("probe.Earn", []byte("{}")))
	s.await("the failure", func() bool { return s.Health() != nil })
	if text := s.want("GET /readyz", "", 503); text != "Service Unavailable\n" {
		t.Errorf("a stranger is told %q", text)
	}
	s.want("GET /metrics", "", 200, "\nthwonk_store_healthy 0\n")
	s.must(lock.Rollback())
	s.await("the recovery", func() bool { return s.Health() == nil })
	s.want("GET /readyz", "", 200)
}
