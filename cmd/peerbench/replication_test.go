package main

import (
	"math"
	"testing"
)

func TestReplicatedCrowdMatchesItsScript(t *testing.T) {
	for _, near := range []bool{true, false} {
		c := newCrowd(500, 20, 10, 300, near)
		if cost, err := replicateCrowd(c); err != nil || cost.InView == 0 {
			t.Fatal(cost, err)
		}
		c.end[0].hp--
		if _, err := replicateCrowd(c); err == nil {
			t.Error("a wrong hit point went unnoticed")
		}
	}
}

// BenchmarkReplication is Thwonk's side alone, for a profiler.
func BenchmarkReplication(b *testing.B) {
	for name, c := range map[string]*crowd{
		"usual": newCrowd(10_000, 500, 400, 1000, true), "wide": newCrowd(100_000, 5000, 40, 1000*math.Sqrt(10), true),
		"shared": newCrowd(1000, 100, 2000, 1000, false),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cost, err := replicateCrowd(c)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(cost.Milliseconds, "ms/tick")
				b.ReportMetric(cost.BytesPerClient, "B/client-tick")
			}
		})
	}
}
