package replication

import "slices"

// recharge accounts for what a slot holds now.
func (m *Mirror) recharge(s *slot) bool {
	cost := s.replica.cost()
	if o := s.object; o != nil {
		if cost += cap(o.Row); o.replica != s.replica {
			cost += o.replica.cost()
		}
	}
	cost += len(s.actions) * (MaxAction + itemCost)
	grown := cost - s.cost
	s.cost = cost
	return m.charge(grown)
}

// publish brings the objects of the touched slots up to date, and then tells the caller.
func (m *Mirror) publish() {
	m.events = m.events[:0]
	for _, s := range m.touched {
		if s.touched = false; m.err == nil {
			m.update(s)
			m.recharge(s)
		}
	}
	if m.err == nil {
		m.notify()
	}
	clear(m.released)
	m.touched, m.released = m.touched[:0], m.released[:0]
}

type event struct {
	object *Object
	added  bool
	groups uint32
}

func (m *Mirror) update(s *slot) {
	p, o := s.replica, s.object
	if o != nil && !o.Removed && (p == nil || o.ID != s.id || o.Class.ID != p.class.ID) {
		m.remove(o)
	}
	inView := o != nil && !o.Removed
	if inView {
		s.seen = s.headed
	}
	switch {
	case p == nil:
	case inView && o.replica == p:
		if p.changed != 0 {
			m.events = append(m.events, event{object: o, groups: p.changed})
			m.writeRow(o)
		}
	case p.held == 0 || p.awaited&^p.held != 0:
	case inView:
		m.events = append(m.events, event{object: o, groups: 1<<len(p.groups) - 1})
		o.replica = p
		m.writeRow(o)
	case m.objects[s.id] != nil:
		m.fail(errMalformed)
	default:
		o = &Object{ID: s.id, replica: p, index: len(m.byClass[p.class.ID])}
		m.writeRow(o)
		s.object, s.seen, m.objects[o.ID], m.byClass[p.class.ID] = o, s.headed, o, append(m.byClass[p.class.ID], o)
		m.events = append(m.events, event{object: o, added: true})
	}
}

func (m *Mirror) remove(o *Object) {
	o.Removed = true
	clear(o.replica.blobs)
	delete(m.objects, o.ID)
	list := m.byClass[o.Class.ID]
	list[len(list)-1].index = o.index
	m.byClass[o.Class.ID] = swapOut(list, o.index)
	m.events = append(m.events, event{object: o})
}

func (m *Mirror) notify() {
	c := &m.config
	for _, e := range m.events {
		if e.added && c.Add != nil {
			c.Add(e.object)
		} else if e.groups != 0 && c.Change != nil {
			c.Change(e.object, e.groups)
		}
	}
	for _, s := range m.touched {
		if len(s.actions) > 0 {
			s.actions = slices.DeleteFunc(s.actions, m.deliver)
			m.recharge(s)
		}
	}
	for _, a := range m.released {
		if len(a.slot.actions) > 0 || !m.deliver(a) {
			a.slot.actions = append(a.slot.actions, a)
			m.recharge(a.slot)
		}
	}
	for _, e := range m.events {
		if !e.added && e.groups == 0 && c.Remove != nil {
			c.Remove(e.object)
		}
	}
}

// deliver returns false for an action that has to wait for its object.
func (m *Mirror) deliver(a heldAction) bool {
	s := a.slot
	if s.seen < a.shown {
		return s.cleared >= a.shown
	}
	if m.config.Action != nil {
		m.config.Action(s.object, a.data)
	}
	return true
}
