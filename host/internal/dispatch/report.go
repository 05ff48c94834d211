package dispatch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// keptFaults is how many of a plugin's faults are kept for the operator, and
	// keptFaultBytes how much of each.
	keptFaults     = 20
	keptFaultBytes = 16 << 10
)

// Fault is one failed call.
type Fault struct {
	Time                                   time.Time
	Version, Listener, Type, Room, Account string
	// Text is the error, with its trace on further lines.
	Text string
}

// faultLog is a plugin's last faults. Each version hands it on to the next.
type faultLog struct {
	mu     sync.Mutex
	faults []Fault
}

func (w *Worker) keepFault(l *listener, m *message, err error) {
	log, text := l.plugin.faultLog, err.Error()
	fault := Fault{w.now, l.plugin.Version, l.Name, m.route.typ.Name, w.cascade.room.Name, m.cause, string([]byte(text[:min(len(text), keptFaultBytes)]))}
	log.mu.Lock()
	defer log.mu.Unlock()
	log.faults = slices.Insert(log.faults[:min(len(log.faults), keptFaults-1)], 0, fault)
}

// LastFaults returns the plugin's last faults, newest first.
func (p *Plugin) LastFaults() []Fault {
	p.faultLog.mu.Lock()
	defer p.faultLog.mu.Unlock()
	return slices.Clone(p.faultLog.faults)
}

// sightings is the effects by which a plugin has sent each type, as bits.
type sightings struct {
	mu  sync.Mutex
	ops map[abi.TypeID]uint32
}

// noteSending takes the first time in a build that the plugin sends a type that way.
func (p *linked) noteSending(r *route, op abi.Op) {
	r.sentBy[p.index].Or(1 << op)
	p.sent.mu.Lock()
	defer p.sent.mu.Unlock()
	p.sent.ops[r.typ.ID] |= 1 << op
}

// Sent returns the effects by which this version has sent each type so far.
func (p *Plugin) Sent() map[abi.TypeID][]abi.Op {
	p.sent.mu.Lock()
	bits := maps.Clone(p.sent.ops)
	p.sent.mu.Unlock()
	sent := map[abi.TypeID][]abi.Op{}
	for id, set := range bits {
		for op := range abi.Op(32) {
			if set&(1<<op) != 0 {
				sent[id] = append(sent[id], op)
			}
		}
	}
	return sent
}

// Usage is what a listener, or all of a plugin's, has cost since this version
// was loaded. Time is an estimate.
type Usage struct {
	Calls, Faults uint64
	Time          time.Duration
}

// ListenerReport describes a listener. Its State is "active", "dormant", "idle"
// if its type is not loaded, "faulted" or "paused".
type ListenerReport struct {
	*abi.Listener
	Plugin, State string
	Usage
}

// PluginReport describes a plugin that is running.
type PluginReport struct {
	*Plugin
	Usage
	Paused bool
	// MemoryBytes is that of its instances at work, and StateBytes that of its
	// objects and timers.
	MemoryBytes, StateBytes int
	Listeners               []ListenerReport
}

// Report describes the plugins of one build, in order of name.
type Report struct {
	Types   *registry.Registry
	Plugins []PluginReport
	build   *Build
}

// Report asks each worker. It may be called from any goroutine but a worker's.
func (e *Engine) Report(ctx context.Context) (*Report, error) {
	build := e.Build()
	report := &Report{Types: build.Types, build: build}
	for _, p := range build.plugins {
		report.Plugins = append(report.Plugins, e.describe(build, p))
	}
	err := e.visit(ctx, func(w *Worker) {
		for i := range report.Plugins {
			// A worker that has moved on to another version has nothing to add.
			if p := &report.Plugins[i]; w.swap.instances[p.Plugin] != nil {
				p.add(w.swap.instances[p.Plugin][w.index])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return report, nil
}

func (e *Engine) describe(build *Build, p *linked) PluginReport {
	report := PluginReport{Plugin: p.Plugin, Paused: e.isPaused(p.Name), StateBytes: p.budget.Used()}
	uptime := e.config.Now().Sub(e.started)
	for _, l := range p.listeners {
		entry := ListenerReport{Listener: &l.Listener, Plugin: p.Name, State: "active", Usage: Usage{Faults: l.health.faults.Load()}}
		switch {
		case report.Paused:
			entry.State = "paused"
		case l.health.pausedUntil.Load() > int64(uptime):
			entry.State = "faulted"
		case build.listeners[l.key] == nil:
			entry.State = "idle"
		case l.Dormant:
			entry.State = "dormant"
		}
		report.Faults += entry.Faults
		report.Listeners = append(report.Listeners, entry)
	}
	return report
}

func (p *PluginReport) add(in *instance) {
	if sized, ok := in.guest.(interface{ MemoryBytes() int }); ok {
		p.MemoryBytes += sized.MemoryBytes()
	}
	for i, used := range in.meters {
		for _, usage := range [...]*Usage{&p.Usage, &p.Listeners[i].Usage} {
			usage.Calls += used.calls
			usage.Time += used.time
		}
	}
}

// ListenersOf returns those of a message, or of a class's changes, in the order that they run.
func (r *Report) ListenersOf(typ *registry.Type) (listeners []ListenerReport) {
	route := r.build.route(typ.ID)
	if class := r.build.classes[typ.ID]; class != nil {
		route = r.build.watched[class.Class]
	}
	if route != nil {
		for _, l := range slices.Concat(route.guards, route.actors, route.approvers) {
			listeners = append(listeners, r.Plugins[l.plugin.index].Listeners[l.index])
		}
	}
	return listeners
}
