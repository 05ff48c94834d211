package intmap

import (
	"math/rand/v2"
	"testing"
)

func TestAgreesWithGosMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var m Map[int]
	model := map[uint64]*int{}
	for step := range 400_000 {
		key := random.Uint64N(2000) << (step / 100_000 * 16)
		// Filling and emptying by turns makes the table grow and shrink.
		if filling := step/25_000%2 == 0; filling && random.IntN(4) > 0 {
			model[key] = &step
			m.Set(key, &step)
		} else {
			delete(model, key)
			m.Delete(key)
		}
		other := random.Uint64N(2000) << (step / 100_000 * 16)
		if m.Get(key) != model[key] || m.Get(other) != model[other] || m.count != len(model) {
			t.Fatalf("step %d: the maps differ", step)
		}
	}
}
