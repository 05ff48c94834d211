package gateway_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

var (
	unlimited = gateway.Config{MessagesPerSecond: 1e9, BytesPerSecond: 1e9}
	large     = strings.Repeat("x", 512<<10)
)

func TestARateLimitSlowsAndNeverDrops(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]gateway.Config{"messages": {MessagesPerSecond: 200}, "bytes": {BytesPerSecond: 200_000}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, config)
			r.installGame(nil)
			got := make(chan int64, 300)
			c := r.joinWith("ann", func(c *client.Client) { client.On(c, func(m game.Pong) { got <- m.N }) })
			began := time.Now()
			for n := range int64(300) {
				r.must(c.Send(game.Ping{N: n, Text: large[:1000]}))
			}
			for n := range int64(300) {
				wantNext(t, got, n)
			}
			if took := time.Since(began); took < 450*time.Millisecond {
				t.Errorf("a second's burst and half a second's worth took only %v", took)
			}
		})
	}
}

func TestAClientThatCausesFaultsIsLeftUnread(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(script{"fail": func(*plugin.Tx) { panic("as asked") }})
	ann := r.join("ann", "")
	began := time.Now()
	for range 3 {
		ann.do("fail")
	}
	r.must(ann.Send(game.Ping{N: 1}))
	if ann.want(pong(1)); time.Since(began) < 200*time.Millisecond {
		t.Errorf("three faults held the client up for only %v", time.Since(began))
	}
}

func TestAFloodDoesNotStarveAnotherClient(t *testing.T) {
	t.Parallel()
	r := start(t, unlimited)
	var handled atomic.Int64
	var over atomic.Bool
	r.installGame(script{"fail": func(*plugin.Tx) { panic("as asked") }, "work": func(*plugin.Tx) {
		if handled.Add(1); !over.Load() {
			time.Sleep(2 * time.Millisecond)
		}
	}})
	ann, bob := r.join("ann", ""), r.join("bob", "")
	defer over.Store(true)
	// The faults leave her unread while the whole flood arrives.
	for range 3 {
		ann.do("fail")
	}
	const flood = 3000
	for range flood {
		ann.do("work")
	}
	r.eventually("the flood began", func() bool { return handled.Load() > 50 })
	_, err := client.Call(r.ctx, bob.Client, game.Ask{})
	if r.must(err); handled.Load() > flood/2 {
		t.Errorf("one request waited for %d messages of another client", handled.Load())
	}
}

func TestASlowConsumerSlowsTheServerAndLosesNothing(t *testing.T) {
	t.Parallel()
	const requests = 40
	r := start(t, unlimited)
	var handled atomic.Int64
	r.installGame(script{"fetch": func(tx *plugin.Tx) { tx.Reply(game.Pong{N: handled.Add(1), Text: large}) }})
	resume, got := make(chan struct{}), make(chan int64, requests)
	c := r.joinWith("ann", func(c *client.Client) {
		client.On(c, func(m game.Pong) {
			select {
			case <-resume:
			case <-r.ctx.Done():
			}
			got <- m.N
		})
	})
	for range requests {
		r.must(c.Send(game.Do{What: "fetch"}))
	}
	r.eventually("the queues filled", func() bool { return handled.Load() >= 6 })
	time.Sleep(300 * time.Millisecond)
	if n := handled.Load(); n > 12 {
		t.Errorf("the server made %d answers of 512 KiB for a client that handles none", n)
	}
	close(resume)
	for n := range int64(requests) {
		wantNext(t, got, n+1)
	}
}

func TestAClientThatReadsNothingIsClosedNotHoarded(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: udp.Config{Config: transport.Config{MaxQueue: 1 << 20}}})
	p, _ := r.game(script{"push": func(tx *plugin.Tx) { tx.Send("deaf", game.Pong{Text: large}) }})
	r.install(p, r.door())
	r.joinBare("deaf")
	bob := r.join("bob", "")
	for range 3 {
		bob.do("push")
	}
	r.want("deaf joined main", "bob joined main", "deaf left: the receiver fell more than 1048576 bytes behind")
	bob.wantNoMore()
}

// Each handler needs the network while more than the usual backlog waits behind it.
func TestHandlersMaySendCallAndSyncUnderLoad(t *testing.T) {
	t.Parallel()
	const pings = 120
	r := start(t, unlimited)
	r.installGame(nil)
	results := make(chan error, pings)
	c := r.joinWith("ann", func(c *client.Client) {
		client.On(c, func(m game.Pong) {
			if m.N < 0 {
				return
			}
			answer, err := client.Call(r.ctx, c, game.Ask{N: m.N})
			if err == nil && answer.N != m.N {
				err = errors.New("the answer is to another call")
			}
			if m.N%40 == 0 {
				err = errors.Join(err, c.Sync(r.ctx))
			}
			results <- errors.Join(err, c.Send(game.Ping{N: -1, Text: m.Text[:len(m.Text)/2]}))
		})
	})
	for n := range int64(pings) {
		r.must(c.Send(game.Ping{N: n, Text: large[:64<<10]}))
	}
	for range pings {
		r.must(next(t, results))
	}
}

func TestAHandlersCallFailsRatherThanHoardOrHang(t *testing.T) {
	t.Parallel()
	r := start(t, unlimited)
	r.installGame(script{"fetch": func(tx *plugin.Tx) { tx.Reply(game.Pong{Text: large}) }})
	queued, result := make(chan struct{}), make(chan error, 1)
	c := r.joinWith("ann", func(c *client.Client) {
		var once sync.Once
		client.On(c, func(game.Pong) {
			once.Do(func() {
				<-queued
				_, err := client.Call(r.ctx, c, game.Ask{})
				result <- err
			})
		})
	})
	for range 72 {
		r.must(c.Send(game.Do{What: "fetch"}))
	}
	close(queued)
	wantError(t, next(t, result), client.ErrBacklog, "")
	r.must(c.Sync(r.ctx))
}

func TestAnAbandonedCallsAnswerReachesNoOtherCall(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	release := make(chan struct{})
	r.installGame(script{"block": func(*plugin.Tx) { <-release }})
	ann := r.join("ann", "")
	ann.do("block")
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	_, abandoned := client.Call(ctx, ann.Client, game.Ask{N: 1})
	time.AfterFunc(20*time.Millisecond, func() { close(release) })
	answer, err := client.Call(r.ctx, ann.Client, game.Ask{N: 2})
	if !errors.Is(abandoned, context.DeadlineExceeded) || err != nil || answer.N != 2 {
		t.Errorf("got %v, then %v and %v", abandoned, answer, err)
	}
	ann.wantNoMore()
}

func TestAHandlerMayRemoveItselfOrCloseTheClient(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(script{"count": func(tx *plugin.Tx) {
		for n := range int64(5) {
			tx.Reply(game.Pong{N: n})
		}
	}})
	c := r.joinWith("ann", func(c *client.Client) {
		var remove func()
		remove = client.On(c, func(m game.Pong) {
			r.notes <- "once"
			remove()
		})
		client.On(c, func(m game.Pong) {
			if _ = r.note("%d", m.N); m.N == 2 {
				c.Close()
			}
		})
	})
	r.must(c.Send(game.Do{What: "count"}))
	next(t, c.Done())
	if r.want("once", "0", "1", "2"); len(r.notes) > 0 {
		t.Errorf("a handler ran after Close, with %s", <-r.notes)
	}
}

func TestAClientThatHasStoppedReadingHearsOfAShutdown(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(script{"push": func(tx *plugin.Tx) { tx.Send("deaf", game.Pong{Text: large}) }})
	deaf, _ := r.joinBare("deaf")
	bob := r.join("bob", "")
	// More than its window takes, so that the rest can never drain.
	for range 4 {
		bob.do("push")
	}
	bob.wantNoMore()
	deaf.until(func() bool { return deaf.Conn.Unread() > 0 })
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(r.gateway.Close)
	deaf.wantClosed(session.CodeShutdown, "stopping")
}
