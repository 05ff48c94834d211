package client

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

// actionHeadSize is that of the type ID before an action's value.
const actionHeadSize = 4

// EventKind is what has happened to an object.
type EventKind string

// The kinds of event.
const (
	// Added says that an object has come into view, with all that is visible of it.
	Added EventKind = "add"
	// Changed says that fields have changed, appeared or been hidden. Values that
	// were soon replaced may be skipped.
	Changed EventKind = "change"
	// Removed says that an object was destroyed or has left the view.
	Removed EventKind = "remove"
)

// Event is news of an object, with the object as it was then.
type Event struct {
	Kind EventKind
	Object
}

type objectHandler struct {
	wants  func(class *registry.Type) bool
	handle func(Event)
}

type actionHandler func(d *delivery, known *types, on Object, typ *registry.Type)

// OnObject calls handle for each event of the class with that qualified name, or
// of every class if the name is empty. Register it in Options.Setup, or it misses
// the objects that are in view already.
func (c *Client) OnObject(class string, handle func(Event)) (remove func()) {
	return c.handlers.objects.add(objectHandler{func(t *registry.Type) bool { return class == "" || isCalled(t, class) }, handle})
}

// Watch is OnObject for the class whose generated Fields struct is F.
//
//	client.Watch(c, func(kind client.EventKind, o client.Typed[arena.FighterFields]) { ... })
func Watch[F any, P Class[F]](c *Client, handle func(EventKind, Typed[F])) (remove func()) {
	// Handlers run one at a time, so these can serve every call.
	var typed Typed[F]
	r, id := reader{client: c}, P(&typed.Fields).ClassTypeInfo().ID
	return c.handlers.objects.add(objectHandler{func(t *registry.Type) bool { return t.ID == id }, func(e Event) {
		if read[F, P](&r, e.Object, &typed) {
			handle(e.Kind, typed)
			typed = Typed[F]{}
		}
	}})
}

// OnAction calls handle for each action of a generated type, after its object has
// been added. After a loss the object may have been removed too.
func OnAction[M any, P abi.Loader[M]](c *Client, handle func(on Object, action M)) (remove func()) {
	info := P(new(M)).TypeInfo()
	return c.handlers.actions.add(func(d *delivery, known *types, on Object, typ *registry.Type) {
		if typ.ID != info.ID {
			return
		}
		own, err := known.adapt(&d.adapted, info, typ, d.canonical)
		if err != nil {
			c.abandon(err)
			d.notice(err)
			return
		}
		var action M
		P(&action).LoadMsgpack(own, &d.keeper)
		handle(on, action)
	})
}

// OnActionJSON is OnAction for every type. data is valid during the call only.
func (c *Client) OnActionJSON(handle func(on Object, typeName string, data []byte)) (remove func()) {
	return c.handlers.actions.add(func(d *delivery, _ *types, on Object, typ *registry.Type) {
		d.json = typ.Body.ToJSON(d.json[:0], d.canonical)
		handle(on, typ.Name, d.json)
	})
}

// newMirror returns a mirror that copies its news to the inbox, if any handler wants it.
func (c *Client) newMirror() *replication.Mirror {
	return replication.NewMirror(replication.MirrorConfig{
		Add:    c.added,
		Change: func(o *replication.Object, _ uint32) { c.report(Changed, o) },
		Remove: c.removed,
		Action: func(o *replication.Object, data []byte) {
			if len(c.handlers.actions.all()) > 0 {
				c.inbox.push(entry{kind: entryAction, types: c.types.Load(), event: &Event{Object: c.describe(o, new(space))}}, o.Row, data)
			}
		},
	})
}

func (c *Client) report(kind EventKind, o *replication.Object) {
	for _, h := range c.handlers.objects.all() {
		if h.wants(o.Public) {
			c.inbox.push(entry{kind: entryObject, event: &Event{kind, c.describe(o, new(space))}}, o.Row)
			return
		}
	}
}

func (d *delivery) object(e *entry, row []byte) {
	e.event.row = bytes.Clone(row)
	for _, h := range d.client.handlers.objects.all() {
		if h.wants(e.event.class) {
			h.handle(*e.event)
		}
	}
}

// action takes the object's row followed by the action.
func (d *delivery) action(e *entry, data []byte) {
	on := e.event.Object
	_, end := on.class.Body.FieldAt(data, len(on.fields())-1)
	if on.row, data = bytes.Clone(data[:end]), data[end:]; len(data) < actionHeadSize {
		d.notice(errors.New("the server sent an action that is cut short"))
		return
	}
	typ, canonical, err := e.types.validate(d.canonical[:0], abi.TypeID(binary.BigEndian.Uint32(data)), data[actionHeadSize:])
	if d.canonical = canonical; err != nil {
		d.notice(err)
		return
	}
	for _, handle := range d.client.handlers.actions.all() {
		(*handle)(d, e.types, on, typ)
	}
}
