package replication

import "slices"

// watcher is a viewer that tracks an object. An object's are in order of
// seat, which spares each viewer a table of its objects. Such tables are many and
// cold, while all the viewers of a room ask about one object in turn.
type watcher struct{ seat, slot, visible uint32 }

// watcherOf returns where a viewer is among the object's watchers, or would go.
func (o *object) watcherOf(v *Viewer) (index int, found bool) {
	// Seats count from 0, so this is the place if everyone watches.
	low, high := 0, min(len(o.watchers), int(v.seat)+1)
	for middle := high - 1; low < high; middle = (low + high) / 2 {
		switch seat := o.watchers[middle].seat; {
		case seat == v.seat:
			return middle, true
		case seat < v.seat:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// addWatcher returns a new watcher, which sees nothing yet.
func (o *object) addWatcher(v *Viewer, slot uint32) *watcher {
	i, _ := o.watcherOf(v)
	o.watchers = slices.Insert(o.watchers, i, watcher{seat: v.seat, slot: slot})
	return &o.watchers[i]
}

// slotOf returns the slot of an object that the viewer tracks.
func (v *Viewer) slotOf(o *object) (slot uint32, tracked bool) {
	if i, found := o.watcherOf(v); found {
		return o.watchers[i].slot, true
	}
	return 0, false
}

// takeSeat gives a viewer the lowest seat that is free.
func (s *Scene) takeSeat(v *Viewer) {
	seat := len(s.seats)
	if len(s.viewers) < seat {
		seat = slices.Index(s.seats, nil)
	} else {
		s.seats = append(s.seats, nil)
	}
	v.seat, s.seats[seat], s.viewers = uint32(seat), v, append(s.viewers, v)
}

// spreadChanges tells the watchers of the objects that have changed since the last flush.
func (s *Scene) spreadChanges() {
	for _, o := range s.changed {
		for _, w := range o.watchers {
			if w.visible&o.opened != 0 {
				v := s.seats[w.seat]
				v.soil(w.slot, o.opened)
				v.rouse()
			}
		}
		o.listed, o.opened = false, 0
	}
	s.changed = emptied(s.changed)
}
