package replication

// Each viewer pays for every slot up to the highest common one, so no other may be
// able to drive that up.
const (
	// spareCommonSlots is how many common slots may be held beyond twice the most that
	// were ever in use, as they are for a viewer that acknowledges nothing. An object that
	// gets none is tracked by all viewers.
	spareCommonSlots = 1024
	// From the slot reservedFrom on, one in reservedEvery is kept from the viewers.
	reservedFrom, reservedEvery = 256, 8
)

// numbering divides a scene's slots. A common slot stands for the same object in
// every view, and each viewer uses a private one as it likes.
type numbering struct {
	// common has the objects by slot, and nil for a slot that is vacant or private.
	common  []*object
	private []uint32
	vacant  slotSet
	// No slot below vacantFrom is vacant.
	vacantFrom uint32
	// held counts the objects that have a common slot, and inUse those that are not removed.
	held, inUse, mostInUse int
	retired                queue[retiree]
}

// retiree is a removed object whose slot is vacant once a bulletin has landed for all viewers.
type retiree struct {
	object *object
	until  uint64
}

func (n *numbering) newSlot() uint32 {
	n.common = append(n.common, nil)
	n.vacant.grow(len(n.common))
	return uint32(len(n.common) - 1)
}

// privateSlot returns the slot for a viewer that has used so many.
func (n *numbering) privateSlot(used int) uint32 {
	for used == len(n.private) {
		if slot := n.newSlot(); slot >= reservedFrom && slot%reservedEvery == 0 {
			n.vacate(slot)
		} else {
			n.private = append(n.private, slot)
		}
	}
	return n.private[used]
}

func (n *numbering) vacate(slot uint32) {
	n.vacant.add(slot)
	n.vacantFrom = min(n.vacantFrom, slot)
}

// takeVacant returns the lowest common slot that is vacant, or else a new one.
func (n *numbering) takeVacant() uint32 {
	slot, found := n.vacant.lowestFrom(n.vacantFrom)
	if !found {
		slot = n.newSlot()
	}
	n.vacant.remove(slot)
	n.vacantFrom = slot
	return slot
}

// makeCommon gives an object a common slot, if it may have one.
func (n *numbering) makeCommon(o *object) {
	if n.mostInUse = max(n.mostInUse, n.inUse); n.held >= 2*n.mostInUse+spareCommonSlots {
		return
	}
	slot := n.takeVacant()
	n.held++
	n.common[slot], o.slot, o.isCommon, o.vacated = o, slot, true, false
}

// forget drops an object if it is removed and nobody has yet to hear so.
func (s *Scene) forget(o *object) {
	switch {
	case !o.removed || len(o.watchers) > 0:
	case o.isCommon && len(s.viewers) > 0:
		o.retiredUntil = s.bulletin + 1
		s.retired.push(retiree{o, o.retiredUntil})
	default:
		s.drop(o)
	}
}

// dropRetired drops the objects that no packet under way can name.
func (s *Scene) dropRetired() {
	if s.retired.size() == 0 {
		return
	}
	landed := ^uint64(0)
	for _, v := range s.viewers {
		landed = min(landed, v.landed())
	}
	for s.retired.size() > 0 && s.retired.all()[0].until <= landed {
		r := s.retired.pop()
		if o := r.object; o.isCommon && o.removed && len(o.watchers) == 0 && o.retiredUntil == r.until {
			s.drop(o)
		}
	}
}

func (s *Scene) drop(o *object) {
	if o.isCommon {
		for _, v := range s.viewers {
			v.shared.remove(o.slot)
		}
		s.vacate(o.slot)
		s.held--
		s.common[o.slot], o.isCommon = nil, false
	}
	k := o.kind
	s.objects.Delete(o.id)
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
