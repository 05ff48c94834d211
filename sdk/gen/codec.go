package gen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// scalar is how Go spells a kind of fixed size. In each format %[1]s is the
// bytes and %[2]s the value.
type scalar struct{ goType, load, append, store string }

func integer(goType, format string, bits int) scalar {
	width := strconv.Itoa(bits)
	load, value := "abi.Load"+width+"(%[1]s)", "%[2]s"
	if raw := "uint" + width; goType != raw {
		load, value = goType+"("+load+")", raw+"(%[2]s)"
	}
	return scalar{goType, load, "abi.Append" + width + "(%[1]s, abi." + format + ", " + value + ")", "abi.Store" + width + "(%[1]s, " + value + ")"}
}

func named(goType, name string) scalar {
	return scalar{goType, "abi.Load" + name + "(%[1]s)", "abi.Append" + name + "(%[1]s, %[2]s)", "abi.Store" + name + "(%[1]s, %[2]s)"}
}

// vector reads and writes float by float, since a function for all would be too large to inline.
func vector(name string, axes ...string) scalar {
	var loads, stores []string
	for i, axis := range axes {
		bytes := fmt.Sprintf("%%[1]s[%d:]", 1+5*i)
		loads = append(loads, axis+": abi.LoadFloat32("+bytes+")")
		stores = append(stores, "abi.StoreFloat32("+bytes+", %[2]s."+axis+")")
	}
	s := named("abi."+name, name)
	s.load, s.store = s.goType+"{"+strings.Join(loads, ", ")+"}", strings.Join(stores, "\n")
	return s
}

var scalars = map[registry.Kind]scalar{
	registry.KindBool:    {"bool", "%[1]s[0] == abi.True", "append(%[1]s, abi.BoolByte(%[2]s))", "%[1]s[0] = abi.BoolByte(%[2]s)"},
	registry.KindInt8:    integer("int8", "Int8", 8),
	registry.KindInt16:   integer("int16", "Int16", 16),
	registry.KindInt32:   integer("int32", "Int32", 32),
	registry.KindInt64:   integer("int64", "Int64", 64),
	registry.KindUint8:   integer("uint8", "Uint8", 8),
	registry.KindUint16:  integer("uint16", "Uint16", 16),
	registry.KindUint32:  integer("uint32", "Uint32", 32),
	registry.KindUint64:  integer("uint64", "Uint64", 64),
	registry.KindRef:     integer("abi.Ref", "Uint64", 64),
	registry.KindFloat32: named("float32", "Float32"),
	registry.KindFloat64: named("float64", "Float64"),
	registry.KindVec2:    vector("Vec2", "X", "Y"),
	registry.KindVec3:    vector("Vec3", "X", "Y", "Z"),
}

func scalarOf(shape *registry.Shape) (scalar, bool) {
	if shape.Kind == registry.KindEnum {
		return integer(exported(shape.Name), "Uint16", 16), true
	}
	s, ok := scalars[shape.Kind]
	return s, ok
}

func goType(shape *registry.Shape) string {
	switch shape.Kind {
	case registry.KindString, registry.KindAccount:
		return "string"
	case registry.KindBinary:
		return "[]byte"
	case registry.KindStruct:
		return exported(shape.Name)
	case registry.KindList, registry.KindOwnsMany:
		return "[]" + goType(shape.Elem)
	case registry.KindMap:
		return "map[" + goType(shape.Key) + "]" + goType(shape.Elem)
	case registry.KindAny:
		return "any"
	}
	s, _ := scalarOf(shape)
	return s.goType
}

// appended returns an expression that appends a value which is no list or map.
func appended(shape *registry.Shape, buffer, value string) string {
	switch shape.Kind {
	case registry.KindString, registry.KindAccount:
		return fmt.Sprintf("abi.AppendString(%s, %s)", buffer, value)
	case registry.KindBinary:
		return fmt.Sprintf("abi.AppendBinary(%s, %s)", buffer, value)
	case registry.KindAny:
		return fmt.Sprintf("abi.AppendAny(%s, %s)", buffer, value)
	case registry.KindStruct:
		return fmt.Sprintf("%s.AppendMsgpack(%s)", value, buffer)
	}
	s, _ := scalarOf(shape)
	return fmt.Sprintf(s.append, buffer, value)
}

// appendValue writes statements that append value to b.
func (f *goFile) appendValue(shape *registry.Shape, value string) {
	switch shape.Kind {
	case registry.KindList, registry.KindOwnsMany:
		f.line("b = abi.Append32(b, abi.Array32, uint32(len(%s)))", value)
		f.line("for i := range %s {\nb = %s\n}", value, appended(shape.Elem, "b", value+"[i]"))
	case registry.KindMap:
		f.imports["maps"], f.imports["slices"] = true, true
		f.line("b = abi.Append32(b, abi.Map32, uint32(len(%s)))", value)
		f.line("for _, key := range slices.Sorted(maps.Keys(%s)) {", value)
		f.line("b = %s\nb = %s\n}", appended(shape.Key, "b", "key"), appended(shape.Elem, "b", value+"[key]"))
	default:
		f.line("b = %s", appended(shape, "b", value))
	}
}

// loadValue writes statements that move a value from the front of b to target.
func (f *goFile) loadValue(shape *registry.Shape, target string) {
	switch shape.Kind {
	case registry.KindString, registry.KindAccount:
		f.line("%s, b = keeper.String(b)", target)
	case registry.KindBinary:
		f.line("%s, b = abi.LoadBinary(b)", target)
	case registry.KindAny:
		f.line("%s, b = abi.LoadAny(b)", target)
	case registry.KindStruct:
		f.line("b = %s.LoadMsgpack(b, keeper)", target)
	case registry.KindList, registry.KindOwnsMany:
		f.line("%s, b = abi.LoadList[%s](b)\nfor i := range %[1]s {", target, goType(shape.Elem))
		f.loadValue(shape.Elem, target+"[i]")
		f.line("}")
	case registry.KindMap:
		f.line("{\nn := abi.Load32(b)\n%s, b = make(%s, n), b[abi.LengthHeadSize:]\nfor range n {", target, goType(shape))
		f.line("var key %s\nvar value %s", goType(shape.Key), goType(shape.Elem))
		f.loadValue(shape.Key, "key")
		f.loadValue(shape.Elem, "value")
		f.line("%s[key] = value\n}\n}", target)
	default:
		s, _ := scalarOf(shape)
		f.line("%s, b = %s, b[%d:]", target, fmt.Sprintf(s.load, "b"), shape.Size)
	}
}

// loadFields writes statements that move a struct from b to m. A run of scalars is
// checked for length once and then read at constant offsets.
func (f *goFile) loadFields(fields []*registry.Field) {
	var run []string
	size, runs := abi.StructHeadSize, 0
	endRun := func() {
		if len(run) > 0 {
			f.line("run%d := (*[%d]byte)(b)", runs, size)
		}
		for _, statement := range run {
			f.line("%s", statement)
		}
		if size > 0 {
			f.line("b = b[%d:]", size)
		}
		run, size, runs = nil, 0, runs+1
	}
	for _, field := range fields {
		target := "m." + fieldName(field, methods)
		s, isScalar := scalarOf(field.Shape)
		switch {
		case field.Retired && field.Shape.Size > 0:
			size += field.Shape.Size
		case field.Retired:
			endRun()
			f.line("b = b[abi.Size(b):]")
		case isScalar:
			run = append(run, target+" = "+fmt.Sprintf(s.load, fmt.Sprintf("run%d[%d:]", runs, size)))
			size += field.Shape.Size
		default:
			endRun()
			f.loadValue(field.Shape, target)
		}
	}
	endRun()
}

// loadFromInbox writes statements that read a listener's message, and returns the
// expression for it. One of scalars and strings alone is read in line, through a cursor.
func (f *goFile) loadFromInbox(name string, fields []*registry.Field) string {
	var statements, values []string
	offset := abi.StructHeadSize
	for i, field := range fields {
		target, kind := fmt.Sprint("f", i), field.Shape.Kind
		switch s, isScalar := scalarOf(field.Shape); {
		case field.Retired || !isScalar && kind != registry.KindString && kind != registry.KindAccount:
			f.line("var m %s\nm.LoadMsgpack(tx.Message(), tx.Keeper())", name)
			return "m"
		case isScalar:
			statements = append(statements, target+" := "+fmt.Sprintf(s.load, fmt.Sprintf("(*[%d]byte)(abi.Advance(at, %d))[:]", field.Shape.Size, offset)))
			offset += field.Shape.Size
		default:
			statements = append(statements, fmt.Sprintf("%s := tx.Keeper().StringAt(abi.Advance(at, %d))", target, offset))
			if i < len(fields)-1 {
				statements = append(statements, fmt.Sprintf("at = abi.Advance(at, %d+len(%s))", offset+abi.LengthHeadSize, target))
			}
			offset = 0
		}
		values = append(values, target)
	}
	if len(statements) > 0 {
		f.line("at := tx.Cursor()\n%s", strings.Join(statements, "\n"))
	}
	return name + "{" + strings.Join(values, ", ") + "}"
}
