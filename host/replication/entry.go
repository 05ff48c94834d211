package replication

import "math/bits"

// stream is how much of one group a client has. The group is dirty while its
// version is not the one sent.
type stream struct {
	// sent and acked are versions, or 0 for none.
	sent, acked uint32
}

// inlineStreams is how many of an object's streams are in its entry, and inlineGroups masks them.
const (
	inlineStreams = 2
	inlineGroups  = 1<<inlineStreams - 1
)

// entry is the part of a slot that an ordinary update touches. It is half a cache line.
type entry struct {
	object  *object
	streams [inlineStreams]stream
	visible uint32
	// usual says that the head is acknowledged and that no group is lost or large.
	usual bool
	// caughtUp says that the streams which are not inline have all been sent.
	caughtUp bool
}

// detail is the rest of a slot.
type detail struct {
	// head is the stream of the object's identity and visible groups, and version its version.
	head    stream
	version uint32
	// marked is the last mark that may wait for it.
	marked Mark
	// told says that a head has been sent, and absent that the last was a removal.
	told, absent bool
	// awaited masks the groups that the client waits for before it shows the object.
	// It grows only while forming, or a mark could be reached without its object.
	awaited uint32
	forming bool
	// tenant counts the objects that have had the slot.
	tenant uint32
	// near masks the groups that are in reach, lost those whose last packet was
	// lost, and large those that wait for a transfer or are in one.
	near, lost, large uint32
	// ranked and awaiting mask the groups in the backlog and in the queue for
	// transfers. Like those places, they outlast a tenant.
	ranked, awaiting uint32
	actions          int32
	// since has, for each group, the first packet since it was last hidden.
	since [inlineStreams]uint32
	// further is for the groups after the inline ones, if the class has any.
	further []furtherGroup
}

// origin is the part of a slot that a shared object needs too.
type origin struct {
	// born is the first packet that can use the slot for this object and layout,
	// and shown the first that told of it since it was last out of view.
	born, shown uint32
}

type furtherGroup struct {
	stream
	since uint32
}

// coolingSlot is free once the fate of every packet before until is known.
type coolingSlot struct{ slot, until uint32 }

func (v *Viewer) stream(slot uint32, group int) *stream {
	if group < inlineStreams {
		return &v.entries[slot].streams[group]
	}
	return &v.details[slot].further[group-inlineStreams].stream
}

func (d *detail) sinceOf(group int) *uint32 {
	if group < inlineStreams {
		return &d.since[group]
	}
	return &d.further[group-inlineStreams].since
}

// isBlank reports that a slot is free, or that its object went before the client heard of it.
func (v *Viewer) isBlank(slot uint32) bool {
	e := &v.entries[slot]
	return e.visible == 0 && (e.object == nil || !v.details[slot].told)
}

func (v *Viewer) classify(slot uint32) {
	d := &v.details[slot]
	v.entries[slot].usual = d.head.acked == d.version && d.lost|d.large == 0
}

// review decides which groups of an object the viewer sees, now that some have
// come within reach or gone out of it.
func (v *Viewer) review(o *object, entered, left uint32) {
	c, visible := &o.kind.class, entered
	i, known := o.watcherOf(v)
	if known {
		visible |= v.details[o.watchers[i].slot].near &^ left
	}
	near := visible
	if !o.removed {
		visible |= c.room
		if o.owner.circle == v.account && v.account != nil {
			visible |= c.owner
		}
		if c.set != 0 && v.sets[o.set.circle] {
			visible |= c.set
		}
	}
	switch shared := v.shares(o); {
	case known:
	case shared && visible == o.seenByRoom(), !shared && visible == 0:
		return
	case shared:
		v.unshare(o)
	default:
		o.addWatcher(v, v.bind(o))
	}
	w := &o.watchers[i]
	if v.details[w.slot].near = near; visible != w.visible {
		w.visible = visible
		v.setVisible(w.slot, visible)
	}
}

func (v *Viewer) setVisible(slot, visible uint32) {
	e, d := &v.entries[slot], &v.details[slot]
	hidden := e.visible &^ visible
	for m := e.visible ^ visible; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		*v.stream(slot, g), *d.sinceOf(g) = stream{}, v.next
	}
	if d.forming = d.forming || e.visible == 0; e.visible == 0 || d.forming && v.needs.size() == 0 {
		d.awaited = visible
	}
	d.awaited &= visible
	if d.large&hidden != 0 {
		v.cancelTransfers(slot, hidden)
	}
	d.lost, d.large, d.version = d.lost&visible, d.large&visible, max(d.version+1, 1)
	e.visible, e.usual, e.caughtUp = visible, false, false
	if o := e.object; o.hasCommonSlot(slot) && visible != 0 && visible == o.kind.room {
		v.sharable.add(slot)
	} else {
		v.sharable.remove(slot)
	}
	if !v.releaseIfDone(slot) {
		v.fresh.add(slot)
		v.rouse()
	}
}

// reclaim frees the slots that no packet under way can name.
func (v *Viewer) reclaim() {
	for v.cooling.size() > 0 && !after(v.cooling.all()[0].until, v.oldest) {
		v.free = append(v.free, v.cooling.pop().slot)
	}
}

func (o *object) hasCommonSlot(slot uint32) bool { return o.isCommon && o.slot == slot }

// bind gives an object a slot.
func (v *Viewer) bind(o *object) uint32 {
	slot := o.slot
	if !o.isCommon || o.vacated {
		slot = v.takePrivateSlot()
	}
	v.grow(int(slot) + 1)
	v.occupy(slot, o).absent = true
	v.origins[slot] = origin{born: v.next}
	return slot
}

func (v *Viewer) takePrivateSlot() (slot uint32) {
	if len(v.free) == 0 {
		v.reclaim()
	}
	if last := len(v.free) - 1; last >= 0 {
		slot, v.free = v.free[last], v.free[:last]
		return slot
	}
	v.privateSlots++
	return v.scene.privateSlot(v.privateSlots - 1)
}

// grow lets the viewer use the slots below count.
func (v *Viewer) grow(count int) {
	more := count - len(v.origins)
	if more <= 0 {
		return
	}
	v.entries, v.details = append(v.entries, make([]entry, more)...), append(v.details, make([]detail, more)...)
	v.origins = append(v.origins, make([]origin, more)...)
	for _, set := range []*slotSet{&v.dirty, &v.fresh, &v.urgent, &v.shared, &v.sharable} {
		set.grow(count)
	}
}

// occupy starts a slot's entry. Its head's version goes on, since notes of it may be under way.
func (v *Viewer) occupy(slot uint32, o *object) *detail {
	d := &v.details[slot]
	*d = detail{version: d.version, tenant: d.tenant, ranked: d.ranked, awaiting: d.awaiting, further: d.further}
	d.fit(o)
	v.entries[slot].object = o
	return d
}

// rebind readies a slot, in which nothing is visible, for its object's new layout.
func (v *Viewer) rebind(slot uint32) {
	v.origins[slot].born = v.next
	v.details[slot].fit(v.entries[slot].object)
}

func (d *detail) fit(o *object) {
	d.since, d.further = [inlineStreams]uint32{}, zeroed(d.further, max(0, len(o.groups)-inlineStreams))
}

func zeroed[T any](list []T, n int) []T {
	if n > cap(list) {
		return make([]T, n)
	}
	clear(list[:n])
	return list[:n]
}

// releaseIfDone frees a slot whose client has no more to hear of its object.
func (v *Viewer) releaseIfDone(slot uint32) bool {
	d := &v.details[slot]
	done := v.entries[slot].visible == 0 && d.actions == 0 && (!d.told || d.head.acked == d.version)
	if done {
		v.release(slot)
	}
	return done
}

// tidy is releaseIfDone for when the scene is not in the midst of the object's removal.
func (v *Viewer) tidy(slot uint32) {
	if o := v.entries[slot].object; v.releaseIfDone(slot) {
		v.scene.forget(o)
	}
}

func (v *Viewer) release(slot uint32) {
	o, d := v.unwatch(slot), &v.details[slot]
	switch d.tenant++; {
	case o.hasCommonSlot(slot):
		o.vacated = o.vacated || d.told
	case d.told:
		v.cooling.push(coolingSlot{slot, v.next})
	default:
		v.free = append(v.free, slot)
	}
}

// unwatch ends a slot's entry, and returns its object.
func (v *Viewer) unwatch(slot uint32) *object {
	o := v.entries[slot].object
	i, _ := o.watcherOf(v)
	o.watchers, v.entries[slot] = append(o.watchers[:i], o.watchers[i+1:]...), entry{}
	v.sharable.remove(slot)
	return o
}

// resend makes visible groups dirty whether or not they have changed.
func (v *Viewer) resend(slot, groups uint32) {
	for m := groups & v.entries[slot].visible &^ v.details[slot].large; m != 0; m &= m - 1 {
		v.stream(slot, bits.TrailingZeros32(m)).sent = 0
		v.soil(slot, m)
	}
}

// soil notes that some of a slot's groups may be unsent.
func (v *Viewer) soil(slot, groups uint32) {
	if v.dirty.add(slot); groups > inlineGroups {
		v.entries[slot].caughtUp = false
	}
}

// unsent masks the visible groups whose present versions have not been sent.
func (v *Viewer) unsent(slot uint32) (groups uint32) {
	e := &v.entries[slot]
	if e.visible == 0 {
		return 0
	}
	all := e.object.groups
	for g := range min(len(all), inlineStreams) {
		if e.streams[g].sent != all[g].version {
			groups |= 1 << g
		}
	}
	if groups &= e.visible; e.caughtUp {
		return groups
	}
	for m := e.visible &^ inlineGroups; m != 0; m &= m - 1 {
		if g := bits.TrailingZeros32(m); v.stream(slot, g).sent != all[g].version {
			groups |= m & -m
		}
	}
	e.caughtUp = groups <= inlineGroups
	return groups
}
