package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxPageBytes ends a page of objects, so that copying it is brief.
const maxPageBytes = 1 << 20

// ErrNotOpen is in the error for a look at a room that is not open.
var ErrNotOpen = errors.New("is not open")

// Inspection asks for a page of the objects of a room or, if set, an account.
type Inspection struct {
	Room, Account string
	// Class is a qualified name, or empty for all.
	Class string
	// The page begins after this object, in order of class and then of ID.
	AfterClass string
	AfterID    uint64
	Limit      int
}

// Page is a copy of some objects.
type Page struct {
	// Classes has each class that has objects there, by name.
	Classes []ClassCount
	Objects []ObjectCopy
	// More says that other objects follow.
	More bool
}

// ClassCount is how many objects of a class there are.
type ClassCount struct {
	Class *registry.Type
	Count int
}

// ObjectCopy is an object, with Fields as the canonical body of Layout.
type ObjectCopy struct {
	Class, Layout *registry.Type
	ID            uint64
	Owner         string
	Fields        []byte
}

// Inspect opens no room and changes no object. An account that is offline is
// read from the store. It may be called from any goroutine but a worker's.
func (e *Engine) Inspect(ctx context.Context, ask Inspection) (*Page, error) {
	var page *Page
	done := make(chan struct{})
	if ask.Account != "" {
		if err := CheckName("account", ask.Account); err != nil {
			return nil, err
		}
		if e.cluster != nil {
			hold, err := e.cluster.Find(ctx, cluster.Place{Account: ask.Account}, cluster.Keep)
			if err != nil {
				return nil, err
			}
			defer hold.Release()
		}
		e.accounts.post(ask.Account, letter{deliver: func(holder *Room, a *account) {
			page = ask.page(holder.worker.build.Types, &a.space)
			close(done)
		}})
	} else {
		e.mu.Lock()
		room := e.rooms[ask.Room]
		e.mu.Unlock()
		if room == nil {
			return nil, fmt.Errorf("the room %.128q %w", ask.Room, ErrNotOpen)
		}
		room.post(func() {
			page = ask.page(room.worker.build.Types, &room.world.Room)
			close(done)
		}, func() { close(done) })
	}
	if err := e.await(ctx, done); err != nil {
		return nil, err
	}
	if page == nil {
		return nil, errors.New(loadFailedText)
	}
	return page, nil
}

func (ask *Inspection) page(types *registry.Registry, space *world.Space) *Page {
	page, size := new(Page), 0
	for id := range space.Classes() {
		// The objects of a plugin that has gone are still here.
		if count := space.Count(id); count > 0 {
			page.Classes = append(page.Classes, ClassCount{cmp.Or(types.ByID(id), types.Widest(id)), count})
		}
	}
	slices.SortFunc(page.Classes, func(a, b ClassCount) int { return cmp.Compare(a.Class.Name, b.Class.Name) })
	for _, entry := range page.Classes {
		class, after := entry.Class, uint64(0)
		if class.Name < ask.AfterClass || (ask.Class != "" && class.Name != ask.Class) {
			continue
		}
		if class.Name == ask.AfterClass {
			after = ask.AfterID
		}
		for object := range space.After(class.ID, after) {
			if page.More = len(page.Objects) >= ask.Limit || size >= maxPageBytes; page.More {
				return page
			}
			// Asking for any other layout would widen the object.
			fields := bytes.Clone(object.Row(object.Layout()))
			size += len(fields)
			page.Objects = append(page.Objects, ObjectCopy{class, object.Layout(), object.ID, object.Owner(), fields})
		}
	}
	return page
}

// Online reports whether an account is in a room. It may be called from any goroutine.
func (e *Engine) Online(account string) bool {
	e.accounts.mu.Lock()
	defer e.accounts.mu.Unlock()
	a := e.accounts.byName[account]
	return a != nil && a.holder.Name != ""
}
