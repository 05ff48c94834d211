package host_test

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func (s *server) openRooms(n int) {
	for i := range n {
		player, err := s.Join("visitor", fmt.Sprint("room", i), nil)
		s.must(err)
		player.Leave()
	}
}

// BenchmarkReload replaces a Go plugin with builds that the server has not
// seen. It reports the time from writing the file until the new version runs,
// and how long the swap kept a worker from its rooms.
func BenchmarkReload(b *testing.B) {
	for _, rooms := range []int{1, 5000} {
		b.Run(fmt.Sprint(rooms, "rooms"), func(b *testing.B) {
			s := serve(b, host.Config{Data: b.TempDir(), Limits: host.Limits{RoomLingerSeconds: 3600}}, probe)
			s.openRooms(rooms - 1)
			for i := range min(rooms*100, 500) {
				s.dial(fmt.Sprint("player", i), "")
			}
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				version := fmt.Sprint("v", i)
				wasm := wasmtest.Build(b, probe, "-X main.version="+version)
				b.StartTimer()
				s.replace(wasm)
				s.awaitVersion(version)
			}
			s.Close()
			var pauses []time.Duration
			for _, match := range regexp.MustCompile(`pause=(\S+)`).FindAllStringSubmatch(s.log.String(), -1) {
				pause, err := time.ParseDuration(match[1])
				s.must(err)
				pauses = append(pauses, pause)
			}
			b.ReportMetric(float64(slices.Max(pauses).Microseconds()), "µs-worst-pause")
		})
	}
}

// BenchmarkEmptyRoom reports the memory of a room that a player has visited.
func BenchmarkEmptyRoom(b *testing.B) {
	const rooms = 10_000
	heap := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for b.Loop() {
		s := serve(b, host.Config{}, probe)
		before := heap()
		s.openRooms(rooms)
		b.ReportMetric((heap()-before)/rooms, "B/room")
		s.Close()
	}
}

// BenchmarkManyObjects has a Wasm plugin move every object, and make a thousand
// searches by distance, each in one call.
func BenchmarkManyObjects(b *testing.B) {
	for _, objects := range []int{1000, 10_000, 50_000} {
		s := serve(b, host.Config{Workers: 1}, "testdata/plugins/tour")
		try := func(what string) {
			_, err := s.Emit(b.Context(), "main", message("tour.Try", what))
			s.must(err)
		}
		for range objects / 1000 {
			try("spawn")
		}
		for what, each := range map[string]int{"move": objects, "near": 1000} {
			b.Run(fmt.Sprint(what, objects), func(b *testing.B) {
				for b.Loop() {
					try(what)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*each), "ns/each")
			})
		}
	}
}
