package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/internal/intmap"
)

// Build is an immutable set of plugins wired to the types of one registry.
type Build struct {
	Types    *registry.Registry
	replicas *replication.Classes
	plugins  []*linked
	routes   intmap.Map[route]
	classes  map[abi.TypeID]*classView
	// stored has every class that the store keeps, loaded or not.
	stored map[abi.TypeID]*world.Class
	// watched routes thwonk.Changed to the listeners of each class that has any.
	watched map[*world.Class]*route
	// listeners finds a listener again, by its key, after a reload.
	listeners map[string]*listener
}

// route is everything that dispatch needs to know of a message type.
type route struct {
	// These three repeat what typ says, to save each message the loads.
	body *registry.Shape
	// from has a bit for each origin outside that may send it.
	from      uint8
	isRequest bool
	typ       *registry.Type
	guards    []*listener
	// actors is the handlers and then the observers.
	actors    []*listener
	approvers []*listener
	// sentBy has a bit for each effect by which each plugin has sent the type.
	sentBy []atomic.Uint32
}

// linked is a plugin's place in one Build.
type linked struct {
	*Plugin
	index     int
	grant     Grant
	budget    *world.Budget
	listeners []*listener
	classes   map[abi.TypeID]*classView
}

type listener struct {
	abi.Listener
	plugin *linked
	index  int
	key    string
	// view is the shape that the listener expects, if that is not the live one.
	view *registry.Shape
	// at indexes the account field that picks the holder, or is -1.
	at int
	// own says that the listener's plugin declared the type.
	own bool
	// particular says that it may pass a message by, or wants another form of it or another account.
	particular bool
	health     *health
	// salt sets its seeds apart, so that they do not depend on other listeners.
	salt uint64
	// mask is the changes that the listener of a class wants.
	mask  world.Mask
	habit habit
}

// Link wires plugins to types. order, which may be nil, lists plugins that the
// operator wants to run first, in that order.
func (e *Engine) Link(types *registry.Registry, plugins []*Plugin, order []string) (*Build, error) {
	b := &Build{
		Types:     types,
		classes:   map[abi.TypeID]*classView{},
		watched:   map[*world.Class]*route{},
		listeners: map[string]*listener{},
	}
	var err error
	if b.replicas, err = replication.NewClasses(types); err != nil {
		return nil, err
	}
	if e.store != nil {
		b.stored = map[abi.TypeID]*world.Class{}
		for _, id := range e.store.Classes() {
			if layout := types.Widest(id); layout != nil {
				b.stored[id] = world.NewClass(layout, layout, e.budget(layout.Schema.Name), true)
			}
		}
	}
	for _, schema := range types.Schemas() {
		b.addTypes(schema, e.budget(schema.Name), len(plugins))
	}
	plugins = slices.SortedFunc(slices.Values(plugins), func(a, b *Plugin) int { return cmp.Compare(a.Name, b.Name) })
	byRoute := map[*route][]*listener{}
	for i, plugin := range plugins {
		p := &linked{Plugin: plugin, index: i, grant: e.config.Grants[plugin.Name], budget: e.budget(plugin.Name), classes: map[abi.TypeID]*classView{}}
		b.plugins = append(b.plugins, p)
		if err := b.linkViews(p); err != nil {
			return nil, fmt.Errorf("plugin %s (%s) was built for other types than the server has; rebuild it: %w", p.Name, p.File, err)
		}
		for j := range p.Listeners {
			l, r, err := b.linkListener(p, j)
			if err != nil {
				return nil, fmt.Errorf("listener %q of %s (%s): %w", p.Listeners[j].Name, p.Name, p.File, err)
			}
			l.particular = l.Dormant || l.Named || l.mask != 0 || l.view != nil || l.at >= 0
			p.listeners = append(p.listeners, l)
			if r != nil {
				b.listeners[l.key] = l
				byRoute[r] = append(byRoute[r], l)
			}
		}
	}
	for r, listeners := range byRoute {
		if err := r.arrange(listeners, order); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *Build) addTypes(schema *registry.Schema, budget *world.Budget, plugins int) {
	for _, typ := range slices.Concat(schema.Messages, schema.Classes) {
		if typ.Retired {
			continue
		}
		if typ.IsClass {
			// Once persistent, always persistent: going back must lose nothing.
			class := world.NewClass(typ, b.Types.Widest(typ.ID), budget, b.stored != nil && (typ.Persist || b.stored[typ.ID] != nil))
			if b.classes[typ.ID] = newClassView(class, typ, false, nil); class.Persistent {
				b.stored[typ.ID] = class
			}
			continue
		}
		r := &route{typ: typ, body: typ.Body, isRequest: typ.Reply != nil, sentBy: make([]atomic.Uint32, plugins)}
		if typ.FromClient {
			r.from |= 1 << abi.FromClient
		}
		if typ.Schema != tickType.Schema {
			r.from |= 1 << abi.FromOperator
		}
		for _, name := range append([]string{typ.Name}, typ.Was...) {
			b.routes.Set(uint64(abi.IDOf(name)), r)
		}
	}
}

func (b *Build) linkViews(p *linked) error {
	for _, schema := range p.views {
		for _, view := range slices.Concat(schema.Messages, schema.Classes) {
			live := b.Types.ByID(view.ID)
			if live == nil || view.Retired {
				continue
			}
			if live.IsClass {
				live = b.classes[live.ID].Layout
				p.classes[live.ID] = newClassView(b.classes[live.ID].Class, view, schema == p.Schema || p.grant.Everything, p.grant.writes(view))
			}
			if err := registry.Agree(view, live); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkListener returns a nil route if the listener's type has gone. Its plugin
// runs on, and the listener idles until the type is back.
func (b *Build) linkListener(p *linked, index int) (*listener, *route, error) {
	declared := &p.Listeners[index]
	l := &listener{Listener: *declared, plugin: p, index: index, key: p.Name + "/" + declared.Name, at: -1, health: &p.health[index]}
	l.salt = uint64(abi.IDOf(l.key)) * seedStep << 16
	live := p.live(b.Types, l.Type)
	if live == nil {
		return l, nil, nil
	}
	if err := checkFields(declared, live); err != nil {
		return nil, nil, err
	}
	if live.IsClass {
		r, err := b.watch(l, b.classes[live.ID].Class)
		return l, r, err
	}
	l.own = live.Schema.Name == p.Name
	view := cmp.Or(p.view(l.Type), live)
	if !l.Named && !registry.Same(view.Body, live.Body) {
		l.view = view.Body
	}
	if l.At != "" {
		l.at = slices.IndexFunc(view.Body.Fields, func(f *registry.Field) bool {
			return f.Name == l.At || slices.Contains(f.Was, l.At)
		})
		if l.at < 0 || l.at >= len(live.Body.Fields) || live.Body.Fields[l.at].Shape.Kind != registry.KindAccount {
			return nil, nil, fmt.Errorf("%s has no account field named %.64q", live.Name, l.At)
		}
	}
	return l, b.route(live.ID), nil
}

// Plugins returns the build's plugins by name.
func (b *Build) Plugins() []*Plugin {
	plugins := make([]*Plugin, len(b.plugins))
	for i, p := range b.plugins {
		plugins[i] = p.Plugin
	}
	return plugins
}

func (b *Build) route(id abi.TypeID) *route { return b.routes.Get(uint64(id)) }

func (b *Build) plugin(name string) *linked {
	i, found := slices.BinarySearchFunc(b.plugins, name, func(p *linked, name string) int { return cmp.Compare(p.Name, name) })
	if !found {
		return nil
	}
	return b.plugins[i]
}

// relink returns this build's counterparts of listeners from any build.
func (b *Build) relink(old []*listener) []*listener {
	var current []*listener
	for _, l := range old {
		if now := b.listeners[l.key]; now != nil && now.Phase == l.Phase && b.route(abi.IDOf(now.Type)) == b.route(abi.IDOf(l.Type)) {
			current = append(current, now)
		}
	}
	return current
}
