package replication

import (
	"math"
	"slices"
)

// Viewer is one client of a scene. After Close its methods do nothing.
type Viewer struct {
	// dirty has the slots whose groups may have changed since they were sent.
	dirty       slotSet
	due, closed bool
	seat        uint32
	scene       *Scene

	// Data is the caller's.
	Data any

	sharing
	// entries, details and origins are indexed by slot, the number by which packets name an object.
	entries []entry
	details []detail
	origins []origin
	// privateSlots counts those that it has used, some of which are free or cooling now.
	privateSlots int
	free         []uint32
	cooling      queue[coolingSlot]
	// fresh has the slots whose heads are to be sent, and urgent those that a reply waits for.
	fresh, urgent slotSet

	account *circle
	sets    map[*circle]bool
	joined  bool

	at     point
	lenses []*lens
	// followed is the object that at follows. It was chosen by Follow if pinned.
	followed      *object
	pinned, fixed bool

	input uint64
	// inputOwed calls for a packet, even one with nothing but its stamp.
	inputOwed bool

	pacing
	backlog
	transfers
	actions
	marks
	flight
}

// AddViewer returns a viewer for a client that is signed in as account. Its first
// view is paced by its budget, and by the number of viewers that join at once.
func (s *Scene) AddViewer(account string) *Viewer {
	v := &Viewer{scene: s, account: s.accounts.named(account), at: nowhere}
	v.next, v.oldest, v.taken = 1, 1, s.bulletin
	v.SetBudget(DefaultBudget)
	s.takeSeat(v)
	for _, g := range s.grids {
		v.addLens(g)
	}
	if v.account != nil {
		v.account.viewers = append(v.account.viewers, v)
		v.reviewAll(v.account.objects)
	}
	v.steer()
	s.joining.push(v)
	s.rouse()
	return v
}

// join shows a viewer what the whole room sees, and returns how many objects that was.
func (v *Viewer) join() (objects int) {
	if v.joined || v.closed {
		return 0
	}
	v.joined = true
	for _, k := range v.scene.kinds {
		if k.room != 0 {
			v.reviewAll(k.objects)
			objects += len(k.objects)
		}
	}
	return objects
}

func (v *Viewer) reviewAll(objects []*object) {
	for _, o := range objects {
		v.review(o, 0, 0)
	}
}

// Close takes the viewer out of its scene. Its receipts may still be reported.
func (v *Viewer) Close() {
	if v.closed {
		return
	}
	s := v.scene
	v.follow(nil)
	v.moveTo(nowhere)
	for slot := range v.entries {
		if v.entries[slot].object != nil {
			s.forget(v.unwatch(uint32(slot)))
		}
	}
	for c := range v.sets {
		s.sets.dismiss(c, v)
	}
	if v.account != nil {
		s.accounts.dismiss(v.account, v)
	}
	s.viewers, s.seats[v.seat] = without(s.viewers, v), nil
	*v = Viewer{Data: v.Data, scene: s, closed: true, due: true}
	s.dropRetired()
}

// JoinSet makes the viewer a member of a set.
func (v *Viewer) JoinSet(name string) {
	if v.closed {
		return
	}
	if c := v.scene.sets.named(name); c != nil && !v.sets[c] {
		if v.sets == nil {
			v.sets = map[*circle]bool{}
		}
		v.sets[c], c.viewers = true, append(c.viewers, v)
		v.reviewAll(c.objects)
	}
}

// LeaveSet undoes JoinSet.
func (v *Viewer) LeaveSet(name string) {
	if c := v.scene.sets[name]; v.sets[c] {
		delete(v.sets, c)
		v.scene.sets.dismiss(c, v)
		v.reviewAll(c.objects)
	}
}

// Follow makes the viewpoint follow an object for as long as that is in the scene
// and has a position. Otherwise, as with the ID 0, it follows the account's
// positioned object with the lowest ID, and stays where it is if there is none.
// A viewer that has never had a viewpoint is near nothing.
func (v *Viewer) Follow(id uint64) {
	if !v.closed {
		v.follow(v.scene.live(id))
		v.pinned, v.fixed = true, false
		v.steer()
	}
}

// LookFrom fixes the viewpoint until the next Follow. A vec2 has a z of 0. A
// point that is not finite is near nothing.
func (v *Viewer) LookFrom(x, y, z float32) {
	at := point{float64(x), float64(y), float64(z)}
	if size := squared(at, point{}); math.IsNaN(size) || math.IsInf(size, 0) {
		at = nowhere
	}
	if !v.closed {
		v.follow(nil)
		v.fixed = true
		v.moveTo(at)
	}
}

func (o *object) hasPosition() bool { return o != nil && !o.removed && o.kind.live.Position >= 0 }

func (v *Viewer) follow(o *object) {
	if v.followed != nil {
		v.followed.followers = without(v.followed.followers, v)
	}
	if v.followed = o; o != nil {
		o.followers = append(o.followers, v)
	}
}

// steer chooses the object to follow.
func (v *Viewer) steer() {
	if v.fixed {
		return
	}
	if v.pinned = v.pinned && v.followed.hasPosition(); !v.pinned {
		var oldest *object
		if v.account != nil {
			for _, o := range v.account.objects {
				if o.hasPosition() && (oldest == nil || o.id < oldest.id) {
					oldest = o
				}
			}
		}
		v.follow(oldest)
	}
	if v.followed != nil {
		v.moveTo(v.followed.at)
	}
}

func (s *Scene) steerFollowers(o *object) {
	for _, v := range slices.Backward(o.followers) {
		v.steer()
	}
}

// steerAccount lets the viewers of an object's owner follow it, if it is their oldest.
func (s *Scene) steerAccount(o *object) {
	if o.owner.circle == nil || !o.hasPosition() {
		return
	}
	for _, v := range o.owner.circle.viewers {
		if v.followed == nil || o.id < v.followed.id {
			v.steer()
		}
	}
}

func (v *Viewer) moveTo(at point) {
	if v.at != at {
		v.at = at
		for _, l := range v.lenses {
			l.move(at)
		}
	}
}

// SetInput gives the number of the client's last applied input. Call it along
// with the announcements of what that input did. The position of the followed
// object is sent with the number even if the input did not move it.
func (v *Viewer) SetInput(n uint64) {
	if v.closed || v.input == n {
		return
	}
	v.input, v.inputOwed = n, true
	if o := v.followed; o != nil {
		v.track(o)
		if slot, known := v.slotOf(o); known {
			v.resend(slot, o.kind.moves)
		}
	}
	v.rouse()
}

func (v *Viewer) rouse() {
	if !v.due {
		v.enlist()
	}
}

func (v *Viewer) enlist() {
	if v.due = true; !v.paused {
		v.scene.due = append(v.scene.due, v)
		v.scene.rouse()
	}
}

// Pause stops the viewer's packets, as while its link is lost or its client has
// yet to acknowledge new schemas. What changes meanwhile does not pile up, but
// actions do.
func (v *Viewer) Pause() {
	v.settleAcks()
	v.paused = true
}

// Resume undoes Pause. The client gets the present value of what it has missed.
func (v *Viewer) Resume() {
	if v.paused {
		v.paused = false
		v.enlist()
	}
}
