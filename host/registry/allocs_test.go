//go:build !race

// The race detector makes sync.Pool drop items at random.

package registry

import "testing"

func TestValuesDoNotAllocate(t *testing.T) {
	const fields = `<field name="m" type="map" key="int" of="Item"/><field name="b" type="binary"/>
		<field name="t" type="Team"/><field name="old" type="int" retired="true"/>`
	s := body(t, shared, fields)
	text := []byte(`{"t":"blue","b":"AQI=","m":{"2":{"count":3,"name":"\u00e9"},"1":null}}`)
	dst := make([]byte, 0, MaxCanonicalBytes)
	check := func(name string, f func()) {
		if n := testing.AllocsPerRun(10, f); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
	canonical, wider := fromJSON(t, s, string(text)), body(t, shared, fields+field(`type="int"`))
	check("FromJSON out of order", func() { _, _ = s.FromJSON(dst, text) })
	check("Adapt", func() { Adapt(dst, s, wider, canonical) })
	check("Merge", func() { Merge(dst, wider, s, wider.Default(), canonical) })
	for _, w := range append(workloads(t), workload{"mixed", s, canonical}) {
		for _, input := range [][]byte{w.canonical, Compact(nil, w.canonical), w.shape.Named(nil, w.canonical)} {
			check(w.name+" Validate", func() { _, _ = w.shape.Validate(dst, input) })
		}
		text := w.shape.ToJSON(nil, w.canonical)
		check(w.name+" FromJSON", func() { _, _ = w.shape.FromJSON(dst, text) })
		check(w.name+" ToJSON", func() { w.shape.ToJSON(dst, w.canonical) })
		check(w.name+" Named", func() { w.shape.Named(dst, w.canonical) })
		check(w.name+" Compact", func() { Compact(dst, w.canonical) })
	}
}
