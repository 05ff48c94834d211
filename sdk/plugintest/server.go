// Package plugintest runs the plugin that a test's package declares in a real
// server, with fake players and a clock that moves only when told to.
//
//	server := plugintest.Start(t, plugintest.Options{})
//	ann := server.Join("ann")
//	total, err := plugintest.Ask(ann, Add{N: 2})
//
// Each call returns once everything that it led to has happened and is stored.
// The server is the thwonk binary, found in $THWONK or on PATH. Use a Server from
// one goroutine. docs/testing.md is the manual.
//
// The package imports abi, abi/testwire, plugin and the standard library only.
package plugintest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// Options adjusts a Server. The zero value runs the plugin natively and alone.
type Options struct {
	// Wasm builds the plugin in the working folder and runs it in the sandbox.
	Wasm bool
	// Settings is the plugin's, as TOML.
	Settings string
	// Files lists other plugins' .wasm files, and .xml schemas. A .toml beside a
	// plugin holds its settings.
	Files []string
	// Plugins are made with plugin.New, to stand in for others or to observe.
	Plugins []*plugin.Plugin
	// Config is the text of a thwonk.toml, for grants, pools, order and limits.
	Config string
	// Time is when the clock starts. The default is noon UTC on 1 January 2030.
	Time time.Time
	// AllowFaults keeps a panic or a broken rule from failing the test.
	AllowFaults bool
}

var defaultTime = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// declared is read once, because the plugin changes while it takes its settings.
var declared = sync.OnceValue(plugin.Declared().Manifest)

// Server is a server that lasts as long as its test.
type Server struct {
	t       testing.TB
	options Options
	dir     string
	host    *process
	// guest runs the plugin, unless this process or the sandbox does.
	guest *process
	// interrupted says that a command never finished, so no other can follow.
	interrupted bool
	// errand is what the stagehand is to run.
	errand func(*plugin.Tx)

	now     time.Time
	players []*Player
	rooms   map[string]string
	log     strings.Builder
}

// Start starts a server with an empty store.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options, dir: t.TempDir(), now: cmp.Or(options.Time, defaultTime)}
	binary, err := findBinary()
	s.must(err)
	s.must(s.fillFolder(binary))
	s.host, err = startProcess(binary, testwire.Subcommand)
	s.must(err)
	t.Cleanup(s.close)
	s.start()
	return s
}

func (s *Server) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

func (s *Server) file(name string) string { return filepath.Join(s.dir, testwire.PluginsDir, name) }

func (s *Server) fillFolder(binary string) error {
	if err := os.Mkdir(s.file(""), 0o700); err != nil {
		return err
	}
	for _, path := range s.options.Files {
		if err := s.copyIn(path); err != nil {
			return err
		}
		if err := s.copyIn(strings.TrimSuffix(path, filepath.Ext(path)) + ".toml"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if !s.options.Wasm {
		return nil
	}
	if output, err := exec.Command(binary, "build", "-o", s.file(declared().Name+".wasm")).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func (s *Server) copyIn(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	if filepath.Ext(name) == ".xml" {
		// Most are called schema.xml.
		name = fmt.Sprint(slices.Index(s.options.Files, path)+1, "-", name)
	}
	return os.WriteFile(s.file(name), content, 0o600)
}

func (s *Server) start() {
	s.t.Helper()
	native, guest := s.fresh(s.options.Settings)
	s.replaceGuest(guest)
	for _, p := range s.options.Plugins {
		native = append(native, s.host.Export(p))
	}
	s.do(testwire.Command{
		Op: testwire.Start, Version: testwire.Version, Dir: s.dir, Config: s.options.Config, Time: s.now,
		Native: append(native, s.host.Export(s.stagehand())), Name: declared().Name, Settings: s.options.Settings,
	})
}

// fresh readies an instance of the plugin that remembers nothing.
func (s *Server) fresh(settings string) (native []testwire.Export, guest *process) {
	s.t.Helper()
	var program abi.Program = plugin.Declared()
	switch {
	case declared().Name == "":
		return nil, nil
	case s.options.Wasm:
		s.must(os.WriteFile(s.file(declared().Name+".toml"), []byte(settings), 0o600))
		return nil, nil
	case memoryUsed.Swap(true):
		var err error
		guest, err = startGuest()
		s.must(err)
		program, err = guest.Import(0)
		s.must(err)
	}
	return []testwire.Export{s.host.Export(program)}, guest
}

func (s *Server) replaceGuest(guest *process) {
	s.t.Helper()
	old := s.guest
	s.guest = guest
	s.must(old.end())
}

func (s *Server) close() {
	s.t.Helper()
	defer func() {
		if err := errors.Join(s.host.end(), s.guest.end()); err != nil && !s.t.Failed() {
			s.t.Error(err)
		}
	}()
	if !s.interrupted {
		s.do(testwire.Command{Op: testwire.Stop})
	}
}

// try carries out a command. The error is the plugins' refusal.
func (s *Server) try(command testwire.Command) (messages [][]byte, err error) {
	s.t.Helper()
	if s.interrupted {
		s.t.Fatal("a Server cannot be used from within Do or a listener")
	}
	s.interrupted = true
	result, err := s.host.Do(command)
	if err != nil {
		s.t.Fatalf("%s has stopped; is it a thwonk as new as the plugin's SDK? %v", s.host.cmd.Path, err)
	}
	s.interrupted, s.now, s.rooms = false, result.Time, result.Rooms
	for _, entry := range result.Log {
		s.log.WriteString(entry.Text + "\n")
		if entry.Fault && !s.options.AllowFaults {
			s.t.Error(entry.Text)
		} else if !strings.HasPrefix(entry.Text, "plugin loaded") {
			s.t.Log(entry.Text)
		}
	}
	if result.Problem != "" {
		s.t.Fatal(result.Problem)
	}
	if result.Refusal != "" {
		return nil, errors.New(result.Refusal)
	}
	return result.Messages, nil
}

func (s *Server) do(command testwire.Command) [][]byte {
	s.t.Helper()
	messages, err := s.try(command)
	s.must(err)
	return messages
}

// Log returns all that the server has logged.
func (s *Server) Log() string { return s.log.String() }
