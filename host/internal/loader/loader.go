// Package loader keeps an engine's plugins in step with a folder. It compiles
// and checks off the workers, and whatever fails leaves the old version running.
// On a node of a cluster it keeps them in step with the cluster's set instead;
// fleet.go says how.
//
// It imports abi, registry, cluster, datadir, dispatch, sandbox, store, tomlfile and userfile.
package loader

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Config sets up a Loader.
type Config struct {
	// Dir holds *.wasm plugins and *.xml schemas. It may be empty.
	Dir string
	// LastGoodDir keeps a copy of each file that runs. It may be empty.
	LastGoodDir string
	// MaxFileBytes bounds each file.
	MaxFileBytes int
	Native       []abi.Program
	// NativeSettings is TOML, by plugin name.
	NativeSettings map[string]string
	// Order is the operator's order of plugins.
	Order  []string
	Engine *dispatch.Engine
	// Sandbox owns the compiled plugins: close it after the engine.
	Sandbox *sandbox.Sandbox
	Log     *slog.Logger
}

// Loader is used by one goroutine at a time, except where a method says otherwise.
type Loader struct {
	Config
	// busy is held while the sources change.
	busy sync.Mutex
	// sources is keyed by file name.
	sources map[string]*source
	// dirProblem is the last trouble with the folder itself, to log it once.
	dirProblem string
	// retry says that the last plan could not be installed.
	retry  bool
	status atomic.Pointer[[]Status]
	// recalled stands in for the engine's types during a rollback.
	recalled *registry.Registry
	// fleet is nil unless the server is a node. Its folder is then followed by a
	// second Loader, which readsOnly and compiles nothing.
	fleet     *fleet
	readsOnly bool
}

// Load loads the folder as it stands. A file that cannot run falls back to its
// last good copy. If it has none Load fails, since a server must not start
// without a guard that its operator believes is there.
func Load(config Config) (*Loader, error) {
	l, err := withNatives(config)
	if err != nil {
		return nil, err
	}
	if l.Dir != "" {
		if _, err := l.scan(nil); err != nil {
			return nil, fmt.Errorf("the plugins folder: %w", err)
		}
	}
	if err := l.start(); err != nil {
		return nil, err
	}
	return l, nil
}

func withNatives(config Config) (*Loader, error) {
	l := &Loader{Config: config, sources: map[string]*source{}}
	for i, program := range l.Native {
		name := fmt.Sprintf("native plugin %d", i+1)
		plugin, err := Prepare(program.Manifest().Name, program, []byte(l.NativeSettings[program.Manifest().Name]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		plugin.Settings = []byte(l.NativeSettings[plugin.Name])
		l.sources[name] = &source{name: name, native: true, latest: &version{plugin: plugin, schema: plugin.Schema}}
	}
	return l, nil
}

func (l *Loader) start() error {
	sources := l.sorted()
	plan := l.plan(sources)
	for _, s := range sources {
		if plan.chosen[s] == nil {
			s.fallback = l.lastGood(s)
		}
	}
	// The trial above must come first, so that a server which then refuses to
	// start has run no plugin.
	var errs []error
	for plan = l.plan(sources); ; plan = l.plan(sources) {
		for _, s := range sources {
			if problem := plan.problem(s); plan.chosen[s] == nil && problem != nil {
				errs = append(errs, fmt.Errorf("%s: %w", s.name, problem))
			}
		}
		if len(errs) > 0 {
			return fmt.Errorf("%w\nMend or remove what is named above; no earlier copy of it can run", errors.Join(errs...))
		}
		if l.install(plan) {
			for _, s := range sources {
				if l.retry && plan.refused[s] != nil {
					return plan.refused[s]
				}
			}
			l.forgetLastGood()
			return nil
		}
	}
}

func (l *Loader) sorted() []*source {
	return slices.SortedFunc(maps.Values(l.sources), func(a, b *source) int { return cmp.Compare(a.name, b.name) })
}
