package transport

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTimerQueueAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var queue timerQueue[int]
	timers, model := make([]timer[int], 100), map[int]Time{}
	for range 10_000 {
		owner := random.IntN(len(timers))
		switch dice := random.IntN(10); {
		case dice == 0:
			queue.stop(&timers[owner])
			delete(model, owner)
		case dice == 1 && len(model) > 0:
			due, taken := queue.next(), queue.take()
			if got, set := model[taken]; !set || got != due {
				t.Fatalf("took timer %d, which is not due at %d", taken, due)
			}
			delete(model, taken)
		default:
			timers[owner].owner, model[owner] = owner, Time(random.IntN(1000))
			queue.set(&timers[owner], model[owner])
		}
		if want := slices.Min(append(slices.Collect(maps.Values(model)), Never)); queue.next() != want {
			t.Fatalf("the next is due at %d, want %d", queue.next(), want)
		}
	}
}
