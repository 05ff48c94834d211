package admin_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/proxytest"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func (s *server) awaitBan(c *client.Client) {
	s.Helper()
	if s.await("the kick", func() bool { return c.Err() != nil }); !errors.Is(c.Err(), client.ErrDenied) {
		s.Errorf("the banned client ended with %v", c.Err())
	}
}

func TestPostgresFailsInTheMiddleOfARollout(t *testing.T) {
	f := newFleet(t)
	linked := f
	var link *proxytest.Proxy
	link, linked.store = proxytest.Before(t, f.store)
	a := linked.node("a", "notes.xml", notes("one"))
	// With the main room open, nothing but the migration will wait for the lock below.
	eve := a.join("eve", "main")
	b := linked.node("b")
	t.Cleanup(link.Mend)
	meet(a, b)

	// The rollout gets as far as its migration, which waits for this lock.
	blocker, err := pgx.Connect(t.Context(), f.store)
	a.must(err)
	defer blocker.Close(t.Context())
	_, err = blocker.Exec(t.Context(), "BEGIN; LOCK TABLE thwonk_store")
	a.must(err)
	answered := make(chan string)
	go func() {
		_, _, text := a.ask("PUT /api/plugins/notes.xml", notes("one", "two"))
		answered <- text
	}()
	a.await("the migration", func() bool {
		return f.query("SELECT count(*)::text FROM pg_locks WHERE relation = 'thwonk_store'::regclass AND NOT granted") != "0"
	})
	link.Cut()
	if text := <-answered; !strings.Contains(text, "nothing was changed") {
		t.Errorf("the upload gave %s", text)
	}
	a.must(blocker.Close(t.Context()))

	a.want("POST /api/ban", `{"account":"eve"}`, 503, "it is done on this node")
	a.awaitBan(eve)
	link.Mend()
	b.shows("/api/bans", "eve")
	// The first node could not give up its turn, and does so now.
	b.want("PUT /api/plugins/notes.xml", notes("one", "three"), 200)
	for _, s := range []*server{a, b} {
		s.want("GET /api/types", "", 200, `{"one":0,"three":0}`)
	}
}

func TestANodeIsReadyOnlyOnceItHasJoined(t *testing.T) {
	f := newFleet(t)
	f.node("a", "notes.xml", notes("one"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	late := f.prepare("late")
	late.config.Admin = free.Addr().String()
	late.must(free.Close())
	readiness := func() int {
		response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + late.config.Admin + "/readyz")
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}

	endTurn := f.stallTurn()
	joined := make(chan error)
	go func() {
		var err error
		late.Host, err = host.New(late.config)
		joined <- err
	}()
	late.await("the admin address", func() bool { return readiness() != 0 })
	before := readiness()
	endTurn()
	late.must(<-joined)
	defer late.Close()
	if after := readiness(); before != http.StatusServiceUnavailable || after != http.StatusOK {
		t.Errorf("/readyz gave %d while the node waited to join, and then %d", before, after)
	}
}
