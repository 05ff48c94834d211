package replication

import (
	"fmt"
	"math/bits"

	"github.com/thwonk-host/thwonk/host/registry"
)

// slot is what a mirror knows of one of its viewer's slots.
type slot struct {
	// born is the first packet of the slot's present use, headed the newest with a
	// head, and cleared the newest with a removal.
	born, headed, cleared int64
	id                    uint64
	// mapping outlasts a removal, so that a late record can be passed over.
	mapping *mapping
	// replica is nil while nothing is visible.
	replica *replica
	// object is the last that the callbacks were given, and seen the last head of its time in view.
	object  *Object
	seen    int64
	actions []heldAction
	touched bool
	cost    int
}

type heldAction struct {
	slot  *slot
	shown int64
	data  []byte
}

func readStamp(r *bitReader, number int64, now Time) stamp {
	at := stamp{number: number, at: Time(nearest(r.get(timeBits), timeBits, uint64(now/millisecond))) * millisecond}
	if r.flag() {
		at.input = r.wide()
	}
	return at
}

// readEarlier reads the number of a packet as a distance back from the present one.
func readEarlier(r *bitReader, at stamp) int64 {
	back := r.wide()
	r.failed = r.failed || back >= uint64(at.number)
	return at.number - int64(back)
}

// readSections returns false if it stopped short. It does so at a record from
// before its slot's present use, whose packet the server has counted as lost.
func (m *Mirror) readSections(r *bitReader, at stamp) bool {
	m.lastLayout = 0
	for ok := true; ok && !r.failed && m.err == nil; {
		switch section := r.get(sectionBits); section {
		case sectionEnd:
			return true
		case sectionUpdates, sectionHeaded:
			ok = m.readRecords(r, at, section == sectionHeaded)
		case sectionAction:
			m.readAction(r, at)
		case sectionPiece:
			ok = m.readPiece(r, at)
		case sectionMark:
			m.readMark(r, at)
		default:
			r.failed = true
		}
	}
	return false
}

// touch returns a slot that the packet concerns, or nil if the mirror has failed.
func (m *Mirror) touch(r *bitReader, index int) *slot {
	if missing := index + 1 - len(m.slots); r.failed || missing > 0 && !m.charge(min(missing, m.config.MaxBytes/slotCost+1)*slotCost) {
		return nil
	} else if missing > 0 {
		m.slots = append(m.slots, make([]*slot, missing)...)
	}
	if m.slots[index] == nil {
		m.slots[index] = &slot{}
	}
	m.retouch(m.slots[index])
	return m.slots[index]
}

func (m *Mirror) retouch(s *slot) {
	if !s.touched {
		s.touched, m.touched = true, append(m.touched, s)
	}
}

func (m *Mirror) readRecords(r *bitReader, at stamp, headed bool) bool {
	index, groups := -1, uint64(0)
	for gap := r.count(); gap > 0; gap = r.count() {
		index += gap
		s := m.touch(r, index)
		mapped, ok := m.readHead(r, s, at, headed)
		if !ok {
			return false
		}
		if mapped == nil {
			continue
		}
		if !r.flag() {
			groups = r.get(len(mapped.groups))
		}
		if r.failed = r.failed || groups>>len(mapped.groups) != 0; r.failed {
			return false
		}
		grown := headed
		for left := groups; left != 0; left &= left - 1 {
			g := bits.TrailingZeros64(left)
			m.readBody(r, &mapped.groups[g], s.taker(g, at.number), g, at)
			grown = grown || mapped.groups[g].blobs > 0
		}
		if grown && !m.recharge(s) {
			return false
		}
	}
	return true
}

// taker returns the replica that wants a group from a packet, or nil.
func (s *slot) taker(group int, number int64) *replica {
	if p := s.replica; p != nil && number > s.cleared && p.visible>>group&1 != 0 && number > p.groups[group].number {
		return p
	}
	return nil
}

// readHead returns the layout of the record that follows, or nil after a removal.
func (m *Mirror) readHead(r *bitReader, s *slot, at stamp, headed bool) (mapped *mapping, ok bool) {
	if s == nil || at.number < s.born {
		return nil, false
	}
	if !headed {
		r.failed = r.failed || s.mapping == nil
		return s.mapping, !r.failed
	}
	born, id := readEarlier(r, at), s.id
	var visible, awaited uint32
	if r.flag() {
		if id = r.wide(); !r.flag() {
			m.lastLayout = r.get(registry.LayoutBits)
		}
		if mapped = m.mappings[m.lastLayout]; mapped == nil {
			m.fail(fmt.Errorf("the server sent an object of the layout %d, which none of its schemas has", m.lastLayout))
			return nil, false
		}
		visible = uint32(r.get(len(mapped.groups)))
		if awaited = visible; !r.flag() {
			awaited &= uint32(r.get(len(mapped.groups)))
		}
		r.failed = r.failed || visible == 0
	}
	if born > s.born && !r.failed {
		s.born, s.mapping, s.replica = born, nil, nil
	}
	if s.mapping == nil {
		s.id, s.mapping = id, mapped
	}
	if r.failed = r.failed || born != s.born || id != s.id || mapped != nil && mapped.public.Layout != s.mapping.public.Layout; r.failed {
		return nil, false
	}
	if at.number > s.headed {
		s.headed = at.number
		s.setVisible(visible, awaited, at.number)
	}
	if mapped == nil {
		return nil, true
	}
	return s.mapping, true
}

func (s *slot) setVisible(visible, awaited uint32, number int64) {
	if visible == 0 {
		s.replica, s.cleared = nil, number
		return
	}
	if s.replica == nil {
		s.replica = newReplica(s.mapping)
	}
	s.replica.awaited = awaited
	s.replica.setVisible(visible, number)
}

// assembly is a large body in pieces.
type assembly struct {
	stamp
	count  int
	pieces map[int][]byte
}

func (m *Mirror) readPiece(r *bitReader, at stamp) bool {
	s := m.touch(r, r.count())
	mapped, ok := m.readHead(r, s, at, r.flag())
	if !ok {
		return false
	}
	g := r.count()
	started := readStamp(r, readEarlier(r, at), at.at)
	count, index, data := r.count(), r.count(), r.sized(nil)
	if r.failed || mapped == nil || g >= len(mapped.groups) || count > pieceCount(maxBodyBytes) || index >= count || len(data) > pieceBytes {
		r.failed = true
		return false
	}
	p := s.taker(g, started.number)
	if p == nil {
		return true
	}
	a := p.groups[g].assembly
	if a == nil || a.number < started.number {
		a = &assembly{stamp: started, count: count, pieces: map[int][]byte{}}
		p.groups[g].assembly = a
	}
	if a.number == started.number && index < a.count {
		a.pieces[index] = data
	}
	if len(a.pieces) == a.count {
		whole := &bitReader{buf: make([]byte, 0, a.count*pieceBytes)}
		for i := range a.count {
			whole.buf = append(whole.buf, a.pieces[i]...)
		}
		m.readBody(whole, &mapped.groups[g], p, g, a.stamp)
		r.failed = whole.failed
	}
	return m.recharge(s)
}

func (m *Mirror) readAction(r *bitReader, at stamp) {
	number := int64(nearest(r.get(numberBits), numberBits, uint64(m.nextAction)))
	a := heldAction{slot: m.touch(r, r.count()), shown: readEarlier(r, at), data: r.sized(nil)}
	if r.failed = r.failed || number >= m.nextAction+actionWindow; r.failed || a.slot == nil || number < m.nextAction {
		return
	}
	for m.early[number] = a; m.early[m.nextAction].slot != nil; m.nextAction++ {
		a = m.early[m.nextAction]
		delete(m.early, m.nextAction)
		m.retouch(a.slot)
		m.released = append(m.released, a)
	}
}

func (m *Mirror) readMark(r *bitReader, at stamp) {
	certain, ahead, span := Mark(r.wide()), Mark(r.wide()), int64(r.count())
	if r.failed = r.failed || span >= min(window, at.number); r.failed {
		return
	}
	if m.reached = max(m.reached, certain); at.number > m.promise.last {
		m.promise = promise{certain + ahead, at.number - span, at.number}
	}
}
