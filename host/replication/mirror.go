package replication

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// DefaultMirrorBytes is the memory that a mirror may take unless it is given a limit.
	DefaultMirrorBytes = 512 << 20
	// keptLayouts is how many versions of a class a mirror can read. Packets
	// outlive no more reloads than that.
	keptLayouts = 16
	// The memory that these take beside their bytes, roughly.
	slotCost, objectCost, fieldCost, itemCost = 128, 256, 256, 64
)

var errMalformed = errors.New("the server sent a malformed packet of object state")

// MirrorConfig holds a mirror's callbacks and its limit. Every field is optional.
//
// The callbacks run within Apply, once the whole packet is in the mirror: adds and
// changes, then actions, then removals. They may read the mirror but not call Apply.
type MirrorConfig struct {
	// Add is called once all the groups with which an object came into view have arrived.
	Add func(o *Object)
	// Change masks the groups of o.Public that have changed, appeared or been hidden.
	Change func(o *Object, groups uint32)
	// Remove is called when an object is destroyed or leaves the view. It keeps its last row.
	Remove func(o *Object)
	// Action follows the object's Add. After a loss it may follow its Remove too.
	Action func(o *Object, data []byte)
	// MaxBytes bounds the mirror's memory. The default is DefaultMirrorBytes.
	MaxBytes int
}

// Mirror is a client's copy of what its Viewer sees. No bytes can make it panic
// or pass its limit. One goroutine at a time may use it.
type Mirror struct {
	config MirrorConfig
	used   int
	err    error

	expected map[abi.TypeID]*registry.Type
	mappings map[uint64]*mapping
	versions map[abi.TypeID][]uint64

	slots   []*slot
	objects map[uint64]*Object
	byClass map[abi.TypeID][]*Object

	// newest is the highest packet's stamp. applied holds recent packets' numbers by their low bits.
	newest  stamp
	applied [2 * window]int64
	reached Mark
	promise promise

	nextAction int64
	early      map[int64]heldAction
	// released are the actions whose turn has come with this packet.
	released []heldAction

	touched    []*slot
	events     []event
	scratch    [2][]byte
	lastLayout uint64
}

// stamp is when a value was true.
type stamp struct {
	number int64
	at     Time
	input  uint64
}

// promise says that a mark is reached once the packets from first to last are applied.
type promise struct {
	mark        Mark
	first, last int64
}

// NewMirror returns an empty mirror.
func NewMirror(config MirrorConfig) *Mirror {
	if config.MaxBytes == 0 {
		config.MaxBytes = DefaultMirrorBytes
	}
	return &Mirror{
		config: config, expected: map[abi.TypeID]*registry.Type{}, mappings: map[uint64]*mapping{}, versions: map[abi.TypeID][]uint64{},
		objects: map[uint64]*Object{}, byClass: map[abi.TypeID][]*Object{}, early: map[int64]heldAction{},
	}
}

// Expect asks for a class's rows in the layout of the client's own version of
// it, which may be older or newer than the server's. Call it before Learn.
// The rows of any other class have the public layout.
func (m *Mirror) Expect(class *registry.Type) { m.expected[class.ID] = class }

// Learn takes a schema as the server published it (see registry.Schema.Public).
// It fails if a class cannot be read as the one that was expected.
func (m *Mirror) Learn(public *registry.Schema) error {
	known := codecs{}
	for _, class := range public.Classes {
		if class.Layout == 0 {
			continue
		}
		versions := slices.DeleteFunc(m.versions[class.ID], func(layout uint64) bool { return layout == class.Layout })
		if m.mappings[class.Layout] == nil {
			mapped, err := newMapping(newLayout(class, known), m.expected[class.ID])
			if err != nil {
				return err
			}
			m.mappings[class.Layout] = mapped
			m.charge(mapped.cost())
		}
		if versions = append(versions, class.Layout); len(versions) > keptLayouts {
			if oldest := m.mappings[versions[0]]; oldest != nil {
				m.charge(-oldest.cost())
			}
			delete(m.mappings, versions[0])
			versions = slices.Delete(versions, 0, 1)
		}
		m.versions[class.ID] = versions
	}
	return m.err
}

// Reset readies the mirror for another viewer's packets, as when its client has
// changed rooms. Each object is reported as removed. The schemas and the input
// number are kept. No packet of the old viewer may be applied afterwards.
func (m *Mirror) Reset() {
	gone, next := slices.Collect(m.All()), NewMirror(m.config)
	next.err, next.newest.input = m.err, m.newest.input
	next.expected, next.mappings, next.versions = m.expected, m.mappings, m.versions
	for _, mapped := range m.mappings {
		next.used += mapped.cost()
	}
	*m = *next
	for _, o := range gone {
		if o.Removed = true; m.config.Remove != nil {
			m.config.Remove(o)
		}
	}
}

func (m *Mirror) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// charge accounts for memory, and reports whether the mirror may go on.
func (m *Mirror) charge(size int) bool {
	if m.used += size; m.used > m.config.MaxBytes {
		m.fail(fmt.Errorf("the objects in view take more than %d bytes; raise the mirror's limit", m.config.MaxBytes))
	}
	return m.err == nil
}

// Object returns the object with an ID, or nil while it is not in view. It is
// how a ref is resolved.
func (m *Mirror) Object(id uint64) *Object { return m.objects[id] }

// Len returns the number of objects in view.
func (m *Mirror) Len() int { return len(m.objects) }

// All yields the objects in view, in no particular order.
func (m *Mirror) All() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for _, s := range m.slots {
			if s != nil && s.object != nil && !s.object.Removed && !yield(s.object) {
				return
			}
		}
	}
}

// OfClass returns the objects of one class, in no particular order. The slice is
// the mirror's own, and is valid until the next Apply.
func (m *Mirror) OfClass(class abi.TypeID) []*Object { return m.byClass[class] }

// Time returns when the newest packet was made.
func (m *Mirror) Time() Time { return m.newest.at }

// Input returns the number of the last input that the server is known to have
// applied. For prediction, use Object.Input, which goes with a field's value.
func (m *Mirror) Input() uint64 { return m.newest.input }

// Reached reports whether the state that a mark stands for is in the mirror.
func (m *Mirror) Reached(mark Mark) bool { return mark <= m.reached }

// Apply takes a packet, whether in order, late or repeated. now is the server's
// clock as the client knows it, and may be an hour out. An error is final: close
// the connection.
func (m *Mirror) Apply(packet []byte, now Time) error {
	if m.err != nil {
		return m.err
	}
	r := &bitReader{buf: packet}
	number := int64(nearest(r.get(numberBits), numberBits, uint64(m.newest.number)))
	at := readStamp(r, number, now)
	if r.failed || len(packet) > MaxPacket {
		m.fail(errMalformed)
		return m.err
	}
	// The server has given up on any packet that is a window behind.
	if number <= max(0, m.newest.number-window) || m.wasApplied(number) {
		return nil
	}
	if number > m.newest.number {
		m.newest = at
	}
	if m.readSections(r, at) {
		m.applied[number%int64(len(m.applied))] = number
	}
	if r.failed {
		m.fail(errMalformed)
	}
	m.publish()
	m.keepPromise()
	return m.err
}

func (m *Mirror) wasApplied(number int64) bool {
	return m.applied[number%int64(len(m.applied))] == number
}

func (m *Mirror) keepPromise() {
	if m.promise.mark <= m.reached || m.err != nil {
		return
	}
	for number := m.promise.first; number <= m.promise.last; number++ {
		if !m.wasApplied(number) {
			return
		}
	}
	m.reached = m.promise.mark
}
