package replication

import "slices"

// circle is the objects and the viewers of one account or one set.
type circle struct {
	name    string
	objects []*object
	viewers []*Viewer
}

// membership is an object's place in a circle, if it has one.
type membership struct {
	circle *circle
	index  int
}

func ownerOf(o *object) *membership { return &o.owner }
func setOf(o *object) *membership   { return &o.set }

// review has the circle's viewers look again at an object that has groups for them.
func (m membership) review(o *object, groups uint32) {
	if m.circle != nil && groups != 0 {
		for _, v := range m.circle.viewers {
			v.review(o, 0, 0)
		}
	}
}

// circles holds those that are not empty, by name.
type circles map[string]*circle

// named returns nil for the empty name.
func (cs *circles) named(name string) *circle {
	c := (*cs)[name]
	if c == nil && name != "" {
		if *cs == nil {
			*cs = circles{}
		}
		c = &circle{name: name}
		(*cs)[name] = c
	}
	return c
}

func (cs *circles) prune(c *circle) {
	if len(c.objects)+len(c.viewers) == 0 {
		delete(*cs, c.name)
	}
}

// move puts an object in the named circle, and returns where it was.
func (cs *circles) move(o *object, of func(*object) *membership, name string) membership {
	before := *of(o)
	if c := before.circle; c != nil {
		of(c.objects[len(c.objects)-1]).index = before.index
		c.objects = swapOut(c.objects, before.index)
		cs.prune(c)
	}
	*of(o) = membership{}
	if c := cs.named(name); c != nil {
		*of(o), c.objects = membership{c, len(c.objects)}, append(c.objects, o)
	}
	return before
}

func (cs *circles) dismiss(c *circle, v *Viewer) {
	c.viewers = without(c.viewers, v)
	cs.prune(c)
}

// without removes an element that the list holds, and does not keep the order.
func without[T comparable](list []T, item T) []T { return swapOut(list, slices.Index(list, item)) }
