package replication

import (
	"cmp"
	"math/bits"
	"slices"
)

// maxLag is how many bulletins back a group remembers its versions.
const maxLag = 64

// news is what a bulletin says of one object. A bulletin is all that one Flush
// has to tell of the objects in common slots, and they are numbered from 1.
type news struct {
	object *object
	// groups masks those that the room sees and that have changed. A removal has none.
	slot, groups uint32
}

// chronicle is which bulletins had a new version of a group.
type chronicle struct {
	// published is the version in the last of them, and publishedIn its number.
	published   uint32
	publishedIn uint64
	// before has a bit for that bulletin, lowest, and for each that came before it.
	before uint64
}

// versionIn returns the version that a group had in a bulletin, or 0 if there was none or it is forgotten.
func (o *object) versionIn(group int, bulletin uint64) uint32 {
	r := &o.groups[group].chronicle
	switch {
	case o.bornIn > bulletin:
		return 0
	case r.publishedIn <= bulletin:
		return r.published
	case r.publishedIn-bulletin > maxLag:
		return 0
	}
	// Versions skip 0 as they wrap, so counting back stops there.
	return r.published - min(r.published, uint32(bits.OnesCount64(r.before<<(maxLag-(r.publishedIn-bulletin)))))
}

// publish issues a bulletin and leaves its news in p. One without news is called
// for only by an object that has counted on its number.
func (s *Scene) publish(p *packer) {
	next := s.bulletin + 1
	called := s.retired.size() > 0 && s.retired.all()[0].until == next
	for _, o := range s.changed {
		if !o.isCommon {
			continue
		}
		called = called || o.bornIn == next
		if groups := o.publish(next, &p.scratch); groups != 0 || o.removed && o.bornIn != next {
			p.news = append(p.news, news{o, o.slot, groups})
		}
	}
	if !called && len(p.news) == 0 {
		return
	}
	s.bulletin = next
	slices.SortFunc(p.news, func(a, b news) int { return cmp.Compare(a.slot, b.slot) })
	for _, v := range s.viewers {
		switch {
		case len(p.news) == 0:
			v.taken = next
		case v.paused:
			v.limitLag()
			v.decline(p.news)
			v.troubledIn = next
		default:
			v.rouse()
		}
	}
}

// publish returns the groups of which a bulletin is to tell.
func (o *object) publish(bulletin uint64, scratch *[]byte) (groups uint32) {
	if o.removed {
		return 0
	}
	for m := o.kind.room; m != 0; m &= m - 1 {
		i := bits.TrailingZeros32(m)
		if g := &o.groups[i]; g.version != g.published || o.bornIn == bulletin {
			g.seal(&o.kind.groups[i], scratch)
			g.chronicle = chronicle{g.version, bulletin, g.before<<(bulletin-g.publishedIn) | 1}
			groups |= 1 << i
		}
	}
	return groups
}

// decline has the viewer track the objects of a bulletin that it cannot send.
func (v *Viewer) decline(all []news) {
	for _, n := range all {
		v.track(n.object)
	}
	v.taken = v.scene.bulletin
}
