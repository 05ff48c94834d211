package registry

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/abi"
)

type random struct{ *rand.Rand }

func seeded(seed int) random { return random{rand.New(rand.NewPCG(uint64(seed), 1))} }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

// structs returns the fields of S0, S1 and so on, each of which may use those before it.
func (r random) structs() (fields [][]string) {
	types := strings.Fields("bool int8 int16 int32 int uint8 uint16 uint32 uint64 float32 float32 float64 string account binary Team ref vec2 vec3 any")
	for i := range 4 {
		var own []string
		for j := range r.IntN(pick(r, 4, 8, 20)) {
			name := pick(r, types...)
			attributes := fmt.Sprintf(pick(r, `type=%q`, `type=%q`, `type=%q`, `type="list" of=%q`,
				`type="map" key="`+pick(r, "string", "int16", "uint64", "Team")+`" of=%q`), name)
			if kind := builtins[name]; (kind.isInteger() || kind.hasFloats()) && r.IntN(3) == 0 {
				attributes += ` min="3" max="100"`
			}
			own = append(own, fmt.Sprintf(`<field name="f%d" %s/>`, j, attributes))
		}
		fields = append(fields, own)
		types = append(types, fmt.Sprint("S", i), fmt.Sprint("S", i), fmt.Sprint("S", i))
	}
	return fields
}

// outermost parses structs and returns a message with the fields of the last.
func outermost(t testing.TB, structs [][]string) *Type {
	declarations, last := shared, len(structs)-1
	for i, fields := range structs[:last] {
		declarations += fmt.Sprintf(`<struct name="S%d">%s</struct>`, i, strings.Join(fields, ""))
	}
	return parse(t, declarations+message(strings.Join(structs[last], ""))).Type("s.M")
}

func (r random) bits() uint64 { return pick(r, r.Uint64(), math.MaxUint64) >> r.IntN(65) }

func (r random) text() string {
	return strings.Repeat(pick(r, "a", "xyz", "é", "\x00\"\\\u0085", "😀"), r.IntN(pick(r, 4, 24)))
}

// value returns a value of s as the reference library decodes its canonical form.
func (r random) value(s *Shape) any {
	n := r.bits()
	if span := s.high - s.low; pick(r, true, false) && s.Kind.isSigned() && span > 100 {
		n = uint64(int64(pick(r, n, -n)) >> (72 - 8*s.Size))
	} else if span < math.MaxUint64 {
		n = s.low + n%(span+1)
	}
	float := func() float64 {
		return min(max(pick(r, r.NormFloat64()*50, float64(r.IntN(99)), 1e-30, 1e30), s.least), s.most)
	}
	var list []any
	switch s.Kind {
	case KindBool:
		return n&1 == 1 || r.IntN(2) == 0
	case KindFloat32:
		return float32(float())
	case KindFloat64:
		return float()
	case KindString, KindAccount:
		return r.text()
	case KindBinary:
		return []byte(r.text() + "\xff")
	case KindAny:
		return pick[any](r, nil, true, r.text(), 0.5, []any{"x", []any{}})
	case KindVec2, KindVec3:
		for range s.Kind.parts() {
			list = append(list, float32(float()))
		}
	case KindStruct:
		for _, f := range s.Fields {
			list = append(list, r.value(f.Shape))
		}
	case KindList:
		for range r.IntN(pick(r, 3, 3, 3, 1+40/s.Elem.weight)) {
			list = append(list, r.value(s.Elem))
		}
	case KindMap:
		pairs := map[any]any{}
		for range r.IntN(4) {
			pairs[r.value(s.Key)] = r.value(s.Elem)
		}
		return pairs
	default:
		return map[Kind]any{
			KindInt8: int8(n), KindInt16: int16(n), KindInt32: int32(n), KindInt64: int64(n), KindUint8: uint8(n),
			KindUint16: uint16(n), KindUint32: uint32(n), KindUint64: n, KindEnum: uint16(n), KindRef: n,
		}[s.Kind]
	}
	return append([]any{}, list...)
}

// encoded has the reference library spell a value in one of its ways.
func (r random) encoded(t testing.TB, value any, wholeFloatsAsIntegers bool) []byte {
	var b bytes.Buffer
	encoder := msgpack.NewEncoder(&b)
	encoder.UseCompactInts(r.IntN(2) == 0)
	encoder.UseCompactFloats(wholeFloatsAsIntegers)
	if err := encoder.Encode(value); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func (r random) canonical(t testing.TB, s *Shape) []byte {
	canonical, err := s.Validate(nil, r.encoded(t, r.value(s), false))
	if err != nil {
		t.Fatal(err)
	}
	return canonical
}

func referenceDecode(t testing.TB, b []byte) any {
	decoder := msgpack.NewDecoder(bytes.NewReader(b))
	decoder.SetMapDecoder(func(d *msgpack.Decoder) (any, error) { return d.DecodeUntypedMap() })
	value, err := decoder.DecodeInterface()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAgreesWithTheReferenceLibrary(t *testing.T) {
	for seed := range 400 {
		r := seeded(seed)
		m := outermost(t, r.structs())
		s, value := m.Body, r.value(m.Body)
		canonical, err := validate(t, s, r.encoded(t, value, r.IntN(2) == 0))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if got := referenceDecode(t, canonical); !reflect.DeepEqual(got, value) {
			t.Fatalf("seed %d: got %#v\nwant %#v", seed, got, value)
		}
		if got, want := len(Compact(nil, canonical)), shortestLength(t, value); got != want {
			t.Fatalf("seed %d: Compact gives %d bytes and the library %d", seed, got, want)
		}
		checkSpellings(t, s, canonical)
		checkSpellings(t, reparse(t, m.Schema).Type(m.Name).Body, canonical)
	}
}

func shortestLength(t testing.TB, value any) int {
	var b bytes.Buffer
	encoder := msgpack.NewEncoder(&b)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(value); err != nil {
		t.Fatal(err)
	}
	return b.Len()
}

// checkSpellings demands that every spelling of a value leads back to it.
func checkSpellings(t testing.TB, s *Shape, canonical []byte) {
	t.Helper()
	want := Compact(nil, canonical) // an any keeps the spelling that it came in
	for _, spelling := range [][]byte{canonical, want, s.Named(nil, canonical)} {
		if again, err := validate(t, s, spelling); err != nil || !bytes.Equal(Compact(nil, again), want) {
			t.Fatalf("%x gives %x, %v; want %x", spelling, again, err, canonical)
		}
	}
	at := abi.StructHeadSize
	for i := range s.Fields {
		start, end := s.FieldAt(canonical, i)
		if start != at || end != at+abi.Size(canonical[at:]) {
			t.Fatalf("field %d of %x is not at %d:%d", i, canonical, start, end)
		}
		at = end
	}
}

func TestJSONRoundTrip(t *testing.T) {
	for seed := range 300 {
		r := seeded(seed)
		s := outermost(t, r.structs()).Body
		canonical := r.canonical(t, s)
		text := s.ToJSON(nil, canonical)
		if again := fromJSON(t, s, string(text)); !bytes.Equal(Compact(nil, again), Compact(nil, canonical)) {
			t.Fatalf("seed %d: %s came back as %s", seed, text, s.ToJSON(nil, again))
		}
	}
}

// removeShortCut leaves only the general validator.
func removeShortCut(s *Shape) *Shape {
	if s != nil {
		s.flat = false
		clear(s.steps)
		removeShortCut(s.Key)
		removeShortCut(s.Elem)
		for _, f := range s.Fields {
			removeShortCut(f.Shape)
		}
	}
	return s
}

func checkShortCut(t testing.TB, s, general *Shape, src []byte) ([]byte, error) {
	t.Helper()
	got, err := validate(t, s, src)
	want, wantErr := general.Validate(nil, src)
	if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%x gives %x, %v\nbut without the short cut %x, %v", src, got, err, want, wantErr)
	}
	return got, err
}

func TestShortCutChangesNothing(t *testing.T) {
	for seed := range 200 {
		r := seeded(seed)
		structs := r.structs()
		whole, wholeGeneral := outermost(t, structs).Body, removeShortCut(outermost(t, structs).Body)
		for i := -1; i < len(whole.Fields); i++ {
			s, general := whole, wholeGeneral
			if i >= 0 {
				s, general = s.Fields[i].Shape, general.Fields[i].Shape
			}
			canonical := r.canonical(t, s)
			for range 20 {
				src := pick(r, bytes.Clone(canonical), Compact(nil, canonical))
				for range r.IntN(3) {
					src[r.IntN(len(src))] = pick(r, byte(r.Uint32()), 0xff, 0x7f, 0x80, abi.Nil+byte(r.IntN(32)))
				}
				_, _ = checkShortCut(t, s, general, src[:len(src)-r.IntN(5)/4])
			}
		}
	}
}

func TestVersionsOfRandomShapes(t *testing.T) {
	for seed := range 300 {
		r := seeded(seed)
		structs := r.structs()
		wide := outermost(t, structs)
		for i := range structs {
			structs[i] = structs[i][:max(0, len(structs[i])-r.IntN(3))]
		}
		narrow := outermost(t, structs)
		if err := Compatible(narrow.Schema, wide.Schema); err != nil || Agree(wide, narrow) != nil || Agree(narrow, wide) != nil {
			t.Fatalf("seed %d: appending fields is refused: %v", seed, err)
		}
		for _, pair := range [][2]*Shape{{wide.Body, narrow.Body}, {narrow.Body, wide.Body}} {
			full, view := pair[0], pair[1]
			original := r.canonical(t, full)
			adapted := Adapt(nil, full, view, original)
			if want, err := view.Validate(nil, original); err == nil && !bytes.Equal(adapted, want) {
				t.Fatalf("seed %d: Adapt gives %x and the validator %x", seed, adapted, want)
			}
			if merged := Merge(nil, full, view, original, adapted); !bytes.Equal(merged, original) {
				t.Fatalf("seed %d: merging no edits changed %x to %x", seed, original, merged)
			}
		}
		edited := r.canonical(t, narrow.Body)
		merged := Merge(nil, wide.Body, narrow.Body, r.canonical(t, wide.Body), edited)
		checkSpellings(t, wide.Body, merged)
		if !bytes.Equal(Adapt(nil, wide.Body, narrow.Body, merged), edited) {
			t.Fatalf("seed %d: Merge lost an edit", seed)
		}
	}
}
