package dispatch

import (
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// classView is a class as one plugin sees it.
type classView struct {
	*world.Class
	view *registry.Type
	// same says that view and the stored layout need no conversion.
	same  bool
	owned bool
	// granted marks the fields that a plugin which does not own it may write.
	granted []bool
	// storable has a bit for each field that can be changed in place.
	storable uint64
	// numbers has the parts of each of those that the plugin may write and that is made of numbers.
	numbers world.Numbers
}

func newClassView(class *world.Class, view *registry.Type, owned bool, granted []bool) *classView {
	c := &classView{Class: class, view: view, same: registry.Same(view.Body, class.Layout.Body), owned: owned, granted: granted}
	for i, field := range view.Body.Fields {
		if !field.InPlace(i) {
			continue
		}
		if c.storable |= 1 << i; c.same && i != view.Key && c.checkWrite(i) == nil {
			c.numbers[i] = field.Shape.Numbers(abi.ObjectHeadSize + field.Offset)
		}
	}
	return c
}

func (c *classView) notOwned() error {
	return fmt.Errorf("it may read %s but not change it: emit a message to the plugin that owns it, or have the operator grant the field", c.view.Name)
}

func (c *classView) checkWrite(field int) error {
	if c.owned || (field < len(c.granted) && c.granted[field]) {
		return nil
	}
	return c.notOwned()
}

// field checks a field's number that a guest has given.
func (c *classView) field(number uint64) (int, *registry.Field, error) {
	if fields := c.view.Body.Fields; number < uint64(min(len(fields), len(c.Layout.Body.Fields))) && !fields[number].Retired {
		return int(number), fields[number], nil
	}
	return 0, nil, fmt.Errorf("%s has no field %d", c.view.Name, number)
}

func (c *classView) ownsMany(number uint64) (int, error) {
	index, field, err := c.field(number)
	if err == nil && field.Shape.Kind != registry.KindOwnsMany {
		err = fmt.Errorf("%s.%s is no ownsmany", c.view.Name, field.Name)
	}
	return index, err
}

// relatedClass finds the class at the other end of a relation. After going back
// to an older plugin that may be one which only the objects remember.
func (w *Worker) relatedClass(id abi.TypeID) *world.Class {
	if c := w.build.classes[id]; c != nil {
		return c.Class
	}
	if class := w.build.stored[id]; class != nil {
		return class
	}
	layout := w.build.Types.Widest(id)
	return world.NewClass(layout, layout, w.engine.budget(layout.Schema.Name), false)
}
