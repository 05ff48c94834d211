package gen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// classMethods are the names that a generated class keeps for itself.
var classMethods = []string{"Ref", "Destroy", "Owner", "ShowTo"}

func (f *goFile) class(typ *registry.Type) {
	name := f.declare(typeName(typ), typ.Line)
	f.describe(name, "a class", typ.Doc)
	f.line("// A value is a handle on one object, of use until its listener returns.")
	f.line("type %s struct{ object plugin.Object }\n", name)
	f.line("// Ref returns the object's ID.\nfunc (o %s) Ref() abi.Ref { return o.object.Ref() }\n", name)
	destroy := "Destroy"
	for i, field := range typ.Body.Fields {
		if field.Shape.Kind == registry.KindOwnsMany {
			destroy = "Demolish"
		}
		switch {
		case field.Retired:
		case field.Shape.Kind == registry.KindOwnsMany || field.Shape.Inverse >= 0:
			f.relation(name, i, field)
		case i == typ.Key:
			f.getter(name, i, field)
		default:
			f.getter(name, i, field)
			f.setter(name, i, field)
		}
	}
	f.line("// Destroy destroys the object and all that it owns.\nfunc (o %s) Destroy() { o.object.%s() }\n", name, destroy)
	f.line("// Owner returns the account that owns the object.\nfunc (o %s) Owner() string { return o.object.Owner() }\n", name)
	f.line("// SetOwner gives the object, and all that it owns, to an account.")
	f.line("func (o %s) SetOwner(account string) { o.object.SetOwner(account) }\n", name)
	if slices.ContainsFunc(typ.Groups, func(g *registry.Group) bool { return g.To == "set" }) {
		f.line("// ShowTo names the group of players who see the fields that go to a set.")
		f.line("func (o %s) ShowTo(group string) { o.object.ShowTo(group) }\n", name)
	}
	info := f.typeInfo(typ)
	f.line("// %s declares a listener for changes to %s objects.", f.declare("Watch"+name, typ.Line), name)
	f.line("func Watch%s(listen func(*plugin.Tx, plugin.Changed) error, options ...plugin.Option) plugin.Listener {", name)
	f.line("return plugin.Watch(&%s, listen, options)\n}\n", info)
	f.searches(name, typ)
	f.mirrored(name, info)
	f.structure(name+"Fields", "", name+"Fields is a copy of the fields of a "+name+".", typ.Line, typ.Body)
	if typ.Persist {
		f.storeQueries(name, typ)
	}
	f.queries(name, typ)
}

// span returns the bytes of a field at a fixed offset, within an object's.
func span(object string, field *registry.Field) string {
	start := abi.ObjectHeadSize + field.Offset
	return fmt.Sprintf("(*[%d]byte)(%s)[%d:]", start+field.Shape.Size, object, start)
}

func isPlacedText(field *registry.Field) bool {
	return (field.Shape.Kind == registry.KindString || field.Shape.Kind == registry.KindAccount) && field.Offset >= 0
}

func (f *goFile) getter(class string, index int, field *registry.Field) {
	name := fieldName(field, classMethods)
	f.declare(class+"."+name, field.Line)
	f.line("// %s returns the field %s.", name, field.Name)
	f.doc(field.Doc)
	if s, ok := scalarOf(field.Shape); ok {
		bytes := fmt.Sprintf("o.object.Field(%d)", index)
		if field.InPlace(index) {
			bytes = span("o.object.Cursor()", field)
		}
		f.line("func (o %s) %s() (v %s) {\nabi.Inline(func() { v = %s })\nreturn v\n}\n", class, name, s.goType, fmt.Sprintf(s.load, bytes))
		return
	}
	if isPlacedText(field) {
		f.line("func (o %s) %s() string { return o.object.Text(%d, %d) }\n", class, name, index, abi.ObjectHeadSize+field.Offset)
		return
	}
	f.line("func (o %s) %s() (v %s) {", class, name, goType(field.Shape))
	f.line("func(b []byte, keeper *abi.Keeper) []byte {")
	f.loadValue(field.Shape, "v")
	f.line("return b\n}(o.object.Field(%d), o.object.Keeper())\nreturn v\n}\n", index)
}

func (f *goFile) setter(class string, index int, field *registry.Field) {
	name := "Set" + fieldName(field, classMethods)
	f.declare(class+"."+name, field.Line)
	f.line("// %s changes the field %s.\nfunc (o %s) %[1]s(v %[4]s) {", name, field.Name, class, goType(field.Shape))
	if s, ok := scalarOf(field.Shape); ok && field.InPlace(index) {
		f.line("abi.Inline(func() {\nat := o.object.Cursor()\nif o.object.NeedsEdit() {\no.object.Edit()\n}\nabi.Mark(at, %d)", index)
		f.line(s.store+"\n})\n}\n", span("at", field), "v")
		return
	}
	f.line("b := o.object.Buffer()")
	f.appendValue(field.Shape, "v")
	f.line("o.object.Set(%d, b)\n}\n", index)
}

// queries writes the functions that find and create a class's objects.
func (f *goFile) queries(name string, typ *registry.Type) {
	f.imports["iter"] = true
	scope, account, params, which := "the room's", `""`, "", "first "+name
	if typ.PerAccount {
		scope, account, params = "the account's", "account", ", account string"
	}
	keyParam, argument := "", "append(%s, abi.Nil)"
	if typ.Key >= 0 {
		shape := typ.Body.Fields[typ.Key].Shape
		keyParam, argument, which = ", key "+goType(shape), appended(shape, "%s", "key"), name+" with that key"
	}
	query := func(op, account string) string {
		return "tx.EndQuery(" + strings.Replace(argument, "%s", fmt.Sprintf("tx.BeginQuery(abi.%s, %#08x, %s)", op, uint32(typ.ID), account), 1) + ")"
	}
	function := func(prefix, doc, params, query string, mayMiss, mayBeOffered bool) {
		f.line("// %s %s.", f.declare(prefix+name, typ.Line), doc)
		results, ok, found := "o "+name, "_", ""
		if mayMiss {
			results, ok, found = results+", ok bool", "ok", ", ok"
		}
		f.line("func %s%s(tx *plugin.Tx%s) (%s) {", prefix, name, params, results)
		if mayBeOffered {
			f.line("abi.Inline(func() {\no.object = tx.Offer()")
			f.line("if !tx.Offers(%#x)%s {", abi.Word((*[8]byte)(abi.AppendObjectHead(nil, typ.ID, 0, 0))), keyDiffers(typ))
			f.line("o.object, %s = %s\n}%s\n})", ok, query, map[bool]string{true: " else {\nok = true\n}"}[mayMiss])
		} else {
			f.line("o.object, %s = %s", ok, query)
		}
		f.line("return o%s\n}\n", found)
	}
	function("New", "adds a "+name+" to "+scope+" objects", params+keyParam, query("OpCreate", account), false, false)
	function("Find", "returns "+scope+" "+which+", if there is one", params+keyParam, query("OpFind", account), true, !typ.PerAccount)
	function("Ensure", "returns "+scope+" "+which+", which it creates if need be", params+keyParam, query("OpEnsure", account), false, !typ.PerAccount)
	if typ.PerAccount {
		function("My", "is Ensure"+name+" for tx.Account()", keyParam, query("OpEnsure", `""`), false, true)
	}
	function("Get", "returns the "+name+" that ref refers to, if it is within reach", ", ref abi.Ref",
		fmt.Sprintf(`tx.EndQuery(abi.Append64(tx.BeginQuery(abi.OpGet, %#08x, ""), abi.Uint64, uint64(ref)))`, uint32(typ.ID)), true, false)

	f.line("// %s visits %s %s objects in the order of their creation.", f.declare("Each"+name, typ.Line), scope, name)
	f.line("func Each%s(tx *plugin.Tx%s) iter.Seq[%[1]s] {\nreturn func(yield func(%[1]s) bool) {", name, params)
	f.line("for object := range tx.Scan(%#08x, %s) {\nif !yield(%s{object}) {\nreturn\n}\n}\n}\n}\n", uint32(typ.ID), account, name)
}

// keyDiffers returns the condition that the offered object o has another key.
func keyDiffers(typ *registry.Type) string {
	if typ.Key < 0 {
		return ""
	}
	field := typ.Body.Fields[typ.Key]
	if s, ok := scalarOf(field.Shape); ok && field.InPlace(typ.Key) {
		return " || " + fmt.Sprintf(s.load, span("o.object.Cursor()", field)) + " != key"
	}
	if isPlacedText(field) {
		return fmt.Sprintf(" || !abi.HasString(o.object.Bytes()[%d:], key)", abi.ObjectHeadSize+field.Offset)
	}
	return fmt.Sprintf(" || o.%s() != key", fieldName(field, classMethods))
}
