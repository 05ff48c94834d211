package client

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// list is a set of handlers that may change while it is being run.
type list[T any] struct {
	mu    sync.Mutex
	items atomic.Pointer[[]*T]
}

func (l *list[T]) all() []*T {
	if items := l.items.Load(); items != nil {
		return *items
	}
	return nil
}

func (l *list[T]) add(item T) (remove func()) {
	l.edit(func(items []*T) []*T { return append(items, &item) })
	return func() {
		l.edit(func(items []*T) []*T { return slices.DeleteFunc(items, func(other *T) bool { return other == &item }) })
	}
}

func (l *list[T]) edit(change func([]*T) []*T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := change(slices.Clone(l.all()))
	l.items.Store(&items)
}

type handlers struct {
	// typed has a *list[typedHandler] for each abi.TypeID.
	typed   sync.Map
	objects list[objectHandler]
	actions list[actionHandler]
	json    list[jsonHandler]
	notices list[func(error)]
	link    list[func(up bool)]
	moves   list[func(room string)]
}

type typedHandler struct {
	info   *abi.TypeInfo
	handle func(canonical []byte, keeper *abi.Keeper)
}

type jsonHandler struct {
	name   string
	handle func(typeName string, data []byte)
}

// On calls handle for each message of a generated type, which it may keep.
// Register it in Options.Setup: a message that has no handler is dropped. The
// answer to a Call goes to its caller alone.
func On[M any, P abi.Loader[M]](c *Client, handle func(M)) (remove func()) {
	// Handlers run one at a time, so one value can serve every call.
	var m, zero M
	info := P(&m).TypeInfo()
	typed, _ := c.handlers.typed.LoadOrStore(info.ID, &list[typedHandler]{})
	return typed.(*list[typedHandler]).add(typedHandler{info, func(canonical []byte, keeper *abi.Keeper) {
		P(&m).LoadMsgpack(canonical, keeper)
		handle(m)
		m = zero
	}})
}

// OnJSON calls handle for each message of the type with that qualified name, or
// of every type if the name is empty. data is valid during the call only.
func (c *Client) OnJSON(typeName string, handle func(typeName string, data []byte)) (remove func()) {
	return c.handlers.json.add(jsonHandler{typeName, handle})
}

// OnNotice calls handle when the server would not run a message that was sent,
// as when a reload has just removed its type, or when one that arrived cannot be read.
func (c *Client) OnNotice(handle func(error)) (remove func()) { return c.handlers.notices.add(handle) }

// OnLink calls handle with false when the server has fallen silent, and with true
// if it is back within its grace period. Nothing reliable is lost in between,
// unless OnMove comes first: then its node of a cluster has died.
func (c *Client) OnLink(handle func(up bool)) (remove func()) { return c.handlers.link.add(handle) }

// OnMove calls handle when a plugin has moved the player to another room: after
// the removal of the old room's objects, and before anything of the new one. It
// is called with the same room when that has reopened after the death of its node.
func (c *Client) OnMove(handle func(room string)) (remove func()) {
	return c.handlers.moves.add(handle)
}

// delivery is the working space of the goroutine that runs the handlers.
type delivery struct {
	client                   *Client
	keeper                   abi.Keeper
	canonical, adapted, json []byte
}

func (d *delivery) handle(e *entry, data []byte) {
	switch e.kind {
	case entryMessage:
		d.message(e, data)
	case entryNotice:
		text := printable(string(data))
		// A notice with no type is about the server itself.
		if e.id != 0 {
			text = "the server did not run a message: " + text
		}
		d.notice(errors.New(text))
	case entryLink:
		for _, handle := range d.client.handlers.link.all() {
			(*handle)(e.up)
		}
	case entryMove:
		for _, handle := range d.client.handlers.moves.all() {
			(*handle)(string(data))
		}
	case entryObject:
		d.object(e, data)
	case entryAction:
		d.action(e, data)
	case entrySync:
		e.sync.answered <- struct{}{}
	}
}

func (d *delivery) notice(err error) {
	for _, handle := range d.client.handlers.notices.all() {
		(*handle)(err)
	}
}

func (d *delivery) message(e *entry, value []byte) {
	typ, canonical, err := e.types.validate(d.canonical[:0], e.id, value)
	if d.canonical = canonical; err != nil {
		d.notice(err)
		return
	}
	c := d.client
	if typed, ok := c.handlers.typed.Load(typ.ID); ok {
		for _, h := range typed.(*list[typedHandler]).all() {
			own, err := e.types.adapt(&d.adapted, h.info, typ, canonical)
			if err != nil {
				c.abandon(err)
				d.notice(err)
				return
			}
			h.handle(own, &d.keeper)
		}
	}
	for _, h := range c.handlers.json.all() {
		if h.name == "" || isCalled(typ, h.name) {
			d.json = typ.Body.ToJSON(d.json[:0], canonical)
			h.handle(typ.Name, d.json)
		}
	}
}

func isCalled(typ *registry.Type, name string) bool {
	return typ.Name == name || slices.Contains(typ.Was, name)
}

// abandon closes the connection if err says that the client needs an update.
func (c *Client) abandon(err error) {
	if errors.Is(err, ErrOutdated) {
		c.mu.Lock()
		c.fail(err)
		c.mu.Unlock()
		c.alarm.Wake()
	}
}
