package client_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/testdata/nodetest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/web/testdata/zoo"
)

// briefLife is that of a token which has expired by the time that a silent link counts as lost.
const briefLife = 2 * time.Second

// rig is two nodes, with the room "one" on the first and "two" on the second.
type rig struct {
	*testing.T
	*nodetest.Cluster
	ctx    context.Context
	n1, n2 *nodetest.Node
	// ann is in "one" and bob in "two".
	ann, bob *player
}

// player keeps what its handlers are told.
type player struct {
	*client.Client
	mu      sync.Mutex
	news    []string
	said    []int32
	saidAt  time.Time
	longest time.Duration
}

func start(t *testing.T, tune func(*host.Config)) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, Cluster: nodetest.New(t), ctx: ctx}
	r.Tune = tune
	r.n1 = r.Add()
	r.ann = r.join(r.n1, "ann", "one")
	r.n2 = r.Add()
	r.bob = r.join(r.n2, "bob", "two")
	r.wantOn(r.ann, r.n1)
	r.wantOn(r.bob, r.n2)
	r.until("ann knows of the second node", func() bool { return len(r.ann.Nodes()) == 1 })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	if !hosttest.Eventually(done) {
		r.Fatal("it never came true that", what)
	}
}

func (r *rig) token(account string, ttl time.Duration) string {
	token, err := r.n1.Token(account, ttl)
	r.must(err)
	return token
}

func (r *rig) join(n *nodetest.Node, account, room string) *player {
	r.Helper()
	return r.dial(n, client.Options{Token: r.token(account, time.Hour), Room: room})
}

func (r *rig) dial(n *nodetest.Node, options client.Options) *player {
	r.Helper()
	p, err := r.tryDial(n, options)
	r.must(err)
	return p
}

// dialBriefly signs in with a token of briefLife, which a slow machine may outlast.
func (r *rig) dialBriefly(n *nodetest.Node, account string, options client.Options) *player {
	r.Helper()
	for {
		options.Token = r.token(account, briefLife)
		if p, err := r.tryDial(n, options); !errors.Is(err, client.ErrUnauthorized) {
			r.must(err)
			return p
		}
	}
}

func (r *rig) tryDial(n *nodetest.Node, options client.Options) (*player, error) {
	p := &player{}
	note := func(words ...any) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.news = append(p.news, strings.TrimSpace(fmt.Sprintln(words...)))
	}
	options.Setup = func(c *client.Client) {
		c.OnLink(func(up bool) { note("link", up) })
		c.OnMove(func(room string) { note("move", room) })
		c.OnNotice(func(err error) { note("notice", err) })
		client.Watch(c, func(kind client.EventKind, o client.Typed[zoo.AnimalFields]) { note(kind, o.Fields.Name) })
		client.On(c, func(m zoo.Said) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if len(p.said) > 0 {
				p.longest = max(p.longest, time.Since(p.saidAt))
			}
			p.said, p.saidAt = append(p.said, m.N), time.Now()
		})
	}
	var err error
	options.Timeout = time.Minute
	if p.Client, err = client.Dial(r.ctx, n.URL, options); err == nil {
		r.Cleanup(p.Close)
	}
	return p, err
}

func (r *rig) wantOn(p *player, n *nodetest.Node) {
	r.Helper()
	echo, err := client.Call(r.ctx, p.Client, zoo.Echo{Small: 5})
	if err != nil || echo.Text != n.Name {
		r.Fatalf("%s is on %q, not %s: %v", p.Account(), echo.Text, n.Name, err)
	}
}

func (r *rig) adopt(p *player, names ...string) {
	r.Helper()
	for _, name := range names {
		_, err := client.Call(r.ctx, p.Client, zoo.Adopt{Name: name})
		r.must(err)
		r.wantNews(p, "add "+name)
	}
}

func (r *rig) awaitNews(p *player, count int) {
	r.Helper()
	r.until(fmt.Sprint("there are ", count, " pieces of news"), func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.news) >= count
	})
}

// wantNews checks all that has come since it was last called.
func (r *rig) wantNews(p *player, want ...string) {
	r.Helper()
	r.awaitNews(p, len(want))
	r.must(p.Sync(r.ctx))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.news, want) {
		r.Fatalf("%s was told %q, not %q", p.Account(), p.news, want)
	}
	p.news = nil
}

// stream sends numbered inputs, calls and syncs from before meanwhile until after it,
// and checks that each came back once and in order.
func (r *rig) stream(p *player, meanwhile func()) {
	r.Helper()
	var stop atomic.Bool
	var sent atomic.Int32
	var running sync.WaitGroup
	repeat := func(step func(n int64) error) {
		running.Go(func() {
			for n := int64(0); !stop.Load(); n++ {
				if err := step(n); err != nil {
					r.Error(err)
					return
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	var lastInput uint64
	repeat(func(int64) (err error) {
		for i := 0; i < 5 && err == nil; i++ {
			lastInput, err = p.SendInput(zoo.Say{N: sent.Add(1)})
		}
		return err
	})
	repeat(func(n int64) error {
		echo, err := client.Call(r.ctx, p.Client, zoo.Echo{Big: n, Small: 5})
		if err == nil && echo.Big != n {
			return fmt.Errorf("call %d got the answer of %d", n, echo.Big)
		}
		return err
	})
	repeat(func(int64) error { return p.Sync(r.ctx) })
	func() {
		defer running.Wait()
		defer stop.Store(true)
		r.until("the stream flows", func() bool { return sent.Load() > 200 })
		meanwhile()
		after := sent.Load()
		r.until("the stream goes on", func() bool { return sent.Load() > after+200 })
	}()
	r.must(p.Sync(r.ctx))
	r.until("the last input is confirmed", func() bool { return p.Mirror().Input() == lastInput })
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, n := range p.said {
		if int(n) != i+1 {
			r.Fatalf("message %d came back in place of %d", n, i+1)
		}
	}
	if len(p.said) != int(sent.Load()) {
		r.Fatalf("%d of %d messages came back", len(p.said), sent.Load())
	}
	r.Logf("%d messages; the longest pause was %v", len(p.said), p.longest)
	p.said, p.longest = nil, 0
}

func TestAnyNodeCanBeDialled(t *testing.T) {
	r := start(t, nil)
	_, key, err := ed25519.GenerateKey(nil)
	r.must(err)
	for _, p := range []*player{r.join(r.n1, "cy", "two"), r.dial(r.n1, client.Options{GuestKey: key, Room: "two"})} {
		r.wantOn(p, r.n2)
		r.wantNews(p)
	}
	r.n1.Drain(r.ctx)
	r.wantOn(r.join(r.n1, "late", "three"), r.n2)
}

func TestAMoveAcrossNodesLosesNothing(t *testing.T) {
	for name, impair := range map[string]host.Impair{"clean": {}, "rough": {LatencyMS: 2, JitterMS: 4, LossPercent: 5}} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(c *host.Config) { c.Impair = impair })
			r.adopt(r.ann, "ant")
			r.adopt(r.bob, "bee")
			cy := r.join(r.n1, "cy", "one")
			r.wantNews(cy, "add ant")
			r.stream(cy, func() {
				for range 3 {
					r.must(cy.Send(zoo.Go{Room: "two"}))
					r.wantNews(cy, "remove ant", "move two", "add bee")
					r.wantOn(cy, r.n2)
					r.must(cy.Send(zoo.Go{Room: "one"}))
					r.wantNews(cy, "remove bee", "move one", "add ant")
				}
			})
		})
	}
}

func TestACloseLosesNothingThatWasSent(t *testing.T) {
	r := start(t, nil)
	r.must(r.ann.Send(zoo.Go{Room: "two"}))
	// That is more than the old room reads in one turn.
	for range 2000 {
		r.must(r.ann.Send(zoo.Say{}))
	}
	r.must(r.ann.Send(zoo.Adopt{Name: "last"}))
	r.ann.Close()
	r.wantNews(r.bob, "add last")
}

func TestALoopOfRedirectsEnds(t *testing.T) {
	var first string
	r := start(t, func(c *host.Config) {
		// By mistake, the third node gives the first one's address as its own.
		if first = cmp.Or(first, c.Cluster.Advertise); c.Cluster.Name == "n3" {
			c.Cluster.Advertise = first
		}
	})
	n3 := r.Add()
	n3.URL = n3.Info().URL
	r.wantOn(r.join(n3, "cy", "three"), n3)
	_, err := client.Dial(r.ctx, r.n2.URL, client.Options{Token: r.token("dee", time.Hour), Room: "three"})
	if err == nil || !strings.Contains(err.Error(), "cluster.advertise") {
		t.Errorf("the client got %v", err)
	}
}

func TestADrainIsNextToNothing(t *testing.T) {
	r := start(t, nil)
	r.adopt(r.ann, "ant", "mayfly")
	r.stream(r.ann, func() {
		r.n1.Drain(r.ctx)
		r.n1.Close()
		r.wantOn(r.ann, r.n2)
	})
	r.wantNews(r.ann, "remove mayfly")
	if animals := client.All[zoo.AnimalFields](r.ann.Mirror()); len(animals) != 1 || r.Joins.Load() != 2 || r.Leaves.Load() != 0 {
		t.Errorf("the animals are %+v, after %d joins and %d leaves", animals, r.Joins.Load(), r.Leaves.Load())
	}
}

func TestClientsOutliveTheirNode(t *testing.T) {
	r := start(t, nil)
	fresh := func(context.Context) (string, error) { return r.n2.Token("cy", time.Hour) }
	dee := r.join(r.n1, "dee", "one")
	eve := r.dialBriefly(r.n1, "eve", client.Options{Room: "one"})
	cy := r.dialBriefly(r.n1, "cy", client.Options{Room: "one", RefreshToken: fresh})
	r.adopt(r.ann, "ant")

	r.n1.Vanish()
	died := time.Now()
	var calls sync.WaitGroup
	calls.Go(func() {
		if echo, err := client.Call(r.ctx, r.ann.Client, zoo.Echo{Small: 5}, client.Once("k")); err != nil || echo.Text != r.n2.Name {
			t.Errorf("the call with a key got %+v, %v", echo, err)
		}
		t.Log("the room was back after", time.Since(died))
	})
	calls.Go(func() {
		_, err := client.Call(r.ctx, r.ann.Client, zoo.Echo{Small: 5})
		if refused, ok := errors.AsType[*client.RefusedError](err); !ok || !strings.Contains(refused.Text, "may have run") {
			t.Errorf("the call with no key got %v", err)
		}
	})
	if err := dee.Sync(r.ctx); !errors.Is(err, client.ErrNodeLost) {
		t.Errorf("the sync got %v", err)
	}
	calls.Wait()
	r.wantNews(r.ann, "link false", "remove ant", "move one", "link true")
	r.awaitNews(cy, 5)
	r.wantOn(cy, r.n2)
	if <-eve.Done(); !errors.Is(eve.Err(), client.ErrUnauthorized) {
		t.Errorf("with no new token the client ended with %v", eve.Err())
	}
}

func TestALostLinkToALiveNodeOnlyResumes(t *testing.T) {
	// On a loaded machine the node must not seem late.
	r := start(t, func(c *host.Config) { c.Cluster.LeaseSeconds = 20 })
	r.adopt(r.ann, "ant")
	cy := r.join(r.n1, "cy", "one")
	dee := r.dialBriefly(r.n2, "dee", client.Options{Room: "two"})
	r.n1.Reach(false)
	r.awaitNews(r.ann, 1)
	newer := r.join(r.n2, "cy", "two")
	r.must(r.ann.Send(zoo.Say{N: 1}))
	// Both have time to ask the other node several times.
	time.Sleep(time.Second)
	r.n1.Reach(true)
	r.wantNews(r.ann, "link false", "link true")
	r.wantOn(r.ann, r.n1)
	r.wantNews(newer)
	if len(r.ann.said) != 1 || r.Joins.Load() != 5 {
		t.Errorf("%v came back, after %d joins", r.ann.said, r.Joins.Load())
	}
	if <-cy.Done(); cy.Err() == nil {
		t.Error("the replaced client ended with no error")
	}
	r.wantOn(newer, r.n2)

	// Meanwhile a token has expired, and a pass stands in for it.
	r.must(dee.Send(zoo.Go{Room: "one"}))
	r.wantNews(dee, "move one", "add ant")
}

func TestAReturningClientReplacesNoNewerSignIn(t *testing.T) {
	r := start(t, func(c *host.Config) { c.Cluster.LeaseSeconds = 3 })
	// The old client is kept from the survivor until the new one is in.
	direct := *r.n2
	direct.URL = r.n2.Info().URL
	r.n2.Reach(false)
	r.n1.Vanish()
	newer := r.join(&direct, "ann", "two")
	r.n2.Reach(true)
	if <-r.ann.Done(); !errors.Is(r.ann.Err(), client.ErrReplaced) {
		t.Errorf("the old client ended with %v", r.ann.Err())
	}
	r.wantOn(newer, r.n2)
}

func TestAClientThatIsSentOnReplacesNoNewerSignIn(t *testing.T) {
	r := start(t, nil)
	r.n2.Reach(false)
	r.must(r.ann.Send(zoo.Go{Room: "two"}))
	r.until("ann has left her room", func() bool { return r.Leaves.Load() == 1 })
	newer := r.join(r.n1, "ann", "one")
	r.n2.Reach(true)
	r.until("the old client has ended", func() bool { return r.ann.Err() != nil })
	if !errors.Is(r.ann.Err(), client.ErrReplaced) {
		t.Errorf("the old client ended with %v", r.ann.Err())
	}
	r.wantOn(newer, r.n1)
}

func TestANodeThatStopsLosesNoClientButAReplacedOne(t *testing.T) {
	r := start(t, nil)
	r.join(r.n1, "bob", "two")
	if <-r.bob.Done(); !errors.Is(r.bob.Err(), client.ErrReplaced) {
		t.Errorf("the replaced client ended with %v", r.bob.Err())
	}
	r.n1.Close()
	r.wantNews(r.ann, "link false", "move one", "link true")
	r.wantOn(r.ann, r.n2)
	r.until("ann knows that no other node is left", func() bool { return len(r.ann.Nodes()) == 0 })
	r.n2.Close()
	if <-r.ann.Done(); !errors.Is(r.ann.Err(), client.ErrShutdown) {
		t.Errorf("with the last node the client ended with %v", r.ann.Err())
	}
}

func TestPagesOfOneNodeMayPlayOnAnother(t *testing.T) {
	r := start(t, func(c *host.Config) {
		c.Web.Proxy, c.Cluster.AdvertiseWeb = true, "https://"+c.Cluster.Name+".Example:443"
	})
	r.n1.Close()
	for origin, want := range map[string]bool{"https://n1.example": true, "http://n1.example": false, "https://n3.example": false} {
		socket, _, err := websocket.Dial(r.ctx, r.n2.Web+"/play", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial closes it.
		if err == nil {
			_ = socket.CloseNow()
		}
		if (err == nil) != want {
			t.Errorf("a page of %s got %v", origin, err)
		}
	}
}
