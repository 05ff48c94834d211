package gateway

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// Close waits for drainWait while clients take their last messages, and then
	// for reasonWait while those that have not are told why all the same.
	drainWait  = 1500 * time.Millisecond
	reasonWait = 500 * time.Millisecond
	// closePoll is how often it looks whether they have gone.
	closePoll = 2 * time.Millisecond

	stoppingText = "the server is stopping"
)

// Gateway serves an engine's rooms to clients. Its methods are safe for concurrent use.
type Gateway struct {
	config Config
	engine *dispatch.Engine
	server carriers
	// hubs is in the order of the engine's workers.
	hubs  []*hub
	lobby *lobby
	pages library
	seats seats
	// nodes is nil unless the server is one of a cluster.
	nodes *nodes
	// Each kind of complaint has its own allowance, so that one cannot hide another.
	signInLog, inputLog, schemaLog quietLog

	// drainBy is zero, or the transport.Time at which a drain gives up.
	drainBy   atomic.Int64
	stopping  atomic.Bool
	stopLobby func()
	closeOnce sync.Once
}

// Listen binds the addresses and attaches a hub to each of the engine's workers.
func Listen(engine *dispatch.Engine, config Config) (*Gateway, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	var others *nodes
	if config.Node != nil {
		others = newNodes(config.Node)
		config.Web.Trusted = others.hasOrigin
	}
	alarm := udp.NewAlarm()
	server, err := listen(config, alarm.Wake)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		config: config, engine: engine, server: server, nodes: others,
		pages:     library{workers: engine.Workers(), byName: map[string]*page{}},
		seats:     seats{limit: config.MaxPlayers, byAccount: map[string]int{}},
		signInLog: quietLog{log: config.Log}, inputLog: quietLog{log: config.Log}, schemaLog: quietLog{log: config.Log},
	}
	for _, worker := range engine.Workers() {
		h := &hub{gateway: g, worker: worker, transport: server.newHub(worker.Wake), clients: map[*client]struct{}{}}
		g.hubs = append(g.hubs, h)
		if err := worker.Do(func() { worker.SetNetwork(h) }); err != nil {
			_ = server.close()
			return nil, fmt.Errorf("listen on %s: %w", config.Listen, err)
		}
	}
	g.lobby = &lobby{gateway: g, transport: server.Lobby(), alarm: alarm, waiting: map[*transport.Conn]context.CancelFunc{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { g.lobby.run(ctx) })
	if others != nil {
		running.Go(func() { g.watchNodes(ctx) })
	}
	g.stopLobby = func() {
		cancel()
		running.Wait()
	}
	return g, nil
}

// Close tells every client that the server is stopping, waits briefly for that
// to arrive, and closes the socket. Call it before closing the engine.
func (g *Gateway) Close() {
	g.closeOnce.Do(func() {
		g.stopping.Store(true)
		g.lobby.alarm.Wake()
		g.onEachHub((*hub).attendAll)
		g.awaitNobody(drainWait)
		g.onEachHub((*hub).hangUp)
		g.awaitNobody(reasonWait)
		g.stopLobby()
		g.onEachHub((*hub).detach)
		g.pages.writers.Wait()
		if err := g.server.close(); err != nil {
			g.config.Log.Warn("the socket did not close cleanly", "error", err)
		}
	})
}

func (g *Gateway) awaitNobody(wait time.Duration) {
	for end := time.Now().Add(wait); g.server.Len() > 0 && time.Now().Before(end); {
		time.Sleep(closePoll)
	}
}

func (g *Gateway) onEachHub(task func(*hub)) {
	for _, h := range g.hubs {
		_ = h.worker.Do(func() { task(h) }) // an engine that has stopped has dismissed everyone
	}
}

// seats counts the accounts that are online. One that signs in again needs no
// second seat, so a full server still takes back a player whose game crashed.
type seats struct {
	limit     int
	mu        sync.Mutex
	byAccount map[string]int
}

func (s *seats) take(account string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAccount[account] == 0 && len(s.byAccount) >= s.limit {
		return fmt.Errorf("the server has its limit of %d players: try again later", s.limit)
	}
	s.byAccount[account]++
	return nil
}

func (s *seats) taken() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byAccount)
}

func (s *seats) free(account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAccount[account]--; s.byAccount[account] == 0 {
		delete(s.byAccount, account)
	}
}
