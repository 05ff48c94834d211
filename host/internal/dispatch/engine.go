package dispatch

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// MainRoom is the room that never closes.
const MainRoom = "main"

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

	mu      sync.Mutex
	rooms   map[string]*Room
	budgets map[string]*world.Budget

	accounts directory
}

// New starts an engine with no plugins and the room main.
func New(config Config) *Engine {
	e := &Engine{
		config:   config.withDefaults(),
		stop:     make(chan struct{}),
		rooms:    map[string]*Room{},
		budgets:  map[string]*world.Budget{},
		accounts: directory{byName: map[string]*account{}},
	}
	e.started = e.config.Now()
	// With no plugins there is nothing that could fail to link.
	empty, _ := e.Link(registry.New(), nil, nil)
	first := &swap{build: empty}
	e.latest.Store(first)
	for i := range e.config.Workers {
		e.workers = append(e.workers, newWorker(e, i, first))
	}
	// This hold is never released.
	_, _ = e.Hold(MainRoom)
	for _, w := range e.workers {
		e.running.Go(w.run)
	}
	return e
}

// Workers returns the engine's workers.
func (e *Engine) Workers() []*Worker { return e.workers }

// Build returns the build that was installed last.
func (e *Engine) Build() *Build { return e.latest.Load().build }

// Close dismisses every player, stops the workers and closes every instance.
func (e *Engine) Close() {
	e.installing.Lock()
	defer e.installing.Unlock()
	for _, w := range e.workers {
		if w.Do(w.closeRooms) != nil {
			return
		}
	}
	close(e.stop)
	e.running.Wait()
	e.latest.Load().closeInstances(nil)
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
