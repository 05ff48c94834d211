// Package histogram counts lengths of time in fixed memory, finely enough that
// a percentile is right to within 1%.
//
// It imports no other package of this module.
package histogram

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each doubling is cut into 1<<stepBits buckets.
	stepBits = 7
	steps    = 1 << stepBits
	// unit is the narrowest bucket.
	unit = time.Microsecond
	// longest is where the last bucket ends, after about a minute. It also takes all that is longer.
	longest = 1<<26 - 1
	buckets = (26 - stepBits + 1) * steps
)

// Durations is a histogram. The zero value is empty.
type Durations struct {
	counts [buckets]uint64
	count  uint64
	sum    time.Duration
}

func bucket(d time.Duration) int {
	units := uint(min(max(d/unit, 0), longest))
	shift := max(0, bits.Len(units)-stepBits-1)
	return shift*steps + int(units>>shift)
}

// end is the least duration that is beyond a bucket.
func end(bucket int) time.Duration {
	shift := max(0, bucket/steps-1)
	return time.Duration(bucket-shift*steps+1) << shift * unit
}

// Add counts one duration.
func (h *Durations) Add(d time.Duration) {
	h.counts[bucket(d)]++
	h.count++
	h.sum += d
}

// Merge adds all that other has counted.
func (h *Durations) Merge(other *Durations) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.count += other.count
	h.sum += other.sum
}

// Since returns what has been counted since an earlier copy was made.
func (h *Durations) Since(earlier *Durations) *Durations {
	rest := &Durations{count: h.count - earlier.count, sum: h.sum - earlier.sum}
	for i, n := range &h.counts {
		rest.counts[i] = n - earlier.counts[i]
	}
	return rest
}

// Count returns how many durations there are.
func (h *Durations) Count() uint64 { return h.count }

// Sum returns their exact total.
func (h *Durations) Sum() time.Duration { return h.sum }

// Quantile returns a duration that the share q of them, from 0 to 1, do not
// pass. It errs upwards, and is 0 if there are none.
func (h *Durations) Quantile(q float64) time.Duration {
	rank, seen := max(1, uint64(math.Ceil(q*float64(h.count)))), uint64(0)
	for i, n := range &h.counts {
		if seen += n; seen >= rank {
			return end(i)
		}
	}
	return 0
}

// Max is Quantile(1).
func (h *Durations) Max() time.Duration { return h.Quantile(1) }

// Below returns how many are surely shorter than d.
func (h *Durations) Below(d time.Duration) (count uint64) {
	for _, n := range h.counts[:bucket(d)] {
		count += n
	}
	return count
}
