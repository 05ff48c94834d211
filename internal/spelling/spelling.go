// Package spelling tells how alike two names are, for errors that suggest the
// one that was meant. It imports nothing.
package spelling

// Distance counts insertions, deletions, replacements and swaps of neighbours.
func Distance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, above, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			edits := above[j]
			if a[i] != b[j] {
				edits = 1 + min(edits, above[j+1], row[j])
				if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
					edits = min(edits, older[j-1]+1)
				}
			}
			row[j+1] = edits
		}
	}
	return row[len(b)]
}
