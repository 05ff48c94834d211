package gen

import (
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
)

// structure writes a Go struct with its codec.
func (f *goFile) structure(name, what, doc string, line int, shape *registry.Shape) {
	f.describe(f.declare(name, line), what, doc)
	f.line("type %s struct {", name)
	for _, field := range shape.Fields {
		if !field.Retired {
			f.declare(name+"."+fieldName(field, methods), field.Line)
			f.doc(field.Doc)
			f.line("%s %s", fieldName(field, methods), goType(field.Shape))
		}
	}
	f.line("}\n\n// AppendMsgpack appends the value in canonical form.")
	f.line("func (m %s) AppendMsgpack(b []byte) []byte {", name)
	f.line("b = abi.Append16(b, abi.Array16, %d)", len(shape.Fields))
	for _, field := range shape.Fields {
		if field.Retired {
			f.line("b = append(b, abi.Nil)")
		} else {
			f.appendValue(field.Shape, "m."+fieldName(field, methods))
		}
	}
	f.line("return b\n}\n\n// LoadMsgpack takes the value from canonical bytes and returns what follows.")
	f.line("func (m *%s) LoadMsgpack(b []byte, keeper *abi.Keeper) []byte {", name)
	f.loadFields(shape.Fields)
	f.line("return b\n}\n")
	if slices.ContainsFunc(shape.Fields, hasDefault) {
		var defaults []byte
		for _, field := range shape.Fields {
			defaults = append(defaults, field.Default...)
		}
		f.line("// %s returns a %s with the schema's defaults.", f.declare("Default"+name, line), name)
		f.line("func Default%s() (m %[1]s) {", name)
		f.line("m.LoadMsgpack(append(abi.Append16(nil, abi.Array16, %d), %q...), new(abi.Keeper))\nreturn m\n}\n", len(shape.Fields), defaults)
	}
}

// hasDefault reports whether a field's default differs from Go's zero value.
func hasDefault(field *registry.Field) bool {
	if field.Shape.Kind == registry.KindStruct {
		return slices.ContainsFunc(field.Shape.Fields, hasDefault)
	}
	if field.Shape.Kind == registry.KindEnum {
		return field.Default[1]|field.Default[2] != 0
	}
	zeros := []string{"0", "false", `""`, "[]", "{}", "null", "[0,0]", "[0,0,0]"}
	return !field.Retired && !slices.Contains(zeros, string(field.Shape.ToJSON(nil, field.Default)))
}

func (f *goFile) message(typ *registry.Type) {
	name := typeName(typ)
	f.structure(name, "a message", typ.Doc, typ.Line, typ.Body)
	info := f.typeInfo(typ)
	f.line("// TypeInfo describes the type.\nfunc (%s) TypeInfo() *abi.TypeInfo { return &%s }\n", name, info)
	if typ.Reply != nil {
		f.line("// ReplyType marks the message as a request.")
		f.line("func (%s) ReplyType() %s { return %[2]s{} }\n", name, typeName(typ.Reply))
	}
	f.line("// PostTo implements %sMessage.", f.sdk)
	f.line("func (m %s) PostTo(tx *%sTx, route %[2]sRoute) {", name, f.sdk)
	f.line("tx.EndPost(m.AppendMsgpack(tx.BeginPost(route, %#08x)))\n}\n", uint32(typ.ID))

	f.line("// %s declares a listener for %s.", f.declare("On"+name, typ.Line), name)
	// A closure that is inlined into its caller has nothing inlined into it.
	f.line("//\n//go:noinline")
	f.line("func On%s(phase %sPhase, listen func(*%[2]sTx, %[1]s) error, options ...%[2]sOption) %[2]sListener {", name, f.sdk)
	f.line("return %sRegister(&%s, phase, func(tx *%[1]sTx) error {", f.sdk, info)
	f.line("return listen(tx, %s)\n}, options)\n}\n", f.loadFromInbox(name, typ.Body.Fields))
	for _, field := range typ.Body.Fields {
		if field.Shape.Kind == registry.KindAccount && !field.Retired && f.sdk != "" {
			at := f.declare(name+"At"+exported(field.Name), field.Line)
			f.line("// %s runs a listener of %s wherever the account in %s is.", at, name, fieldName(field, methods))
			f.line("var %s = plugin.At(%q)\n", at, field.Name)
		}
	}
}
