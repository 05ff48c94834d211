package histogram

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h, other Durations
	h.Add(time.Hour)
	before := h
	var all []time.Duration
	for i := range 10_000 {
		d := time.Duration(math.Pow(10, 2+8*random.Float64()))
		all = append(all, d)
		[]*Durations{&h, &other}[i%2].Add(d)
	}
	h.Merge(&other)
	slices.Sort(all)
	got := h.Since(&before)
	for _, rank := range []int{1, 1250, 2500, 5000, 7500, 9375, 10_000} {
		exact, estimate := all[rank-1], got.Quantile(float64(rank)/10_000)
		if estimate < exact || estimate > exact+exact/100+unit {
			t.Errorf("number %d is %v, and the histogram says %v", rank, exact, estimate)
		}
		if below := int(got.Below(estimate)); below < rank || (below < len(all) && all[below] < estimate) {
			t.Errorf("it counts %d below %v", below, estimate)
		}
	}
	if got.Count() != 10_000 || h.Max() < time.Minute || new(Durations).Max() != 0 {
		t.Errorf("it counts %d, and the longest is %v", got.Count(), h.Max())
	}
}
