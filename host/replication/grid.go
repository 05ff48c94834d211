package replication

import "math"

const (
	// hysteresis is how many radii away an object leaves a view that it entered at one.
	hysteresis = 1.1
	// roundingMargin covers the rounding of distances where they are only estimated.
	roundingMargin = 1.001
	// maxCell keeps a cell's neighbours within int32. All beyond share the outermost cells.
	maxCell = 1 << 30
)

type point struct{ x, y, z float64 }

// nowhere is the viewpoint of a viewer that has none.
var nowhere = point{x: math.Inf(1)}

// squared returns the square of a distance. The conversions forbid fused
// arithmetic, so that two points are the same distance apart wherever it is asked.
func squared(a, b point) float64 {
	x, y, z := a.x-b.x, a.y-b.y, a.z-b.z
	return float64(x*x) + float64(y*y) + float64(z*z)
}

// grid decides who is near what, for one radius. After each move, a pair within
// the radius is in view and a pair beyond the hysteresis is not. So only a move
// across one of those two distances needs any more than arithmetic.
type grid struct {
	radius float64
	// enter and leave are the squares of the two distances.
	enter, leave float64
	// A cell is as wide as the leaving distance, so all that is in view is in the 27 around.
	perUnit float64
	cells   map[cellKey]*cell
	spare   spares[cell]
	objects int
}

type cellKey [3]int32

type cell struct {
	key   cellKey
	spots []spot
	// lenses are those in this cell and in its neighbours.
	lenses []*lens
}

// spot keeps an object's position where a cell's can be read in a row.
type spot struct {
	at    point
	place *place
}

// place is an object in a grid.
type place struct {
	grid   *grid
	cell   *cell
	index  int
	object *object
	groups uint32
}

// lens is a viewer in a grid.
type lens struct {
	at     point
	viewer *Viewer
	grid   *grid
	centre cellKey
	cells  []*cell
}

func (s *Scene) gridOf(radius float64) *grid {
	for _, g := range s.grids {
		if g.radius == radius {
			return g
		}
	}
	far := radius * hysteresis
	g := &grid{radius: radius, enter: radius * radius, leave: far * far, perUnit: 1 / (far * roundingMargin), cells: map[cellKey]*cell{}}
	s.grids = append(s.grids, g)
	for _, v := range s.viewers {
		v.addLens(g)
	}
	return g
}

func (v *Viewer) addLens(g *grid) {
	l := &lens{at: nowhere, viewer: v, grid: g}
	v.lenses = append(v.lenses, l)
	l.move(v.at)
}

func (g *grid) keyOf(at point) cellKey { return cellKey{g.along(at.x), g.along(at.y), g.along(at.z)} }

func (g *grid) along(x float64) int32 {
	if x = math.Floor(x * g.perUnit); math.Abs(x) > maxCell {
		x = math.Copysign(maxCell, x)
	}
	return int32(x)
}

func (g *grid) cellAt(key cellKey) *cell {
	c := g.cells[key]
	if c == nil {
		c = g.spare.get()
		c.key, g.cells[key] = key, c
	}
	return c
}

func (g *grid) prune(c *cell) {
	if len(c.spots)+len(c.lenses) == 0 {
		delete(g.cells, c.key)
		g.spare.put(c, maxSpare)
	}
}

// cross tells a viewer if a move between two squared distances changes what it sees.
func (g *grid) cross(v *Viewer, p *place, before, now float64) {
	if now <= g.enter && before > g.enter {
		v.review(p.object, p.groups, 0)
	} else if now > g.leave && before <= g.leave {
		v.review(p.object, 0, p.groups)
	}
}

// ring holds the squared distances at which a move can have ended if it crossed
// anything. Few pairs are in it, so that one test, well predicted, passes over the rest.
type ring struct{ middle, half float64 }

func (g *grid) ringOf(from, to point) ring {
	step := math.Sqrt(squared(from, to))
	if step >= g.radius {
		return ring{0, math.Inf(1)}
	}
	inner, outer := (g.radius-step)/roundingMargin, (g.radius*hysteresis+step)*roundingMargin
	return ring{(outer*outer + inner*inner) / 2, (outer*outer - inner*inner) / 2}
}

func (r ring) holds(d float64) bool { return math.Abs(d-r.middle) <= r.half }

func (g *grid) add(p *place, o *object, groups uint32) {
	*p = place{grid: g, object: o, groups: groups}
	p.enter(o.at)
	p.tell(nowhere, o.at)
}

func (p *place) enter(at point) {
	p.cell = p.grid.cellAt(p.grid.keyOf(at))
	p.index, p.cell.spots = len(p.cell.spots), append(p.cell.spots, spot{at, p})
	p.grid.objects++
}

func (p *place) remove() {
	c := p.cell
	c.spots[len(c.spots)-1].place.index = p.index
	c.spots = swapOut(c.spots, p.index)
	p.grid.prune(c)
	p.grid.objects--
}

func (p *place) move(from, to point) {
	if p.grid.keyOf(to) == p.cell.key {
		p.cell.spots[p.index].at = to
	} else {
		p.tell(from, to)
		p.remove()
		p.enter(to)
	}
	p.tell(from, to)
}

// tell shows a move to the viewers around the object's cell.
func (p *place) tell(from, to point) {
	ring := p.grid.ringOf(from, to)
	for _, l := range p.cell.lenses {
		if now := squared(l.at, to); ring.holds(now) {
			p.grid.cross(l.viewer, p, squared(l.at, from), now)
		}
	}
}

func (l *lens) move(to point) {
	from, g := l.at, l.grid
	l.at = to
	if from == nowhere || to == nowhere || g.keyOf(to) != l.centre {
		l.look(from, to)
		for _, c := range l.cells {
			c.lenses = without(c.lenses, l)
			g.prune(c)
		}
		if l.cells = l.cells[:0]; to == nowhere {
			return
		}
		l.centre = g.keyOf(to)
		for i := range int32(27) {
			c := g.cellAt(cellKey{l.centre[0] + i%3 - 1, l.centre[1] + i/3%3 - 1, l.centre[2] + i/9 - 1})
			c.lenses, l.cells = append(c.lenses, l), append(l.cells, c)
		}
	}
	l.look(from, to)
}

// look shows a viewer what its own move has done to the objects in its cells.
func (l *lens) look(from, to point) {
	ring := l.grid.ringOf(from, to)
	for _, c := range l.cells {
		for i := range c.spots {
			s := &c.spots[i]
			if now := squared(s.at, to); ring.holds(now) {
				l.grid.cross(l.viewer, s.place, squared(s.at, from), now)
			}
		}
	}
}
