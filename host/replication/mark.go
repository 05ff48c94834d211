package replication

import "math/bits"

// Mark names a moment in a viewer's stream of state. Marks count up from 1, and
// the zero Mark has always been reached.
//
// A reply is made to follow the state that its request changed like this: send
// it at once, with a Mark of the changed objects, and have the client hold it
// until [Mirror.Reached]. On a clean link both are there after one trip.
type Mark uint32

// maxNeeds is how many versions marks may wait for before they are merged into
// one, so that a client that withholds acknowledgements cannot grow the list.
const maxNeeds = 4096

// need is a version of a group or a head that a mark waits for.
type need struct {
	note
	tenant uint32
	mark   Mark
	urgent bool
}

type marks struct {
	lastMark Mark
	needs    queue[need]
	// merged is how many needs there were after the last mark of everything.
	merged int
	// promised is the last mark that the client was told it has, if it has the
	// packets from promiseFrom to promiseIn.
	promised               Mark
	promiseFrom, promiseIn uint32
}

// Mark returns a mark that is reached once the client has these objects as they
// are now, or newer, and has reached all earlier marks. The objects may be removed
// or unseen. They are sent ahead of everything and outside the budget, but for
// groups that are larger than a packet. It returns 0 if the client has them already.
func (v *Viewer) Mark(ids ...uint64) Mark {
	if v.closed {
		return 0
	}
	v.settleAcks()
	before := v.needs.size()
	for _, id := range ids {
		o := v.scene.objects.Get(id)
		if o == nil {
			continue
		}
		if v.track(o); !v.joined {
			v.review(o, 0, 0)
		}
		if slot, known := v.slotOf(o); known {
			v.require(slot, true)
		}
	}
	mark := v.closeMark(before)
	if v.needs.size() > maxNeeds+2*v.merged {
		v.widenMarks()
	}
	return mark
}

// MarkAll is Mark for all that the viewer sees, which goes within the budget.
func (v *Viewer) MarkAll() Mark {
	if v.closed {
		return 0
	}
	v.join()
	v.settleAcks()
	before := v.needs.size()
	v.requireAll()
	mark := v.closeMark(before)
	if v.needs.size() > maxNeeds+2*max(v.merged, v.needs.size()-before) {
		v.widenMarks()
	}
	return mark
}

func (v *Viewer) closeMark(needsBefore int) Mark {
	if v.needs.size() == needsBefore {
		return 0
	}
	v.lastMark++
	v.rouse()
	return v.lastMark
}

func (v *Viewer) requireAll() {
	v.trackUnderWay()
	for _, o := range v.scene.changed {
		v.track(o)
	}
	for slot := range v.entries {
		if v.entries[slot].object != nil {
			v.require(uint32(slot), false)
		}
	}
}

// widenMarks makes the marks that are not yet met wait for the whole present view.
func (v *Viewer) widenMarks() {
	if v.needs.size() == 0 {
		return
	}
	first := v.needs.all()[0].mark
	for _, n := range v.needs.all() {
		if n.urgent {
			v.urgent.add(n.slot())
		}
	}
	v.needs = queue[need]{}
	v.requireAll()
	for i := range v.needs.all() {
		v.needs.all()[i].mark = first
	}
	v.merged = v.needs.size()
	v.rouse()
}

// require makes the next mark wait for what is unacknowledged of a slot.
func (v *Viewer) require(slot uint32, urgent bool) {
	e, d := &v.entries[slot], &v.details[slot]
	add := func(group int, version uint32) {
		if n := (need{note{streamOf(slot, group), version}, d.tenant, v.lastMark + 1, urgent}); v.progress(n) != met {
			v.needs.push(n)
			v.hurry(n)
		}
	}
	d.marked = v.lastMark + 1
	add(headGroup, d.version)
	for m := e.visible; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		add(g, e.object.groups[g].version)
	}
}

// hurry keeps a need from waiting out a resend time, or the budget if it is urgent.
func (v *Viewer) hurry(n need) {
	if v.progress(n) != unsent {
		return
	}
	if n.group() != headGroup {
		v.resend(n.slot(), 1<<n.group())
	}
	if n.urgent {
		v.urgent.add(n.slot())
	}
}

type progress uint8

const (
	unsent progress = iota
	underWay
	met
)

func (v *Viewer) progress(n need) progress {
	slot, g := n.slot(), n.group()
	d := &v.details[slot]
	s, version := &d.head, n.version
	switch {
	case d.tenant != n.tenant:
		return met
	case g == headGroup:
	case v.entries[slot].visible>>g&1 == 0:
		// A group that has been hidden since is made up for by the head that says so.
		version = d.version
	default:
		s = v.stream(slot, g)
	}
	switch {
	case s.acked != 0 && !after(version, s.acked):
		return met
	case s.sent != 0 && !after(version, s.sent) && uint64(d.lost)>>g&1 == 0:
		return underWay
	}
	return unsent
}

func (v *Viewer) dropMet() {
	for v.needs.size() > 0 && v.progress(v.needs.all()[0]) == met {
		v.needs.pop()
	}
}

func (v *Viewer) markLost(number uint32) {
	if v.promised != 0 && !after(v.promiseFrom, number) && !after(number, v.promiseIn) {
		v.promised = 0
	}
	for _, n := range v.needs.all() {
		v.hurry(n)
	}
}

// writeMark tells the client of a mark that it has reached for certain, and of one
// that it has reached if it has this packet and the others under way.
func (v *Viewer) writeMark(p *packer) {
	if v.promised == v.lastMark {
		return
	}
	v.dropMet()
	certain, hopeful := v.lastMark, v.lastMark
	for i, n := range v.needs.all() {
		if i == 0 {
			certain = n.mark - 1
		}
		if after(v.lostUntil, v.oldest) || v.progress(n) == unsent {
			hopeful = n.mark - 1
			break
		}
	}
	if hopeful <= v.promised {
		return
	}
	v.promised, v.promiseFrom, v.promiseIn = hopeful, v.oldest, v.next
	if hopeful == certain {
		v.promiseFrom = v.next
	}
	p.open(sectionMark)
	p.wide(uint64(certain))
	p.wide(uint64(hopeful - certain))
	p.count(v.next - v.promiseFrom)
}
