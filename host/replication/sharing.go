package replication

import (
	"math/bits"
	"slices"
)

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
}

// settled returns the last bulletin of which no packet is under way.
func (v *Viewer) settled() uint64 {
	if v.oldest == v.next {
		return v.taken
	}
	return v.receipts[v.oldest%window].follows
}

func (v *Viewer) shares(o *object) bool { return o.isCommon && v.shared.has(o.slot) }

// track gives an object an entry, if the viewer has left it to the bulletins.
func (v *Viewer) track(o *object) {
	if v.shares(o) {
		v.unshare(o)
	} else if o.bornIn > v.taken {
		v.review(o, 0, 0)
	}
}

func (s *Scene) trackEverywhere(o *object) {
	if o.isCommon {
		for _, v := range s.viewers {
			v.track(o)
		}
	}
}

func (v *Viewer) trackAll() {
	for slot := range v.shared.all {
		v.unshare(v.scene.common[slot])
	}
	for _, o := range v.scene.changed {
		v.track(o)
	}
}

// unshare counts what is under way as unsent, since no note will tell of its fate.
func (v *Viewer) unshare(o *object) {
	slot, room, settled := o.slot, o.kind.room, v.settled()
	v.shared.remove(slot)
	v.sharable.add(slot)
	i, _ := o.watcherOf(v)
	o.watchers = slices.Insert(o.watchers, i, watcher{v.seat, slot, room})
	d := v.occupy(slot, o)
	v.entries[slot].visible = room
	d.version, d.told, d.absent, d.awaited = max(d.version+1, 1), true, o.removed, room
	if o.removed {
		o.watchers[i].visible = 0
		v.setVisible(slot, 0)
		return
	}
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
	if !v.shared.has(slot) {
		return
	}
	o := v.scene.common[slot]
	v.unshare(o)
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
