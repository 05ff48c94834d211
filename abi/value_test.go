package abi_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/abi"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.NewReplacer(" ", "", "-", "").Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// decode takes exactly one value, and demands that no shorter part of it is one.
func decode(t *testing.T, b []byte) any {
	t.Helper()
	value, rest, err := abi.DecodeValue(append(bytes.Clone(b), abi.Nil))
	if err != nil || len(rest) != 1 || abi.Size(b) != len(b) {
		t.Fatalf("%x: size %d, %d left, %v", b, abi.Size(b), len(rest), err)
	}
	for end := range min(len(b), 64) {
		if _, _, err := abi.DecodeValue(b[:end]); err == nil || abi.Size(b[:end]) >= 0 {
			t.Fatalf("%x is accepted though cut short", b[:end])
		}
	}
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	b, err := abi.AppendValue(nil, value)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

type conformanceCase struct {
	Msgpack        []string
	Bool, String   any
	Array, Map     any
	Binary, Bignum *string
	Number         *float64
	Timestamp      []int64
	Ext            []any
}

func (c conformanceCase) matches(t *testing.T, got any) bool {
	exact := new(big.Rat)
	switch got := got.(type) {
	case int64:
		exact.SetInt64(got)
	case uint64:
		exact.SetUint64(got)
	case float64:
		exact.SetFloat64(got)
	case []byte:
		return c.Binary != nil && bytes.Equal(got, unhex(t, *c.Binary))
	case time.Time:
		return c.Timestamp != nil && got.Equal(time.Unix(c.Timestamp[0], c.Timestamp[1]))
	case abi.Ext:
		return c.Ext != nil && c.Ext[0] == float64(got.Type) && bytes.Equal(got.Data, unhex(t, c.Ext[1].(string)))
	case nil:
		return c.Msgpack[0] == "c0"
	case []any, map[string]any:
		text, _ := json.Marshal(got)
		array, _ := json.Marshal(c.Array)
		pairs, _ := json.Marshal(c.Map)
		return bytes.Equal(text, array) || bytes.Equal(text, pairs)
	default:
		return got == c.Bool || got == c.String
	}
	if c.Bignum != nil {
		return exact.RatString() == *c.Bignum
	}
	return c.Number != nil && exact.Cmp(new(big.Rat).SetFloat64(*c.Number)) == 0
}

func TestConformanceSuite(t *testing.T) {
	const path = "../../shared/data/msgpack/msgpack-test-suite.json"
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the msgpack conformance cases are not at", path)
	}
	var suite map[string][]conformanceCase
	if err := errors.Join(err, json.Unmarshal(text, &suite)); err != nil {
		t.Fatal(err)
	}
	spellings := 0
	for _, cases := range suite {
		for _, c := range cases {
			for _, spelling := range c.Msgpack {
				spellings++
				value := decode(t, unhex(t, spelling))
				if again := decode(t, encode(t, value)); !c.matches(t, value) || !c.matches(t, again) {
					t.Errorf("%s decodes to %#v, and then to %#v", spelling, value, again)
				}
			}
		}
	}
	if spellings != 233 {
		t.Errorf("checked %d spellings of 233", spellings)
	}
}

// randomValue is made of the types that DecodeValue returns.
func randomValue(r *rand.Rand, depth int) any {
	length := r.IntN(1 << r.IntN(9))
	switch choice := r.IntN(10); {
	case choice == 0 && depth < 3:
		list := []any{}
		for range length % 20 {
			list = append(list, randomValue(r, depth+1))
		}
		return list
	case choice == 1 && depth < 3:
		pairs := map[string]any{}
		for i := range length % 20 {
			pairs[strings.Repeat("k", i)] = randomValue(r, depth+1)
		}
		return pairs
	}
	return []any{
		nil, true, false, int64(r.Uint64()) >> r.IntN(64), int64(r.Uint64()) >> r.IntN(64), r.Uint64() | 1<<63,
		r.NormFloat64(), strings.Repeat("é", length), bytes.Repeat([]byte{0xc1}, length),
		time.Unix(int64(r.Uint64())>>(26+r.IntN(8)), r.Int64N(2)*r.Int64N(1e9)).UTC(),
	}[r.IntN(10)]
}

func TestAgreesWithTheReferenceLibrary(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		value := []any{randomValue(r, 0), randomValue(r, 0)}
		var theirs any
		if err := msgpack.Unmarshal(encode(t, value), &theirs); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, each := range []any{value, theirs} {
			var b bytes.Buffer
			encoder := msgpack.NewEncoder(&b)
			encoder.UseCompactInts(seed%2 == 0)
			if err := encoder.Encode(each); err != nil {
				t.Fatal(err)
			}
			if got := decode(t, b.Bytes()); !reflect.DeepEqual(got, value) {
				t.Fatalf("seed %d: got %#v\nwant %#v", seed, got, value)
			}
		}
	}
}

func TestDecodeRefusesCheaply(t *testing.T) {
	// Each of these arrays claims all the bytes that follow it.
	const size = 1 << 18
	var greedy []byte
	for range abi.MaxDepth {
		greedy = abi.Append32(greedy, abi.Array32, size)
	}
	for name, b := range map[string][]byte{
		"unused format": {0xc1},
		"huge array":    unhex(t, "dd ffffffff"),
		"huge map":      unhex(t, "df ffffffff"),
		"huge binary":   unhex(t, "c6 ffffffff"),
		"huge string":   unhex(t, "db ffffffff"),
		"huge ext":      unhex(t, "c9 ffffffff 00"),
		"array as key":  unhex(t, "81 90 00"),
		"deep":          append(bytes.Repeat([]byte{0x91}, size), abi.Nil),
		"greedy":        append(greedy, make([]byte, size)...),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := abi.DecodeValue(b)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; err == nil || spent > size {
			t.Errorf("%s: allocated %d bytes, error %v", name, spent, err)
		}
	}
}

func TestAppendValue(t *testing.T) {
	type label string
	got := decode(t, encode(t, map[int8][2]any{-1: {label("a"), float32(0.5)}, 2: {uint8(3), []uint64{math.MaxUint64}}}))
	want := map[any]any{int64(-1): []any{"a", 0.5}, int64(2): []any{int64(3), []any{uint64(math.MaxUint64)}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	if got := encode(t, map[string]bool{"c": true, "a": true, "b": false}); !bytes.Equal(got, unhex(t, "df00000003 db0000000161c3 db0000000162c2 db0000000163c3")) {
		t.Errorf("pairs are out of order: %x", got)
	}
	var deepest any
	for range abi.MaxDepth {
		deepest = []any{deepest}
	}
	decode(t, encode(t, deepest))
	cycle := map[string]any{}
	cycle["self"] = cycle
	for i, bad := range []any{[]any{deepest}, cycle, struct{}{}, new(int), map[float64]int{1: 1}, map[any]int{nil: 1}} {
		if _, err := abi.AppendValue(nil, bad); err == nil {
			t.Errorf("value %d is accepted", i)
		}
	}
}
