package store

import "testing"

func TestOnlyTheRelinkedPartOfAListIsWritten(t *testing.T) {
	onBoth(t, func(_ *testing.T, r *rig) {
		r.migrate(shop)
		player := func(badges string, relinked Span) Row {
			row := r.row("Player", ada, 1, `{"badges":`+badges+`}`)
			row.Relinked = relinked
			return row
		}
		want := func(badges string) {
			r.t.Helper()
			r.want(ada, `Player 1 {"score":0,"period":"","items":[],"badges":`+badges+`}`)
		}
		r.put(player("[2,4,6,8]", Span{}))
		want("[2,4,6,8]")
		// These lists are not what the spans claim, which shows what is written.
		r.put(player("[9]", Only(0, 0)))
		want("[2,4,6,8]")
		r.put(player("[3,5,6,7]", Only(4, 6)))
		want("[2,5,6,8]")

		release := r.hold()
		r.put(player("[5,6,8]", Only(2, 2)))
		r.put(player("[5,8]", Only(6, 6)))
		r.put(player("[5,8]", Only(0, 0)))
		release()
		want("[5,8]")

		release = r.hold()
		r.Append(&Changes{Delete: []Row{player("[]", Only(0, 0))}})
		r.put(player("[7]", Only(7, 7)))
		release()
		want("[7]")
	})
}
