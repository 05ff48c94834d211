package client

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// Mirror reads the objects that the client sees. Each call copies what it
// returns, all from one moment, and leaves nothing locked. [Get] and [All] are
// the typed forms. A mirror is as new as the last packet, so it may be ahead of
// the handlers. Once the connection has ended it keeps its last state.
type Mirror struct {
	client *Client
	at     time.Time
}

// Mirror returns the objects with the last values that the server sent.
func (c *Client) Mirror() Mirror { return Mirror{client: c} }

// At returns a mirror whose float and vector fields are as at a time on the
// server's clock: interpolated between updates, and after the last one reckoned
// by the field's velocity, if it has one. For smooth motion ask for two or three
// ticks before [Client.ServerTime].
func (m Mirror) At(serverTime time.Time) Mirror { return Mirror{m.client, serverTime} }

// Get returns the object that a ref names, if it is in view.
func (m Mirror) Get(ref abi.Ref) (Object, bool) {
	c := m.client
	c.mu.Lock()
	defer c.mu.Unlock()
	o := cmp.Or(c.mirror.Object(uint64(ref)), c.carried.objects[uint64(ref)])
	if o == nil {
		return Object{}, false
	}
	return m.copy(o, new(space)), true
}

// All returns the objects in view of the class with that qualified name, or of
// every class if the name is empty, in the order of their IDs.
func (m Mirror) All(class string) []Object {
	if class == "" {
		return m.list(0)
	}
	if types := m.client.Types(); types != nil && types.ByName(class) != nil {
		return m.list(types.ByName(class).ID)
	}
	return nil
}

// Input returns the number, from [Client.SendInput], of the last input that the
// server is known to have handled. For prediction use [Object.Input], which goes
// with a value.
func (m Mirror) Input() uint64 {
	m.client.mu.Lock()
	defer m.client.mu.Unlock()
	return m.client.mirror.Input()
}

// inView returns the objects of a class, or with 0 of every class.
func (c *Client) inView(class abi.TypeID) (objects []*replication.Object) {
	if class == 0 {
		objects = slices.Collect(c.mirror.All())
	} else {
		objects = slices.Clone(c.mirror.OfClass(class))
	}
	for _, o := range c.carried.objects {
		if class == 0 || o.Class.ID == class {
			objects = append(objects, o)
		}
	}
	return objects
}

// space is what the copies of one read are cut from, so that it allocates little.
type space struct {
	rows   []byte
	inputs []uint64
}

func (m Mirror) list(class abi.TypeID) []Object {
	c := m.client
	c.mu.Lock()
	defer c.mu.Unlock()
	chosen, size, fields := c.inView(class), 0, 0
	slices.SortFunc(chosen, func(a, b *replication.Object) int { return cmp.Compare(a.ID, b.ID) })
	for _, o := range chosen {
		size, fields = size+len(o.Row), fields+c.inputsOf(o)
	}
	objects, s := make([]Object, len(chosen)), space{make([]byte, 0, size), make([]uint64, 0, fields)}
	for i, o := range chosen {
		objects[i] = m.copy(o, &s)
	}
	return objects
}

func (m Mirror) copy(o *replication.Object, s *space) Object {
	object, start := m.client.describe(o, s), len(s.rows)
	s.rows = append(s.rows, o.Row...)
	object.row = s.rows[start:]
	if !m.at.IsZero() {
		for i, f := range object.fields() {
			if parts, ok := o.Sample(i, replication.Time(m.at.UnixNano())); ok {
				appendFloats(object.value(i)[:0], f.Shape.Kind, parts)
			}
		}
	}
	return object
}

func appendFloats(b []byte, kind registry.Kind, parts [3]float64) []byte {
	x, y, z := float32(parts[0]), float32(parts[1]), float32(parts[2])
	switch kind {
	case registry.KindFloat32:
		return abi.Append32(b, abi.Float32, math.Float32bits(x))
	case registry.KindVec2:
		return abi.AppendVec2(b, abi.Vec2{X: x, Y: y})
	case registry.KindVec3:
		return abi.AppendVec3(b, abi.Vec3{X: x, Y: y, Z: z})
	}
	return abi.Append64(b, abi.Float64, math.Float64bits(parts[0]))
}

// describe copies all of an object but its row.
func (c *Client) describe(o *replication.Object, s *space) Object {
	start, count := len(s.inputs), c.inputsOf(o)
	s.inputs = slices.Grow(s.inputs, count)
	for field := range count {
		s.inputs = append(s.inputs, o.Input(field))
	}
	return Object{ID: abi.Ref(o.ID), class: o.Public, groups: o.Groups, inputs: s.inputs[start:]}
}

// inputsOf returns how many input numbers an object's copy has.
func (c *Client) inputsOf(o *replication.Object) int {
	if c.lastInput == 0 {
		return 0
	}
	return len(o.Public.Body.Fields)
}

func (c *Client) takeState(packet []byte) error {
	if c.options.NoMirror {
		return nil
	}
	if err := c.mirror.Apply(packet, replication.Time(c.conn.ServerTime(udp.Now()))); err != nil {
		return err
	}
	c.catchUp()
	return nil
}
