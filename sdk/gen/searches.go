package gen

import "github.com/thwonk-host/thwonk/host/registry"

// relation writes the methods of an ownsmany, or of the ref that is its inverse.
func (f *goFile) relation(class string, index int, field *registry.Field) {
	name, related := fieldName(field, classMethods), typeName(field.Shape.Related)
	method := func(name, doc, signature, body string, args ...any) {
		f.declare(class+"."+name, field.Line)
		f.line("// %s %s.\nfunc (o %s) %[1]s%[4]s {", name, doc, class, signature)
		f.line(body+"\n}\n", args...)
	}
	switch {
	case field.Shape.Kind == registry.KindRef:
		method(name, "returns the "+related+" that has the object in its list, or 0", "() abi.Ref", "return o.object.Parent(%d)", index)
		method("Set"+name, "moves the object to that "+related+"'s list, or with 0 to none", "(parent abi.Ref)", "o.object.SetParent(%d, parent)", index)
	case !field.Shape.Related.Retired:
		method(name, "returns the members of "+field.Name+", oldest first", "() []"+related,
			"return plugin.Wrap[%s](o.object.Members(%d, %#08x))", related, index, uint32(field.Shape.Related.ID))
		method("AddTo"+name, "adds a member to "+field.Name, "(member "+related+")", "o.object.Link(%d, member.Ref(), true)", index)
		method("RemoveFrom"+name, "takes a member out of "+field.Name+" without destroying it", "(member "+related+")", "o.object.Link(%d, member.Ref(), false)", index)
	}
}

// searches writes the functions that find a class's objects by index and by distance.
func (f *goFile) searches(name string, typ *registry.Type) {
	account, params := `""`, ""
	if typ.PerAccount {
		account, params = "account", ", account string"
	}
	search := func(function, doc, op, more string, length int) {
		f.line("// %s returns the %s objects %s.\n// A limit of 0 means all.", f.declare(function, typ.Line), name, doc)
		f.line("func %s(tx *plugin.Tx%s, %s, limit int) []%s {", function, params, more, name)
		f.line("b := append(tx.BeginQuery(abi.%s, %#08x, %s), abi.FixArray|%d)", op, uint32(typ.ID), account, length)
	}
	finish := func() {
		f.line("return plugin.Wrap[%s](tx.EndSearch(abi.Append64(b, abi.Uint64, uint64(max(limit, 0)))))\n}\n", name)
	}
	for i, field := range typ.Body.Fields {
		if !field.Indexed || field.Retired {
			continue
		}
		between, with := name+exported(field.Name)+"Between", name+"With"+exported(field.Name)
		search(between, "whose "+field.Name+" is from low to high, in its order", "OpBetween", "low, high "+goType(field.Shape), 4)
		f.line("b = abi.Append8(b, abi.Uint8, %d)\nb = %s\nb = %s", i, appended(field.Shape, "b", "low"), appended(field.Shape, "b", "high"))
		finish()
		f.line("// %s returns the %s objects with that %s, oldest first.", f.declare(with, field.Line), name, field.Name)
		f.line("func %s(tx *plugin.Tx%s, value %s) []%s {", with, params, goType(field.Shape), name)
		f.line("return %s(tx%s, value, value, 0)\n}\n", between, map[bool]string{true: ", account"}[typ.PerAccount])
	}
	if typ.Position >= 0 {
		shape, point := typ.Body.Fields[typ.Position].Shape, "centre"
		if shape.Kind == registry.KindVec2 {
			point = "abi.Vec3{X: centre.X, Y: centre.Y}"
		}
		search(name+"Near", "within radius of centre, nearest first", "OpNear", "centre "+goType(shape)+", radius float32", 3)
		f.line("b = abi.AppendFloat32(abi.AppendVec3(b, %s), radius)", point)
		finish()
	}
}

// storeQueries writes the functions that ask the store about a persistent class.
func (f *goFile) storeQueries(name string, typ *registry.Type) {
	id := uint32(typ.ID)
	for i, field := range typ.Body.Fields {
		if (field.Indexed || i == typ.Key) && !field.Retired {
			by := f.declare(name+"By"+exported(field.Name), field.Line)
			f.line("// %s begins a query of every stored %s, in order of %s.", by, name, field.Name)
			f.line("func %s() plugin.Query[%s] {", by, goType(field.Shape))
			f.line("return plugin.NewQuery(%#08x, %d, func(b []byte, v %s) []byte { return %s })\n}\n", id, i, goType(field.Shape), appended(field.Shape, "b", "v"))
		}
	}
	f.line("// %s begins a query of every stored %s, oldest first.", f.declare("Stored"+name, typ.Line), name)
	f.line("func Stored%s() plugin.Query[struct{}] { return plugin.QueryAll(%#08x) }\n", name, id)
	f.line("// %s declares the listener for the answers to queries of %s.", f.declare("On"+name+"Found", typ.Line), name)
	f.line("func On%sFound(listen func(*plugin.Tx, plugin.Found, []plugin.Row[%[1]sFields]) error, options ...plugin.Option) plugin.Listener {", name)
	f.line("return plugin.OnRows(%#08x, (*%sFields).LoadMsgpack, listen, options)\n}\n", id, name)
}
