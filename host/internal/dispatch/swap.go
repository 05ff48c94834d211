package dispatch

import (
	"fmt"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/recording"
)

// swap is a build together with its instances, ready for the workers to adopt.
type swap struct {
	build *Build
	// number counts the engine's builds.
	number int
	// instances holds one instance of each plugin for each worker.
	instances map[*Plugin][]*instance
	adopted   sync.WaitGroup
	// redelivered puts the stored letters ahead of all that the build sends.
	redelivered sync.Once
	// pauses is how long each worker took to switch.
	pauses []time.Duration
}

// StartError says which plugin kept a build from being installed.
type StartError struct {
	Plugin *Plugin
	Err    error
}

func (e *StartError) Error() string {
	return fmt.Sprintf("plugin %s did not start: %v", e.Plugin.Name, e.Err)
}

// Install starts the instances that build lacks, then has every worker switch
// to it between two cascades. It returns the longest pause of any worker. After
// an error the old build runs on.
func (e *Engine) Install(build *Build) (pause time.Duration, err error) {
	e.installing.Lock()
	defer e.installing.Unlock()
	if closed(e.stop) {
		return 0, ErrClosed
	}
	old := e.latest.Load()
	next, err := e.prepare(build)
	if err != nil {
		return 0, err
	}
	if e.store != nil {
		if err := e.store.Migrate(build.Types); err != nil {
			next.closeInstances(old)
			return 0, fmt.Errorf("the store could not be prepared for the new schemas: %w", err)
		}
	}
	if e.config.Record != nil {
		e.recordBuild(next, old)
	}
	for _, p := range build.plugins {
		p.Code = nil
	}
	e.handOn(old.build, build)
	next.adopted.Add(len(e.workers))
	e.latest.Store(next)
	e.Wake()
	next.adopted.Wait()
	old.closeInstances(next)
	e.retryAside()
	for _, took := range next.pauses {
		pause = max(pause, took)
	}
	return pause, nil
}

// Try starts the instances that build lacks and closes them again, to learn
// whether Install would fail. It changes nothing.
func (e *Engine) Try(build *Build) error {
	e.installing.Lock()
	defer e.installing.Unlock()
	next, err := e.prepare(build)
	if err == nil {
		next.closeInstances(e.latest.Load())
	}
	return err
}

// prepare starts the instances that the latest build does not have.
func (e *Engine) prepare(build *Build) (_ *swap, err error) {
	old := e.latest.Load()
	next := &swap{build: build, number: old.number + 1, instances: map[*Plugin][]*instance{}, pauses: make([]time.Duration, len(e.workers))}
	for _, p := range build.plugins {
		instances := old.instances[p.Plugin]
		if instances == nil {
			instances, err = startInstances(p.program, len(e.workers))
		}
		if err != nil {
			next.closeInstances(old)
			return nil, &StartError{p.Plugin, err}
		}
		next.instances[p.Plugin] = instances
	}
	return next, nil
}

// closeInstances closes those that keep, which may be nil, does not share.
func (s *swap) closeInstances(keep *swap) {
	for plugin, instances := range s.instances {
		if keep == nil || keep.instances[plugin] == nil {
			closeInstances(instances)
		}
	}
}

// adopt switches to the latest build, if it is not running already.
func (w *Worker) adopt() {
	if next := w.engine.latest.Load(); next != w.swap {
		began := w.engine.config.Now()
		next.redelivered.Do(w.engine.redeliver)
		w.switchTo(next)
		next.pauses[w.index] = w.engine.config.Now().Sub(began)
		next.adopted.Done()
	}
}

func (w *Worker) switchTo(next *swap) {
	old := w.build
	for _, p := range old.plugins {
		if next.build.plugin(p.Name) == nil {
			for _, room := range w.rooms {
				room.unload(p, true)
			}
			w.offline.forget(p.Name, true)
		}
	}
	if w.tape != nil {
		w.tape.add(w.offline, recording.Entry{Adopt: &next.number}, 0)
	}
	w.swap, w.build, w.instances = next, next.build, nil
	w.cascade.queue, w.tx.recentClass = newQueue(), nil
	for _, p := range w.build.plugins {
		w.instances = append(w.instances, next.instances[p.Plugin][w.index])
	}
	for _, room := range w.rooms {
		room.restage(old)
	}
	if len(w.build.stored) > len(old.stored) {
		for _, room := range append(w.rooms, w.offline) {
			for space := range room.world.Spaces() {
				room.persist(space)
			}
		}
	}
	for _, p := range w.build.plugins {
		if before := old.plugin(p.Name); before == nil || before.Plugin != p.Plugin {
			w.load(w.rooms, p, before != nil)
		}
	}
}
