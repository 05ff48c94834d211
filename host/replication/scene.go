package replication

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/intmap"
)

// Scene is what the clients of one room may see. One goroutine at a time may
// use it, with its viewers and receipts.
//
// Tell it of every object, whatever its class, since a reload may give any class
// a group. Rows are canonical and in the layout of registry.Widest. The scene
// copies what it needs before it returns, and ignores an ID that it does not know.
type Scene struct {
	// fetched only keeps the compiler from dropping the reads in fetch.go.
	fetched uint32
	classes *Classes
	wake    func()
	objects intmap.Map[object]
	// kinds are in order of first use, so that a seed gives one run.
	kinds    []*kind
	kindByID map[abi.TypeID]*kind
	accounts circles
	sets     circles
	grids    []*grid
	viewers  []*Viewer
	// seats has the viewers by the numbers that watchers hold, and nil where one has left.
	seats []*Viewer
	numbering
	// changed have news that the viewers have yet to hear of.
	changed []*object
	// bulletin is the number of the last.
	bulletin uint64
	// joining have yet to be shown the groups that the whole room sees.
	joining queue[*Viewer]
	// due may have something to send, and sleeping will have at a known time.
	due, sleeping []*Viewer
	awake         bool
	// acks have been reported since the scene woke.
	acks     []*Receipt
	receipts spares[Receipt]
	narrowed []byte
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
	// listed says that it is in Scene.changed, and opened masks the groups that have begun a version since.
	listed bool
	opened uint32
	// slot matters if it is a common one. vacated says that a viewer has let go of
	// it, and so cannot use it again while its packets are under way.
	slot              uint32
	isCommon, vacated bool
	// bornIn is the bulletin that tells of it first, and retiredUntil that of its last retiree.
	bornIn, retiredUntil uint64
	at                   point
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
	if o := s.objects.Get(id); o != nil && !o.removed {
		return o
	}
	return nil
}

func (s *Scene) kindOf(id abi.TypeID) *kind {
	k := s.kindByID[id]
	if k == nil {
		if s.kindByID == nil {
			s.kindByID = map[abi.TypeID]*kind{}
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
	o := s.objects.Get(id)
	back := o != nil
	if back {
		s.trackFor(nil, o)
	} else {
		k := s.kindOf(class)
		if o = k.spare.get(); o.kind == nil {
			o.kind = k
			o.allocate()
		}
		o.id, o.index = id, len(k.objects)
		k.objects = append(k.objects, o)
		s.objects.Set(id, o)
		s.announce(o)
	}
	s.accounts.move(o, ownerOf, owner)
	if s.show(o, row); back || !o.isCommon {
		s.showRoom(o)
	}
	s.steerAccount(o)
}

// announce leaves it to the next bulletin to show the room a new object.
func (s *Scene) announce(o *object) {
	if o.bornIn = 0; o.kind.room != 0 {
		s.makeCommon(o)
	}
	if o.isCommon && len(s.viewers) > 0 {
		o.bornIn = s.bulletin + 1
		s.list(o)
	}
}

func (s *Scene) list(o *object) {
	if !o.listed {
		o.listed, s.changed = true, append(s.changed, o)
	}
	s.rouse()
}

// seenByRoom masks the groups that every viewer sees.
func (o *object) seenByRoom() uint32 {
	if o.removed {
		return 0
	}
	return o.kind.room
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

// show gives an object that nobody sees its values and all its audience but the room.
func (s *Scene) show(o *object, row []byte) {
	c := &o.kind.class
	if o.isCommon {
		s.inUse++
	}
	if o.removed = false; len(c.groups) == 0 && c.live.Position < 0 {
		return
	}
	row = s.narrow(c, row)
	for i := range o.groups {
		g := &o.groups[i]
		g.take(c, i, row)
		g.chronicle = chronicle{published: g.version}
	}
	if c.live.Position >= 0 {
		o.at = c.positionOf(row)
	}
	for i, r := range c.reaches {
		s.gridOf(r.radius).add(&o.places[i], o, r.groups)
	}
	o.owner.review(o, c.owner)
	o.set.review(o, c.set)
}

// showRoom is for an object that no bulletin will introduce.
func (s *Scene) showRoom(o *object) {
	if o.kind.room != 0 {
		for _, v := range s.viewers {
			v.review(o, 0, 0)
		}
	}
}

// hide takes an object from every view.
func (s *Scene) hide(o *object) {
	if o.removed = true; o.isCommon {
		if s.inUse--; len(s.viewers) > 0 {
			s.list(o)
		}
	}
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
	if opened != 0 && len(o.watchers) > 0 || opened&c.room != 0 && len(s.viewers) > 0 {
		o.opened |= opened
		s.list(o)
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
