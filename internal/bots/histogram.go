package bots

import (
	"math"
	"sync"
	"time"
)

const (
	// growth is the ratio between neighbouring buckets, and so the error of a percentile.
	growth = 1.01
	// buckets reach from a microsecond to beyond an hour.
	buckets = 2300
)

// Latency sums up some times, in milliseconds. A percentile is up to 1% too high.
type Latency struct {
	Count uint64  `json:"count"`
	P50   float64 `json:"p50_ms"`
	P90   float64 `json:"p90_ms"`
	P99   float64 `json:"p99_ms"`
	P999  float64 `json:"p999_ms"`
	Max   float64 `json:"max_ms"`
}

// histogram takes any number of times in fixed memory. It is safe for concurrent use.
type histogram struct {
	mu     sync.Mutex
	counts [buckets]uint64
	count  uint64
	// longest is in microseconds.
	longest float64
}

func (h *histogram) add(d time.Duration) {
	micros := float64(max(d.Microseconds(), 1))
	bucket := min(int(math.Ceil(math.Log(micros)/math.Log(growth))), buckets-1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[bucket]++
	h.count++
	h.longest = max(h.longest, micros)
}

func (h *histogram) latency() Latency {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Latency{h.count, h.permille(500), h.permille(900), h.permille(990), h.permille(999), h.longest / 1000}
}

func (h *histogram) permille(n uint64) (ms float64) {
	var seen uint64
	for bucket, count := range h.counts[:buckets-1] {
		if seen += count; seen*1000 >= h.count*n {
			return math.Ceil(min(math.Pow(growth, float64(bucket)), h.longest)) / 1000
		}
	}
	return h.longest / 1000
}
