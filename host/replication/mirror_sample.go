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

// history is a group's latest codes, oldest first, and the time of each set.
type history struct {
	times []Time
	codes []uint64
}

func (h *history) add(at Time, codes []uint64) {
	if len(codes) == 0 {
		return
	}
	if last := len(h.times) - 1; last >= 0 && at <= h.times[last] {
		copy(h.codes[last*len(codes):], codes)
		return
	}
	if len(h.times) == historyDepth {
		h.times, h.codes = append(h.times[:0], h.times[1:]...), append(h.codes[:0], h.codes[len(codes):]...)
	}
	h.times, h.codes = append(h.times, at), append(h.codes, codes...)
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
	times := p.groups[f.group].history.times
	i := len(times) - 1
	for i > 0 && times[i] > at {
		i--
	}
	for part := range f.number.parts {
		v := p.reckon(f, part, i, at)
		if i+1 < len(times) {
			if start, end := max(times[i], times[i+1]-maxBlend), times[i+1]; at > start {
				v = p.reckon(f, part, i, start)
				v += f.difference(v, p.recorded(f, part, i+1)) * float64(at-start) / float64(end-start)
			}
		}
		value[part] = f.confine(v)
	}
	return value, true
}

func (p *replica) recorded(f *fieldLayout, part, i int) float64 {
	return f.number.float(p.groups[f.group].history.codes[i*p.layout.groups[f.group].codes+f.at+part])
}

// reckon carries a recorded value on to a later time.
func (p *replica) reckon(f *fieldLayout, part, i int, at Time) float64 {
	v := p.recorded(f, part, i)
	if rate := p.public.Body.Fields[f.index].Velocity; rate >= 0 {
		ahead := min(max(at-p.groups[f.group].history.times[i], 0), maxReckoning)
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
