package replication

import "slices"

// sparePackets is how many receipts a scene keeps for each viewer: a round trip's worth.
const sparePackets = 16

// Receipt stands for a packet whose fate is unknown. Call exactly one of its
// methods, once, and then drop it. A viewer with 128 of them out sends no more.
type Receipt struct {
	viewer *Viewer
	// scene is the viewer's, so that Ack can leave the viewer out of the cache.
	scene  *Scene
	number uint32
	sentAt Time
	// follows is the last bulletin that had been taken before it.
	follows uint64
	notes   []note
	// shared has the slots of the shared objects that it tells of.
	shared  []uint32
	pieces  []piece
	actions []uint32
}

// note is a version of a group or of a head that a packet carried.
type note struct {
	streamID
	version uint32
}

// flight is a viewer's packets, which are numbered from 1.
type flight struct {
	// oldest is the first whose fate is unknown, or next if there is none.
	next, oldest uint32
	// lostUntil is oldest, or just past the last packet after it that was lost.
	lostUntil uint32
	// inputIn is the first packet with the present input.
	inputIn uint32
	rests   []rest
	// acks have been reported, and wait for the viewer's flush.
	acks     []*Receipt
	receipts [window]*Receipt
}

// rest is a lost version that waits out its group's resend time.
type rest struct {
	note
	until Time
}

func (r *Receipt) reset(v *Viewer, now Time) {
	clear(r.pieces)
	*r = Receipt{
		viewer: v, scene: v.scene, number: v.next, sentAt: now, follows: v.taken,
		notes: r.notes[:0], shared: r.shared[:0], pieces: r.pieces[:0], actions: r.actions[:0],
	}
}

// Ack reports that the packet has arrived.
func (r *Receipt) Ack() {
	// A flush that is coming anyway will have the viewer in the cache.
	if s := r.scene; s.awake {
		s.acks = append(s.acks, r)
		return
	}
	r.report((*Viewer).acked)
}

// sortAcks gives each viewer its own, to settle as its turn comes.
func (s *Scene) sortAcks() {
	for _, r := range s.acks {
		if v := r.viewer; v.paused || v.closed {
			r.report((*Viewer).acked)
		} else {
			v.acks = append(v.acks, r)
			v.rouse()
		}
	}
	s.acks = emptied(s.acks)
}

func (v *Viewer) settleAcks() {
	v.scene.sortAcks()
	for _, r := range v.acks {
		r.report((*Viewer).acked)
	}
	v.acks = v.acks[:0]
}

// Lost reports that the packet was not acknowledged. It may have arrived all the same.
func (r *Receipt) Lost() { r.report((*Viewer).lost) }

func (r *Receipt) report(settle func(*Viewer, *Receipt)) {
	v := r.viewer
	if v.receipts[r.number%window] == r {
		v.resolve(r, settle)
	}
	r.reset(v, 0)
	r.viewer = nil
	v.scene.receipts.put(r, sparePackets*len(v.scene.viewers))
}

func (v *Viewer) resolve(r *Receipt, settle func(*Viewer, *Receipt)) {
	wasFull := v.next-v.oldest == window
	settle(v, r)
	v.receipts[r.number%window] = nil
	for v.oldest != v.next && v.receipts[v.oldest%window] == nil {
		v.oldest++
	}
	if after(v.oldest, v.lostUntil) {
		v.lostUntil = v.oldest
	}
	if wasFull || v.promised != v.lastMark || v.hasBudgeted() {
		v.rouse()
	}
}

// abandonFlight counts every packet under way as lost. After a change of layout,
// a client may be unable to read one that arrives late.
func (v *Viewer) abandonFlight() {
	for v.oldest != v.next {
		v.resolve(v.receipts[v.oldest%window], (*Viewer).lost)
	}
}

func (v *Viewer) acked(r *Receipt) {
	var fetched uint32
	for _, n := range r.notes {
		if n.group() >= inlineStreams {
			fetched += v.fetch(n.slot())
		} else {
			fetched += v.entries[n.slot()].visible
		}
	}
	v.scene.fetched += fetched
	for _, n := range r.notes {
		slot, g := n.slot(), n.group()
		if e := &v.entries[slot]; g == headGroup {
			v.headAcked(n)
		} else if e.visible>>g&1 != 0 {
			s := v.stream(slot, g)
			if s.acked != 0 && after(n.version, s.acked) || s.acked == 0 && !after(*v.details[slot].sinceOf(g), r.number) {
				s.acked = n.version
			}
		}
	}
	for _, p := range r.pieces {
		v.pieceAcked(p)
	}
	for _, number := range r.actions {
		v.actionAcked(number)
	}
	v.dropMet()
}

func (v *Viewer) headAcked(n note) {
	slot := n.slot()
	if d := &v.details[slot]; v.entries[slot].object != nil && (d.head.acked == 0 || after(n.version, d.head.acked)) {
		if d.head.acked = n.version; n.version == d.version {
			d.head.sent = n.version // another packet with this head may have been lost
		}
		v.classify(slot)
		v.tidy(slot)
	}
}

func (v *Viewer) lost(r *Receipt) {
	v.troubledIn = v.taken
	for _, slot := range r.shared {
		v.sharedLost(slot, r)
	}
	for _, n := range r.notes {
		v.sharedLost(n.slot(), r)
		if e := &v.entries[n.slot()]; n.group() == headGroup && e.object != nil {
			if d := &v.details[n.slot()]; d.head.sent == n.version && d.head.acked != n.version {
				d.head.sent = 0
				v.fresh.add(n.slot())
			}
		} else if uint64(e.visible)>>n.group()&1 != 0 {
			v.groupLost(n, r)
		}
	}
	for _, p := range r.pieces {
		v.pieceLost(p)
	}
	for _, number := range r.actions {
		v.actionsLost.push(number)
	}
	v.inputOwed = v.inputOwed || r.number == v.inputIn && v.input != 0
	if after(r.number+1, v.lostUntil) {
		v.lostUntil = r.number + 1
	}
	v.markLost(r.number)
	v.rouse()
}

// groupLost arranges a resend, unless something newer is under way.
func (v *Viewer) groupLost(n note, r *Receipt) {
	slot, g := n.slot(), n.group()
	s, d := v.stream(slot, g), &v.details[slot]
	if s.sent != n.version || s.acked == 0 && after(*d.sinceOf(g), r.number) {
		return
	}
	if wait := v.entries[slot].object.kind.rules[g].resend; wait == 0 || s.acked == 0 || d.large>>g&1 != 0 {
		s.sent = 0
		v.soil(slot, 1<<g)
	} else if d.lost>>g&1 == 0 {
		d.lost |= 1 << g
		v.classify(slot)
		v.rests = append(v.rests, rest{n, r.sentAt + min(Time(wait), Never-1-r.sentAt)})
	}
}

// expireRests resends what has waited long enough, and returns when the next will have.
func (v *Viewer) expireRests(now Time) Time {
	next := Never
	for i, r := range slices.Backward(v.rests) {
		if v.details[r.slot()].lost>>r.group()&1 != 0 && v.stream(r.slot(), r.group()).sent == r.version {
			if r.until > now {
				next = min(next, r.until)
				continue
			}
			v.resend(r.slot(), 1<<r.group())
		}
		v.rests = swapOut(v.rests, i)
	}
	return next
}
