package client

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// maxFormerTypes is how many changes of types a message may be overtaken by.
const maxFormerTypes = 8

// types is what the client knows of the server's types between two changes.
type types struct {
	live *registry.Registry
	// versions is live and then those before it. A message that was sent before
	// a change may arrive after it.
	versions []*registry.Registry
	// These remember, by viewKey, the generated types that agree with the server's.
	views, classViews sync.Map
}

type viewKey struct {
	info   *abi.TypeInfo
	server *registry.Type
}

// latestTypes lets the clients of one process share what they learn from one
// server, so that a thousand bots do not keep and consult a thousand copies.
var latestTypes atomic.Pointer[types]

func newTypes(live *registry.Registry, before *types) *types {
	t := &types{live: live, versions: []*registry.Registry{live}}
	if before != nil {
		t.versions = append(t.versions, before.versions[:min(len(before.versions), maxFormerTypes)]...)
	}
	if latest := latestTypes.Load(); latest != nil && slices.Equal(latest.versions[1:], t.versions[1:]) &&
		slices.EqualFunc(latest.live.Schemas(), live.Schemas(), func(a, b *registry.Schema) bool { return a.Text() == b.Text() }) {
		return latest
	}
	latestTypes.Store(t)
	return t
}

// parsedSchemas holds each generated schema once for all clients.
var parsedSchemas sync.Map

func parsed(schema *abi.Schema) (*registry.Schema, error) {
	if known, ok := parsedSchemas.Load(schema); ok {
		return known.(*registry.Schema), nil
	}
	s, err := registry.ParseNamed("this client's schema", schema.Name, []byte(schema.Text))
	if err == nil {
		parsedSchemas.Store(schema, s)
	}
	return s, err
}

// agreeWith compares the types that both sides have. One that the server
// lacks is no fault, since its plugin may be loaded later.
func (t *types) agreeWith(schemas []*abi.Schema) error {
	for _, schema := range schemas {
		own, err := parsed(schema)
		if err != nil {
			return err
		}
		for _, message := range own.Messages {
			if server := t.live.ByID(message.ID); server != nil && !message.Retired {
				if err := agree(message, server); err != nil {
					return err
				}
			}
		}
		for _, class := range own.Classes {
			if server := t.live.ByID(class.ID); server != nil && !class.Retired {
				if err := agreeOnClass(class, server); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func agree(own, server *registry.Type) error {
	if err := registry.Agree(own, server); err != nil {
		return &ClosedError{Code: session.CodeOutdated, Text: err.Error()}
	}
	return nil
}

// view returns the client's own version of a server's type.
func (t *types) view(info *abi.TypeInfo, server *registry.Type) (*registry.Type, error) {
	key := viewKey{info, server}
	if own, ok := t.views.Load(key); ok {
		return own.(*registry.Type), nil
	}
	schema, err := parsed(info.Schema)
	if err != nil {
		return nil, err
	}
	own := schema.Type(info.Name)
	if err := agree(own, server); err != nil {
		return nil, err
	}
	t.views.Store(key, own)
	return own, nil
}

// validate appends the canonical form of a value from the server, in the
// server's own version of its type.
func (t *types) validate(dst []byte, id abi.TypeID, value []byte) (*registry.Type, []byte, error) {
	var first error
	for _, version := range t.versions {
		if typ := version.ByID(id); typ != nil && !typ.IsClass {
			canonical, err := typ.Body.Validate(dst, value)
			if err == nil {
				return typ, canonical, nil
			}
			if first == nil {
				first = fmt.Errorf("the server sent a %s that is not valid: %w", typ.Name, err)
			}
		}
	}
	if first == nil {
		first = fmt.Errorf("the server sent a message of the unknown type %#08x", uint32(id))
	}
	return nil, dst, first
}

// adapt returns a canonical value of a server's type as generated code reads
// it, using space if the two differ. Only the server's bounds apply.
func (t *types) adapt(space *[]byte, info *abi.TypeInfo, server *registry.Type, canonical []byte) ([]byte, error) {
	own, err := t.view(info, server)
	if err != nil || registry.Same(own.Body, server.Body) {
		return canonical, err
	}
	*space = registry.Adapt((*space)[:0], server.Body, own.Body, canonical)
	return *space, nil
}

// sendable says why a client cannot send typ, which it looked up for that name.
func (t *types) sendable(typ *registry.Type, name string) error {
	switch {
	case typ != nil && typ.IsClass:
		return fmt.Errorf("%s is a class: only a message can be sent", typ.Name)
	case typ != nil && typ.Schema == registry.System():
		return fmt.Errorf("only the server sends %s", typ.Name)
	case typ != nil && !typ.FromClient:
		return fmt.Errorf(`clients may not send %s: add from="client" to it in its schema, if they should`, typ.Name)
	case typ != nil:
		return nil
	}
	if near := t.live.Suggest(name); near != "" {
		return fmt.Errorf("the server has no message %.200q: did you mean %s?", name, near)
	}
	return fmt.Errorf("the server has no message %.200q: check the name, and that its plugin is loaded", name)
}

// Types returns the server's messages, and what is public of its classes, as they are now, or nil during Setup.
func (c *Client) Types() *registry.Registry {
	if t := c.types.Load(); t != nil {
		return t.live
	}
	return nil
}
