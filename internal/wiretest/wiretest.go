// Package wiretest keeps the Go types that cross between nodes readable by two
// versions, since msgpack takes its names from their fields. It imports no other
// package of this module.
package wiretest

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const file = "testdata/wire.txt"

// Check fails if the values' types have lost or changed a field that the package's
// testdata/wire.txt lists. THWONK_UPDATE=1 adds new fields to it.
func Check(t *testing.T, values ...any) {
	var lines []string
	for _, value := range values {
		lines = describe(lines, reflect.TypeOf(value).Name(), reflect.TypeOf(value))
	}
	text, _ := os.ReadFile(file) // A missing one is stale.
	for line := range strings.Lines(string(text)) {
		if !slices.Contains(lines, line) {
			t.Fatal("nodes of an earlier version rely on", line)
		}
	}
	if now := strings.Join(lines, ""); os.Getenv("THWONK_UPDATE") != "" {
		if err := os.WriteFile(file, []byte(now), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if now != string(text) {
		t.Fatal(file, "is stale: see that an earlier version can do without the new fields, and run the test with THWONK_UPDATE=1")
	}
}

func describe(lines []string, path string, typ reflect.Type) []string {
	switch typ.Kind() {
	case reflect.Pointer:
		return describe(lines, path, typ.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		return describe(lines, path+"[]", typ.Elem())
	case reflect.Struct:
		var names []string
		for field := range typ.Fields() {
			if field.IsExported() {
				lines, names = describe(lines, path+"."+field.Name, field.Type), append(names, field.Name)
			}
		}
		// One that is sent as an array can neither grow nor change its order.
		if _, positional := typ.FieldByName("_msgpack"); positional {
			lines = append(lines, fmt.Sprintln(path, names))
		}
		return lines
	default:
		return append(lines, fmt.Sprintln(path, typ.Kind()))
	}
}
