package loader

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// Status describes one file of the folder.
type Status struct {
	File string `json:"file"`
	// Name and Version are those of the running version, if there is one.
	Name    string `json:"name"`
	Version string `json:"version"`
	// State is "running" if the file runs as it stands, "stale" if an earlier
	// version of it does, and otherwise "waiting" or "refused".
	State string `json:"state"`
	// Problem says why the file does not run as it stands.
	Problem string `json:"problem,omitempty"`
	// CanRollBack says that an earlier version is kept.
	CanRollBack bool `json:"can_roll_back"`
	// Difference says how a node's own folder differs from what its cluster runs.
	// A file that only the folder has is "unused".
	Difference string `json:"difference,omitempty"`
}

// Status describes every file. It may be called from any goroutine.
func (l *Loader) Status() []Status {
	if l.fleet != nil {
		return l.fleet.status()
	}
	return *l.status.Load()
}

// reconcile runs what the sources now hold.
func (l *Loader) reconcile() {
	for !l.install(l.plan(l.sorted())) {
	}
}

// install carries out a plan. If a version fails to start, it is ruled out and
// install returns false, for the caller to plan again.
func (l *Loader) install(p *plan) (done bool) {
	var pause time.Duration
	l.retry = false
	if l.changedBy(p) {
		var err error
		pause, err = l.Engine.Install(p.build)
		if failure, ok := errors.AsType[*dispatch.StartError](err); ok {
			ruleOut(p, failure)
			return false
		} else if err != nil {
			l.putOff(p, err)
		}
	}
	l.settle(p, pause)
	return true
}

func (l *Loader) changedBy(p *plan) bool {
	return p.build != nil && slices.ContainsFunc(l.sorted(), func(s *source) bool { return p.chosen[s] != s.running })
}

// settle records what came of a plan.
func (l *Loader) settle(p *plan, pause time.Duration) {
	statuses := []Status{}
	for _, s := range l.sorted() {
		if p.build != nil {
			l.promote(s, p.chosen[s], pause)
		}
		if s.running == nil && !s.goneAt.IsZero() {
			s.latest.close()
			delete(l.sources, s.name)
			l.forgetLastGood()
			continue
		}
		if s.running != nil {
			l.saveLastGood(s)
		}
		statuses = append(statuses, l.describe(s, p))
	}
	l.status.Store(&statuses)
}

// putOff leaves everything as it runs, and has the changes tried again: the
// store may only be away for a while.
func (l *Loader) putOff(p *plan, err error) {
	for _, s := range l.sources {
		if p.chosen[s] != s.running {
			p.refused[s] = err
		}
	}
	p.build, l.retry = nil, true
}

func ruleOut(p *plan, failure *dispatch.StartError) {
	for s, v := range p.chosen {
		if v.plugin != failure.Plugin {
			continue
		}
		if v.close(); v == s.latest {
			s.latest, s.broken = nil, failure
		} else {
			s.fallback = nil
		}
	}
}

// promote records that the engine now runs v, which may be nil, for s.
func (l *Loader) promote(s *source, v *version, pause time.Duration) {
	old := s.running
	if s.fallback != v {
		s.fallback.close()
	}
	if s.running, s.fallback = v, nil; v == old {
		return
	}
	old.close()
	switch {
	case v == nil:
		l.Log.Info("unloaded", "name", old.claim(), "file", s.name)
	case v.plugin == nil:
		l.Log.Info("schema loaded", "schema", v.claim(), "file", s.name)
	case old == nil:
		l.Log.Info("plugin loaded", "plugin", v.claim(), "version", v.plugin.Version, "file", s.name)
	default:
		l.Log.Info("plugin reloaded", "plugin", v.claim(), "version", v.plugin.Version, "file", s.name, "pause", pause)
	}
}

func (l *Loader) describe(s *source, p *plan) Status {
	status := Status{File: s.name, State: "running", CanRollBack: l.earlier(s) != ""}
	if problem := p.problem(s); problem != nil {
		status.State, status.Problem = "refused", problem.Error()
	} else if missing := p.waiting[s]; missing != nil {
		status.State, status.Problem = "waiting", "it needs "+strings.Join(missing, ", ")+", which nothing has declared yet"
	}
	if status.Problem != s.said {
		switch status.State {
		case "waiting":
			l.Log.Warn("plugin is waiting", "file", s.name, "why", status.Problem, "old_version_runs", s.running != nil)
		case "refused":
			l.Log.Error("file refused", "file", s.name, "error", status.Problem, "old_version_runs", s.running != nil)
		}
		s.said = status.Problem
	}
	if v := s.running; v != nil {
		if status.Name = v.claim(); v.plugin != nil {
			status.Version = v.plugin.Version
		}
		if status.Problem != "" {
			status.State = "stale"
		}
	} else if s.latest != nil {
		status.Name = s.latest.claim()
	}
	return status
}
