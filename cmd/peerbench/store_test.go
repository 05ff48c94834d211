package main

import "testing"

// BenchmarkStore runs Thwonk alone, for a profiler.
func BenchmarkStore(b *testing.B) {
	c, err := newThwonkCounters(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer c.server.Close()
	model := make([]int64, storeAccounts)
	for b.Loop() {
		rate, err := addFor(c, model, storeRound)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(rate, "updates/s")
	}
}
