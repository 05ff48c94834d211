package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	// maxCompilers bounds the functions being compiled at once, and so the
	// memory that compiling takes.
	maxCompilers = 4
	// compileTimeout is a backstop behind the bounds in package meter. The
	// compiler notices it between two functions.
	compileTimeout = time.Minute
)

// primeWazero makes its first runtime, which sets a variable of wazero 1.12 without a lock.
var primeWazero = sync.OnceFunc(func() {
	_ = wazero.NewRuntime(context.Background()).Close(context.Background()) // only files can fail to close
})

// code is the machine code of one module, which identical plugins share. A
// runtime of its own gives it a cache folder of its own, and lets it load beside others.
type code struct {
	// name is that of its entry in the cache.
	name string
	// users is guarded by the sandbox's mu.
	users int

	loading  sync.Once
	err      error
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

// acquireCode returns a module's code, for the caller to release.
func (s *Sandbox) acquireCode(wasm []byte, instrument metering) (*code, error) {
	name := entryName(wasm)
	s.mu.Lock()
	if s.code[name] == nil {
		s.code[name] = &code{name: name}
	}
	c := s.code[name]
	c.users++
	s.mu.Unlock()

	if c.loading.Do(func() { c.err = s.load(c, instrument) }); c.err != nil {
		s.releaseCode(c)
		return nil, c.err
	}
	return c, nil
}

func (s *Sandbox) load(c *code, instrument metering) (err error) {
	metered, cached := s.cache.metered(c.name)
	if !cached {
		if metered, err = instrument(); err != nil {
			return err
		}
	}
	if err = s.translate(c, metered); s.cache != nil && isCacheFault(err) {
		s.log.Warn("compiling again, since the plugin cache failed", "cause", err)
		cached, err = false, s.translate(c, metered)
	}
	if err != nil {
		return fmt.Errorf("the module does not compile: %s", printable(err.Error(), maxLineBytes))
	}
	if !cached {
		s.cache.keepMetered(c.name, metered)
	}
	return nil
}

// translate makes the machine code. It leaves nothing behind if it fails, in memory or in the cache.
func (s *Sandbox) translate(c *code, metered []byte) (err error) {
	primeWazero()
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if s.cache != nil {
		cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(s.cache.dir, c.name))
		if err != nil {
			return fmt.Errorf("the plugin cache: %w", err)
		}
		config = config.WithCompilationCache(cache)
	}
	if s.cache == nil || s.cache.entry(c.name).unfinished {
		s.compiling.Lock()
		defer s.compiling.Unlock()
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), compileTimeout, fmt.Errorf("compiling took over %v", compileTimeout))
	defer cancel()
	// With a single worker wazero would not look at the context.
	ctx = experimental.WithCompilationWorkers(ctx, max(2, min(runtime.GOMAXPROCS(0), maxCompilers)))

	c.runtime = wazero.NewRuntimeWithConfig(context.Background(), config)
	if err = linkImports(c.runtime); err == nil {
		c.compiled, err = c.runtime.CompileModule(ctx, metered)
	}
	if err != nil {
		if c.close(); s.cache != nil {
			_ = s.cache.remove(c.name) // trimming tries again
		}
	}
	return err
}

func (s *Sandbox) releaseCode(c *code) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.users--; c.users == 0 {
		delete(s.code, c.name)
		c.close()
	}
}

// close leaves the machine code to the garbage collector, which unmaps it.
func (c *code) close() {
	if c.runtime != nil {
		_ = c.runtime.Close(context.Background()) // only files can fail to close, and guests have none
	}
	c.runtime, c.compiled = nil, nil
}
