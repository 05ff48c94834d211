package spelling

import "testing"

func TestDistance(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{"", "", 0}, {"", "abc", 3}, {"listen", "listen", 0}, {"listen", "lisen", 1}, {"listen", "lixten", 1},
		{"listen", "lsiten", 1}, {"listen", "ilstne", 2}, {"kitten", "sitting", 3},
	} {
		if there, back := Distance(c.a, c.b), Distance(c.b, c.a); there != c.want || back != c.want {
			t.Errorf("%q and %q are %d and %d apart, want %d", c.a, c.b, there, back, c.want)
		}
	}
}
