package replication

import "math/bits"

// edition is a bulletin as it goes to the viewers that have settled the same one.
type edition struct {
	settled uint64
	// The writer holds the records of updates end to end, as a section does.
	bitWriter
	updates []clipping
	// headed are the objects whose heads such a client may lack, and heads holds their records.
	headed []heading
	heads  bitWriter
	// large are the objects that need more than a packet.
	large []news
}

// heading is news that needs a head. Its clipping spans the record from its identity on, in
// edition.heads. Those bits suit a packet whose precedent is before, and make that after.
type heading struct {
	clipping
	before, after precedent
	bodyBits      int
}

// clipping is a record in an edition, and the bits at which its bodies start and end.
type clipping struct {
	news
	start, end int
}

// remainder is what a viewer has yet to send of its edition.
type remainder struct {
	settled     uint64
	text, heads []byte
	updates     []clipping
	headed      []heading
}

func (r *remainder) remains() bool { return len(r.updates)+len(r.headed) > 0 }

func (p *packer) editionFor(settled uint64) *edition {
	for _, e := range p.editions {
		if e.settled == settled {
			return e
		}
	}
	e := p.spareEditions.get()
	e.settled, e.n, e.heads.n, p.editions = settled, 0, 0, append(p.editions, e)
	var (
		slotAfter, lastGroups uint32
		last                  precedent
	)
	for _, n := range p.news {
		switch size := p.choose(n, settled); {
		case size > 8*pieceBytes:
			e.large = append(e.large, n)
		case n.groups == 0 || n.object.bornIn > settled:
			start, before := e.heads.n, last
			p.writeAfterAge(&e.heads, n, &last)
			e.headed = append(e.headed, heading{clipping{n, start, e.heads.n}, before, last, size})
		default:
			e.count(n.slot + 1 - slotAfter)
			e.mask(n.object, n.groups, &lastGroups)
			e.updates, slotAfter = append(e.updates, clipping{n, e.n, e.n + size}), n.slot+1
			p.copyChosen(&e.bitWriter, n.groups)
		}
	}
	return e
}

// choose finds the bodies of some news, and returns their size in bits.
func (p *packer) choose(n news, settled uint64) (size int) {
	p.trimArena()
	for m := n.groups; m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		p.chosen[g] = p.bodyOf(n.object, g, n.object.versionIn(g, settled))
		size += int(p.chosen[g].bits)
	}
	return size
}

// writeAfterAge writes a headed record of the chosen bodies, from its identity on.
func (p *packer) writeAfterAge(to *bitWriter, n news, last *precedent) {
	o := n.object
	if to.identity(o, o.seenByRoom(), o.kind.room, &last.lastLayout); !o.removed {
		to.mask(o, n.groups, &last.lastGroups)
		p.copyChosen(to, n.groups)
	}
}

// dropBulletin lets go of the scene's objects.
func (p *packer) dropBulletin() {
	for _, e := range p.editions {
		e.updates, e.headed, e.large = emptied(e.updates), emptied(e.headed), emptied(e.large)
		p.spareEditions.put(e, maxLag)
	}
	p.news, p.editions = emptied(p.news), emptied(p.editions)
}

// takeBulletin begins a flush. A viewer that is short of budget must weigh each
// group's priority, so it takes none.
func (v *Viewer) takeBulletin(p *packer) {
	if v.taken == v.scene.bulletin {
		return
	}
	if v.limitLag(); v.congested {
		v.decline(p.news)
		return
	}
	e := p.editionFor(v.settled())
	for _, n := range e.large {
		v.track(n.object)
	}
	v.grow(int(p.news[len(p.news)-1].slot) + 1)
	p.remainder = remainder{e.settled, e.buf, e.heads.buf, e.updates, e.headed}
}

// declineRest follows the flush's last packet.
func (v *Viewer) declineRest(p *packer) {
	for _, u := range p.updates {
		v.track(u.object)
	}
	for _, h := range p.headed {
		v.track(h.object)
	}
	v.taken, p.remainder = v.scene.bulletin, remainder{}
}

// writeShared copies each run of updates to shared objects in one piece.
func (v *Viewer) writeShared(p *packer) {
	for len(p.updates) > 0 {
		first, count := &p.updates[0], 1
		if v.shared.has(first.slot) {
			if !p.fits(recordBits + first.end - first.start) {
				return
			}
			p.fixed(p.address(sectionUpdates, first.slot))
			p.mask(first.object, first.groups, &p.lastGroups)
			carried, limit := append(p.receipt.shared, first.slot), first.start+p.limit-p.n
			for ; count < len(p.updates) && p.updates[count].end <= limit && v.shared.has(p.updates[count].slot); count++ {
				carried = append(carried, p.updates[count].slot)
			}
			last := &p.updates[count-1]
			p.copyBits(p.text, first.start, last.end)
			p.receipt.shared, p.slotAfter, p.lastGroups = carried, last.slot+1, last.groups
		}
		p.updates = p.updates[count:]
	}
	for len(p.headed) > 0 && v.writeHeaded(p, &p.headed[0]) {
		p.headed = p.headed[1:]
	}
}

// writeHeaded returns false if there is no room.
func (v *Viewer) writeHeaded(p *packer, n *heading) bool {
	o := n.object
	isNew := o.bornIn > v.taken
	if _, tracked := v.slotOf(o); tracked || !isNew && !v.shared.has(n.slot) {
		return true
	}
	if !p.fits(recordBits + headBits + n.bodyBits) {
		return false
	}
	if isNew {
		v.origins[n.slot] = origin{v.next, v.next}
		v.shared.add(n.slot)
	}
	p.fixed(p.address(sectionHeaded, n.slot))
	if p.wide(uint64(v.next - v.origins[n.slot].born)); p.precedent == n.before {
		p.copyBits(p.heads, n.start, n.end)
		p.precedent = n.after
	} else {
		p.choose(n.news, p.settled)
		p.writeAfterAge(&p.bitWriter, n.news, &p.precedent)
	}
	p.receipt.shared = append(p.receipt.shared, n.slot)
	return true
}
