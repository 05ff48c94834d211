package replication

import (
	"bytes"
	"math"
	"math/bits"
	"weak"
)

// group is the replicated state of one group of one object. It is written as a
// body, which brings a client up to date from a base, the version that it has
// acknowledged, or from any later version that it may hold by now.
type group struct {
	// version is never 0, which as a base means that the client has nothing.
	version uint32
	// sealed says that the version has been encoded, so that a change needs a new one.
	sealed bool
	chronicle
	// bodies are in the arena of that generation, indexed by their base's low bits.
	generation uint64
	bodies     [4]body
	tracks     []track
	blobs      []blob
	// parcels are the large bodies that viewers are sending: the whole, and one other.
	parcels [2]weak.Pointer[parcel]
}

// trackDepth is how many versions a base may be behind for low bits to be sent.
const trackDepth = 8

// track is a number's code and its recent moves.
type track struct {
	code uint64
	// moves holds how far each of the last versions took the code, newest
	// lowest, in 16 bits that stick at their limit.
	moves     [trackDepth / 4]uint64
	changedAt uint32
}

// travel bounds how far the code has been from where it is in the last lag versions.
func (t *track) travel(lag uint32) (sum uint64) {
	if lag > trackDepth {
		return math.MaxUint16
	}
	for i := range lag {
		sum += t.moves[i/4] >> (i % 4 * 16) & math.MaxUint16
	}
	return sum
}

// blob is a field that is not a number. It is encoded only when someone is sent it.
type blob struct {
	canonical, encoded []byte
	stale              bool
	changedAt          uint32
	// edits are the latest, with their bytes end to end in log. They serve any
	// base from the version oldest on, and serial numbers the last.
	edits  queue[edit]
	log    []byte
	logged int
	oldest uint32
	serial uint16
}

type edit struct {
	version uint32
	size    int
}

// open starts a version unless the present one is still unseen.
func (g *group) open() {
	if !g.sealed {
		return
	}
	g.version, g.sealed, g.generation = max(g.version+1, 1), false, 0
	for i := range g.tracks {
		m := &g.tracks[i].moves
		m[0], m[1] = m[0]<<16, m[1]<<16|m[0]>>48
	}
}

// take copies the group's fields from a row in the live layout, and reports
// whether that began a version.
func (g *group) take(c *class, index int, row []byte) (opened bool) {
	wasSealed := g.sealed
	for _, f := range c.groups[index].fields {
		start, end := c.live.Body.FieldAt(row, c.sources[f.index])
		n := f.number
		if n == nil {
			if b := &g.blobs[f.at]; !bytes.Equal(b.canonical, row[start:end]) {
				g.open()
				b.canonical, b.stale = append(b.canonical[:0], row[start:end]...), true
			}
			continue
		}
		start += n.head()
		for i := range n.parts {
			t := &g.tracks[f.at+i]
			if code := n.code(row[start+i*n.size:]); code != t.code {
				g.open()
				move := min(code-t.code, t.code-code, math.MaxUint16-t.moves[0]&math.MaxUint16)
				t.code, t.moves[0], t.changedAt = code, t.moves[0]+move, g.version
			}
		}
	}
	return wasSealed && !g.sealed
}

// seal encodes the blobs that have changed.
func (g *group) seal(l *groupLayout, scratch *[]byte) {
	if g.sealed = true; l.blobs == 0 {
		return
	}
	for _, f := range l.fields {
		if f.number == nil && g.blobs[f.at].stale {
			b := &g.blobs[f.at]
			*scratch, _ = f.encode((*scratch)[:0], b.canonical)
			b.advance(*scratch, g.version)
		}
	}
}

func (b *blob) advance(next []byte, version uint32) {
	if b.stale = false; bytes.Equal(b.encoded, next) {
		return
	}
	if min(len(b.encoded), len(next)) < minEditable {
		b.edits, b.log, b.logged, b.oldest = queue[edit]{}, nil, 0, version
	} else {
		if len(b.log) > 2*b.logged {
			b.log = append(b.log[:0], b.log[len(b.log)-b.logged:]...)
		}
		before := len(b.log)
		b.log = appendEdit(b.log, b.encoded, next)
		b.edits.push(edit{version, len(b.log) - before})
		b.logged += len(b.log) - before
		for b.edits.size() > maxEdits || b.logged > len(next)/2 {
			dropped := b.edits.pop()
			b.oldest, b.logged = dropped.version, b.logged-dropped.size
		}
	}
	b.encoded, b.changedAt = append(b.encoded[:0], next...), version
	b.serial++
}

// since reports whether a version is later than base. Ages stay right when versions wrap.
func (g *group) since(base, version uint32) bool {
	return base == 0 || g.version-version < g.version-base
}

// editsFrom returns the edits that lead on from base and their bytes, or false
// if the blob must go whole.
func (g *group) editsFrom(b *blob, base uint32) (edits []edit, log []byte, ok bool) {
	if g.since(base, b.oldest) {
		return nil, nil, false
	}
	edits, start := b.edits.all(), len(b.log)
	first := len(edits)
	for ; first > 0 && g.since(base, edits[first-1].version); first-- {
		start -= edits[first-1].size
	}
	return edits[first:], b.log[start:], len(b.encoded) >= minEditable
}

// blobBytes is the least that the body from base takes.
func (g *group) blobBytes(base uint32) (size int) {
	for i := range g.blobs {
		if b := &g.blobs[i]; g.since(base, b.changedAt) {
			if _, log, ok := g.editsFrom(b, base); ok {
				size += len(log)
			} else {
				size += len(b.encoded)
			}
		}
	}
	return size
}

// write writes the body of a sealed group.
func (g *group) write(w *bitWriter, l *groupLayout, base uint32) {
	for _, f := range l.fields {
		if f.number != nil {
			g.writeNumber(w, f.number, g.tracks[f.at:f.at+f.number.parts], base)
		} else if b := &g.blobs[f.at]; w.flag(g.since(base, b.changedAt)) {
			g.writeBlob(w, b, base)
		}
	}
}

// writeNumber sends as many low bits as tell the code from every other that the client may hold.
func (g *group) writeNumber(w *bitWriter, n *number, tracks []track, base uint32) {
	var changed, travel uint64
	for i := range tracks {
		if t := &tracks[i]; g.since(base, t.changedAt) {
			changed, travel = changed|1<<i, travel|t.travel(g.version-base)
		}
	}
	if changed == 0 {
		w.put(0, 1)
		return
	}
	low := bits.Len64(travel) + 1
	if base == 0 || low > maxLowWidth || n.width > 0 && low+lowWidthBits/n.parts >= n.width {
		low = 0
	}
	switch {
	case n.parts > 1:
		w.put(1|uint64(low)<<1|changed<<(1+lowWidthBits), 1+lowWidthBits+n.parts)
	case low > 0:
		w.put(0b11|uint64(low)<<2, 2+lowWidthBits)
	default:
		w.put(0b01, 2)
	}
	for ; changed != 0; changed &= changed - 1 {
		if code := tracks[bits.TrailingZeros64(changed)].code; low > 0 {
			w.put(lowBits(code, low), low)
		} else {
			n.write(w, code)
		}
	}
}

func (g *group) writeBlob(w *bitWriter, b *blob, base uint32) {
	if edits, log, ok := g.editsFrom(b, base); w.flag(ok) {
		w.put(uint64(b.serial), serialBits)
		w.count(uint32(len(edits)))
		for _, e := range edits {
			w.sized(log[:e.size])
			log = log[e.size:]
		}
	} else if w.sized(b.encoded); len(b.encoded) >= minEditable {
		w.put(uint64(b.serial), serialBits)
	}
}
