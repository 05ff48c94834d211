package replication

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// packetBits keeps room for a mark and for the ends of sections.
	packetBits = 8*MaxPacket - 128
	// recordBits is the most that a record without a head needs beside its
	// bodies, and headBits the most that a head adds.
	recordBits = 96
	headBits   = 228
	// maxArenaBits is where the arena starts again. With what one packet can add
	// it stays within the reach of body.at.
	maxArenaBits = 8 * 256 << 10
	// largeBody stands for the size of any body that needs a transfer. It fits no packet.
	largeBody = math.MaxUint16
)

// generations tells apart the contents of all arenas, since scenes share them.
var generations atomic.Uint64

// packer builds packets. Its arena holds the bodies that have been encoded, so
// that viewers with the same base share one.
type packer struct {
	bitWriter
	now     Time
	send    func(*Viewer, []byte, *Receipt)
	receipt *Receipt
	// limit is the bit that content may not pass, unless it starts at first.
	limit, first int
	// section is the one that is open. Its next record is coded against
	// slotAfter, the slot after the last, and against the precedent.
	section   int
	slotAfter uint32
	precedent

	arena      bitWriter
	generation uint64
	scratch    []byte
	chosen     [registry.MaxGroups]body

	// news is the bulletin's, in order of slot.
	news          []news
	editions      []*edition
	spareEditions spares[edition]
	remainder
}

// precedent is the groups of a section's last record, and the layout in a packet's last head.
type precedent struct {
	lastGroups uint32
	lastLayout uint64
}

// body is a group's encoding from one base: so many bits, from a word of the arena on.
type body struct {
	base     uint32
	at, bits uint16
}

func (p *packer) clearArena() { p.arena.n, p.generation = 0, generations.Add(1) }

func (p *packer) trimArena() {
	if p.arena.n > maxArenaBits {
		p.clearArena()
	}
}

func (p *packer) begin(v *Viewer) {
	p.trimArena()
	p.receipt = v.scene.receipts.get()
	p.receipt.reset(v, p.now)
	p.n, p.limit, p.first, p.section, p.lastLayout = 0, packetBits, 0, sectionEnd, 0
	p.put(lowBits(uint64(v.next), numberBits), numberBits)
	p.stamp(p.now, v.input)
}

func (p *packer) stamp(at Time, input uint64) {
	p.put(lowBits(uint64(at/millisecond), timeBits), timeBits)
	if p.flag(input != 0) {
		p.wide(input)
	}
}

// budget allows so many more bytes, or one thing of any size.
func (p *packer) budget(size int) { p.first, p.limit = p.n, min(p.n+8*size, packetBits) }

func (p *packer) fits(size int) bool {
	return p.n+size <= p.limit || p.n == p.first && p.n+size <= packetBits
}

// open ends the section that is open and starts another.
func (p *packer) open(section int) {
	if p.section == sectionUpdates || p.section == sectionHeaded {
		p.count(0)
	}
	p.put(uint64(section), sectionBits)
	p.section, p.slotAfter, p.lastGroups = section, 0, 0
}

// address starts a record and returns the code of its slot.
func (p *packer) address(section int, slot uint32) (code uint64, width int) {
	if p.section != section || slot < p.slotAfter {
		p.open(section)
	}
	gap := slot + 1 - p.slotAfter
	p.slotAfter = slot + 1
	return countCode(gap)
}

func (p *packer) bodyOf(o *object, index int, base uint32) body {
	g := &o.groups[index]
	if b := g.bodies[base%uint32(len(g.bodies))]; g.generation == p.generation && b.base == base && b.bits != 0 {
		return b
	}
	return p.encodeBody(g, &o.kind.groups[index], base)
}

func (p *packer) encodeBody(g *group, l *groupLayout, base uint32) body {
	if g.generation != p.generation {
		g.generation, g.bodies = p.generation, [len(g.bodies)]body{}
		g.seal(l, &p.scratch)
	}
	start := p.arena.n
	b := body{base: base, at: uint16(start / 64), bits: largeBody}
	if l.blobs == 0 || g.blobBytes(base) <= pieceBytes {
		g.write(&p.arena, l, base)
		size := p.arena.n - start
		if p.arena.n = start; size <= 8*pieceBytes {
			b.bits, p.arena.n = uint16(size), start+(size+63)&^63
		}
	}
	g.bodies[base%uint32(len(g.bodies))] = b
	return b
}

func (p *packer) copyBody(to *bitWriter, b body) {
	to.copyBits(p.arena.buf, 64*int(b.at), 64*int(b.at)+int(b.bits))
}

func (p *packer) copyChosen(to *bitWriter, groups uint32) {
	for ; groups != 0; groups &= groups - 1 {
		p.copyBody(to, p.chosen[bits.TrailingZeros32(groups)])
	}
}

// mask says which groups a record has, given those of the section's last.
func (w *bitWriter) mask(o *object, groups uint32, last *uint32) {
	if groups == *last {
		w.put(1, 1)
		return
	}
	w.put(uint64(groups)<<1, 1+len(o.groups))
	*last = groups
}

// writeUpdate is writeRecord for an object that has been introduced, with a
// short cut for the usual case of one small group.
func (v *Viewer) writeUpdate(p *packer, slot, only uint32) bool {
	e := &v.entries[slot]
	if !e.usual {
		return !v.details[slot].told || v.writeRecord(p, slot, only)
	}
	groups := v.unsent(slot) & only
	if groups == 0 {
		return true
	}
	g := bits.TrailingZeros32(groups)
	s := v.stream(slot, g)
	b := p.bodyOf(e.object, g, s.acked)
	if groups != p.lastGroups || groups != 1<<g || p.section != sectionUpdates || slot < p.slotAfter || p.n+int(b.bits)+recordBits > p.limit {
		return v.writeRecord(p, slot, groups)
	}
	code, width := countCode(slot + 1 - p.slotAfter)
	p.slotAfter, code, width = slot+1, code|1<<(width&63), width+1
	if size := int(b.bits); width+size <= wordBits {
		word := lowBits(binary.LittleEndian.Uint64(p.arena.buf[8*int(b.at):]), size)
		p.put(code|word<<(width&63), width+size)
	} else {
		p.put(code, width)
		p.copyBody(&p.bitWriter, b)
	}
	s.sent = e.object.groups[g].version
	p.receipt.notes = append(p.receipt.notes, note{streamOf(slot, g), s.sent})
	return true
}

func (v *Viewer) writeAll(p *packer, slot uint32) bool { return v.writeRecord(p, slot, ^uint32(0)) }

// writeRecord writes what fits of a slot's head and of the dirty groups among
// only, and reports whether that was all.
func (v *Viewer) writeRecord(p *packer, slot, only uint32) (all bool) {
	e := &v.entries[slot]
	o := e.object
	if v.isBlank(slot) {
		return true
	}
	wanted, size, headed, headOwed := v.unsent(slot)&only, recordBits, false, false
	if d := &v.details[slot]; !e.usual {
		wanted, headed, headOwed = wanted&^d.large, d.head.acked != d.version, d.head.sent != d.version
	}
	if headed {
		size += headBits
	}
	var groups uint32
	for m := wanted; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		b := p.bodyOf(o, g, v.stream(slot, g).acked)
		if b.bits == largeBody {
			v.awaitTransfer(slot, g)
			wanted &^= 1 << g
		} else if p.fits(size + int(b.bits)) {
			p.chosen[g], groups, size = b, groups|1<<g, size+int(b.bits)
		}
	}
	if groups == 0 && (wanted != 0 || !headOwed || !p.fits(size)) {
		return wanted == 0 && !headOwed
	}
	if headed {
		p.fixed(p.address(sectionHeaded, slot))
		if v.writeHead(p, slot); e.visible == 0 {
			return true
		}
	} else {
		p.fixed(p.address(sectionUpdates, slot))
	}
	p.mask(o, groups, &p.lastGroups)
	p.copyChosen(&p.bitWriter, groups)
	for m := groups; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		v.stream(slot, g).sent = o.groups[g].version
		p.receipt.notes = append(p.receipt.notes, note{streamOf(slot, g), o.groups[g].version})
	}
	if !e.usual {
		v.details[slot].lost &^= groups
		v.classify(slot)
	}
	return groups == wanted
}

// identity is the rest of a head, after the number of packets for which the object has
// had its slot. It says which object that is, and which of its groups are visible.
func (w *bitWriter) identity(o *object, visible, awaited uint32, lastLayout *uint64) {
	if !w.flag(visible != 0) {
		return
	}
	w.wide(o.id)
	if layout := o.kind.public.Layout; !w.flag(layout == *lastLayout) {
		w.put(layout, registry.LayoutBits)
		*lastLayout = layout
	}
	w.put(uint64(visible), len(o.groups))
	if !w.flag(awaited == visible) {
		w.put(uint64(awaited), len(o.groups))
	}
}

func (v *Viewer) writeHead(p *packer, slot uint32) {
	e, d := &v.entries[slot], &v.details[slot]
	p.wide(uint64(v.next - v.origins[slot].born))
	p.identity(e.object, e.visible, d.awaited, &p.lastLayout)
	if e.visible != 0 && d.absent {
		v.origins[slot].shown = v.next
	}
	d.head.sent, d.told, d.absent, d.forming = d.version, true, e.visible == 0, false
	p.receipt.notes = append(p.receipt.notes, note{streamOf(slot, headGroup), d.version})
}
