package world

import (
	"cmp"
	"math"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// maxGrids is how many sizes of cell one class may have indexes for.
const maxGrids = 3

type cell [3]int32

// grid is an index by position.
type grid struct {
	size  float64
	cells map[cell][]point
}

type point struct {
	at     abi.Vec3
	object *Object
	// entry indexes the object's entries.
	entry int
}

// Position reads a canonical vec2 or vec3.
func Position(value []byte) abi.Vec3 {
	if value[0] == abi.FixArray|2 {
		flat := abi.LoadVec2(value)
		return abi.Vec3{X: flat.X, Y: flat.Y}
	}
	return abi.LoadVec3(value)
}

func (g *grid) cellOf(at abi.Vec3, shift float64) (c cell) {
	for i, v := range [...]float32{at.X, at.Y, at.Z} {
		// The margin keeps a loop up to the last cell from overflowing.
		c[i] = int32(min(max(math.Floor((float64(v)+shift)/g.size), math.MinInt32), math.MaxInt32-1))
	}
	return c
}

func (g *grid) update(object *Object, e *entry, value []byte) {
	var at abi.Vec3
	if value != nil {
		if at = Position(value); e.present && g.cellOf(at, 0) == e.cell {
			g.cells[e.cell][e.place].at = at
			return
		}
	}
	if e.present {
		points := g.cells[e.cell]
		last := points[len(points)-1]
		points[e.place], last.object.extra.entries[last.entry].place = last, e.place
		if g.cells[e.cell] = slices.Delete(points, len(points)-1, len(points)); len(points) == 1 {
			delete(g.cells, e.cell)
		}
	}
	if e.present = value != nil; e.present {
		number := 0
		for &object.extra.entries[number] != e {
			number++
		}
		e.cell = g.cellOf(at, 0)
		e.place = len(g.cells[e.cell])
		g.cells[e.cell] = append(g.cells[e.cell], point{at, object, number})
	}
}

// cellSize picks a power of four from two to eight times the radius, or the
// nearest size that has a grid if there are enough of those.
func (t *table) cellSize(radius float64) float64 {
	want := math.Pow(4, math.Ceil(math.Log2(2*min(max(radius, 1e-6), 1e12))/2))
	grids := slices.DeleteFunc(slices.Clone(t.indexes), func(ix fieldIndex) bool { return ix.cell == 0 })
	if len(grids) < maxGrids {
		return want
	}
	misfit := func(ix fieldIndex) float64 { return max(ix.cell/want, want/ix.cell) }
	return slices.MinFunc(grids, func(a, b fieldIndex) int { return cmp.Compare(misfit(a), misfit(b)) }).cell
}

// Neighbour is an object and its squared distance from some point.
type Neighbour struct {
	Object   *Object
	distance float64
}

// Near appends the objects whose field is within radius of centre, nearest first.
func (s *Space) Near(found []Neighbour, class *Class, field int, centre abi.Vec3, radius float64) []Neighbour {
	t := s.table(class.Layout.ID)
	if t == nil {
		return found
	}
	size := t.cellSize(radius)
	g := t.index(class, field, size, func() index { return &grid{size, map[cell][]point{}} }).(*grid)
	search := func(points []point) {
		for _, p := range points {
			x, y, z := float64(p.at.X)-float64(centre.X), float64(p.at.Y)-float64(centre.Y), float64(p.at.Z)-float64(centre.Z)
			if distance := x*x + y*y + z*z; distance <= radius*radius {
				found = append(found, Neighbour{p.object, distance})
			}
		}
	}
	low, high := g.cellOf(centre, -radius), g.cellOf(centre, radius)
	if across := 2*radius/size + 1; across*across*across > float64(8+len(g.cells)) {
		for _, points := range g.cells {
			search(points)
		}
	} else {
		for x := low[0]; x <= high[0]; x++ {
			for y := low[1]; y <= high[1]; y++ {
				for z := low[2]; z <= high[2]; z++ {
					search(g.cells[cell{x, y, z}])
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b Neighbour) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.Object.ID, b.Object.ID))
	})
	return found
}
