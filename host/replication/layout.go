package replication

import (
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// layout is how a class travels. Both ends derive it from the public schema.
type layout struct {
	public *registry.Type
	groups []groupLayout
	// fields are in the order of public's.
	fields []*fieldLayout
	// codes and blobs count those of all groups.
	codes, blobs int
}

type groupLayout struct {
	fields       []*fieldLayout
	codes, blobs int
	// firstCode and firstBlob are where the group's start among its object's.
	firstCode, firstBlob int
}

type fieldLayout struct {
	*codec
	// index is the field's place in the public class, and at that of its first
	// code, or of its blob, within its group.
	index, group, at int
}

func newLayout(public *registry.Type, known codecs) *layout {
	l := &layout{public: public, groups: make([]groupLayout, len(public.Groups))}
	for i, f := range public.Body.Fields {
		field := &fieldLayout{codec: known.of(f.Shape), index: i, group: slices.Index(public.Groups, f.Group)}
		if l.fields = append(l.fields, field); field.group < 0 {
			continue
		}
		g := &l.groups[field.group]
		if g.fields = append(g.fields, field); field.number != nil {
			field.at, g.codes = g.codes, g.codes+field.number.parts
		} else {
			field.at, g.blobs = g.blobs, g.blobs+1
		}
	}
	for i := range l.groups {
		g := &l.groups[i]
		g.firstCode, g.firstBlob = l.codes, l.blobs
		l.codes, l.blobs = l.codes+g.codes, l.blobs+g.blobs
	}
	return l
}

// fieldsByFirstName finds a class's fields by the name that all its versions share.
func fieldsByFirstName(class *registry.Type) map[string]int {
	indexes := make(map[string]int, len(class.Body.Fields))
	for i, f := range class.Body.Fields {
		indexes[f.FirstName()] = i
	}
	return indexes
}

// Classes is the live classes of one registry, made ready for scenes. It is
// immutable, so all workers can share it.
type Classes struct{ byID map[abi.TypeID]*class }

// class is who sees what of a class, and where its rows hold that.
type class struct {
	*layout
	live *registry.Type
	// widest is the layout of rows, or nil if that is live's.
	widest *registry.Shape
	// sources has the index in live of each public field, and rules the rule of each public group.
	sources []int
	rules   []rule
	// room, owner and set mask the public groups with that audience.
	room, owner, set uint32
	reaches          []reach
	// positionIn masks the live group of the position, and moves the public one.
	positionIn, moves uint32
}

type rule struct {
	// announced is the group's bit in the masks that a scene is given.
	announced uint32
	resend    time.Duration
	priority  int
}

// reach is the public groups that are seen within one radius.
type reach struct {
	radius float64
	groups uint32
}

// absentClass stands for a class that is retired or whose plugin has gone.
var absentClass = &class{layout: &layout{public: &registry.Type{}}, live: &registry.Type{Position: -1}}

// NewClasses prepares a registry's classes. It is the slow part of a reload, to
// be done before any worker pauses. Its error is that of registry.Schema.Public.
func NewClasses(r *registry.Registry) (*Classes, error) {
	classes, known := &Classes{byID: map[abi.TypeID]*class{}}, codecs{}
	for _, schema := range r.Schemas() {
		public, err := schema.Public()
		if err != nil {
			return nil, err
		}
		for _, live := range schema.Classes {
			if live.Retired {
				continue
			}
			c := &class{layout: absentClass.layout, live: live}
			if t := public.Type(live.Name); t != nil && t.Layout != 0 {
				c.layout = newLayout(t, known)
			}
			if widest := r.Widest(live.ID).Body; !registry.Same(widest, live.Body) {
				c.widest = widest
			}
			c.readRules()
			classes.byID[live.ID] = c
		}
	}
	return classes, nil
}

func (c *Classes) of(id abi.TypeID) *class {
	if found := c.byID[id]; found != nil {
		return found
	}
	return absentClass
}

func (c *class) readRules() {
	indexes, fields := fieldsByFirstName(c.live), c.live.Body.Fields
	for _, f := range c.fields {
		source := indexes[c.public.Body.Fields[f.index].FirstName()]
		if c.sources = append(c.sources, source); source == c.live.Position {
			c.moves, c.positionIn = 1<<f.group, 1<<slices.Index(c.live.Groups, fields[source].Group)
		}
	}
	for i, group := range c.groups {
		g, bit := fields[c.sources[group.fields[0].index]].Group, uint32(1)<<i
		c.rules = append(c.rules, rule{1 << slices.Index(c.live.Groups, g), g.Resend, g.Priority})
		switch g.To {
		case "room":
			c.room |= bit
		case "owner":
			c.owner |= bit
		case "set":
			c.set |= bit
		case "near":
			at := slices.IndexFunc(c.reaches, func(r reach) bool { return r.radius == g.Radius })
			if at < 0 {
				at, c.reaches = len(c.reaches), append(c.reaches, reach{radius: g.Radius})
			}
			c.reaches[at].groups |= bit
		}
	}
}

// replicatesAs reports whether objects can pass from one class to the other as they are.
func (c *class) replicatesAs(other *class) bool {
	return c.public.Layout == other.public.Layout && c.live.Position == other.live.Position &&
		c.room == other.room && c.owner == other.owner && c.set == other.set && slices.Equal(c.reaches, other.reaches)
}
