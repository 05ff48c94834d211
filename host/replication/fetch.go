package replication

// A viewer goes cold between two ticks. These bring it into the cache: a loop that does
// nothing else waits for many lines at once, where the real work waits for one after another.

// maxFetchedOrigins bounds the births and removals that one flush reads ahead for.
const maxFetchedOrigins = 16

// fetch reads a slot.
func (v *Viewer) fetch(slot uint32) uint32 {
	d := &v.details[slot]
	return v.entries[slot].visible + d.version + uint32(len(d.further))
}

// fetchDue reads what the flush of a viewer needs even if it shares all that it sees.
func (s *Scene) fetchDue(all []news) {
	var sum uint32
	for _, v := range s.due {
		// One field of each cache line.
		sum += v.seat + v.shared.cursor + uint32(v.taken) + v.fresh.cursor + v.urgent.cursor + uint32(v.input) + v.next +
			uint32(len(v.details)+len(v.free)+v.turn+len(v.active)+v.unnumbered.head+v.actionsLost.head+v.merged)
	}
	for _, v := range s.due {
		if v.receipts[v.next%window] == nil && len(v.shared.words) > 0 {
			sum += uint32(v.shared.words[0] + v.dirty.words[0])
		}
		if len(v.acks) > 0 {
			sum += v.acks[0].fetch()
		}
	}
	origins := 0
	for _, n := range all {
		if n.groups != 0 && n.object.bornIn != s.bulletin {
			continue
		}
		if origins++; origins > maxFetchedOrigins {
			break
		}
		for _, v := range s.due {
			if int(n.slot) < len(v.origins) {
				sum += v.origins[n.slot].born
			}
		}
	}
	s.fetched += sum
}

// fetch reads the first note's entry, and the list that the viewer's next packet will fill again.
func (r *Receipt) fetch() (sum uint32) {
	if len(r.notes) > 0 {
		sum = r.viewer.entries[r.notes[0].slot()].visible
	}
	if n := len(r.shared); n > 0 {
		sum += r.shared[0] + r.shared[n/2] + r.shared[n-1]
	}
	return sum + uint32(len(r.pieces))
}
