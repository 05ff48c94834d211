package sandbox

import (
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func BenchmarkHandle(b *testing.B) {
	for _, c := range []struct{ listener, message string }{
		{"nothing", ""}, {"exchange", "question"}, {"record", strings.Repeat("m", 40)}, {"allocate", ""}, {"workload", "1"},
	} {
		b.Run(c.listener, func(b *testing.B) {
			g := lab(b, Limits{})
			g.next.Envelope = make([]byte, 48)
			call := g.aim(c.listener, c.message)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := g.Handle(call); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkMeter(b *testing.B) {
	wasm := wasmtest.Build(b, labPackage)
	limits, _ := Limits{}.withDefaults()
	b.SetBytes(int64(len(wasm)))
	for b.Loop() {
		instrument, err := prepare(wasm, limits)
		if err == nil {
			_, err = instrument()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	wasm, s := wasmtest.Build(b, labPackage), newSandbox(b, Limits{})
	b.SetBytes(int64(len(wasm)))
	for b.Loop() {
		compile(b, s, wasm).Close()
	}
}

func BenchmarkStart(b *testing.B) {
	m := lab(b, Limits{}).module
	for b.Loop() {
		g, err := m.Start(nil)
		if err != nil {
			b.Fatal(err)
		}
		g.Close()
	}
}
