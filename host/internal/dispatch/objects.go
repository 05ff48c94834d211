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

func (tx *transaction) checkOwns(class *classView) error {
	if class.view.Schema != tx.listener.plugin.Schema {
		return fmt.Errorf("it may read %s but not change it: emit a message to the plugin that owns it", class.view.Name)
	}
	return nil
}

// query answers a question about objects.
func (tx *transaction) query(op abi.Op, r *abi.Reader) error {
	id, name := r.Uint(), r.Text()
	class := tx.class(abi.TypeID(id))
	if class == nil || id>>32 != 0 {
		return fmt.Errorf("it used the type ID %#08x, which is no class that is loaded", id)
	}
	if op == abi.OpGet {
		if object := tx.reach(r.Uint()); object != nil && object.Layout().ID == class.Layout.ID {
			tx.appendObject(class, object)
		}
		return nil
	}
	space, err := tx.space(class, name)
	if err != nil {
		return err
	}
	if op == abi.OpScan {
		for object := range space.After(class.Layout.ID, r.Uint()) {
			if tx.appendObject(class, object); len(tx.answer) >= scanPageBytes {
				break
			}
		}
		return nil
	}
	key, err := tx.readKey(class, op, r)
	if err != nil {
		return err
	}
	var object *world.Object
	switch {
	case op == abi.OpCreate:
	case key != nil:
		object = space.Find(class.Layout.ID, key)
	default:
		for object = range space.After(class.Layout.ID, 0) {
			break
		}
	}
	if object == nil && op != abi.OpFind {
		if object, err = tx.create(space, class, key); err != nil {
			return err
		}
	}
	if object != nil {
		tx.appendObject(class, object)
	}
	return nil
}

// space returns where the class's objects are: in the room, or with the named
// account, which by default is the call's.
func (tx *transaction) space(class *classView, name []byte) (*world.Space, error) {
	if !class.Layout.PerAccount {
		return &tx.worker.cascade.room.world.Room, nil
	}
	if len(name) == 0 {
		tx.scratch = append(tx.scratch[:0], tx.account...)
		name = tx.scratch
	}
	if a := tx.worker.held(name); a != nil {
		return &a.space, nil
	}
	if len(name) == 0 {
		return nil, fmt.Errorf("%s belongs to an account, and this message concerns none: name one", class.view.Name)
	}
	return nil, fmt.Errorf("the account %.128q is not in this room, so its %s is out of reach: listen at an account field, or emit to the account", name, class.view.Name)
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
	if err := tx.checkOwns(class); err != nil {
		return nil, err
	}
	if space.Account == "" && tx.worker.cascade.room == tx.worker.offline {
		return nil, fmt.Errorf("the account is offline, so there is no room to create a %s in", class.view.Name)
	}
	return tx.objects.Create(space, &class.Class, key)
}

func (tx *transaction) appendObject(class *classView, object *world.Object) {
	tx.recentObject = object
	row := object.Row(class.Layout)
	if !class.same {
		tx.merged = registry.Adapt(tx.merged[:0], class.Layout.Body, class.view.Body, row)
		row = tx.merged
	}
	tx.answer = abi.AppendBinary(abi.Append64(append(tx.answer, abi.FixArray|2), abi.Uint64, object.ID), row)
}

// reach returns the object with that ID if the call may see it.
func (tx *transaction) reach(id uint64) *world.Object {
	if object := tx.recentObject; object != nil && object.ID == id && !object.Dead() {
		return object
	}
	c := &tx.worker.cascade
	object := c.room.world.Get(id)
	// Which offline accounts share a worker is chance, so they must not meet.
	if object != nil && c.room == tx.worker.offline && (c.account == nil || object.Space() != &c.account.space) {
		return nil
	}
	return object
}

func (tx *transaction) writable(id uint64) (*world.Object, *classView, error) {
	object := tx.reach(id)
	if object == nil {
		return nil, nil, fmt.Errorf("it changed object %d, which has been destroyed or is out of reach", id)
	}
	class := tx.class(object.Layout().ID)
	if class == nil {
		return nil, nil, fmt.Errorf("it changed a %s, a class that is no longer loaded", object.Layout().Name)
	}
	return object, class, tx.checkOwns(class)
}

func (tx *transaction) write(r *abi.Reader) error {
	object, class, err := tx.writable(r.Uint())
	if err != nil {
		return err
	}
	index := r.Uint()
	if index >= uint64(len(class.view.Body.Fields)) || class.view.Body.Fields[index].Retired {
		return fmt.Errorf("%s has no field %d", class.view.Name, index)
	}
	field := class.view.Body.Fields[index]
	if field.Shape.Kind == registry.KindOwnsMany {
		return fmt.Errorf("%s.%s is kept by the host: set its inverse", class.view.Name, field.Name)
	}
	value, rest, err := field.Shape.ValidateNext(tx.scratch[:0], r.Rest)
	if err != nil {
		return fmt.Errorf("%s.%s: %w", class.view.Name, field.Name, err)
	}
	tx.scratch, r.Rest = value, rest
	if !class.same {
		row := object.Row(class.Layout)
		start, end := class.Layout.Body.FieldAt(row, int(index))
		tx.merged = registry.Merge(tx.merged[:0], class.Layout.Body.Fields[index].Shape, field.Shape, row[start:end], value)
		value = tx.merged
	}
	return tx.objects.Write(object, class.Layout, int(index), value)
}

func (tx *transaction) destroy(r *abi.Reader) error {
	object, _, err := tx.writable(r.Uint())
	if err == nil {
		tx.objects.Destroy(object)
	}
	return err
}
