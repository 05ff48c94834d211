package dispatch

import (
	"math"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// untilResumed is the end of a pause that the operator has asked for.
const untilResumed = math.MaxInt64

// Pause stops calling a plugin, in this version and later ones, or resumes
// it. Resuming also ends any pause for faults. The plugin need not be loaded.
func (e *Engine) Pause(name string, paused bool) {
	e.installing.Lock()
	defer e.installing.Unlock()
	names := slices.DeleteFunc(e.Paused(), func(other string) bool { return other == name })
	if paused {
		names = append(names, name)
	}
	e.paused.Store(&names)
	if p := e.Build().plugin(name); p != nil {
		p.setPaused(paused)
	}
	if !paused {
		e.retryAside()
	}
}

// Paused returns the names of the plugins that are paused.
func (e *Engine) Paused() []string { return slices.Clone(*e.paused.Load()) }

func (e *Engine) isPaused(name string) bool { return slices.Contains(*e.paused.Load(), name) }

func (p *Plugin) setPaused(paused bool) {
	for i := range p.health {
		h := &p.health[i]
		h.mu.Lock()
		h.causes, h.pause = nil, 0
		if paused {
			h.pausedUntil.Store(untilResumed)
		} else {
			h.pausedUntil.Store(0)
		}
		h.mu.Unlock()
	}
}

// handOn gives the new versions in a build what outlasts a reload.
func (e *Engine) handOn(old, next *Build) {
	for _, p := range next.plugins {
		before := old.plugin(p.Name)
		if before != nil && before.Plugin == p.Plugin {
			continue
		}
		if p.setPaused(e.isPaused(p.Name)); before != nil {
			p.faultLog = before.faultLog
		}
	}
}

// skipText says why a paused listener is not called, or is empty if it must be
// all the same. A plugin that missed rooms and players coming and going could
// not carry on when resumed.
func (w *Worker) skipText(l *listener, m *message) string {
	if m.cleared && l.decides(m.route) {
		return ""
	}
	if l.health.pausedUntil.Load() != untilResumed {
		return "a plugin is paused after repeated faults"
	}
	if first := w.cascade.queue[0].route; first != nil && (l.Phase == abi.Handle || l.Phase == abi.Observe) {
		switch first.typ {
		case loadType, unloadType, joinType, leaveType, eraseType:
			return ""
		}
	}
	return "a plugin has been paused by the operator"
}
