package meter

import "regexp"

const (
	// These bound the functions that are examined for whether they unwind.
	maxUnwinders     = 200
	maxUnwinderBytes = 16 << 10
	// maxUnwindDepth bounds the calls followed from one, and so the host's stack.
	maxUnwindDepth = 8
)

// unwinder finds functions that never return 0, which to Go is an ordinary return.
type unwinder struct {
	module *Module
	known  map[uint32]bool
	depth  int
}

// likelyToUnwind only spares the others the proof.
var likelyToUnwind = regexp.MustCompile(`^runtime\.(morestack|throw$|fatal$|(go|sig)?[pP]anic)`)

func (u *unwinder) alwaysUnwinds(index uint32) bool {
	m := u.module
	if always, ok := u.known[index]; ok {
		return always
	}
	if int(index) < len(m.Imports) || len(u.known) == maxUnwinders || u.depth == maxUnwindDepth || !likelyToUnwind.Match(m.names[index]) {
		return false
	}
	u.known[index] = false // for any call to itself
	u.depth++
	u.known[index] = suits(func() {
		f, d, body := new(function), new(dispatcher), m.bodies[int(index)-len(m.Imports)]
		require(len(body) <= maxUnwinderBytes)
		f.decode(m, m.typeOf(index), body)
		d.find(f)
		g := newGraph(f, d, u)
		for _, n := range g.nodes {
			require(n.exit != returns || g.leavesNonzero(n))
		}
	})
	u.depth--
	return u.known[index]
}
