package store

import (
	"fmt"
	"strings"
	"testing"
)

// manyClasses declares persistent classes with names like Of_room7.
func manyClasses(n int, scope string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `<class name="Of_%s%d" scope="%[1]s" persist="true"><field name="n" type="int"/></class>`, scope, i)
	}
	return text.String()
}

func TestASpaceIsFoundAmongManyClasses(t *testing.T) {
	onBoth(t, func(_ *testing.T, r *rig) {
		const classes = tablesAtOnce + 2
		var id uint64
		var declared string
		for scope, named := range map[string]func(string) Space{
			"account": func(name string) Space { return Space{Account: name} },
			"room":    func(name string) Space { return Space{Room: name} },
		} {
			declared += manyClasses(classes, scope)
			r.migrate(declared)
			// Each space has another choice of classes, and neighbours in the index.
			want := map[string][]string{"a": nil, "adam": nil, "zoë": nil}
			for i := range classes {
				for every, name := range []string{"ada", "ad", "ada ", "é"} {
					if class := fmt.Sprint("Of_", scope, i); i%(every+1) == 0 {
						id++
						r.put(r.row(class, named(name), id, ``))
						want[name] = append(want[name], fmt.Sprintf(`%s %d {"n":0}`, class, id))
					}
				}
			}
			for name, objects := range want {
				r.want(named(name), objects...)
			}
		}
	})
}

func TestReadersOutlastTheirStatements(t *testing.T) {
	r := newRig(t, sqliteConfig(t))
	r.reopen()
	for i := range 2*mostPrepared + 2 {
		got := -1
		r.must(r.db.read(t.Context(), func(s snapshot) error {
			return s.each(fmt.Sprint("SELECT ? + ", i%(mostPrepared+1)), []any{i}, []any{&got}, func() error { return nil })
		}))
		if want := i + i%(mostPrepared+1); got != want {
			t.Fatalf("statement %d gives %d, want %d", i, got, want)
		}
	}
}
