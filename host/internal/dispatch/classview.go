package dispatch

import (
	"fmt"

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
}

func newClassView(class world.Class, view *registry.Type, owned bool) *classView {
	c := &classView{Class: class, view: view, same: registry.Same(view.Body, class.Layout.Body), owned: owned}
	for i, field := range view.Body.Fields {
		if field.InPlace(i) {
			c.storable |= 1 << i
		}
	}
	return c
}

func (c *classView) notOwned() error {
	return fmt.Errorf("it may read %s but not change it: emit a message to the plugin that owns it", c.view.Name)
}
