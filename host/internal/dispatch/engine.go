package dispatch

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// MainRoom is the room that never closes.
const MainRoom = cluster.MainRoom

// ErrClosed is returned once the engine has stopped.
var ErrClosed = errors.New("the server has stopped")

// Engine owns the workers, and knows which of them has each room and account.
// Its methods are safe for concurrent use.
type Engine struct {
	config  Config
	started time.Time
	workers []*Worker
	stop    chan struct{}
	running sync.WaitGroup

	// installing serialises Install and Close.
	installing sync.Mutex
	// latest is published before any worker adopts it. A worker adopts it
	// before taking mail, so mail never comes from a build newer than its own.
	latest atomic.Pointer[swap]

	mu       sync.Mutex
	rooms    map[string]*Room
	budgets  map[string]*world.Budget
	stopping bool
	// vacancies and lastInPool are keyed by pool.
	vacancies  map[string]map[*Room]struct{}
	lastInPool map[string]int
	// poolStart is at least the number of every pooled room that an earlier run has stored.
	poolStart int
	// closing has the worker of each room that is on its way out.
	closing map[string]*Worker
	// stranded has the stored parcels for each room that the limit keeps from opening.
	stranded map[string][]*parcel

	accounts directory
	// signIns counts the joins that are no moves.
	signIns atomic.Uint64
	// offlineTimers counts the named timers of offline holders.
	offlineTimers atomic.Int64

	store Store
	// ctx ends the goroutines in reading, and loads bounds those that load a space.
	ctx     context.Context
	cancel  context.CancelFunc
	reading sync.WaitGroup
	loads   chan struct{}
	// outside counts the effects that maxOutside bounds.
	outside atomic.Int64
	claimed claims
	aside   aside
	// undelivered is the stored letters that the latest build cannot take.
	undelivered struct {
		sync.Mutex
		letters []store.Letter
	}

	cluster *cluster.Node
	abroad  abroad
	pools   map[string]*poolTurn

	// paused names the plugins that the operator has paused. It changes under installing.
	paused atomic.Pointer[[]string]
	faults atomic.Uint64
	traces atomic.Int32
}

func newEngine(config Config, types *registry.Registry) *Engine {
	e := &Engine{
		config:     config.withDefaults(),
		stop:       make(chan struct{}),
		rooms:      map[string]*Room{},
		budgets:    map[string]*world.Budget{},
		vacancies:  map[string]map[*Room]struct{}{},
		lastInPool: map[string]int{},
		closing:    map[string]*Worker{},
		accounts:   directory{byName: map[string]*account{}, timers: map[string]int{}, seed: maphash.MakeSeed()},
		store:      config.Store,
		loads:      make(chan struct{}, maxLoads),
		stranded:   map[string][]*parcel{},
		aside:      aside{queues: map[address][]*asideQueue{}},
		claimed:    claims{inUse: map[string]chan struct{}{}},
	}
	e.started = e.config.Now()
	e.paused.Store(new([]string))
	// With no plugins there is nothing that could fail to link.
	empty, _ := e.Link(types, nil, nil)
	first := &swap{build: empty}
	e.latest.Store(first)
	for i := range e.config.Workers {
		e.workers = append(e.workers, newWorker(e, i, first))
		e.accounts.offline = append(e.accounts.offline, e.workers[i].offline)
	}
	return e
}

// New starts an engine with no plugins and the room main.
func New(config Config) (*Engine, error) {
	types := registry.New()
	if config.Store != nil {
		types = config.Store.Types()
	}
	e := newEngine(config, types)
	for _, w := range e.workers {
		if config.Record != nil {
			w.useTape(config.Record)
		}
	}
	if config.Cluster != nil {
		e.joinCluster(config.Cluster)
	} else if main, err := e.Hold(MainRoom); err == nil {
		main.Release()
	}
	if e.store != nil {
		if err := e.recover(); err != nil {
			return nil, err
		}
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	for _, w := range e.workers {
		e.running.Go(w.run)
	}
	return e, nil
}

// Wake makes every worker take another pass, as it must when the store has
// committed or recovered.
func (e *Engine) Wake() {
	for _, w := range e.workers {
		w.Wake()
	}
}

// Workers returns the engine's workers.
func (e *Engine) Workers() []*Worker { return e.workers }

// Build returns the build that was installed last.
func (e *Engine) Build() *Build { return e.latest.Load().build }

// Close dismisses every player, hands all that is persistent to the store, stops
// the workers and closes every instance.
func (e *Engine) Close() {
	e.installing.Lock()
	defer e.installing.Unlock()
	if closed(e.stop) {
		return
	}
	e.each((*Worker).dismissAll)
	e.awaitMail()
	e.mu.Lock()
	e.stopping = true
	e.mu.Unlock()
	e.each((*Worker).closeRooms)
	e.awaitMail()
	close(e.stop)
	e.running.Wait()
	e.cancel()
	e.reading.Wait()
	for _, w := range e.workers {
		for _, room := range append(w.rooms, w.offline) {
			room.saveNow(slices.Collect(maps.Keys(room.lazy))...)
		}
	}
	e.latest.Load().closeInstances(nil)
}

func (e *Engine) each(task func(*Worker)) {
	for _, w := range e.workers {
		// Only Close stops the workers, so this cannot fail.
		_ = w.Do(func() { task(w) })
	}
}

// awaitMail gives the messages between holders a while to arrive. Those that
// were stored would otherwise wait for the next start, and the rest be lost.
func (e *Engine) awaitMail() {
	const patience, step = 5 * time.Second, time.Millisecond
	for range patience / step {
		if e.mailWaiting() == 0 {
			return
		}
		time.Sleep(step)
	}
}

// mailWaiting returns the bytes on their way between holders, here or to other nodes.
func (e *Engine) mailWaiting() int64 {
	if e.cluster != nil {
		return e.accounts.mailBytes.Load() + e.cluster.QueuedBytes()
	}
	return e.accounts.mailBytes.Load()
}

// budget returns the one budget of the plugin or schema with that name, which
// outlives its versions just as its objects do.
func (e *Engine) budget(name string) *world.Budget {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.budgets[name] == nil {
		e.budgets[name] = &world.Budget{Limit: e.config.Limits.StateBytes}
	}
	return e.budgets[name]
}
