package replication

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Scene is what the clients of one room may see. One goroutine at a time may
// use it, with its viewers and receipts.
//
// Tell it of every object, whatever its class, since a reload may give any class
// a group. Rows are canonical and in the layout of registry.Widest. The scene
// copies what it needs before it returns, and ignores an ID that it does not know.
type Scene struct {
	// fetched only keeps the compiler from dropping the reads of Viewer.fetch.
	fetched uint32
	classes *Classes
	wake    func()
	objects map[uint64]*object
	// kinds are in order of first use, so that a seed gives one run.
	kinds    []*kind
	kindByID map[abi.TypeID]*kind
	accounts circles
	sets     circles
	grids    []*grid
	viewers  []*Viewer
	// seats has the viewers by the numbers that watchers hold, and nil where one has left.
	seats []*Viewer
	// changed have begun versions that their watchers have yet to hear of.
	changed []*object
	// joining have yet to be shown the groups that the whole room sees.
	joining queue[*Viewer]
	// due may have something to send, and sleeping will have at a known time.
	due, sleeping []*Viewer
	awake         bool
	receipts      spares[Receipt]
	narrowed      []byte
}

// kind is a class and its objects in one scene.
type kind struct {
	class
	id      abi.TypeID
	objects []*object
	spare   spares[object]
}

// object is one object of a scene. Once removed, it stays until its watchers know.
type object struct {
	groups   []group
	kind     *kind
	watchers []watcher
	id       uint64
	removed  bool
	// opened masks the groups for which it is in Scene.changed.
	opened uint32
	at     point
	// places has one for each of the class's reaches.
	places     []place
	followers  []*Viewer
	owner, set membership
	index      int // in kind.objects
}

// NewScene returns an empty scene. It calls wake, unless that is nil, when the
// scene needs a Flush sooner than the last one said; wake must not call the scene.
func NewScene(classes *Classes, wake func()) *Scene { return &Scene{classes: classes, wake: wake} }

func (s *Scene) rouse() {
	if !s.awake && s.wake != nil {
		s.wake()
	}
	s.awake = true
}

func (s *Scene) live(id uint64) *object {
	if o := s.objects[id]; o != nil && !o.removed {
		return o
	}
	return nil
}

func (s *Scene) kindOf(id abi.TypeID) *kind {
	k := s.kindByID[id]
	if k == nil {
		if s.kindByID == nil {
			s.kindByID, s.objects = map[abi.TypeID]*kind{}, map[uint64]*object{}
		}
		k = &kind{class: *s.classes.of(id), id: id}
		s.kindByID[id], s.kinds = k, append(s.kinds, k)
	}
	return k
}

// Add announces an object, which is in no set. Its owner may be empty. An ID may
// come back, as an account's objects do, but only with the same class.
func (s *Scene) Add(id uint64, class abi.TypeID, owner string, row []byte) {
	s.Remove(id)
	o := s.objects[id]
	if o == nil {
		k := s.kindOf(class)
		if o = k.spare.get(); o.kind == nil {
			o.kind = k
			o.allocate()
		}
		o.id, o.index = id, len(k.objects)
		s.objects[id], k.objects = o, append(k.objects, o)
	}
	s.accounts.move(o, ownerOf, owner)
	s.show(o, row)
	s.steerAccount(o)
}

func (o *object) allocate() {
	c := &o.kind.class
	o.groups, o.places = make([]group, len(c.groups)), make([]place, len(c.reaches))
	tracks, blobs := make([]track, c.codes), make([]blob, c.blobs)
	for i, l := range c.groups {
		o.groups[i] = group{version: 1, tracks: tracks[l.firstCode:][:l.codes], blobs: blobs[l.firstBlob:][:l.blobs]}
	}
}

// narrow returns a row in the live layout.
func (s *Scene) narrow(c *class, row []byte) []byte {
	if c.widest == nil {
		return row
	}
	s.narrowed = registry.Adapt(s.narrowed[:0], c.widest, c.live.Body, row)
	return s.narrowed
}

func (c *class) positionOf(row []byte) (at point) {
	start, end := c.live.Body.FieldAt(row, c.live.Position)
	const zOffset = 11
	if end-start > zOffset {
		at.z = float64(abi.LoadFloat32(row[start+zOffset:]))
	}
	v := abi.LoadVec2(row[start:])
	return point{float64(v.X), float64(v.Y), at.z}
}

// show gives an object that nobody sees its values and its audience.
func (s *Scene) show(o *object, row []byte) {
	c := &o.kind.class
	if o.removed = false; len(c.groups) == 0 && c.live.Position < 0 {
		return
	}
	row = s.narrow(c, row)
	for i := range o.groups {
		o.groups[i].take(c, i, row)
	}
	if c.live.Position >= 0 {
		o.at = c.positionOf(row)
	}
	for i, r := range c.reaches {
		s.gridOf(r.radius).add(&o.places[i], o, r.groups)
	}
	if c.room != 0 {
		for _, v := range s.viewers {
			if last := len(v.free) - 1; last >= 0 {
				s.fetched += v.fetch(v.free[last])
			}
		}
		for _, v := range s.viewers {
			v.review(o, 0, 0)
		}
	}
	o.owner.review(o, c.owner)
	o.set.review(o, c.set)
}

// hide takes an object from every view.
func (s *Scene) hide(o *object) {
	o.removed = true
	for i := range o.places {
		o.places[i].remove()
	}
	for _, w := range o.watchers {
		s.fetched += s.seats[w.seat].fetch(w.slot)
	}
	for _, w := range slices.Backward(o.watchers) {
		s.seats[w.seat].review(o, 0, ^uint32(0))
	}
}

// Change announces new values. Bit i of groups stands for the live class's
// Groups[i], and the fields of other groups are not read. A position that is in
// no group is read at every call, so announce its changes with any mask.
func (s *Scene) Change(id uint64, groups uint32, row []byte) {
	o := s.live(id)
	if o == nil {
		return
	}
	c := &o.kind.class
	row = s.narrow(c, row)
	var opened uint32
	for i := range o.groups {
		if groups&c.rules[i].announced != 0 && o.groups[i].take(c, i, row) {
			opened |= 1 << i
		}
	}
	if opened != 0 && len(o.watchers) > 0 {
		if o.opened == 0 {
			s.changed = append(s.changed, o)
		}
		o.opened |= opened
		s.rouse()
	}
	if c.live.Position >= 0 && (c.positionIn == 0 || groups&c.positionIn != 0) {
		o.move(c.positionOf(row))
	}
}

func (o *object) move(to point) {
	from := o.at
	if from == to {
		return
	}
	o.at = to
	for i := range o.places {
		o.places[i].move(from, to)
	}
	for _, v := range o.followers {
		v.moveTo(to)
	}
}

// SetOwner announces that an object belongs to another account, or to none.
func (s *Scene) SetOwner(id uint64, account string) {
	if o := s.live(id); o != nil {
		before := s.accounts.move(o, ownerOf, account)
		before.review(o, o.kind.owner)
		o.owner.review(o, o.kind.owner)
		s.steerFollowers(o)
		s.steerAccount(o)
	}
}

// SetSet announces the set whose members see an object's "set" groups. The empty name is no set.
func (s *Scene) SetSet(id uint64, set string) {
	if o := s.live(id); o != nil {
		before := s.sets.move(o, setOf, set)
		before.review(o, o.kind.set)
		o.set.review(o, o.kind.set)
	}
}

// Remove announces that an object is destroyed or has left the room.
func (s *Scene) Remove(id uint64) {
	if o := s.live(id); o != nil {
		s.hide(o)
		s.accounts.move(o, ownerOf, "")
		s.sets.move(o, setOf, "")
		s.steerFollowers(o)
		s.forget(o)
	}
}

// forget drops an object if it is removed and nobody has yet to hear so.
func (s *Scene) forget(o *object) {
	if !o.removed || len(o.watchers) > 0 {
		return
	}
	k := o.kind
	delete(s.objects, o.id)
	k.objects[len(k.objects)-1].index = o.index
	k.objects = swapOut(k.objects, o.index)
	for i := range o.groups {
		for j := range o.groups[i].blobs {
			if cap(o.groups[i].blobs[j].canonical) > pieceBytes {
				return
			}
		}
	}
	k.spare.put(o, maxSpare)
}
