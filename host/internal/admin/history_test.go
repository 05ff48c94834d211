package admin

import "testing"

func TestTheHistoryKeepsTheLatestSamples(t *testing.T) {
	var h history
	for range 1000 {
		h.add(sample{})
	}
	for after, first := range map[int]int{0: 401, 400: 401, 401: 402, 999: 1000} {
		if got := h.after(after); len(got) != 1001-first || got[0].Number != first {
			t.Errorf("after %d come %d samples, from %d", after, len(got), got[0].Number)
		}
	}
}
