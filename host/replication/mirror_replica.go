package replication

import "bytes"

// replica is an object's groups as they have arrived.
type replica struct {
	*mapping
	// held masks the visible groups that have a value, and awaited those that
	// must before the object is shown.
	visible, held, awaited uint32
	// changed masks the groups that differ from the object's row, and reshaped
	// says that more than numbers do.
	changed  uint32
	reshaped bool
	groups   []heldGroup
	codes    []uint64
	blobs    []heldBlob
}

type heldGroup struct {
	// stamp is that of the value, or of the head that hid the group.
	stamp
	assembly *assembly
	history  history
}

type heldBlob struct {
	data   []byte
	serial uint16
}

func newReplica(m *mapping) *replica {
	return &replica{mapping: m, groups: make([]heldGroup, len(m.groups)), codes: make([]uint64, m.codes), blobs: make([]heldBlob, m.blobs)}
}

func (p *replica) codesOf(l *groupLayout) []uint64   { return p.codes[l.firstCode:][:l.codes] }
func (p *replica) blobsOf(l *groupLayout) []heldBlob { return p.blobs[l.firstBlob:][:l.blobs] }

// setVisible drops all that is known of the groups that are not visible.
func (p *replica) setVisible(visible uint32, number int64) {
	for g := range p.groups {
		if visible>>g&1 == 0 {
			p.groups[g] = heldGroup{stamp: stamp{number: number}}
			clear(p.codesOf(&p.layout.groups[g]))
			clear(p.blobsOf(&p.layout.groups[g]))
		}
	}
	if lost := p.held &^ visible; lost != 0 {
		p.changed, p.reshaped = p.changed|lost, true
	}
	p.visible, p.held = visible, p.held&visible
}

func (p *replica) cost() int {
	if p == nil {
		return 0
	}
	size := objectCost + fieldCost*len(p.fields)
	for i := range p.blobs {
		size += cap(p.blobs[i].data)
	}
	for i := range p.groups {
		if a := p.groups[i].assembly; a != nil {
			size += len(a.pieces) * (pieceBytes + itemCost)
		}
	}
	return size
}

// readBody reads a group into p, or passes over it if p is nil.
func (m *Mirror) readBody(r *bitReader, l *groupLayout, p *replica, group int, at stamp) {
	held := p != nil && p.held>>group&1 != 0
	changed, whole := !held, true
	for _, f := range l.fields {
		var fieldChanged, fieldWhole bool
		switch {
		case !r.flag():
		case f.number != nil:
			var unwanted [3]uint64
			codes := unwanted[:f.number.parts]
			if p != nil {
				codes = p.codesOf(l)[f.at:][:f.number.parts]
			}
			fieldChanged, fieldWhole = readNumber(r, f.number, codes)
		case p == nil:
			m.readBlob(r, nil)
		default:
			fieldChanged, fieldWhole = m.readBlob(r, &p.blobsOf(l)[f.at])
			p.reshaped = p.reshaped || fieldChanged
		}
		changed, whole = changed || fieldChanged, whole && fieldWhole
	}
	if r.failed = r.failed || p != nil && !held && !whole; p == nil || r.failed {
		return
	}
	g := &p.groups[group]
	if g.stamp = at; g.assembly != nil && g.assembly.number <= at.number {
		g.assembly = nil
	}
	if p.held |= 1 << group; changed {
		p.changed, p.reshaped = p.changed|1<<group, p.reshaped || !held
		g.history.add(at.at, p.codesOf(l))
	}
}

func readNumber(r *bitReader, n *number, codes []uint64) (changed, whole bool) {
	low, parts := 0, uint64(1)
	if n.parts > 1 {
		low, parts = int(r.get(lowWidthBits)), r.get(n.parts)
	} else if r.flag() {
		low = int(r.get(lowWidthBits))
	}
	for i, before := range codes {
		switch {
		case parts>>i&1 == 0:
		case low > 0:
			codes[i] = nearest(r.get(low), low, before)
		default:
			codes[i] = n.read(r)
		}
		changed = changed || codes[i] != before
	}
	return changed, low == 0 && parts == 1<<n.parts-1
}

// readBlob reads into b, unless that is nil.
func (m *Mirror) readBlob(r *bitReader, b *heldBlob) (changed, whole bool) {
	if r.flag() {
		return m.readEdits(r, b), false
	}
	var serial uint16
	if m.scratch[0] = r.sized(m.scratch[0][:0]); len(m.scratch[0]) >= minEditable {
		serial = uint16(r.get(serialBits))
	}
	if b != nil {
		changed = !bytes.Equal(b.data, m.scratch[0])
		b.data, b.serial = append(b.data[:0], m.scratch[0]...), serial
	}
	return changed, true
}

// readEdits applies those that the blob has not had.
func (m *Mirror) readEdits(r *bitReader, b *heldBlob) (changed bool) {
	serial, count, missed := uint16(r.get(serialBits)), r.count(), 0
	if b != nil {
		missed, b.serial = int(serial-b.serial), serial
	}
	r.failed = r.failed || count > maxEdits || missed > count
	for ; count > 0 && !r.failed; count-- {
		if m.scratch[0] = r.sized(m.scratch[0][:0]); count <= missed {
			var ok bool
			m.scratch[1], ok = applyEdit(m.scratch[1][:0], b.data, m.scratch[0])
			b.data, r.failed = append(b.data[:0], m.scratch[1]...), r.failed || !ok
		}
	}
	return missed > 0
}
