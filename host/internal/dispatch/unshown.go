package dispatch

import "github.com/thwonk-host/thwonk/host/internal/world"

// An object often changes several times between two flushes, as by its player's
// input and then by the tick. The scene is told once, when it is about to need the values.

// maxUnshown bounds the objects that wait, so that they are still in the cache.
const maxUnshown = 1024

// unshown is an object of the room's own that is not stored, and the groups that have changed.
type unshown struct {
	object *world.Object
	class  *world.Class
	groups uint32
}

// showLater takes a change that can wait for a flush which is coming anyway, and says whether it did.
func (r *Room) showLater(change *world.Change) bool {
	s, object, class := r.stage, change.Object, change.Class
	if !s.listed || s.due > r.nextFlush() || change.Mask&(world.Owner|world.Set) != 0 || object.Dead() || class.Persistent || class.Layout.PerAccount {
		return false
	}
	if !s.hasUnshown(object) {
		if len(s.unshown) == maxUnshown {
			s.catchUp()
		}
		object.Unshown, s.unshown = uint16(len(s.unshown)), append(s.unshown, unshown{object: object, class: class})
	}
	s.unshown[object.Unshown].groups |= uint32(change.Mask)
	return true
}

func (s *stage) hasUnshown(object *world.Object) bool {
	return int(object.Unshown) < len(s.unshown) && s.unshown[object.Unshown].object == object
}

// catchUpOn goes before a change that cannot wait, since a viewpoint that loses its object stays where that was.
func (s *stage) catchUpOn(object *world.Object) {
	if !s.hasUnshown(object) {
		return
	}
	u := &s.unshown[object.Unshown]
	for i, group := range u.class.Live.Groups {
		// Its last call may have written these for an owner or a set of which the scene will never hear.
		if object.Dead() && (group.To == "owner" || group.To == "set") {
			u.groups &^= 1 << i
		}
	}
	s.show(u)
}

func (s *stage) show(u *unshown) {
	s.Change(u.object.ID, u.groups, u.object.Row(u.class.Layout))
	u.groups = 0
}

// catchUp tells the scene of them all. No transaction may be open.
func (s *stage) catchUp() {
	for i := range s.unshown {
		s.show(&s.unshown[i])
	}
	s.unshown = reuse(s.unshown)
}
