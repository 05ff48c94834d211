package dispatch

import (
	"fmt"
	"math"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// classView is a class as one plugin sees it.
type classView struct {
	world.Class
	view *registry.Type
	// same says that view and the stored layout need no conversion.
	same  bool
	owned bool
	// storable has a bit for each field that can be changed in place.
	storable uint64
	places   []place
}

// place is where a field lies in an object's bytes.
type place struct {
	start, end int
	shape      *registry.Shape
	// mask is not 0 for a number, and covers it in the word that ends at end.
	mask uint64
}

func newPlace(field *registry.Field, direct bool) place {
	shape := field.Shape
	p := place{start: abi.ObjectHeadSize + field.Offset, end: abi.ObjectHeadSize + field.Offset + shape.Size, shape: shape}
	if direct && shape.Kind > registry.KindBool && shape.Kind <= registry.KindFloat64 {
		p.mask = math.MaxUint64 << (64 - 8*(shape.Size-1))
	}
	return p
}

func newClassView(class world.Class, view *registry.Type, owned bool) *classView {
	c := &classView{Class: class, view: view, same: registry.Same(view.Body, class.Layout.Body), owned: owned}
	for i, field := range view.Body.Fields {
		if field.InPlace(i) {
			c.storable |= 1 << i
			c.places = append(c.places, make([]place, i-len(c.places))...)
			c.places = append(c.places, newPlace(field, c.same && i != view.Key))
		}
	}
	return c
}

func (c *classView) notOwned() error {
	return fmt.Errorf("it may read %s but not change it: emit a message to the plugin that owns it", c.view.Name)
}
