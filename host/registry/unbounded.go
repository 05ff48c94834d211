package registry

import (
	"fmt"
	"sync"
)

// Unbounded returns the shape that takes every value of a scalar kind, a
// string or a vector. An enum's and a ref's values are taken as their numbers.
func Unbounded(kind Kind) *Shape { return unbounded()[kind] }

var unbounded = sync.OnceValue(func() (shapes [KindVec3 + 1]*Shape) {
	for kind := range shapes {
		attributes := fmt.Sprintf("type=%q", Kind(kind).String())
		switch Kind(kind) {
		case KindString, KindAccount:
			attributes = fmt.Sprintf(`type="string" length="%d"`, MaxMessageBytes)
		case KindEnum:
			attributes = `type="uint16"`
		}
		schema, err := ParseNamed("", "unbounded", fmt.Appendf(nil, `<schema><struct name="S"><field name="f" %s/></struct></schema>`, attributes))
		if err != nil {
			panic(err)
		}
		shapes[kind] = schema.Structs[0].Fields[0].Shape
	}
	return shapes
})
