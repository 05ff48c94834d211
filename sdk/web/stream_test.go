package web_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

var seeds = flag.Int("seeds", 6, "how many random streams the mirror is compared with Go's on")

const (
	epoch = 1_800_000_000 * replication.Time(time.Second)
	tick  = replication.Time(20 * time.Millisecond)
)

// stream has the form of the golden vectors of replication, and a little more.
type stream struct {
	Schema  string `json:"schema"`
	NowMS   int64  `json:"nowMs"`
	Packets []step `json:"packets"`
}

type step struct {
	Schema  string           `json:"schema,omitempty"`
	Hex     string           `json:"hex"`
	Events  []string         `json:"events"`
	Input   uint64           `json:"input"`
	Reached replication.Mark `json:"reached"`
	Samples []sample         `json:"samples"`
}

type sample struct {
	ID    uint64     `json:"id,string"`
	Field string     `json:"field"`
	AtMS  int64      `json:"atMs"`
	Parts [3]float64 `json:"parts"`
	Input uint64     `json:"input"`
}

func parse(declarations string) *registry.Schema {
	return must(registry.ParseNamed("s.xml", "s", []byte("<schema>"+declarations+"</schema>")))
}

// version returns a schema with every way that a value can travel. The versions differ in layout and audience.
func version(n int) *registry.Schema {
	return parse(fmt.Sprintf(`<enum name="E"><value name="a"/><value name="b"/><value name="c"/></enum>
	<struct name="S"><field name="v" type="vec2" precision="0.5"/><field name="old" type="int" retired="true"/><field name="e" type="E"/><field name="s" type="string"/></struct>
	<class name="Hero">
		<group name="motion" to="near" radius="40">
			<field name="at" type="vec3" min="-50" max="50" precision="%s" velocity="speed"/><field name="speed" type="vec3" min="-50" max="50"/>
			<field name="turn" type="float32" min="-180" max="180" precision="0.7" wrap="true"/>
		</group>
		<group name="numbers" to="room">
			<field name="i8" type="int8"/><field name="i16" type="int16"/><field name="i32" type="int32"/><field name="i64" type="int64"/>
			<field name="u8" type="uint8"/><field name="u32" type="uint32"/><field name="u64" type="uint64"/><field name="on" type="bool"/><field name="e" type="E"/>
		</group>
		<group name="floats" to="%s">
			<field name="f32" type="float32"/><field name="f64" type="float64"/><field name="q" type="float64" precision="0.001"/>
			<field name="wide" type="float64" min="-2147483648" max="2147483648" precision="1"/><field name="half" type="float32" min="-2.5" max="4.5" precision="1"/>
		</group>
		<group name="blobs" to="set">
			<field name="text" type="string" length="9000"/><field name="data" type="binary"/><field name="free" type="any"/>
			<field name="list" type="list" of="S"/><field name="map" type="map" key="int" of="float64" precision="0.25"/>
		</group>
	</class>
	<class name="Ghost"><group name="%s" to="near" radius="30"><field name="at" type="vec2" min="-50" max="50"/><field name="s" type="S"/></group></class>`,
		[]string{"0.01", "0.3"}[n%2], []string{"owner", "room", "set"}[n%3], []string{"g", "h"}[n/3%2]))
}

// world is a server's scene, a bad link, and the Go mirror at the end of it.
type world struct {
	*rand.Rand
	stream
	types  *registry.Registry
	scene  *replication.Scene
	viewer *replication.Viewer
	mirror *replication.Mirror
	now    replication.Time
	ids    []uint64
	things map[uint64]*thing
	wire   []flight
	events []string
	counts map[string]int
}

type thing struct {
	class abi.TypeID
	row   []byte
}

type flight struct {
	data    []byte
	receipt *replication.Receipt
	due     replication.Time
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

// randomStream returns nil past the last seed.
func randomStream(t testing.TB, seed int) *stream {
	if seed >= *seeds {
		return nil
	}
	w := &world{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), types: registry.New(), now: epoch, things: map[uint64]*thing{}, counts: map[string]int{}}
	w.mirror = replication.NewMirror(replication.MirrorConfig{
		Add:    func(o *replication.Object) { w.log(o, "add", visibleJSON(o)) },
		Change: func(o *replication.Object, _ uint32) { w.log(o, "change", visibleJSON(o)) },
		Remove: func(o *replication.Object) { w.log(o, "remove", "") },
		Action: func(o *replication.Object, data []byte) { w.log(o, "does", string(data)) },
	})
	w.scene = replication.NewScene(w.load(0), nil)
	w.Schema, w.NowMS, w.Packets = w.Packets[0].Schema, int64(epoch)/1e6, nil
	w.viewer = w.scene.AddViewer("ada")
	loss, delay := []float64{0.3, 0, 0.1}[seed%3], []int{6, 1, 3, 12}[seed%4]
	for n := range 250 {
		for range w.IntN(8) {
			w.act(n)
		}
		w.flush(loss, delay)
	}
	if len(w.counts) < len([]string{"add", "change", "remove", "does", "sample"}) {
		t.Errorf("seed %d has only these events: %v", seed, w.counts)
	}
	return &w.stream
}

func (w *world) log(o *replication.Object, what, more string) {
	w.counts[what]++
	w.events = append(w.events, strings.TrimSpace(fmt.Sprint(o.ID, " ", what, " ", more)))
}

func fieldJSON(body *registry.Shape, row []byte, i int) string {
	start, end := body.FieldAt(row, i)
	return string(body.Fields[i].Shape.ToJSON(nil, row[start:end]))
}

func visibleJSON(o *replication.Object) string {
	var fields []string
	for i, f := range o.Class.Body.Fields {
		if o.Visible(i) {
			fields = append(fields, f.Name+"="+fieldJSON(o.Class.Body, o.Row, i))
		}
	}
	return strings.Join(fields, " ")
}

func (w *world) load(n int) *replication.Classes {
	schema := version(n)
	public := must(schema.Public())
	w.types, w.Packets = must(w.types.With(schema)), append(w.Packets, step{Schema: public.Text()})
	must(0, w.mirror.Learn(public))
	return must(replication.NewClasses(w.types))
}

func (w *world) act(n int) {
	choice := w.IntN(100)
	if len(w.ids) < 3 || choice < 4 {
		id, class := pick[uint64](w, 1, 1<<53-20, 1<<63)+uint64(len(w.things)), abi.IDOf(pick(w, "s.Hero", "s.Hero", "s.Ghost"))
		w.ids, w.things[id] = append(w.ids, id), &thing{class, w.types.ByID(class).Body.Default()}
		w.scene.Add(id, class, pick(w, "", "ada"), w.things[id].row)
		w.scene.SetSet(id, "red")
		return
	}
	switch id := pick(w, w.ids...); {
	case choice < 7:
		w.ids = slices.DeleteFunc(w.ids, func(other uint64) bool { return other == id })
		w.scene.Remove(id)
	case choice < 8:
		w.scene.Reload(w.load(w.IntN(6)), func(id uint64) []byte { return w.things[id].row })
	case choice < 10:
		w.scene.SetOwner(id, pick(w, "", "ada"))
	case choice < 12:
		pick(w, w.viewer.JoinSet, w.viewer.JoinSet, w.viewer.LeaveSet)("red")
	case choice < 14:
		w.viewer.LookFrom(w.Float32()*40-20, 0, 0)
	case choice < 20:
		must(0, w.scene.Act(id, fmt.Append(nil, "thing ", n)))
	case choice < 24:
		w.viewer.SetInput(uint64(n) << 20)
		w.viewer.Mark(id)
	default:
		for range 1 + w.IntN(4) {
			w.change(id)
		}
	}
}

func (w *world) change(id uint64) {
	o := w.things[id]
	class := w.types.ByID(o.class)
	i := w.IntN(len(class.Body.Fields))
	field := class.Body.Fields[i]
	// A value out of bounds is left out.
	if value, err := field.Shape.FromJSON(nil, []byte(w.value(field.Shape, fieldJSON(class.Body, o.row, i)))); err == nil {
		start, end := class.Body.FieldAt(o.row, i)
		o.row = slices.Concat(o.row[:start], value, o.row[end:])
		w.scene.Change(id, 1<<slices.Index(class.Groups, field.Group), o.row)
	}
}

// value returns JSON that is often close to the old, so that low bits and edits are sent.
func (w *world) value(s *registry.Shape, old string) string {
	join := func(n int, part func(int) string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = part(i)
		}
		return strings.Join(parts, ",")
	}
	switch s.Kind {
	case registry.KindBool:
		return pick(w, "true", "false")
	case registry.KindEnum:
		return strconv.Quote(pick(w, s.Values...))
	case registry.KindFloat32, registry.KindFloat64:
		before, _ := strconv.ParseFloat(old, 64)
		return fmt.Sprint(pick(w, before+w.NormFloat64(), math.Nextafter(before, 1), w.Float64()*360-180, w.NormFloat64()*math.Pow(10, float64(w.IntN(30)-8))))
	case registry.KindVec2, registry.KindVec3:
		return "[" + join(s.Size/5, func(int) string { return fmt.Sprint(pick(w, 1, w.NormFloat64(), w.NormFloat64()*20)) }) + "]"
	case registry.KindString:
		text := []rune(strings.Trim(old, `"`))
		at := w.IntN(len(text) + 1)
		return `"` + string(text[:at]) + strings.Repeat(fmt.Sprint("é", w.IntN(999)), pick(w, 0, 1, 1, 8, len(old)%2*300)) + string(text[min(len(text), at+pick(w, 0, 3, 9999)):]) + `"`
	case registry.KindBinary:
		return strconv.Quote(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{byte(w.Uint32())}, w.IntN(70))))
	case registry.KindAny:
		return pick(w, "null", `{"__proto__":[1,-2.5,"x"]}`, "18446744073709551615", "[[],true]")
	case registry.KindStruct:
		return fmt.Sprintf(`{"v":%s,"e":%s,"s":%s}`, w.value(s.Fields[0].Shape, ""), w.value(s.Fields[2].Shape, ""), w.value(s.Fields[3].Shape, ""))
	case registry.KindList:
		return "[" + join(pick(w, 0, 2, 9, 150), func(int) string { return w.value(s.Elem, "") }) + "]"
	case registry.KindMap:
		return "{" + join(w.IntN(9), func(int) string { return fmt.Sprintf(`"%s":%s`, w.value(s.Key, ""), w.value(s.Elem, "")) }) + "}"
	default:
		before, err := strconv.ParseUint(old, 10, 64)
		if err != nil {
			signed, _ := strconv.ParseInt(old, 10, 64)
			before = uint64(signed)
		}
		n := pick(w, before, before, before, 0, 1<<53, 1<<64-1<<53, 1<<63, 1<<31, w.Uint64()>>w.IntN(64)) + uint64(w.IntN(41)-20)
		if s.Kind <= registry.KindInt64 {
			return strconv.FormatInt(int64(n), 10)
		}
		return strconv.FormatUint(n, 10)
	}
}

// flush lets a tick pass on a link that loses, delays and repeats packets, and loses acknowledgements.
func (w *world) flush(loss float64, delay int) {
	w.now += tick * pick[replication.Time](w, 1, 1, 1, 1, 1, 20)
	later := func() replication.Time { return w.now + tick*replication.Time(w.IntN(delay)) }
	w.scene.Flush(w.now, func(_ *replication.Viewer, data []byte, receipt *replication.Receipt) {
		w.wire = append(w.wire, flight{bytes.Clone(data), receipt, later()})
	})
	wire := w.wire
	w.wire = nil
	for _, f := range wire {
		switch {
		case f.due > w.now:
			w.wire = append(w.wire, f)
		case f.receipt == nil:
			w.apply(f.data)
		case w.Float64() >= loss:
			w.apply(f.data)
			f.receipt.Ack()
		default:
			f.receipt.Lost()
			for range w.IntN(3) {
				w.wire = append(w.wire, flight{f.data, nil, later()})
			}
		}
	}
}

func (w *world) apply(packet []byte) {
	must(0, w.mirror.Apply(packet, w.now))
	s := step{Hex: hex.EncodeToString(packet), Events: w.events, Input: w.mirror.Input()}
	for w.events = nil; w.mirror.Reached(s.Reached + 1); {
		s.Reached++
	}
	for o := range w.mirror.All() {
		i, at := w.IntN(len(o.Class.Body.Fields)), w.now+replication.Time(w.IntN(2500)-1200)*1e6
		if parts, ok := o.Sample(i, at); ok {
			w.counts["sample"]++
			s.Samples = append(s.Samples, sample{o.ID, o.Class.Body.Fields[i].Name, int64(at) / 1e6, parts, o.Input(i)})
		}
	}
	w.Packets = append(w.Packets, s)
}

// crowdStream has a first view of so many objects, and then ticks in which all move. Those have an input.
func crowdStream(size, ticks int) *stream {
	schema := parse(`<class name="Unit">
		<group name="motion" to="room"><field name="at" type="vec2" precision="0.01"/><field name="aim" type="float32" min="0" max="360" precision="1" wrap="true"/></group>
		<group name="state" to="room"><field name="name" type="string" default="player"/><field name="health" type="uint8" default="100"/></group>
	</class>`)
	scene, unit := replication.NewScene(must(replication.NewClasses(must(registry.New().With(schema)))), nil), schema.Classes[0]
	viewer, now := scene.AddViewer("ada"), epoch
	viewer.SetBudget(1 << 30)
	s := &stream{Schema: must(schema.Public()).Text()}
	for n := range ticks + 1 {
		viewer.SetInput(uint64(n))
		for id := 1; id <= size; id++ {
			if row := must(unit.Body.FromJSON(nil, fmt.Appendf(nil, `{"at":[%g,%g],"aim":%d}`, float64(id)+0.3*float64(n), -0.2*float64(n), (id+n)%360))); n == 0 {
				scene.Add(uint64(id), unit.ID, "", row)
			} else {
				scene.Change(uint64(id), 1, row)
			}
		}
		for next := now + tick; next != replication.Never; {
			var receipts []*replication.Receipt
			now = max(now, next)
			next = scene.Flush(now, func(_ *replication.Viewer, data []byte, receipt *replication.Receipt) {
				s.Packets, receipts = append(s.Packets, step{Hex: hex.EncodeToString(data), Input: uint64(n)}), append(receipts, receipt)
			})
			for _, receipt := range receipts {
				receipt.Ack()
				next = now
			}
		}
	}
	s.NowMS = int64(now) / 1e6
	return s
}
