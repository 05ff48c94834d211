package replication

import "math/bits"

// sharing spares a viewer all work for each object that it sees as everyone does.
//
// A viewer either tracks an object, in its slot's entry, or shares it. Its client
// has been sent every bulletin's news of a shared object, and has acknowledged it
// up to the bulletin that is settled. Whatever would make that untrue, or needs
// more, has the viewer track the object first: a loss, a want of budget, a mark,
// an action, a group for its eyes alone. It shares it again once all is well.
type sharing struct {
	// shared has the slots of those objects, and sharable the tracked ones that may join them.
	shared, sharable slotSet
	// taken is the last bulletin whose news has all been sent or is tracked.
	taken uint64
	// troubledIn is the last in whose time something was lost or left unsent.
	troubledIn uint64
	// clearedIn is the last that had been taken when all that was under way was tracked.
	clearedIn uint64
}

// landed returns the last bulletin of which no packet is under way.
func (v *Viewer) landed() uint64 {
	if v.oldest == v.next {
		return v.taken
	}
	return v.receipts[v.oldest%window].follows
}

// settled returns the last bulletin whose news of shared objects the client is sure to have.
func (v *Viewer) settled() uint64 { return max(v.landed(), v.clearedIn) }

func (v *Viewer) shares(o *object) bool { return o.isCommon && v.shared.has(o.slot) }

// track gives an object an entry, if the viewer has left it to the bulletins.
func (v *Viewer) track(o *object) {
	if v.shares(o) {
		v.unshare(o)
	} else if o.bornIn > v.taken {
		v.review(o, 0, 0)
	}
}

// trackFor has an object tracked by an audience, or by all viewers if that is nil.
func (s *Scene) trackFor(audience map[*Viewer]bool, o *object) {
	if !o.isCommon {
		return
	}
	for _, v := range s.viewers {
		if audience == nil || audience[v] {
			v.track(o)
		}
	}
}

// trackUnderWay leaves shared only the objects whose news has all been acknowledged.
func (v *Viewer) trackUnderWay() {
	for _, r := range &v.receipts {
		if r == nil {
			continue
		}
		for _, slot := range r.shared {
			v.trackSlot(slot)
		}
		for _, n := range r.notes {
			v.trackSlot(n.slot())
		}
	}
	v.clearedIn = v.taken
}

// trackSlot reports whether the slot was shared.
func (v *Viewer) trackSlot(slot uint32) (wasShared bool) {
	if wasShared = v.shared.has(slot); wasShared {
		v.unshare(v.scene.common[slot])
	}
	return wasShared
}

// limitLag keeps the settled bulletin among those that groups remember, since
// a group whose base is forgotten has to be sent whole.
func (v *Viewer) limitLag() {
	if v.scene.bulletin-v.settled() >= maxLag {
		v.trackUnderWay()
	}
}

// unshare counts what is under way as unsent, since no note will tell of its fate.
func (v *Viewer) unshare(o *object) {
	slot, room, settled := o.slot, o.kind.room, v.settled()
	v.shared.remove(slot)
	v.sharable.add(slot)
	w := o.addWatcher(v, slot)
	d := v.occupy(slot, o)
	v.entries[slot].visible = room
	d.version, d.told, d.absent, d.awaited = max(d.version+1, 1), true, o.removed, room
	if o.removed {
		v.setVisible(slot, 0)
		return
	}
	w.visible = room
	for m := room; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		base := o.versionIn(g, settled)
		*v.stream(slot, g), *d.sinceOf(g) = stream{base, base}, v.next
	}
	if o.bornIn <= settled {
		d.head = stream{d.version, d.version}
	} else {
		v.fresh.add(slot)
	}
	v.classify(slot)
	v.soil(slot, room)
	v.rouse()
}

// sharedLost tracks an object that a lost packet told of, if the viewer shares it now.
func (v *Viewer) sharedLost(slot uint32, r *Receipt) {
	if !v.trackSlot(slot) {
		return
	}
	o := v.scene.common[slot]
	for m := v.entries[slot].visible; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		if s, last := v.stream(slot, g), o.groups[g].published; s.acked != 0 && s.acked != last {
			s.sent = last
			v.groupLost(note{streamOf(slot, g), last}, r)
		}
	}
}

// shareAgain ends a flush. If nothing has gone amiss since the settled bulletin,
// each later version was sent along with its own, just as if it had been shared.
func (v *Viewer) shareAgain() {
	if v.hasBudgeted() || len(v.active) > 0 {
		v.troubledIn = v.taken
		return
	}
	if settled := v.settled(); v.sharable.any && v.troubledIn <= settled {
		v.sharable.any = false
		for slot := range v.sharable.all {
			if !v.mayShare(slot, settled) {
				v.sharable.any = true
				continue
			}
			v.unwatch(slot)
			v.shared.add(slot)
		}
	}
}

func (v *Viewer) mayShare(slot uint32, settled uint64) bool {
	e, d := &v.entries[slot], &v.details[slot]
	o := e.object
	if !e.usual || d.actions > 0 || o == v.followed && v.input != 0 || v.needs.size() > 0 && v.needs.all()[0].mark <= d.marked {
		return false
	}
	for m := e.visible; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		if base, acked := o.versionIn(g, settled), v.stream(slot, g).acked; base == 0 || acked == 0 || after(base, acked) {
			return false
		}
	}
	return true
}
