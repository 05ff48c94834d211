package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// checkFields confirms that a listener's type has the fields that it relies on.
// Each is a path, which tabs may follow with its kinds, who wants it, and a value.
func checkFields(l *abi.Listener, typ *registry.Type) error {
	for _, requirement := range l.Fields {
		var parts [4]string
		copy(parts[:], strings.SplitN(requirement, "\t", len(parts)))
		path, kinds, who, value := parts[0], parts[1], parts[2], parts[3]
		if err := checkField(typ, path, kinds, value); err != nil && who != "" {
			return fmt.Errorf("%.200s: %w", who, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkField follows a path such as "spot.x" into structs. The empty path is the type.
func checkField(typ *registry.Type, path, kinds, value string) error {
	if is := map[bool]string{false: "message", true: "class"}[typ.IsClass]; path == "" && kinds != is {
		return fmt.Errorf("%s is a %s, and must be a %.64s", typ.Name, is, kinds)
	} else if path == "" {
		return nil
	}
	shape := typ.Body
	for name := range strings.SplitSeq(path, ".") {
		var names []string
		for _, field := range shape.Fields {
			if !field.Retired {
				names = append(names, field.Name)
			}
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("%s has no field %.200q; there it has [%.500s]", typ.Name, path, strings.Join(names, ", "))
		}
		shape = shape.Fields[slices.IndexFunc(shape.Fields, func(f *registry.Field) bool { return f.Name == name })].Shape
	}
	is := kindWords(shape.Kind)
	if kinds != "" && !slices.ContainsFunc(strings.Fields(kinds), func(kind string) bool { return slices.Contains(is, kind) }) {
		return fmt.Errorf("the field %q of %s is of the kind %s, and must be %.64s", path, typ.Name, is[0], strings.Join(strings.Fields(kinds), " or "))
	}
	if shape.Kind == registry.KindEnum && value != "" && !slices.Contains(shape.Values, value) {
		return fmt.Errorf("the field %q of %s is never %.200q; it is one of [%.500s]", path, typ.Name, value, strings.Join(shape.Values, ", "))
	}
	return nil
}

// kindWords returns what a requirement may call a kind.
func kindWords(kind registry.Kind) []string {
	switch {
	case kind == registry.KindBool:
		return []string{"bool"}
	case kind <= registry.KindFloat64 || kind == registry.KindRef:
		return []string{"number"}
	case kind == registry.KindAccount:
		return []string{"account", "text"}
	case kind == registry.KindString || kind == registry.KindEnum:
		return []string{"text"}
	}
	return []string{"compound"}
}
