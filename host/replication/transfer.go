package replication

import (
	"slices"
	"weak"
)

const (
	// maxInterleaved is how many transfers share a link at once. The others start
	// later, and so with newer values.
	maxInterleaved = 8
	// pieceBits is the most that a piece needs beside its bytes and its object's head.
	pieceBits = 260
)

// parcel is a body that is too large for a packet. Viewers share it.
type parcel struct {
	base, version uint32
	data          []byte
}

// transfer sends a parcel in pieces. It runs to its end though the group changes
// meanwhile, or a group that keeps changing would never arrive.
type transfer struct {
	streamID
	// parcel is nil once the transfer is over.
	parcel *parcel
	// started is its first packet, whose time and input it has.
	started uint32
	at      Time
	input   uint64
	// next is the first piece that has not been sent.
	next, unacked int
	lost          []int
}

type piece struct {
	transfer *transfer
	index    int
}

type transfers struct {
	awaiting queue[streamID]
	// active are under way, and sending are those of them with pieces to send.
	active  []*transfer
	sending queue[*transfer]
}

func pieceCount(size int) int { return (size + pieceBytes - 1) / pieceBytes }

func (t *transfer) hasPieces() bool {
	return len(t.lost) > 0 || t.next < pieceCount(len(t.parcel.data))
}

func (ts *transfers) hasPieces() bool { return ts.awaiting.size()+ts.sending.size() > 0 }

func (v *Viewer) awaitTransfer(slot uint32, group int) {
	d := &v.details[slot]
	if d.awaiting>>group&1 == 0 {
		v.awaiting.push(streamOf(slot, group))
	}
	d.large, d.awaiting = d.large|1<<group, d.awaiting|1<<group
	v.classify(slot)
}

func (p *packer) parcelOf(o *object, index int, base uint32) *parcel {
	g, l := &o.groups[index], &o.kind.groups[index]
	g.seal(l, &p.scratch)
	shared := &g.parcels[min(base, 1)]
	if found := shared.Value(); found != nil && found.base == base && found.version == g.version {
		return found
	}
	w := bitWriter{buf: make([]byte, g.blobBytes(base)+MaxPacket)}
	g.write(&w, l, base)
	made := &parcel{base, g.version, w.bytes()}
	*shared = weak.Make(made)
	return made
}

func (v *Viewer) writePieces(p *packer) {
	for v.hasPieces() {
		if v.awaiting.size() > 0 && v.sending.size() < maxInterleaved {
			id := v.awaiting.pop()
			d := &v.details[id.slot()]
			if d.awaiting &^= 1 << id.group(); d.large>>id.group()&1 != 0 {
				parcel := p.parcelOf(v.entries[id.slot()].object, id.group(), v.stream(id.slot(), id.group()).acked)
				t := &transfer{streamID: id, parcel: parcel, started: v.next, at: p.now, input: v.input, unacked: pieceCount(len(parcel.data))}
				v.active = append(v.active, t)
				v.sending.push(t)
			}
			continue
		}
		t := v.sending.all()[0]
		if t.parcel != nil && !v.writePiece(p, t) {
			return
		}
		if v.sending.pop(); t.parcel == nil {
			continue
		}
		if t.hasPieces() {
			v.sending.push(t)
		} else {
			v.stream(t.slot(), t.group()).sent = t.parcel.version
			v.details[t.slot()].lost &^= 1 << t.group()
		}
	}
}

func (v *Viewer) writePiece(p *packer, t *transfer) bool {
	index, d := t.next, &v.details[t.slot()]
	if len(t.lost) > 0 {
		index = t.lost[len(t.lost)-1]
	}
	data := t.parcel.data[index*pieceBytes:]
	data = data[:min(len(data), pieceBytes)]
	if !p.fits(pieceBits + headBits + 8*len(data)) {
		return false
	}
	if len(t.lost) > 0 {
		t.lost = t.lost[:len(t.lost)-1]
	} else {
		t.next++
	}
	p.open(sectionPiece)
	p.count(t.slot())
	if p.flag(d.head.acked != d.version) {
		v.writeHead(p, t.slot())
	}
	p.count(uint32(t.group()))
	p.wide(uint64(v.next - t.started))
	p.stamp(t.at, t.input)
	p.count(uint32(pieceCount(len(t.parcel.data))))
	p.count(uint32(index))
	p.sized(data)
	p.receipt.pieces = append(p.receipt.pieces, piece{t, index})
	return true
}

func (v *Viewer) pieceAcked(p piece) {
	t := p.transfer
	if t.unacked--; t.parcel == nil || t.unacked > 0 {
		return
	}
	slot, g := t.slot(), t.group()
	*v.stream(slot, g) = stream{t.parcel.version, t.parcel.version}
	v.details[slot].large &^= 1 << g
	v.classify(slot)
	v.soil(slot, 1<<g)
	t.parcel, v.active = nil, without(v.active, t)
}

func (v *Viewer) pieceLost(p piece) {
	if t := p.transfer; t.parcel != nil {
		if !t.hasPieces() {
			v.sending.push(t)
		}
		t.lost = append(t.lost, p.index)
		v.details[t.slot()].lost |= 1 << t.group()
	}
}

func (v *Viewer) cancelTransfers(slot, groups uint32) {
	v.active = slices.DeleteFunc(v.active, func(t *transfer) bool {
		if t.slot() == slot && groups>>t.group()&1 != 0 {
			t.parcel = nil
		}
		return t.parcel == nil
	})
}
