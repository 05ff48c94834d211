package dispatch

import (
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// scanPageBytes is where one page of a scan ends.
const scanPageBytes = 16 << 10

// class returns a class as the running plugin sees it, or nil.
func (tx *transaction) class(id abi.TypeID) *classView {
	plugin := tx.listener.plugin
	if c := tx.recentClass; c != nil && c.Layout.ID == id && tx.recentFor == plugin {
		return c
	}
	c := plugin.classes[id]
	if c == nil {
		c = tx.worker.build.classes[id]
	}
	tx.recentClass, tx.recentFor = c, plugin
	return c
}

// query answers a question about objects.
func (tx *transaction) query(op abi.Op, r *abi.Reader) error {
	id, name := r.Uint(), r.Text()
	class := tx.class(abi.TypeID(id))
	if class == nil || id>>32 != 0 {
		return fmt.Errorf("it used the type ID %#08x, which is no class that is loaded", id)
	}
	if op == abi.OpGet {
		if class.Persistent {
			// It may find nothing because of a change to any space here.
			tx.dependOnAll()
		}
		if object := tx.reach(r.Uint()); object != nil && object.Layout().ID == class.Layout.ID {
			tx.give(class, object)
		}
		return nil
	}
	if op == abi.OpMembers {
		return tx.members(class, r)
	}
	space, err := tx.space(class, name)
	if err != nil {
		return err
	}
	tx.depend(class, space)
	switch op {
	case abi.OpBetween:
		return tx.between(class, space, r)
	case abi.OpNear:
		return tx.near(class, space, r)
	}
	if op == abi.OpScan {
		clear(tx.pageBuffer)
		tx.page, tx.scanned = tx.pageBuffer[:0], true
		for object := range space.After(class.Layout.ID, r.Uint()) {
			tx.page = append(tx.page, object)
			if tx.give(class, object); len(tx.answer) >= scanPageBytes {
				break
			}
		}
		tx.pageBuffer = tx.page
		return nil
	}
	key, err := tx.readKey(class, op, r)
	if err != nil {
		return err
	}
	if op != abi.OpCreate {
		tx.learn(class, space, key)
	}
	var object *world.Object
	switch {
	case op == abi.OpCreate:
	case key != nil:
		object = space.Find(class.Layout.ID, key)
	default:
		object = space.First(class.Layout.ID)
	}
	if object == nil && op != abi.OpFind {
		if object, err = tx.create(space, class, key); err != nil {
			return err
		}
	}
	if object != nil {
		tx.give(class, object)
	}
	return nil
}

// space returns where the class's objects are: in the room, or with the named
// account, which by default is the call's.
func (tx *transaction) space(class *classView, name []byte) (*world.Space, error) {
	if !class.Layout.PerAccount {
		return &tx.worker.cascade.room.world.Room, nil
	}
	a := tx.heldAccount()
	if len(name) > 0 {
		a = tx.worker.held(name)
	} else if a == nil {
		name = []byte(tx.account)
	}
	if a != nil {
		return &a.space, nil
	}
	if len(name) == 0 {
		return nil, fmt.Errorf("%s belongs to an account, and this message concerns none: name one", class.view.Name)
	}
	return nil, fmt.Errorf("the account %.128q is not in this room, so its %s is out of reach: listen at an account field, or emit to the account", name, class.view.Name)
}

// heldAccount returns the call's account if its objects are within reach.
func (tx *transaction) heldAccount() *account {
	if a := tx.worker.cascade.recent; a != nil && a.space.Account == tx.account {
		return a
	}
	if p := tx.message.player; p != nil && p.room == tx.worker.cascade.room && p.seated && p.Account == tx.account {
		return p.account
	}
	return tx.worker.held([]byte(tx.account))
}

// readKey returns a canonical key, or nil for a class that has none.
func (tx *transaction) readKey(class *classView, op abi.Op, r *abi.Reader) (key []byte, err error) {
	if class.Layout.Key < 0 {
		r.Raw()
		return nil, nil
	}
	// Looking for a key that the present bounds forbid finds nothing.
	if op == abi.OpFind {
		field := class.Layout.Body.Fields[class.Layout.Key]
		raw := r.Raw()
		if tx.scratch, err = field.Shape.Validate(tx.scratch[:0], raw); err != nil {
			return absentKey, nil
		}
		return tx.scratch, nil
	}
	field := class.view.Body.Fields[class.view.Key]
	key, rest, err := field.Shape.ValidateNext(tx.scratch[:0], r.Rest)
	if err != nil {
		return nil, fmt.Errorf("the key of %s: %w", class.view.Name, err)
	}
	tx.scratch, r.Rest = key, rest
	return key, nil
}

// absentKey is no object's key: it is a string with a broken head.
var absentKey = []byte{abi.Str32}

func (tx *transaction) create(space *world.Space, class *classView, key []byte) (*world.Object, error) {
	if !class.owned {
		return nil, class.notOwned()
	}
	if space.Account == "" && tx.worker.cascade.room == tx.worker.offline {
		return nil, fmt.Errorf("the account is offline, so there is no room to create a %s in", class.view.Name)
	}
	return tx.objects.Create(space, class.Class, key)
}

// give adds an object to the answer.
func (tx *transaction) give(class *classView, object *world.Object) {
	tx.depend(class, object.Space())
	if class.same {
		tx.answer = append(tx.answer, object.Bytes(class.Layout)...)
		return
	}
	tx.merged = registry.Adapt(tx.merged[:0], class.Layout.Body, class.view.Body, object.Row(class.Layout))
	tx.answer = append(abi.AppendObjectHead(tx.answer, class.view.ID, object.ID, len(tx.merged)), tx.merged...)
}

// reach returns the object with that ID if the call may see it.
func (tx *transaction) reach(id uint64) *world.Object {
	for tx.scanned && len(tx.page) > 1 && tx.page[0].ID < id {
		tx.page = tx.page[1:]
	}
	if tx.scanned && len(tx.page) > 0 && tx.page[0].ID == id && !tx.page[0].Dead() {
		object := tx.page[0]
		tx.page = tx.page[1:]
		return object
	}
	if object := tx.objects.World.Get(id); object != nil && tx.objects.World.Reaches(object) {
		return object
	}
	return nil
}
