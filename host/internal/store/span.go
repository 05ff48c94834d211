package store

import (
	"math"
	"sort"

	"github.com/thwonk-host/thwonk/abi"
)

// refBytes is the canonical size of a ref.
const refBytes = 9

// Span is a range of IDs. Its zero value has them all.
type Span struct {
	bounded   bool
	low, high uint64
}

// Only returns the IDs from low to high, which are none if high is 0.
func Only(low, high uint64) Span { return Span{true, low, high} }

func (s Span) empty() bool { return s.bounded && s.high == 0 }

// bounds is for SQL, in which IDs are signed.
func (s Span) bounds() (low, high int64) {
	if !s.bounded {
		return math.MinInt64, math.MaxInt64
	}
	return int64(s.low), int64(s.high)
}

func (s Span) union(other Span) Span {
	switch {
	case s.empty():
		return other
	case other.empty():
		return s
	}
	return Span{s.bounded && other.bounded, min(s.low, other.low), max(s.high, other.high)}
}

// within returns the refs of a canonical ownsmany that lie in the span.
func (s Span) within(list []byte) (refs []byte) {
	if refs = list[abi.LengthHeadSize:]; !s.bounded {
		return refs
	}
	from := func(id uint64) int {
		return refBytes * sort.Search(len(refs)/refBytes, func(i int) bool { return abi.Load64(refs[i*refBytes:]) >= id })
	}
	return refs[from(s.low):from(s.high+1)]
}
