package replication

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Object is an object in a mirror. Apply changes it in place. Its methods take
// the index of a field of Class.
type Object struct {
	ID uint64
	// Class is the class that was expected, or else Public.
	Class *registry.Type
	// Public is the class as the server has published it. A reload can change it.
	Public *registry.Type
	// Row is canonical for Class.Body. A field that is not visible has its default.
	// A value may be beyond Class's bounds, or an enum value that it does not name.
	Row []byte
	// Groups masks the visible groups of Public.
	Groups uint32
	// Removed objects never change again. One that returns is another Object.
	Removed bool
	// Data is the caller's.
	Data any

	replica *replica
	index   int
}

// mapping is a layout and the class that its objects are read as.
type mapping struct {
	*layout
	class *registry.Type
	// sources has the public field for each of class's, or nil.
	sources []*fieldLayout
	// numbers has, for each public group, the fields of class that are its numbers.
	numbers [][]int
}

func newMapping(l *layout, class *registry.Type) (*mapping, error) {
	if class == nil {
		class = l.public
	}
	m, indexes := &mapping{layout: l, class: class, numbers: make([][]int, len(l.groups))}, fieldsByFirstName(l.public)
	for _, f := range class.Body.Fields {
		var source *fieldLayout
		if i, found := indexes[f.FirstName()]; found && l.fields[i].group >= 0 {
			if source = l.fields[i]; !adapts(source.shape, f.Shape) {
				return nil, fmt.Errorf("the server's %s.%s has another type than this client's; update the client", class.Name, f.Name)
			}
			if source.number != nil {
				m.numbers[source.group] = append(m.numbers[source.group], len(m.sources))
			}
		}
		m.sources = append(m.sources, source)
	}
	return m, nil
}

// adapts reports whether registry.Adapt can take values from one shape to the other.
func adapts(from, to *registry.Shape) bool {
	if registry.Same(from, to) || from.Kind != to.Kind {
		return from.Kind == to.Kind
	}
	for i := range min(len(from.Fields), len(to.Fields)) {
		if !adapts(from.Fields[i].Shape, to.Fields[i].Shape) {
			return false
		}
	}
	return (from.Key == nil || adapts(from.Key, to.Key)) && (from.Elem == nil || adapts(from.Elem, to.Elem))
}

func (m *mapping) cost() int { return objectCost + fieldCost*len(m.fields) }

// source returns the public field behind one of the class's, if its value is held.
func (p *replica) source(field int) *fieldLayout {
	if f := p.sources[field]; f != nil && p.held>>f.group&1 != 0 {
		return f
	}
	return nil
}

func (p *replica) codesAt(f *fieldLayout) []uint64 {
	return p.codesOf(&p.layout.groups[f.group])[f.at:]
}

// writeRow makes an object's row agree with its replica.
func (m *Mirror) writeRow(o *Object) {
	p := o.replica
	if p.reshaped {
		m.rebuildRow(o)
	} else {
		for left := p.changed; left != 0; left &= left - 1 {
			for _, i := range p.numbers[bits.TrailingZeros32(left)] {
				f := p.sources[i]
				start, _ := p.class.Body.FieldAt(o.Row, i)
				f.number.appendValue(o.Row[:start], p.codesAt(f))
			}
		}
	}
	o.Groups, p.changed, p.reshaped = p.held, 0, false
}

// rebuildRow leaves the defaults in the row if a blob is malformed.
func (m *Mirror) rebuildRow(o *Object) {
	p := o.replica
	o.Class, o.Public = p.class, p.public
	clear(o.Row)
	o.Row = abi.Append16(slices.Grow(o.Row[:0], len(p.class.Body.Default())), abi.Array16, uint16(len(p.sources)))
	for i, own := range p.class.Body.Fields {
		switch f := p.source(i); {
		case f == nil:
			o.Row = append(o.Row, own.Default...)
		case f.number != nil:
			o.Row = f.number.appendValue(o.Row, p.codesAt(f))
		default:
			blob := byteReader{rest: p.blobsOf(&p.layout.groups[f.group])[f.at].data}
			m.scratch[0] = f.decode(m.scratch[0][:0], &blob)
			if blob.failed || len(blob.rest) > 0 || len(o.Row)+len(m.scratch[0]) > maxRowBytes {
				m.fail(errMalformed)
			} else if m.charge(widening(f.shape, own.Shape, m.scratch[0])) {
				o.Row = registry.Adapt(o.Row, f.shape, own.Shape, m.scratch[0])
				m.charge(-widening(f.shape, own.Shape, m.scratch[0]))
			}
			if m.err != nil {
				o.Row = slices.Clone(p.class.Body.Default())
				return
			}
		}
	}
}

// widening bounds the bytes of defaults that a value gains in another layout.
func widening(from, to *registry.Shape, canonical []byte) int {
	if registry.Same(from, to) {
		return 0
	}
	return int(min(int64(len(canonical)/abi.StructHeadSize)*int64(largestGain(from, to)), math.MaxInt/2))
}

// largestGain returns the most bytes of defaults that one struct within a shape gains.
func largestGain(from, to *registry.Shape) (gain int) {
	if from.Elem != nil {
		return largestGain(from.Elem, to.Elem)
	}
	own := 0
	for i, f := range to.Fields {
		if i < len(from.Fields) {
			gain = max(gain, largestGain(from.Fields[i].Shape, f.Shape))
		} else {
			own += len(f.Default)
		}
	}
	return max(gain, own)
}

// Visible reports whether a field holds the server's value.
func (o *Object) Visible(field int) bool { return o.replica.source(field) != nil }

// Input returns the number of the last input that the server had applied when a
// field had the value that it has here, or 0.
func (o *Object) Input(field int) uint64 {
	if f := o.replica.source(field); f != nil {
		return o.replica.groups[f.group].input
	}
	return 0
}
