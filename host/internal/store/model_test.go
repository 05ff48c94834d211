package store

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

type random struct{ *rand.Rand }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

var (
	scalars    = strings.Fields("bool int8 int16 int32 int uint8 uint16 uint32 uint64 float32 float64 string account Team ref")
	fieldNames = strings.Fields("select Select SELECT select_2 oid rowid xmin ctid id member true excluded target " +
		strings.Repeat("n", 63) + " " + strings.Repeat("n", 62) + " a b c d e f g h i j k l m")
	classNames = []string{"Table", "table", "table_a", strings.Repeat("C", 63), strings.Repeat("C", 62)}
	spaces     = []Space{ada, bob, {Account: "o'\x00\"\xff"}, lobby, {Room: "ada"}}
	longText   = incompressible(9000)
)

// field returns the attributes of a field that may also be of the types in more.
func (r random) field(inClass bool, more ...string) string {
	name := pick(r, slices.Concat(scalars, []string{"binary", "vec2", "vec3", "any"}, more, more, more)...)
	switch r.IntN(8) {
	case 0:
		return fmt.Sprintf(`type="list" of=%q`, name)
	case 1:
		return fmt.Sprintf(`type="map" key=%q of=%q`, pick(r, "string", "int16", "uint64", "Team"), name)
	case 2:
		if inClass {
			return `type="ownsmany" related="CLASS"`
		}
	}
	attributes := fmt.Sprintf(`type=%q`, name) + map[string]string{
		"string": ` length="10000" default="it's \?"`, "binary": ` default="AP8="`, "bool": ` default="true"`, "uint64": ` default="18446744073709551615"`,
		"int": ` default="-9223372036854775808"`, "float64": pick(r, ` default="-0"`, ` default="5e-324"`, ` default="0.1"`),
	}[name]
	if inClass && slices.Contains(scalars, name) {
		attributes += pick(r, "", ` index="true"`, ` index="true"`)
	}
	return attributes
}

func (r random) text(most int) string {
	text := pick(r, "", "", "a", "A", longText[:200], longText) + pick(r, "", "\x00", "\x01", "\x0100", "\x02", "'\"\\?", "é", "😀", "7")
	return text[max(0, len(text)-most):]
}

// spell appends a value of s in a form that the validator takes.
func (r random) spell(b []byte, s *registry.Shape) []byte {
	bits := pick(r, 0, 1, math.MaxUint64, 1<<63, math.MaxInt64, r.Uint64())
	switch s.Kind {
	case registry.KindBool:
		return append(b, abi.BoolByte(bits&1 == 1))
	case registry.KindFloat32, registry.KindFloat64:
		_, most := s.FloatBounds()
		return abi.AppendFloat64(b, pick(r, 0, math.Copysign(0, -1), 1, 0.1, 5e-324, most, -most, r.NormFloat64()))
	case registry.KindVec2:
		return abi.AppendVec2(b, abi.Vec2{X: float32(math.Copysign(0, -1)), Y: r.Float32()})
	case registry.KindVec3:
		return abi.AppendVec3(b, abi.Vec3{X: math.MaxFloat32, Y: r.Float32(), Z: 1})
	case registry.KindString, registry.KindAccount:
		return abi.AppendString(b, r.text(s.Length))
	case registry.KindBinary:
		return abi.AppendBinary(b, []byte(pick(r, "", "\x00", "\xff\x00")))
	case registry.KindEnum:
		return append(b, byte(r.IntN(len(s.Values))))
	case registry.KindAny:
		return abi.AppendAny(b, pick[any](r, nil, true, 7, 1.0, r.text(300), []byte{1}, []any{"x", []any{}}))
	case registry.KindStruct:
		b = abi.Append16(b, abi.Array16, uint16(len(s.Fields)))
		for _, f := range s.Fields {
			b = r.spell(b, f.Shape)
		}
		return b
	case registry.KindOwnsMany:
		ids := []uint64{1, 2, 3, math.MaxUint64}[r.IntN(5):]
		b = abi.Append32(b, abi.Array32, uint32(len(ids)))
		for _, id := range ids {
			b = abi.Append64(b, abi.Uint64, id)
		}
		return b
	case registry.KindList:
		n := r.IntN(3)
		b = abi.Append32(b, abi.Array32, uint32(n))
		for range n {
			b = r.spell(b, s.Elem)
		}
		return b
	case registry.KindMap:
		return r.spell(r.spell(abi.Append32(b, abi.Map32, 1), s.Key), s.Elem)
	}
	return append(append(b, s.Default()[0]), abi.Append64(nil, 0, bits)[1:s.Size]...)
}

// model is what a store should hold.
type model struct {
	*rig
	random
	// fields holds the attributes of the struct's fields, then those of each class.
	fields   [][]string
	versions []string
	layouts  map[abi.TypeID][]*registry.Type
	objects  map[object]Row
	letters  map[uint64]Letter
}

// evolve grows the schema, or goes back to an earlier version.
func (m *model) evolve() {
	if len(m.versions) > 1 && m.IntN(3) == 0 {
		m.migrate(pick(m.random, m.versions...))
		return
	}
	text := `<enum name="Team"><value name="red"/><value name="blue"/></enum>`
	for i := range m.fields {
		for range m.IntN(4) {
			if len(m.fields[i]) < len(fieldNames) {
				m.fields[i] = append(m.fields[i], m.field(i > 0, []string{"Part"}[:min(i, 1)]...))
			}
		}
		body := ""
		for j, attributes := range m.fields[i] {
			body += fmt.Sprintf(`<field name=%q %s/>`, fieldNames[(j+5*i)%len(fieldNames)], attributes)
		}
		if i == 0 {
			text += `<struct name="Part">` + body + `</struct>`
		} else {
			name := classNames[i-1]
			text += fmt.Sprintf(`<class name=%q scope=%q persist="true">%s</class>`, name, []string{"room", "account"}[i%2], strings.ReplaceAll(body, "CLASS", name))
		}
	}
	m.versions = append(m.versions, text)
	m.migrate(text)
	for _, name := range classNames {
		m.layouts[m.class(name).ID] = append(m.layouts[m.class(name).ID], m.class(name))
	}
}

func (m *model) value(s *registry.Shape) []byte {
	value, err := s.Validate(nil, m.spell(nil, s))
	m.must(err)
	return value
}

func (m *model) change() {
	var c Changes
	for i := range m.IntN(pick(m.random, 6, 6, 6, 100)) {
		row := Row{Layout: pick(m.random, m.layouts[m.class(pick(m.random, classNames...)).ID]...), ID: pick(m.random, 1+m.Uint64N(30), math.MaxInt64)}
		if row.Space = pick(m.random, spaces[3:]...); row.Layout.PerAccount {
			row.Space = pick(m.random, spaces[:3]...)
		}
		key := object{row.ID, row.Space.Room, row.Layout.ID}
		if old, held := m.objects[key]; held {
			c.Left = append(c.Left, old.Space)
		}
		if i == 0 {
			c.Delete = append(c.Delete, row)
			delete(m.objects, key)
			continue
		}
		row.Version, row.Owner, row.Set, row.Fields = m.Uint64(), m.text(128), m.text(128), m.value(row.Layout.Body)
		m.objects[key] = row
		row.Fields = bytes.Clone(row.Fields)
		c.Put = append(c.Put, row)
	}
	letter := Letter{m.Uint64N(40), pick(m.random, spaces...).Account, []byte("x" + m.text(50))}
	c.Letters, c.Delivered = []Letter{letter}, []uint64{m.Uint64N(40)}
	m.letters[letter.ID] = letter
	delete(m.letters, c.Delivered[0])
	m.Append(&c)
	for _, row := range c.Put {
		clear(row.Fields) // The store must have made a copy.
	}
}

// rows returns the model's objects that keep accepts, as a store would return them.
func (m *model) rows(keep func(Row) bool) (rows []Row) {
	for _, row := range m.objects {
		if widest := m.types.Widest(row.Layout.ID); keep(row) {
			row.Fields, row.Layout = registry.Adapt(nil, row.Layout.Body, widest.Body, row.Fields), widest
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Layout.ID, b.Layout.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Space.Room, b.Space.Room))
	})
	return rows
}

func (m *model) same(what any, got, want []Row) {
	m.t.Helper()
	if len(got) != len(want) {
		m.t.Fatalf("%.300v gives %d rows, want %d", what, len(got), len(want))
	}
	for i, a := range got {
		if b := want[i]; a.Layout != b.Layout || a.Space != b.Space || a.ID != b.ID || a.Version != b.Version || a.Owner != b.Owner || a.Set != b.Set || !bytes.Equal(a.Fields, b.Fields) {
			m.t.Fatalf("%.300v gives, as row %d,\n%d %.900s\nwant\n%d %.900s", what, i, a.ID, a.Layout.Body.ToJSON(nil, a.Fields), b.ID, b.Layout.Body.ToJSON(nil, b.Fields))
		}
	}
}

func (m *model) check() {
	for _, space := range spaces {
		got, _, err := m.Load(m.ctx(), space)
		m.must(err)
		m.same(space, got, m.rows(func(row Row) bool { return row.Space == space }))
	}
	_, letters, err := m.Recover()
	m.must(err)
	want := slices.SortedFunc(maps.Values(m.letters), func(a, b Letter) int { return cmp.Compare(a.ID, b.ID) })
	if fmt.Sprint(letters) != fmt.Sprint(want) {
		m.t.Fatalf("recovered %v, want %v", letters, want)
	}
}

func compareValues(s *registry.Shape, a, b []byte) int {
	_, x, xSize := abi.Head(a)
	_, y, ySize := abi.Head(b)
	switch s.Kind {
	case registry.KindString, registry.KindAccount:
		return bytes.Compare(a[xSize:], b[ySize:])
	case registry.KindFloat32, registry.KindFloat64:
		return cmp.Compare(math.Float64frombits(x), math.Float64frombits(y))
	case registry.KindUint64:
		return cmp.Compare(x, y)
	}
	return cmp.Compare(int64(x), int64(y))
}

func (m *model) query() {
	class := m.class(pick(m.random, classNames...))
	q := Query{Class: class.ID, Field: -1, Descending: m.IntN(2) == 0, Offset: m.IntN(3), Limit: m.IntN(9), Match: map[int][]byte{}}
	fields := class.Body.Fields
	for i, f := range m.catalog.Load().byID[class.ID].fields {
		if f.indexed && m.IntN(2) == 0 {
			q.Field, q.Low, q.High = i, pick(m.random, nil, m.value(f.shape)), pick(m.random, nil, m.value(f.shape))
		} else if f.indexed && m.IntN(6) == 0 {
			q.Match[i] = m.value(f.shape)
		}
	}
	valueOf := func(row Row, i int) []byte {
		start, end := class.Body.FieldAt(row.Fields, i)
		return row.Fields[start:end]
	}
	against := func(row Row, i int, value []byte) int {
		if value == nil {
			return 0
		}
		return compareValues(fields[i].Shape, valueOf(row, i), value)
	}
	want := slices.DeleteFunc(m.rows(func(row Row) bool { return row.Layout.ID == class.ID }), func(row Row) bool {
		for i, value := range q.Match {
			if against(row, i, value) != 0 {
				return true
			}
		}
		return against(row, q.Field, q.Low) < 0 || against(row, q.Field, q.High) > 0
	})
	if q.Field >= 0 {
		slices.SortStableFunc(want, func(a, b Row) int { return against(a, q.Field, valueOf(b, q.Field)) })
	}
	if q.Descending {
		slices.Reverse(want)
	}
	got, _, err := m.Query(m.ctx(), q)
	m.must(err)
	m.same(q, got, want[min(q.Offset, len(want)):min(q.Offset+cmp.Or(q.Limit, MaxQueryRows), len(want))])
	q.Count = true
	_, count, err := m.Query(m.ctx(), q)
	if m.must(err); count != len(want) {
		m.t.Fatalf("%v counts %d, want %d", q, count, len(want))
	}
}

var seeds = flag.Uint64("seeds", 4, "how many seeds TestAgainstAModel tries")

func TestAgainstAModel(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onBoth(t, func(_ *testing.T, r *rig) {
				m := &model{rig: r, random: random{rand.New(rand.NewPCG(seed, 1))}, fields: make([][]string, 1+len(classNames)),
					layouts: map[abi.TypeID][]*registry.Type{}, objects: map[object]Row{}, letters: map[uint64]Letter{}}
				m.evolve()
				for range 200 {
					switch n := m.IntN(100); {
					case n < 3:
						m.evolve()
					case n < 5:
						m.reopen()
					case n < 7:
						account := pick(m.random, spaces[:3]...).Account
						m.Erase(account)
						maps.DeleteFunc(m.objects, func(_ object, row Row) bool { return row.Space.Account == account })
						maps.DeleteFunc(m.letters, func(_ uint64, letter Letter) bool { return letter.Account == account })
					case n < 12:
						m.check()
					case n < 35:
						m.query()
					default:
						m.change()
					}
				}
				m.reopen()
				m.check()
			})
		})
	}
}
