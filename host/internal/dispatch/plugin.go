package dispatch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	maxListeners    = 100_000
	maxVersionBytes = 64
)

// Plugin is one version of a plugin, with its manifest checked.
type Plugin struct {
	*abi.Manifest
	// File is where the plugin came from, for messages.
	File string
	// Schema is nil if the plugin declares no types.
	Schema *registry.Schema

	// Code and Settings are the files that it was made from, for a recording.
	// Installing it lets the code go.
	Code, Settings []byte

	program abi.Program
	// views is the schemas that the plugin was built with, by name.
	views  map[string]*registry.Schema
	health []health
	// fetching counts its HTTP requests that are under way.
	fetching atomic.Int32
	faultLog *faultLog
	sent     sightings
}

// NewPlugin checks what can be checked of a program on its own.
func NewPlugin(file string, program abi.Program) (*Plugin, error) {
	manifest := program.Manifest()
	p := &Plugin{Manifest: manifest, File: file, program: program, views: map[string]*registry.Schema{}}
	p.faultLog, p.sent.ops = new(faultLog), map[abi.TypeID]uint32{}
	if err := registry.CheckName(p.Name); err != nil {
		return nil, fmt.Errorf("the plugin's name: %w", err)
	}
	if len(p.Version) > maxVersionBytes {
		return nil, fmt.Errorf("the plugin's version is %d bytes long; the limit is %d", len(p.Version), maxVersionBytes)
	}
	for _, text := range p.Views {
		view, err := registry.ParseNamed(file, "", []byte(text))
		if err != nil {
			return nil, err
		}
		p.views[view.Name] = view
	}
	if manifest.Schema != "" {
		schema, err := registry.ParseNamed(file, p.Name, []byte(manifest.Schema))
		if err != nil {
			return nil, err
		}
		if schema.Name != p.Name {
			return nil, fmt.Errorf("plugin %s carries the schema %s: the two names must be the same", p.Name, schema.Name)
		}
		p.Schema, p.views[p.Name] = schema, schema
	}
	if len(p.Listeners) > maxListeners {
		return nil, fmt.Errorf("the plugin has %d listeners; the limit is %d", len(p.Listeners), maxListeners)
	}
	names := make(map[string]bool, len(p.Listeners))
	for _, l := range p.Listeners {
		if err := checkListener(l, names[l.Name]); err != nil {
			return nil, fmt.Errorf("listener %.200q of %s: %w", l.Name, p.Name, err)
		}
		names[l.Name] = true
	}
	p.health = make([]health, len(p.Listeners))
	return p, nil
}

func checkListener(l abi.Listener, nameTaken bool) error {
	guards := l.Phase == abi.Guard || l.Phase == abi.Approve
	switch {
	case l.Name == "" || len(l.Name) > 2*maxNameBytes:
		return fmt.Errorf("its name must be 1 to %d bytes long", 2*maxNameBytes)
	case nameTaken:
		return errors.New("another listener has the same name")
	case guards && l.At != "":
		return errors.New("a guard runs where its message is, so it cannot name an account field")
	case !guards && l.Optional:
		return errors.New("only a guard can be optional")
	case guards && strings.HasPrefix(l.Type, "thwonk.") && (l.Type != joinType.Name || l.Phase == abi.Approve):
		return fmt.Errorf("%s cannot be guarded: handle or observe it", l.Type)
	}
	return nil
}

// Missing lists the types and schemas that the plugin needs and types lacks.
func (p *Plugin) Missing(types *registry.Registry) []string {
	var missing []string
	need := func(name string) {
		if strings.Contains(name, ".") {
			if p.live(types, name) != nil {
				return
			}
		} else if slices.ContainsFunc(types.Schemas(), func(s *registry.Schema) bool { return s.Name == name }) {
			return
		}
		missing = append(missing, name)
	}
	for _, name := range p.Uses {
		need(name)
	}
	for _, l := range p.Listeners {
		need(l.Type)
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// view returns the version of a type that the plugin was built with, or nil.
func (p *Plugin) view(name string) *registry.Type {
	schemaName, _, _ := strings.Cut(name, ".")
	if schema := p.views[schemaName]; schema != nil {
		return schema.Type(name)
	}
	return nil
}

// live finds a type by the name that the plugin knows, which may be older or
// newer than the live one.
func (p *Plugin) live(types *registry.Registry, name string) *registry.Type {
	if view := p.view(name); view != nil {
		return types.ByID(view.ID)
	}
	return types.ByName(name)
}

// LinkAlone checks the plugin against the schemas that it was built with.
func (p *Plugin) LinkAlone() error {
	types, err := registry.New().With(slices.Collect(maps.Values(p.views))...)
	if err != nil {
		return err
	}
	unstarted := Engine{budgets: map[string]*world.Budget{}}
	_, err = unstarted.Link(types, []*Plugin{p}, nil)
	return err
}
