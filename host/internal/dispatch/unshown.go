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
	if int(object.Unshown) >= len(s.unshown) || s.unshown[object.Unshown].object != object {
		if len(s.unshown) == maxUnshown {
			s.catchUp()
		}
		object.Unshown, s.unshown = uint16(len(s.unshown)), append(s.unshown, unshown{object: object, class: class})
	}
	s.unshown[object.Unshown].groups |= uint32(change.Mask)
	return true
}

// catchUp tells the scene of them all. No transaction may be open.
func (s *stage) catchUp() {
	for _, u := range s.unshown {
		s.Change(u.object.ID, u.groups, u.object.Row(u.class.Layout))
	}
	s.unshown = reuse(s.unshown)
}
