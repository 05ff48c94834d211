package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/loader"
	"github.com/thwonk-host/thwonk/host/internal/recording"
	"github.com/thwonk-host/thwonk/host/internal/sandbox"
	"github.com/thwonk-host/thwonk/host/registry"
)

// replayDeadlines is how many times longer a call may take in a replay, which
// may run on a slower machine.
const replayDeadlines = 20

// recordedSettings is what a replay must know of a server's Config.
type recordedSettings struct {
	Workers int
	Order   []string
	Limits  Limits
	Grants  map[string]Grant
	// Types is what the store remembered, since objects can load before their plugin.
	Types string
}

func (h *Host) startRecording(workers int) (*recording.Writer, error) {
	c := h.config
	if c.Record == "" {
		return nil, nil
	}
	types := registry.New()
	if h.store != nil {
		types = h.store.Types()
	}
	writer, err := recording.Create(c.Record, recordedSettings{workers, c.Order, c.Limits, c.Grants, string(types.Memory())}, c.Log)
	if err == nil {
		h.onClose(writer.Close)
	}
	return writer, err
}

// ReplayConfig says what to run a recording on.
type ReplayConfig struct {
	// Plugins lists .wasm files that take the place of the recorded plugins of the
	// same names. One with no settings beside it gets the recorded ones.
	Plugins []string
	// Native does the same, and must have every native plugin that was recorded.
	Native []abi.Program
	// Room, if not empty, is the only one to replay.
	Room string
	// Log gets the plugins' output and faults. It defaults to slog.Default.
	Log *slog.Logger
}

// Difference is where a replay first departs from its recording.
type Difference = dispatch.Difference

// Replay runs a recording again. It returns how many inputs it ran, and the
// first difference in their effects, or nil if there is none.
func Replay(in io.Reader, config ReplayConfig) (inputs int, difference *Difference, err error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	r := &replay{config: config, host: &Host{closed: make(chan struct{})}, changed: map[string]bool{}, modules: map[string][]*sandbox.Module{}}
	defer r.host.Close()
	for entry, err := range recording.Read(in) {
		switch {
		case err != nil:
		case r.player == nil:
			err = r.start(entry.Header)
		case entry.Build != nil:
			err = r.install(entry.Build)
		case entry.Adopt != nil || config.Room == "" || entry.Room == config.Room:
			if difference, err = r.player.Play(entry); entry.Cascade != nil {
				inputs++
			}
		}
		if err != nil || difference != nil {
			return inputs, difference, err
		}
	}
	for name := range r.replacements {
		if _, used := r.changed[name]; !used {
			return inputs, nil, fmt.Errorf("the recording has no plugin named %s", name)
		}
	}
	if inputs == 0 {
		return 0, nil, errors.New("the recording has nothing to replay there")
	}
	return inputs, nil, nil
}

type replay struct {
	config ReplayConfig
	// host lends its way of cleaning up.
	host   *Host
	box    *sandbox.Sandbox
	player *dispatch.Replayer

	replacements map[string]replacement
	running      map[string]*dispatch.Plugin
	changed      map[string]bool
	modules      map[string][]*sandbox.Module
}

type replacement struct {
	native         abi.Program
	code, settings []byte
}

func (r *replay) start(header *recording.Header) (err error) {
	var settings recordedSettings
	if err := json.Unmarshal(header.Settings, &settings); err != nil {
		return fmt.Errorf("the recording's settings: %w", err)
	}
	c := Config{Workers: settings.Workers, Order: settings.Order, Limits: settings.Limits, Grants: settings.Grants, Log: r.config.Log}
	if err := checkRanges(reflect.ValueOf(c), "the recording's "); err != nil {
		return err
	}
	c.Limits.DeadlineMS = replayDeadlines * cmp.Or(c.Limits.DeadlineMS, 50)
	r.host.config = c
	engine, err := r.host.engineConfig()
	if err != nil {
		return err
	}
	types, err := registry.Restore("the recording", []byte(settings.Types))
	if err != nil {
		return err
	}
	if r.box, err = toolSandbox(c.Limits, c.Log); err != nil {
		return err
	}
	r.player = dispatch.NewReplayer(engine, types)
	r.host.onClose(r.box.Close)
	r.host.onClose(r.player.Close)
	return r.readReplacements()
}

func (r *replay) readReplacements() error {
	r.replacements = map[string]replacement{}
	for _, program := range r.config.Native {
		r.replacements[program.Manifest().Name] = replacement{native: program}
	}
	for _, path := range r.config.Plugins {
		code, err := loader.ReadFile(path, r.host.config.Limits.moduleBytes())
		if err != nil {
			return err
		}
		settings, err := loader.ReadSettings(path)
		if err != nil {
			return err
		}
		// Compiled code is kept for as long as this module is open.
		module, err := r.box.Compile(code)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		r.replacements[module.Manifest().Name] = replacement{code: code, settings: settings}
	}
	return nil
}

func (r *replay) prepare(recorded recording.Plugin) (*dispatch.Plugin, error) {
	code, settings := recorded.Code, recorded.Settings
	other, replaced := r.replacements[recorded.Name]
	if replaced {
		if code = other.code; other.settings != nil {
			settings = other.settings
		}
		r.changed[recorded.Name] = !bytes.Equal(code, recorded.Code) || !bytes.Equal(settings, recorded.Settings)
	}
	program := other.native
	if program == nil {
		if code == nil {
			return nil, errors.New("it ran natively, so the recording does not hold it")
		}
		module, err := r.box.Compile(code)
		if err != nil {
			return nil, err
		}
		program = module
		r.modules[recorded.Name] = append(r.modules[recorded.Name], module)
		// Instances keep their code, so only the version before can still need a new one.
		if versions := r.modules[recorded.Name]; len(versions) > 2 {
			versions[0].Close()
			r.modules[recorded.Name] = versions[1:]
		}
	}
	return loader.Prepare(recorded.Name, program, settings)
}

func (r *replay) install(recorded *recording.Build) (err error) {
	running := map[string]*dispatch.Plugin{}
	var schemas []*registry.Schema
	for _, p := range recorded.Plugins {
		plugin := r.running[p.Name]
		if plugin == nil || !p.Unchanged {
			if plugin, err = r.prepare(p); err != nil {
				return fmt.Errorf("the plugin %.64q: %w", p.Name, err)
			}
		}
		if running[p.Name] = plugin; plugin.Schema != nil {
			schemas = append(schemas, plugin.Schema)
		}
	}
	for _, text := range recorded.Schemas {
		schema, err := registry.ParseNamed("the recording", "", []byte(text))
		if err != nil {
			return err
		}
		schemas = append(schemas, schema)
	}
	engine := r.player.Engine()
	types, err := engine.Build().Types.With(schemas...)
	if err != nil {
		return err
	}
	build, err := engine.Link(types, slices.Collect(maps.Values(running)), r.host.config.Order)
	if err != nil {
		return err
	}
	r.running = running
	return r.player.Install(recorded.Number, build, r.changed)
}
