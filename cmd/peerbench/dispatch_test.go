package main

import "testing"

// BenchmarkDispatch runs one contestant alone, for a profiler.
func BenchmarkDispatch(b *testing.B) {
	w, err := newKillWorkload()
	if err != nil {
		b.Fatal(err)
	}
	defer w.close()
	for _, c := range []*contestant{
		{name: "room", start: thwonkKills(10, false)},
		{name: "account", start: thwonkKills(10, true)},
		{name: "lua", start: luaKills},
		{name: "goja", start: gojaKills},
		{name: "extism", start: extismKills(true)},
		{name: "extism-untimed", start: extismKills(false)},
	} {
		b.Run(c.name, func(b *testing.B) {
			if c.handle == nil {
				if c.handle, err = c.start(w, func(uint64, uint64) {}); err != nil {
					b.Fatal(err)
				}
			}
			b.ResetTimer()
			if _, err := c.run(b.N); err != nil {
				b.Fatal(err)
			}
		})
	}
}
