package meter

import (
	"encoding/binary"
	"fmt"
	"math"
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionCount
)

// The one custom section that is kept, and the one part of it.
const (
	nameSection   = "name"
	functionNames = 1
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal, sectionExport,
	sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData, sectionCustom,
}

const (
	kindFunc = iota
	kindTable
	kindMemory
	kindGlobal
)

const (
	typeI32       = 0x7f
	typeI64       = 0x7e
	typeF32       = 0x7d
	typeF64       = 0x7c
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
	typeVoid      = 0x40
)

var typeNames = map[byte]string{
	typeI32: "i32", typeI64: "i64", typeF32: "f32", typeF64: "f64", typeV128: "v128",
	typeFuncref: "funcref", typeExternref: "externref",
}

// refusal travels by panic from wherever the input is found wanting to catch,
// so that nothing runs on with a count that was not checked.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case refusal:
		*err = r.error
	default:
		panic(r)
	}
}

func atMost(n, limit int, what string) {
	if n > limit {
		refuse("the module has %d %s; the limit is %d", n, what, limit)
	}
}

type reader struct{ rest []byte }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		refuse("the module is truncated or damaged: build or copy it again")
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte { return r.take(1)[0] }

func (r *reader) sized() []byte { return r.take(r.u32()) }

// leb reads a number of at most the given bits, and says how many it was
// written with.
func (r *reader) leb(bits uint) (value uint64, width uint) {
	for width < bits {
		b := r.byte()
		value |= uint64(b&0x7f) << width
		width += 7
		if b < 0x80 {
			return value, width
		}
	}
	refuse("the module is damaged: a number is too long")
	return 0, 0
}

func (r *reader) u32() uint32 {
	value, _ := r.leb(32)
	if value > math.MaxUint32 {
		refuse("the module is damaged: a number is too large")
	}
	return uint32(value)
}

func (r *reader) signed(bits uint) int64 {
	value, width := r.leb(bits)
	unused := 64 - min(width, 64)
	return int64(value<<unused) >> unused
}

func (r *reader) count(limit int, what string) int {
	n := int(min(r.u32(), math.MaxInt32))
	atMost(n, limit, what)
	return n
}

// index keeps the original code away from whatever the rewrite appends.
func (r *reader) index(count int, what string) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(count) {
		refuse("the module uses %s %d, which it does not have", what, i)
	}
	return i
}

func (r *reader) name() string {
	return string(r.take(uint32(r.count(maxNameBytes, "bytes in a name"))))
}

func (r *reader) valueType() byte {
	t := r.byte()
	if typeNames[t] == "" {
		unsupported("value type", uint32(t))
	}
	return t
}

func (r *reader) referenceType() byte {
	t := r.byte()
	if t != typeFuncref && t != typeExternref {
		unsupported("reference type", uint32(t))
	}
	return t
}

func (r *reader) expect(want byte, what string) {
	if got := r.byte(); got != want {
		unsupported(what, uint32(got))
	}
}

func (r *reader) finish() {
	if len(r.rest) > 0 {
		refuse("the module is damaged: a section has %d stray bytes", len(r.rest))
	}
}

func unsupported(what string, code uint32) {
	refuse("the module uses the unknown %s %#x: build it for WebAssembly 2.0, without threads, exceptions or tail calls", what, code)
}

func appendU32(b []byte, n uint32) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendOp(b []byte, op byte, arg uint32) []byte { return appendU32(append(b, op), arg) }

func appendSized(b, content []byte) []byte {
	return append(appendU32(b, uint32(len(content))), content...)
}

func appendSigned(b []byte, n int64) []byte {
	for n < -64 || n > 63 {
		b = append(b, byte(n)|0x80)
		n >>= 7
	}
	return append(b, byte(n)&0x7f)
}
