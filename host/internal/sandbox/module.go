package sandbox

import (
	"sync"

	"github.com/thwonk-host/thwonk/abi"
)

// Module is a compiled plugin. It implements abi.Program.
type Module struct {
	sandbox  *Sandbox
	code     *code
	manifest *abi.Manifest
	log      *pluginLog
	// settings is nil until Configure.
	settings []byte
	// initialBytes is the size at which memory starts.
	initialBytes uint64
	// startedSlowly says that the spare's start-up outlasted one call's deadline.
	startedSlowly bool

	mu sync.Mutex
	// spare is the instance that gave the manifest, until Start takes it.
	spare *instance
	// users counts the instances, and the module itself until it is closed.
	users  int
	closed bool
}

// Manifest returns the plugin's description of itself.
func (m *Module) Manifest() *abi.Manifest { return m.manifest }

// Start makes a fresh instance, which the caller must close.
func (m *Module) Start(slow func()) (abi.Guest, error) {
	if spare := m.swapSpare(nil); spare != nil {
		// This may be the caller's only instance, and so its only warning.
		if m.startedSlowly && slow != nil {
			slow()
		}
		return spare, nil
	}
	in, _, err := m.start(slow)
	if err != nil {
		return nil, err
	}
	return in, nil
}

// Configure implements abi.Configurable. It must come before any Start.
func (m *Module) Configure(settings []byte) (abi.Program, error) {
	if spare := m.swapSpare(nil); spare != nil {
		spare.Close()
	}
	m.settings = settings
	return m, m.describe()
}

// describe reads the manifest from a first instance.
func (m *Module) describe() error {
	in, manifest, err := m.start(func() { m.startedSlowly = true })
	if err != nil {
		return err
	}
	if m.manifest, err = abi.DecodeManifest(manifest); err != nil {
		in.Close()
		return err
	}
	m.log.setName(m.manifest.Name)
	if m.swapSpare(in) == in {
		in.Close()
		return errClosed
	}
	return nil
}

// swapSpare exchanges the spare instance. A closed module gives next back.
func (m *Module) swapSpare(next *instance) *instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.spare, next = next, m.spare
	}
	return next
}

// Close stops further starts. The compiled code is released once the running
// instances are closed too. Closing twice does nothing.
func (m *Module) Close() {
	m.mu.Lock()
	spare, closed := m.spare, m.closed
	m.spare, m.closed = nil, true
	m.mu.Unlock()
	if spare != nil {
		spare.Close()
	}
	if !closed {
		m.release()
	}
}

func (m *Module) acquire() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.users++
	}
	return !m.closed
}

func (m *Module) release() {
	m.mu.Lock()
	m.users--
	unused := m.users == 0
	m.mu.Unlock()
	if unused {
		m.log.close()
		m.sandbox.forget(m)
	}
}
