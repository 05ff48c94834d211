package replication

import (
	"math/bits"

	"github.com/thwonk-host/thwonk/host/registry"
)

// stride is how far behind the present a group of priority 1 is ranked.
const stride = 100 * registry.MaxPriority

// backlog orders the dirty groups of a viewer whose budget does not cover them.
// A group is ranked behind the one last sent by the inverse of its priority, and
// keeps its rank while it waits. So each gets its share and none starves.
type backlog struct {
	congested bool
	// ranks is a heap, lowest first, and present the last rank taken from it.
	ranks   []rank
	present uint64
}

type rank struct {
	rank uint64
	streamID
}

// streamID is a slot and a group.
type streamID uint32

// headGroup stands for an object's head where a group is expected.
const headGroup = registry.MaxGroups

func streamOf(slot uint32, group int) streamID { return streamID(slot<<6 | uint32(group)) }
func (id streamID) slot() uint32               { return uint32(id >> 6) }
func (id streamID) group() int                 { return int(id & 63) }

func (v *Viewer) writeUpdates(p *packer) {
	if !v.congested {
		v.dirty.sweep(func(slot uint32) bool { return v.writeUpdate(p, slot, ^uint32(0)) })
		return
	}
	v.dirty.sweep(v.rankDirty)
	for len(v.ranks) > 0 {
		first := v.ranks[0]
		if !v.writeUpdate(p, first.slot(), 1<<first.group()) {
			return
		}
		v.details[first.slot()].ranked &^= 1 << first.group()
		v.present = first.rank
		v.dropFirstRank()
	}
}

func (v *Viewer) rankDirty(slot uint32) bool {
	d := &v.details[slot]
	for m := v.unsent(slot) &^ (d.ranked | d.large); m != 0; m &= m - 1 {
		g := bits.TrailingZeros32(m)
		d.ranked |= 1 << g
		v.addRank(rank{v.present + uint64(stride/v.entries[slot].object.kind.rules[g].priority), streamOf(slot, g)})
	}
	return true
}

// The heap is written out because container/heap allocates for each element.
func (b *backlog) addRank(r rank) {
	b.ranks = append(b.ranks, r)
	for i := len(b.ranks) - 1; i > 0 && b.ranks[(i-1)/2].rank > r.rank; i = (i - 1) / 2 {
		b.ranks[i], b.ranks[(i-1)/2] = b.ranks[(i-1)/2], r
	}
}

func (b *backlog) dropFirstRank() {
	b.ranks = swapOut(b.ranks, 0)
	for i, child, h := 0, 1, b.ranks; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].rank < h[child].rank {
			child++
		}
		if h[i].rank <= h[child].rank {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}
