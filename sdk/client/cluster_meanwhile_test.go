package client_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/web/testdata/zoo"
)

// operate posts to the second node's admin API.
func (r *rig) operate(route, body string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, r.n2.Info().Admin+route, strings.NewReader(body))
	r.must(err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+r.n2.Info().Token)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		r.Fatalf("%s gave %s", route, response.Status)
	}
}

func (r *rig) wantEnd(p *player, want error) {
	r.Helper()
	r.until(p.Account()+" is disconnected", func() bool { return p.Err() != nil })
	if !errors.Is(p.Err(), want) {
		r.Errorf("%s ended with %v, not %v", p.Account(), p.Err(), want)
	}
}

func TestWhatBefallsAClientOnItsWayToADrainedRoom(t *testing.T) {
	r := start(t, func(c *host.Config) { c.Admin = ":0" })
	kicked, banned, replaced := r.ann, r.join(r.n1, "cy", "one"), r.join(r.n1, "dee", "one")
	moved := r.join(r.n1, "eve", "one")
	direct := *r.n2
	direct.URL = r.n2.Info().URL
	r.n2.Reach(false)
	r.n1.Drain(r.ctx)
	r.until("the room has arrived", func() bool {
		stats, err := r.n2.Stats(r.ctx)
		return err == nil && stats.Players == 5
	})

	r.operate("/api/kick", `{"account":"ann","reason":"go away"}`)
	r.operate("/api/ban", `{"account":"cy"}`)
	r.operate("/api/emit", `{"type":"zoo.Go","account":"eve","data":{"room":"two"}}`)
	newer := r.join(&direct, "dee", "one")
	r.until("plugins see three leave, and the new sign-in join", func() bool { return r.Leaves.Load() == 3 && r.Joins.Load() == 6 })
	r.n2.Reach(true)

	r.wantEnd(kicked, client.ErrDenied)
	if !strings.Contains(kicked.Err().Error(), "go away") {
		t.Errorf("the kicked client was told %v", kicked.Err())
	}
	r.wantEnd(banned, client.ErrDenied)
	r.wantEnd(replaced, client.ErrReplaced)
	r.until("eve is in the room that she was moved to", func() bool { return moved.Room() == "two" })
	r.wantOn(newer, r.n2)
	// A kick is no ban.
	r.wantOn(r.join(r.n2, "ann", "one"), r.n2)
}

func TestAClientWhoseNewNodeDiesBeforeItsWelcomeTurnsBack(t *testing.T) {
	r := start(t, nil)
	r.until("both have joined", func() bool { return r.Joins.Load() == 2 })
	r.AtNextJoin.Store(new(r.n2.Vanish))
	r.must(r.ann.Send(zoo.Go{Room: "two"}))
	r.until("ann is in the room, or has given up", func() bool { return r.ann.Room() == "two" || r.ann.Err() != nil })
	r.must(r.ann.Err())
	r.wantOn(r.ann, r.n1)
}

func TestAMoveToAFullRoomElsewhereChangesNothing(t *testing.T) {
	r := start(t, func(c *host.Config) { c.Rooms = map[string]int{"cell": 1} })
	cy, other, home := r.join(r.n2, "cy", "cell-1"), r.ann, r.n1
	if echo, _ := client.Call(r.ctx, cy.Client, zoo.Echo{Small: 5}); echo.Text == r.n1.Name {
		other, home = r.bob, r.n2
	}
	r.must(other.Send(zoo.Go{Room: "cell-1"}))
	// A move begins in the next pass, and holds up all that comes after that.
	for range 3 {
		r.wantOn(other, home)
	}
	if r.wantNews(other); r.Leaves.Load() != 0 {
		t.Errorf("plugins saw %d leave", r.Leaves.Load())
	}
}

func TestAMoveToAFullNodeComesBack(t *testing.T) {
	r := start(t, func(c *host.Config) { c.Limits.Players = 1 })
	r.must(r.ann.Send(zoo.Go{Room: "two"}))
	r.wantNews(r.ann, "move one")
}

func TestAFencedNodeSendsItsClientsAway(t *testing.T) {
	r := start(t, func(c *host.Config) { c.Cluster.LeaseSeconds = 3 })
	r.n1.CutStore()
	if err := r.n1.Run(r.ctx); !errors.Is(err, host.ErrFenced) {
		t.Fatalf("the node ended with %v", err)
	}
	r.wantNews(r.ann, "link false", "move one", "link true")
	r.wantOn(r.ann, r.n2)
}
