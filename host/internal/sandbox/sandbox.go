// Package sandbox runs one WebAssembly plugin under limits that are always on.
// It owns compilation, the instances with their memory and clocks, and all that
// a guest can import. docs/sandbox.md explains the design.
//
// It may import abi and its own package meter, and knows nothing of rooms or
// message types.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/sandbox/meter"
)

// Limits bounds every plugin. A zero field means its default.
type Limits struct {
	// Deadline is the time that one call may use. The default is 50 ms.
	Deadline time.Duration
	// StartDeadline is the time that start-up may use. The default is 5 s.
	StartDeadline time.Duration
	// MemoryBytes bounds one instance's memory. The default is 64 MiB.
	MemoryBytes int
	// ModuleBytes bounds a plugin's file. The default is 32 MiB.
	ModuleBytes int
	// LogBytesPerSecond bounds what all of a plugin's instances together write
	// to the log. The default is 16 KiB.
	LogBytesPerSecond int
	// CacheBytes bounds the disk cache, unless the code in use is more. The default is 256 MiB.
	CacheBytes int
}

const pageBytes = 1 << 16

var errClosed = errors.New("the sandbox or the plugin has been closed")

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Deadline, l.StartDeadline) < 0 || min(l.MemoryBytes, l.ModuleBytes, l.LogBytesPerSecond, l.CacheBytes) < 0 {
		return l, fmt.Errorf("a plugin limit is negative in %+v: limits cannot be switched off, so raise it, or use 0 for the default", l)
	}
	l.Deadline = cmp.Or(l.Deadline, 50*time.Millisecond)
	l.StartDeadline = cmp.Or(l.StartDeadline, 5*time.Second)
	l.MemoryBytes = cmp.Or(l.MemoryBytes, 64<<20)
	l.ModuleBytes = cmp.Or(l.ModuleBytes, 32<<20)
	l.LogBytesPerSecond = cmp.Or(l.LogBytesPerSecond, 16<<10)
	l.CacheBytes = cmp.Or(l.CacheBytes, 256<<20)
	if l.MemoryBytes < pageBytes || l.MemoryBytes > meter.MaxMemoryBytes {
		return l, fmt.Errorf("the plugin memory limit is %d bytes; it must be from %d to %d", l.MemoryBytes, pageBytes, meter.MaxMemoryBytes)
	}
	return l, nil
}

// Sandbox compiles plugins. It is safe for concurrent use.
type Sandbox struct {
	limits Limits
	log    *slog.Logger
	cache  *diskCache

	// compiling admits one compilation, which uses several cores. Code that the
	// cache has is loaded without it.
	compiling sync.Mutex
	trimLater atomic.Bool

	mu sync.Mutex
	// modules holds those whose code is still in use.
	modules map[*Module]struct{}
	code    map[string]*code
	closed  bool
}

// New returns a sandbox. It keeps compiled code under cacheDir, unless that is
// empty. Plugins' output goes to log, or to the default logger if that is nil.
func New(limits Limits, cacheDir string, log *slog.Logger) (*Sandbox, error) {
	limits, err := limits.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{limits: limits, log: cmp.Or(log, slog.Default()), modules: map[*Module]struct{}{}, code: map[string]*code{}}
	if cacheDir != "" {
		if s.cache, err = openCache(cacheDir); err != nil {
			return nil, fmt.Errorf("open the plugin cache: %w", err)
		}
	}
	return s, nil
}

// Compile checks, meters and compiles a plugin, and starts one instance to read
// its manifest. The caller must close the result.
func (s *Sandbox) Compile(wasm []byte) (*Module, error) {
	instrument, err := prepare(wasm, s.limits)
	if err != nil {
		return nil, err
	}
	m, err := s.compile(wasm, instrument)
	if err != nil {
		return nil, err
	}
	if err := m.describe(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (s *Sandbox) compile(wasm []byte, instrument metering) (*Module, error) {
	c, err := s.acquireCode(wasm, instrument)
	if err != nil {
		return nil, err
	}
	m := &Module{sandbox: s, code: c, users: 1, log: newPluginLog(s.log, s.limits.LogBytesPerSecond)}
	m.initialBytes = uint64(c.compiled.ExportedMemories()[abi.ExportMemory].Min()) * pageBytes
	s.mu.Lock()
	s.modules[m] = struct{}{}
	closed := s.closed
	s.mu.Unlock()
	if closed {
		m.Close()
		return nil, errClosed
	}
	s.trimCache()
	return m, nil
}

// Close closes every module. Instances keep working until they are closed.
func (s *Sandbox) Close() {
	s.mu.Lock()
	s.closed = true
	modules := slices.Collect(maps.Keys(s.modules))
	s.mu.Unlock()
	for _, m := range modules {
		m.Close()
	}
}

// forget drops a module that nothing uses.
func (s *Sandbox) forget(m *Module) {
	s.releaseCode(m.code)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.modules, m)
}
