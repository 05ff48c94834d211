package gen

// mirrored lets a client's generic functions read a class's objects into its
// Fields struct. The method is not TypeInfo, or the struct would pass for a message.
func (f *goFile) mirrored(class, info string) {
	f.declare(class+"Fields.ClassTypeInfo", 0)
	f.line("// ClassTypeInfo describes the class, for a client's mirror.")
	f.line("func (%sFields) ClassTypeInfo() *abi.TypeInfo { return &%s }\n", class, info)
}
