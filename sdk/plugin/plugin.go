// Package plugin is what a Thwonk plugin imports, beside the code that
// thwonk gen writes from its schema.
//
// A plugin declares itself and its listeners in init:
//
//	func init() {
//		plugin.Declare(plugin.Info{Schema: Schema, Version: "1.0"})
//		OnKill(plugin.Observe, func(tx *plugin.Tx, kill Kill) error {
//			stats := MyStats(tx)
//			stats.SetKills(stats.Kills() + 1)
//			return nil
//		}, KillAtKiller)
//	}
//
// State belongs in objects. A plugin's own variables are a cache that serves
// many rooms and can vanish between any two messages.
//
// The package imports abi and the standard library only.
package plugin

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

type (
	// Ref is an object's ID. Unlike the object, it may be kept and sent.
	Ref = abi.Ref
	// Vec2 is a point or a direction in a plane.
	Vec2 = abi.Vec2
	// Vec3 is a point or a direction in space.
	Vec3 = abi.Vec3
)

// Info describes a plugin.
type Info struct {
	// Schema is the generated Schema of the plugin's own types, if it has any.
	Schema *abi.Schema
	// Name is needed only without a Schema.
	Name    string
	Version string
	// Needs names types that the plugin emits by name. The host keeps the
	// plugin waiting until they exist, as it does for generated types.
	Needs []string
	// Uses lists the other schemas whose types a plugin made by New emits or
	// reads. A Wasm plugin uses every generated package that it imports.
	Uses []*abi.Schema
}

// Plugin is a set of listeners under one name. It is complete once the host
// has it: listeners cannot be added later, only switched on and off.
type Plugin struct {
	info      Info
	listeners []abi.Listener
	functions []func(*Tx) error
	views     []*abi.Schema
	// configure takes the settings. It may declare listeners.
	configure func(settings []byte) error
	// named counts the listeners that share a default name.
	named map[string]int
}

// program is the plugin that this program is, when it is built as Wasm.
var program Plugin

// Declare names the plugin that this program is.
func Declare(info Info) { program.info = info }

// Declared returns the plugin that this program is, to run it natively.
func Declared() *Plugin { return &program }

// New returns a further plugin, for a Go program that embeds the host. The
// option In adds a listener to it.
func New(info Info) *Plugin { return &Plugin{info: info} }

// Link tells the host that this program was built with a schema. Generated
// code calls it.
func Link(schema *abi.Schema) *abi.Schema {
	program.views = append(program.views, schema)
	return schema
}

// Configure declares what takes the plugin's settings. Generated code calls it.
func Configure(configure func(settings []byte) error, options []Option) {
	p := &program
	for _, option := range options {
		if option.plugin != nil {
			p = option.plugin
		}
	}
	p.configure = configure
}

// Manifest describes the plugin to the host.
func (p *Plugin) Manifest() *abi.Manifest {
	own := p.info.Schema
	manifest := &abi.Manifest{Name: p.info.Name, Version: p.info.Version, Uses: slices.Clone(p.info.Needs), Listeners: p.listeners}
	if own != nil {
		manifest.Schema = own.Text
		if manifest.Name == "" {
			manifest.Name = own.Name
		}
	}
	for _, view := range slices.Concat(p.views, p.info.Uses) {
		if view != own && !slices.Contains(manifest.Uses, view.Name) {
			manifest.Views = append(manifest.Views, view.Text)
			manifest.Uses = append(manifest.Uses, view.Name)
		}
	}
	return manifest
}
