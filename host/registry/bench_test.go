package registry

import (
	"fmt"
	"strings"
	"testing"
)

const killFields = `<field name="killer" type="uint64"/><field name="victim" type="uint64"/>
	<field name="weapon" type="string" length="16"/><field name="damage" type="int32"/>
	<field name="x" type="float32"/><field name="y" type="float32"/><field name="z" type="float32"/>`

func killJSON(i int) string {
	return fmt.Sprintf(`{"killer":%d,"victim":%d,"weapon":%q,"damage":%d,"x":%d.5,"y":-2.25,"z":1e3}`,
		i*7919%1000, i*104729%1000, "rocketlauncher"[:8+i*i%5], i*31%200, i)
}

// numbered joins n copies of format, each given its index.
func numbered(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

type workload struct {
	name      string
	shape     *Shape
	canonical []byte
}

func workloads(t testing.TB) []workload {
	const declarations = `<struct name="Kill">` + killFields + `</struct>
		<struct name="Slot"><field name="n" type="uint16"/><field name="at" type="vec3"/><field name="on" type="bool"/></struct>
		<struct name="Bag"><field name="slots" type="list" of="Slot"/></struct>`
	var all []workload
	for _, w := range [][3]string{
		{"kill", killFields, killJSON(1)},
		{"wide", numbered(256, `<field name="f#" type="int32"/>`, ""), "[" + numbered(256, "#", ",") + "]"},
		{"nested", `<field name="bags" type="list" of="Bag"/>`, "[[" + numbered(30, "[["+numbered(30, "[#,[1,2,3],true]", ",")+"]]", ",") + "]]"},
		{"numbers", `<field name="v" type="list" of="int32" length="100000"/>`, "[[" + numbered(100000, "#", ",") + "]]"},
		{"text", `<field name="v" type="string" length="600000"/>`, `["` + strings.Repeat("sixteen letters.", 32768) + `"]`},
		{"map", `<field name="v" type="map" key="string" of="int"/>`, "[{" + numbered(1000, `"k#":#`, ",") + "}]"},
		{"any", `<field name="v" type="any"/>`, "[[" + numbered(1000, `{"n":#,"s":"é\n"}`, ",") + "]]"},
	} {
		s := body(t, declarations, w[1])
		all = append(all, workload{w[0], s, fromJSON(t, s, w[2])})
	}
	return all
}

func benchmarkValidate(b *testing.B, s *Shape, inputs ...[]byte) {
	b.ReportAllocs()
	b.SetBytes(int64(len(inputs[0])))
	dst := make([]byte, 0, MaxCanonicalBytes)
	var err error
	b.ResetTimer()
	for i := range b.N {
		if dst, err = s.Validate(dst[:0], inputs[i&(len(inputs)-1)]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	kill := body(b, "", killFields)
	var kills [][]byte
	for i := range 1024 {
		kills = append(kills, Compact(nil, fromJSON(b, kill, killJSON(i))))
	}
	b.Run("varied-kills", func(b *testing.B) { benchmarkValidate(b, kill, kills...) })
	for _, name := range []string{"int64", "uint16", "float32"} {
		s := shape(b, `type="`+name+`"`)
		b.Run("lone-"+name, func(b *testing.B) { benchmarkValidate(b, s, fromJSON(b, s, "1234")) })
	}
	for _, w := range workloads(b) {
		b.Run(w.name+"/compact", func(b *testing.B) { benchmarkValidate(b, w.shape, Compact(nil, w.canonical)) })
		b.Run(w.name+"/canonical", func(b *testing.B) { benchmarkValidate(b, w.shape, w.canonical) })
		b.Run(w.name+"/named", func(b *testing.B) { benchmarkValidate(b, w.shape, w.shape.Named(nil, w.canonical)) })
	}
}

func BenchmarkRespell(b *testing.B) {
	for _, w := range workloads(b) {
		text := w.shape.ToJSON(nil, w.canonical)
		var dst []byte
		run := func(name string, f func()) {
			b.Run(w.name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					f()
				}
			})
		}
		run("Compact", func() { dst = Compact(dst[:0], w.canonical) })
		run("ToJSON", func() { dst = w.shape.ToJSON(dst[:0], w.canonical) })
		run("FromJSON", func() { dst, _ = w.shape.FromJSON(dst[:0], text) })
	}
}

func BenchmarkTenThousandTypes(b *testing.B) {
	types := numbered(10000, `<message name="M#"><field name="a" type="int"/><field name="b" type="string"/></message>`, "")
	big, grown := parse(b, types), parse(b, types+`<message name="Added"/>`)
	r := with(b, New(), big)
	other := parseAs(b, "other", `<message name="M"/>`)
	for name, f := range map[string]func(){
		"parse":          func() { parse(b, types) },
		"first-load":     func() { with(b, New(), big) },
		"another-schema": func() { with(b, r, big, other) },
		"one-more-type":  func() { with(b, r, grown) },
		"suggest":        func() { r.Suggest("s.Mx1234x") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f()
			}
		})
	}
}
