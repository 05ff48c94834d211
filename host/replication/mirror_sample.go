package replication

import "math"

const (
	// historyDepth is how many values of a group a mirror keeps: a quarter of a
	// second of the fastest usual tick.
	historyDepth = 16
	// maxBlend is the longest that a change is spread over. Before that, the
	// object was at rest or on its reckoned course.
	maxBlend = 250 * millisecond
	// maxReckoning is how long a velocity is believed without news.
	maxReckoning = 1000 * millisecond
)

// history is a ring of a group's latest values. Each is a time and then the codes.
type history struct {
	words []uint64
	// added counts all the values that it has had.
	added  int
	newest Time
}

func (h *history) size() int { return min(h.added, historyDepth) }

// at returns a value of a group with so many codes. The oldest is 0.
func (h *history) at(i, codes int) []uint64 {
	return h.words[(h.added-h.size()+i)%historyDepth*(1+codes):]
}

func (h *history) add(at Time, codes []uint64) {
	if len(codes) == 0 {
		return
	}
	if h.added == 0 || at > h.newest {
		if h.added++; h.added <= historyDepth {
			h.words = append(h.words, make([]uint64, 1+len(codes))...)
		}
		h.newest = at
	}
	value := h.at(h.size()-1, len(codes))
	value[0] = uint64(h.newest)
	copy(value[1:], codes)
}

// Sample returns the parts of a float or a vector at a time on the server's
// clock. Between two updates it interpolates, the short way round if the field
// wraps. After the last it goes on at the field's velocity for up to a second,
// or stays if it has none. For smooth motion ask for two or three ticks ago.
//
// It returns false for a field that is not visible or has no floats.
func (o *Object) Sample(field int, at Time) (value [3]float64, ok bool) {
	p := o.replica
	f := p.source(field)
	if f == nil || f.number == nil || !f.number.isFloat() {
		return value, false
	}
	last := p.groups[f.group].history.size() - 1
	i := last
	for i > 0 && p.recordedAt(f, i) > at {
		i--
	}
	for part := range f.number.parts {
		v := p.reckon(f, part, i, at)
		if i < last {
			end := p.recordedAt(f, i+1)
			if start := max(p.recordedAt(f, i), end-maxBlend); at > start {
				v = p.reckon(f, part, i, start)
				v += f.difference(v, p.recorded(f, part, i+1)) * float64(at-start) / float64(end-start)
			}
		}
		value[part] = f.confine(v)
	}
	return value, true
}

func (p *replica) record(f *fieldLayout, i int) []uint64 {
	return p.groups[f.group].history.at(i, p.layout.groups[f.group].codes)
}

func (p *replica) recordedAt(f *fieldLayout, i int) Time { return Time(p.record(f, i)[0]) }

func (p *replica) recorded(f *fieldLayout, part, i int) float64 {
	return f.number.float(p.record(f, i)[1+f.at+part])
}

// reckon carries a recorded value on to a later time.
func (p *replica) reckon(f *fieldLayout, part, i int, at Time) float64 {
	v := p.recorded(f, part, i)
	if rate := p.public.Body.Fields[f.index].Velocity; rate >= 0 {
		ahead := min(max(at-p.recordedAt(f, i), 0), maxReckoning)
		v += p.recorded(p.fields[rate], part, i) * float64(ahead) / 1e9
	}
	return v
}

func (c *codec) difference(from, to float64) float64 {
	if c.shape.Wraps {
		return math.Remainder(to-from, c.number.most-c.number.least)
	}
	return to - from
}

// confine brings a value within its bounds.
func (c *codec) confine(v float64) float64 {
	least, most := c.number.least, c.number.most
	if c.shape.Wraps {
		v -= (most - least) * math.Floor((v-least)/(most-least))
	}
	return min(max(v, least), most)
}
