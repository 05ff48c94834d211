package dispatch

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	maxTraces = 8
	// traceBacklog is how many events may wait for one reader.
	traceBacklog = 4096
	// maxTracedBytes and maxTracedCalls bound one event.
	maxTracedBytes = 8 << 10
	maxTracedCalls = 64
)

// TraceFilter picks messages. An empty field picks all.
type TraceFilter struct {
	// Types are names, or patterns like "arena.*". Ticks must be asked for by name.
	Types                 []string
	Room, Account, Plugin string
}

// Event is a message and what came of it.
type Event struct {
	Time time.Time
	Type *registry.Type
	// Data is canonical, or nil if the message is too large or was invalid.
	Data          []byte
	Origin        abi.Origin
	Sender        string
	Room, Account string
	// Parent is the type of the message that led to this one.
	Parent string
	// Recipients is set if it was sent to several clients.
	Recipients     int
	Outcome, Error string
	Calls          []TracedCall
}

// TracedCall is one listener's part in an Event.
type TracedCall struct {
	Plugin, Listener string
	Phase            abi.Phase
	Outcome, Error   string
	Time             time.Duration
}

// Trace is one reader's view of the messages. Workers never wait for it.
type Trace struct {
	filter  TraceFilter
	events  chan Event
	dropped atomic.Uint64
	engine  *Engine
}

// Trace sees each cascade that begins after it has returned, until Close. It may
// be called from any goroutine but a worker's.
func (e *Engine) Trace(filter TraceFilter) (*Trace, error) {
	if e.traces.Add(1) > maxTraces {
		e.traces.Add(-1)
		return nil, fmt.Errorf("%d traces are running already: stop one", maxTraces)
	}
	t := &Trace{filter: filter, events: make(chan Event, traceBacklog), engine: e}
	e.each(func(w *Worker) { w.setTraces(append(w.tracer.traces, t)) })
	return t, nil
}

// Events is never closed.
func (t *Trace) Events() <-chan Event { return t.events }

// Dropped returns how many events have found no room since it was last called.
func (t *Trace) Dropped() uint64 { return t.dropped.Swap(0) }

// Close ends the trace. It must be called once.
func (t *Trace) Close() {
	for _, w := range t.engine.workers {
		w.Post(func() { w.setTraces(slices.DeleteFunc(w.tracer.traces, func(other *Trace) bool { return other == t })) })
	}
	t.engine.traces.Add(-1)
}

func (f *TraceFilter) wantsType(typ *registry.Type) bool {
	if typ == tickType {
		return slices.Contains(f.Types, typ.Name)
	}
	return len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(name string) bool {
		prefix, isPattern := strings.CutSuffix(name, "*")
		return name == typ.Name || isPattern && strings.HasPrefix(typ.Name, prefix)
	})
}

// wants takes the event's recipients too, if it has several.
func (f *TraceFilter) wants(e *Event, many []*Player) bool {
	return f.wantsType(e.Type) && (f.Room == "" || f.Room == e.Room) &&
		(f.Account == "" || f.Account == e.Account || slices.ContainsFunc(many, func(p *Player) bool { return p.Account == f.Account })) &&
		(f.Plugin == "" || e.Origin == abi.FromPlugin && e.Sender == f.Plugin ||
			slices.ContainsFunc(e.Calls, func(call TracedCall) bool { return call.Plugin == f.Plugin }))
}

// offer copies what the event borrows from its cascade, if it is wanted.
func (t *Trace) offer(e *Event, many []*Player) {
	if !t.filter.wants(e, many) {
		return
	}
	kept := *e
	if kept.Data, kept.Calls = nil, nil; len(t.events) < cap(t.events) {
		if kept.Calls = slices.Clone(e.Calls[:min(len(e.Calls), maxTracedCalls)]); len(e.Data) <= maxTracedBytes {
			kept.Data = bytes.Clone(e.Data)
		}
		select {
		case t.events <- kept:
			return
		default:
		}
	}
	t.dropped.Add(1)
}
