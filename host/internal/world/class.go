package world

import (
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
)

// Class is what the world needs to know of a class.
type Class struct {
	// Live is the version that is loaded. Layout is the widest there has been,
	// so that going back to an older plugin loses no field.
	Live, Layout *registry.Type
	// Budget is charged for the class's objects.
	Budget *Budget
	// Masks says, for each field of Layout, what changes with it.
	Masks []Mask
	// Observed classes have their changes returned by Commit.
	Observed bool
	// Persistent classes are stored. Lazy is the groups that may be stored late.
	Persistent bool
	Lazy       Mask
	// relations lists the fields that have another end.
	relations []int
}

// NewClass describes a class. It is observed if it has groups or is persistent.
func NewClass(live, layout *registry.Type, budget *Budget, persistent bool) *Class {
	c := &Class{Live: live, Layout: layout, Budget: budget, Observed: persistent || len(live.Groups) > 0, Persistent: persistent}
	for i, group := range live.Groups {
		if group.Lazy {
			c.Lazy |= 1 << i
		}
	}
	for i, field := range layout.Body.Fields {
		mask := Ungrouped
		if i < len(live.Body.Fields) && live.Body.Fields[i].Group != nil {
			mask = 1 << slices.Index(live.Groups, live.Body.Fields[i].Group)
		}
		c.Masks = append(c.Masks, mask)
		if field.Shape.Kind == registry.KindOwnsMany || field.Shape.Inverse >= 0 {
			c.relations = append(c.relations, i)
		}
	}
	return c
}
