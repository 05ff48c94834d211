package replication

import "slices"

// Reload puts new classes in force. It costs nothing for the objects of a class
// whose public fields, audiences and position are as before. For any other it
// asks rowOf for each row, in the new widest layout, and sends the objects afresh.
func (s *Scene) Reload(classes *Classes, rowOf func(id uint64) []byte) {
	s.classes = classes
	s.sortAcks()
	for _, v := range s.due {
		v.settleAcks()
	}
	var affected []*Viewer
	changed, recast := map[*Viewer]bool{}, false
	for _, k := range s.kinds {
		next := classes.of(k.id)
		if k.replicatesAs(next) {
			k.class = *next
			continue
		}
		for _, o := range k.objects {
			s.trackFor(nil, o)
		}
		for _, o := range k.objects {
			for _, w := range o.watchers {
				if v := s.seats[w.seat]; !changed[v] {
					changed[v], affected = true, append(affected, v)
					v.abandonFlight()
				}
			}
		}
		s.recast(k, next, rowOf)
		recast = true
	}
	if !recast {
		return
	}
	for _, v := range s.viewers {
		v.steer()
	}
	for _, v := range affected {
		v.widenMarks()
	}
	s.grids = slices.DeleteFunc(s.grids, func(g *grid) bool { return g.objects == 0 })
	for _, v := range s.viewers {
		v.lenses = slices.DeleteFunc(v.lenses, func(l *lens) bool { return l.grid.objects == 0 })
	}
}

// recast gives a kind's objects another class.
func (s *Scene) recast(k *kind, next *class, rowOf func(id uint64) []byte) {
	var live []*object
	for _, o := range k.objects {
		if !o.removed {
			live = append(live, o)
			s.hide(o)
		}
	}
	k.class, k.spare = *next, nil
	for _, o := range k.objects {
		o.allocate()
		for _, w := range o.watchers {
			s.seats[w.seat].rebind(w.slot)
		}
	}
	for _, o := range live {
		s.show(o, rowOf(o.id))
		s.showRoom(o)
	}
}
