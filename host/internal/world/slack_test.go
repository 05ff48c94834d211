package world

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSlackReplacesAsSlicesDoesAndKeepsNothingElse(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var k slack[int]
		var got, want []int
		for step := range 300 {
			start := random.IntN(len(want) + 1)
			length := random.IntN(min(3, len(want)-start) + 1)
			value := slices.Repeat([]int{step + 1}, random.IntN(5))
			got, want = k.replace(got, start, length, value...), slices.Replace(want, start, start+length, value...)
			held := slices.DeleteFunc(slices.Clone(k.array), func(n int) bool { return n == 0 })
			if !slices.Equal(got, want) || k.array != nil && !slices.Equal(held, want) {
				t.Fatalf("seed %d, step %d: got %v in %v, want %v", seed, step, got, k.array, want)
			}
		}
	}
}

func TestGrowingAtBothEndsSeldomCopies(t *testing.T) {
	allocations := testing.AllocsPerRun(1, func() {
		var k slack[int]
		var s []int
		for i := range 100_000 {
			s = k.replace(s, i%2*len(s), 0, i)
		}
	})
	if allocations > 100 {
		t.Errorf("%v allocations", allocations)
	}
}
