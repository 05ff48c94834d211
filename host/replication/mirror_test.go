package replication

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/thwonk-host/thwonk/abi"
)

var update = flag.Bool("update", false, "rewrite the golden vectors")

const vectorFile = "../../testdata/vectors/replication.json"

const everything = `<enum name="E"><value name="a"/><value name="b"/></enum>
<struct name="S"><field name="v" type="vec2" precision="0.5"/><field name="old" type="int" retired="true"/><field name="i" type="int8"/><field name="t" type="bool"/></struct>
<class name="All"><group name="numbers" to="room">
	<field name="bool" type="bool"/><field name="i8" type="int8"/><field name="i16" type="int16"/><field name="i32" type="int32"/><field name="i64" type="int64"/>
	<field name="u8" type="uint8"/><field name="u16" type="uint16"/><field name="u32" type="uint32"/><field name="u64" type="uint64"/>
	<field name="f32" type="float32"/><field name="f64" type="float64"/><field name="e" type="E"/><field name="ref" type="ref"/>
	<field name="v3" type="vec3" min="-8" max="8" precision="0.25"/><field name="q" type="float64" precision="0.1"/>
</group><group name="blobs" to="owner">
	<field name="s" type="string"/><field name="who" type="account"/><field name="bin" type="binary" length="4000"/><field name="any" type="any"/>
	<field name="list" type="list" of="S"/><field name="map" type="map" key="string" of="float32"/>
</group></class>`

type vectors struct {
	Schema  string   `json:"schema"`
	NowMs   int64    `json:"nowMs"`
	Packets []vector `json:"packets"`
}

type vector struct {
	About   string   `json:"about"`
	Hex     string   `json:"hex"`
	Events  []string `json:"events"`
	Input   uint64   `json:"input"`
	Reached Mark     `json:"reached"`
}

// record plays a script that uses every part of the format.
func record(t testing.TB) vectors {
	r := newRoom(t, everything)
	c := r.join("ada")
	all := vectors{Schema: published(r.schema).Text(), NowMs: int64(epoch / millisecond)}
	c.mirror.config.Change = func(o *Object, _ uint32) { c.events = append(c.events, fmt.Sprint(o.ID, " change ", visibleJSON(o))) }
	step := func(about string) {
		r.flush()
		for _, p := range c.wire {
			c.events = []string{}
			c.deliver(p)
			all.Packets = append(all.Packets, vector{about, hex.EncodeToString(p.data), c.events, c.mirror.Input(), c.mirror.reached})
		}
		if c.wire = nil; r.things[7] != nil && r.things[7].owner != "" {
			c.has(7)
		}
	}
	r.add(7, "All", "ada", "bool", true, "i8", -128, "i16", -300, "i32", math.MinInt32, "i64", int64(math.MinInt64), "u8", 255, "u16", 65535,
		"u32", uint32(math.MaxUint32), "u64", uint64(math.MaxUint64), "f32", -1.5, "f64", 1e300, "e", `"b"`, "ref", 7, "v3", "[-8,0.25,8]", "q", 0.3,
		"s", `"the quick brown fox jumps over the lazy dog"`, "who", `"é"`, "bin", `"AQI="`, "any", `{"a":[1,null]}`, "list", `[{"v":[1.5,-2],"i":-1,"t":true}]`, "map", `{"x":0.5}`)
	step("a head and whole values")
	r.change(7, "v3", "[-7.75,0.25,7.5]", "i64", int64(math.MaxInt64), "u16", 65530)
	c.SetInput(300)
	step("low bits, and an input")
	r.change(7, "s", `"the quick red fox jumps over the lazy dog"`, "q", -1e200)
	c.Mark(7)
	step("an edit, a float beyond its steps, and a mark")
	r.change(7, "bin", abi.AppendBinary(nil, bytes.Repeat([]byte{1, 2, 3}, 400)))
	step("a group in pieces")
	r.things[7].owner = ""
	r.SetOwner(7, "")
	step("a group is hidden")
	if err := r.Act(7, []byte("bow")); err != nil {
		t.Fatal(err)
	}
	r.remove(7)
	step("an action and a removal")
	return all
}

func TestGoldenVectors(t *testing.T) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(record(t)); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(vectorFile, text.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(must(os.ReadFile(vectorFile)), text.Bytes()) {
		t.Error("the format has changed; if that is meant, change docs/replication-format.md and run with -update")
	}
}

// FuzzMirror puts any packet at any point of a valid stream.
func FuzzMirror(f *testing.F) {
	var stream [][]byte
	for i, v := range record(f).Packets {
		stream = append(stream, must(hex.DecodeString(v.Hex)))
		f.Add(uint8(i), stream[i])
	}
	public := published(parse(everything))
	wider := parse(strings.Replace(everything, "</struct>", `<field name="more" type="string" default="x"/></struct>`, 1)).Classes[0]
	f.Fuzz(func(t *testing.T, at uint8, data []byte) {
		use := func(o *Object) {
			for i := range o.Class.Body.Fields {
				o.Sample(i, epoch)
			}
			if abi.Size(o.Row) != len(o.Row) || !json.Valid(o.Class.Body.ToJSON(nil, o.Row)) {
				t.Fatalf("a malformed row: %x", o.Row)
			}
		}
		m := NewMirror(MirrorConfig{
			Add: use, Remove: use, Change: func(o *Object, _ uint32) { use(o) }, Action: func(o *Object, _ []byte) { use(o) }, MaxBytes: 1 << 20,
		})
		if at >= 128 {
			m.Expect(wider)
		}
		if err := m.Learn(public); err != nil {
			t.Fatal(err)
		}
		for _, packet := range slices.Insert(slices.Clone(stream), int(at%128)%len(stream), data) {
			_ = m.Apply(packet, epoch)
			for o := range m.All() {
				use(o)
			}
		}
	})
}

func TestMirrorRefusesWhatItCannotHoldOrRead(t *testing.T) {
	r := newRoom(t, box)
	for id := range uint64(20) {
		r.add(id+1, "Box", "", "data", noise(5000, 1))
	}
	c := r.join("ada")
	c.SetBudget(1 << 30)
	r.flush()
	small := NewMirror(MirrorConfig{MaxBytes: 50_000})
	err := small.Learn(published(r.schema))
	for _, p := range c.wire {
		err = small.Apply(p.data, r.now)
	}
	if err == nil || !strings.Contains(err.Error(), "more than 50000 bytes") {
		t.Errorf("past its limit a mirror says %v", err)
	}
	if err := NewMirror(MirrorConfig{}).Apply(c.wire[0].data, r.now); err == nil || !strings.Contains(err.Error(), "layout") {
		t.Errorf("without a schema a mirror says %v", err)
	}
	if c.mirror.Apply(c.wire[0].data[:20], r.now) == nil {
		t.Error("a packet that is cut short was taken")
	}
}

func TestQuantisedFloatsStayWithinHalfAStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		precision, value := rapid.Float64Range(1e-30, 1e30).Draw(t, "precision"), rapid.Float64().Draw(t, "value")
		bounds := ""
		if rapid.Bool().Draw(t, "bounded") {
			bounds = fmt.Sprintf(`min="%g" max="%g"`, min(value, 0), max(value, 1))
		}
		n := numberOf(parse(fmt.Sprintf(`<message name="M"><field name="f" type="float64" precision="%g" %s/></message>`, precision, bounds)).Messages[0].Body.Fields[0].Shape)
		var w bitWriter
		n.write(&w, n.code(abi.AppendFloat64(nil, value)))
		if got := n.float(n.read(&bitReader{buf: w.bytes()})); math.Abs(got-value) > precision/2+math.Abs(value)*1e-15 {
			t.Fatalf("came back as %g", got)
		}
	})
}

func TestEditsReproduceTheNextVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange(0, 2), 0, 100), 1, 6).Draw(t, "runs")
		version := rapid.SliceOf(rapid.SampledFrom(runs))
		old, next := slices.Concat(version.Draw(t, "old")...), slices.Concat(version.Draw(t, "next")...)
		if got, ok := applyEdit(nil, old, appendEdit(nil, old, next)); !ok || !bytes.Equal(got, next) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestSample(t *testing.T) {
	r := newRoom(t, `<class name="C"><group name="g" to="room">
		<field name="at" type="vec2" velocity="speed"/><field name="speed" type="vec2"/>
		<field name="yaw" type="float32" min="0" max="360" wrap="true"/><field name="n" type="int"/></group></class>`)
	r.add(1, "C", "", "yaw", 350)
	c := r.join("ada")
	r.tick()
	r.now += 5000 * millisecond
	r.change(1, "at", "[1,0]")
	r.tick()
	moved := r.now
	r.change(1, "at", "[3,2]", "speed", "[10,0]", "yaw", 30)
	r.tick()
	o := c.mirror.Object(1)
	for _, test := range []struct {
		about string
		field int
		at    Time
		want  [3]float64
	}{
		{"before the first value", 0, 0, [3]float64{}},
		{"at rest", 0, moved - 1000*millisecond, [3]float64{}},
		{"setting off", 0, moved - maxBlend/2, [3]float64{0.5}},
		{"between two", 0, moved + tickTime/2, [3]float64{2, 1}},
		{"reckoned", 0, r.now + 500*millisecond, [3]float64{8, 2}},
		{"long after", 0, r.now + 9000*millisecond, [3]float64{13, 2}},
		{"the short way round", 2, moved + tickTime/2, [3]float64{10}},
		{"without a velocity", 2, r.now + tickTime, [3]float64{30}},
	} {
		if got, ok := o.Sample(test.field, test.at); !ok || got != test.want {
			t.Errorf("%s: got %v and not %v", test.about, got, test.want)
		}
	}
	if _, ok := o.Sample(3, r.now); ok || c.mirror.Time() != r.now {
		t.Error("an integer was sampled, or the time is wrong")
	}
}
