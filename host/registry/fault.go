package registry

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
)

// fault says why a value was refused and where in it. The path is built on the
// way out, so a valid value pays nothing for it.
type fault struct{ path, text string }

func (f *fault) Error() string {
	if f.path == "" {
		return f.text
	}
	return strings.TrimPrefix(f.path, ".") + ": " + f.text
}

func (f *fault) inField(name string) *fault {
	f.path = "." + name + f.path
	return f
}

func (f *fault) inElement(index int) *fault {
	f.path = "[" + strconv.Itoa(index) + "]" + f.path
	return f
}

// inEntry takes bytes that start with the entry's key.
func (f *fault) inEntry(key []byte) *fault {
	kind, n, size := abi.Head(key)
	if kind == abi.KindString {
		f.path = "[" + quote(key[size:][:n]) + "]" + f.path
	} else {
		f.path = "[" + numberText(kind, n) + "]" + f.path
	}
	return f
}

func (f *fault) inKey() *fault {
	if f.text != malformedText {
		f.text = "in a key, " + f.text
	}
	return f
}

func numberText(kind abi.Kind, n uint64) string {
	switch kind {
	case abi.KindFloat:
		return KindFloat64.formatFloat(math.Float64frombits(n))
	case abi.KindNegative:
		return KindInt64.formatInteger(n)
	}
	return KindUint64.formatInteger(n)
}

func faultf(format string, args ...any) *fault { return &fault{text: fmt.Sprintf(format, args...)} }

const malformedText = "the msgpack is malformed or cut short"

func malformed() *fault { return &fault{text: malformedText} }

func tooDeep() *fault { return faultf("arrays and maps nest more than %d deep", abi.MaxDepth) }

func tooLarge() *fault {
	return faultf("with its defaults and full-width numbers, the value takes more than %d bytes", MaxCanonicalBytes)
}

func notUTF8(text []byte) *fault { return faultf("%s is not valid UTF-8", quote(text)) }

func notFinite(f float64) *fault { return faultf("%v is not a finite number", f) }

func expected(what string, got abi.Kind) *fault {
	if got == abi.KindInvalid {
		return malformed()
	}
	return faultf("expected %s, got %s", what, got)
}

func (s *Shape) wrongKind(got abi.Kind) *fault {
	switch s.Kind {
	case KindBool:
		return expected("a boolean", got)
	case KindString, KindAccount:
		return expected("a string", got)
	case KindBinary:
		return expected("binary data", got)
	case KindEnum:
		return expected("the name or number of a value of "+s.Name, got)
	case KindVec2, KindVec3:
		return expected(fmt.Sprintf("an array of %d numbers", s.Kind.parts()), got)
	case KindStruct:
		return expected("an array or a map of fields", got)
	case KindList, KindOwnsMany:
		return expected("an array", got)
	case KindMap:
		return expected("a map", got)
	}
	return expected("an integer", got)
}

func (s *Shape) outOfRange(kind abi.Kind, n uint64) *fault {
	if f := math.Float64frombits(n); kind == abi.KindFloat && !isFinite(f) {
		return notFinite(f)
	}
	low, high := s.Kind.formatInteger(s.low), s.Kind.formatInteger(s.high)
	if s.Kind.hasFloats() {
		low, high = s.Kind.formatFloat(s.least), s.Kind.formatFloat(s.most)
	}
	return faultf("%s is outside the range %s to %s", numberText(kind, n), low, high)
}

func (s *Shape) unknownMember(what string, name []byte) *fault {
	// No longer text is near any name, and a client may have sent megabytes.
	start := string(name[:min(len(name), 2*maxNameBytes)])
	return faultf("%s is not %s; %s", quote(name), what, suggest(start, s.memberNames()))
}
