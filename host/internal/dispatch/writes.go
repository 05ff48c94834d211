package dispatch

import (
	"fmt"
	"math/bits"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

func (tx *transaction) writable(id uint64) (*world.Object, *classView, error) {
	object, class, err := tx.readable(id)
	if err == nil && !class.owned {
		err = class.notOwned()
	}
	return object, class, err
}

// store takes the changed fields of an object that the guest has edited in
// place, which operations starts with. It returns that object's length.
func (tx *transaction) store(operations []byte) (size int, err error) {
	head := (*[abi.ObjectHeadSize]byte)(operations)
	length := abi.ObjectHeadSize + uint64(abi.Load32(head[abi.ObjectLength:]))
	if length <= uint64(len(operations)) && head[abi.ObjectID] == abi.Uint64 && head[abi.ObjectChanged] == abi.Uint64 && head[abi.ObjectLength] == abi.Bin32 {
		edited, changed := operations[:length:length], abi.Load64(head[abi.ObjectChanged:])
		if object, class := tx.offered, tx.offeredClass; changed != 0 && len(tx.call.Offer) > 0 && object.ID == abi.Load64(head[abi.ObjectID:]) && !object.Dead() {
			changed = tx.objects.Nudge(object, class.Class, &class.numbers, changed, edited)
		}
		if changed == 0 {
			return len(edited), nil
		}
		return len(edited), tx.storeFields(edited, changed)
	}
	return 0, errMalformed
}

func (tx *transaction) storeFields(edited []byte, changed uint64) error {
	object, class, err := tx.readable(abi.Load64(edited[abi.ObjectID:]))
	if err != nil {
		return err
	}
	if object.Bytes(class.Layout); changed&^class.storable != 0 {
		return errMalformed
	}
	for ; err == nil; changed &= changed - 1 {
		if changed = tx.objects.Nudge(object, class.Class, &class.numbers, changed, edited); changed == 0 {
			break
		}
		err = tx.storeField(object, class, bits.TrailingZeros64(changed), edited)
	}
	return err
}

func (tx *transaction) storeField(object *world.Object, class *classView, index int, edited []byte) error {
	if err := class.checkWrite(index); err != nil {
		return err
	}
	field := class.view.Body.Fields[index]
	start := abi.ObjectHeadSize + field.Offset
	if start+field.Shape.Size > len(edited) {
		return errMalformed
	}
	value, err := field.Shape.Validate(tx.scratch[:0], edited[start:start+field.Shape.Size])
	if err != nil {
		return class.fieldError(index, err)
	}
	return tx.set(object, class, index, value)
}

func (c *classView) fieldError(index int, err error) error {
	return fmt.Errorf("%s.%s: %w", c.view.Name, c.view.Body.Fields[index].Name, err)
}

func (tx *transaction) write(r *abi.Reader) error {
	object, class, err := tx.readable(r.Uint())
	if err != nil {
		return err
	}
	index, field, err := class.field(r.Uint())
	if err == nil {
		err = class.checkWrite(index)
	}
	if err != nil {
		return err
	}
	value, rest, err := field.Shape.ValidateNext(tx.scratch[:0], r.Rest)
	if err != nil {
		return class.fieldError(index, err)
	}
	tx.scratch, r.Rest = value, rest
	return tx.set(object, class, index, value)
}

// set writes a valid value, and keeps the parts of the field that the plugin's
// version does not know.
func (tx *transaction) set(object *world.Object, class *classView, index int, value []byte) error {
	if !class.same {
		tx.merged = registry.Merge(tx.merged[:0], class.Layout.Body.Fields[index].Shape, class.view.Body.Fields[index].Shape, object.Field(class.Class, index), value)
		value = tx.merged
	}
	return tx.objects.Write(object, class.Class, index, value)
}

func (tx *transaction) destroy(op abi.Op, r *abi.Reader) error {
	object, class, err := tx.writable(r.Uint())
	if err != nil {
		return err
	}
	return tx.objects.Destroy(object, class.Class, func(gone *world.Object) {
		if op == abi.OpDemolish {
			tx.answer = abi.Append64(tx.answer, abi.Uint64, gone.ID)
		}
	})
}

func (tx *transaction) link(r *abi.Reader) error {
	object, class, err := tx.writable(r.Uint())
	if err != nil {
		return err
	}
	index, err := class.ownsMany(r.Uint())
	if err != nil {
		return err
	}
	member := r.Uint()
	if r.Bool() {
		return tx.objects.Link(object, class.Class, index, member)
	}
	return tx.objects.Unlink(object, class.Class, index, member)
}

func (tx *transaction) setOwner(r *abi.Reader) error {
	object, class, err := tx.writable(r.Uint())
	if err != nil {
		return err
	}
	name := r.Text()
	account, space := tx.intern(name), object.Space()
	if account != "" || class.Layout.PerAccount {
		if err := CheckName("owner", account); err != nil {
			return err
		}
	}
	if class.Layout.PerAccount {
		if space, err = tx.space(class, name); err != nil {
			return err
		}
	}
	return tx.objects.SetOwner(object, class.Class, account, space)
}

func (tx *transaction) showTo(r *abi.Reader) error {
	object, class, err := tx.writable(r.Uint())
	if err != nil {
		return err
	}
	set := string(r.Text())
	if set != "" {
		if err := CheckName("group name", set); err != nil {
			return err
		}
		set = groupKey{tx.listener.plugin.Name, set}.String()
	}
	tx.objects.SetSet(object, class.Class, set)
	return nil
}
