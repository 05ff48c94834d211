package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/internal/spelling"
)

const (
	// mostEdits is how far a misspelt key may be from the one that is suggested.
	mostEdits = 3
	// longestCompared is longer than any key, and keeps the search quick.
	longestCompared = 100
)

// mistake is a key of the file that is unknown or has a value of the wrong type.
type mistake struct {
	parts []string
	error
}

// explainTable words the mistake at a key that the decoder named, or else the
// first. Within an inline table the decoder names only a part of the key.
func explainTable(table map[string]any, near []string) error {
	found := mistakesIn(table, nil)
	for _, matches := range []func(parts []string) bool{
		func(parts []string) bool { n := min(len(parts), len(near)); return slices.Equal(parts[:n], near[:n]) },
		func(parts []string) bool { return slices.Contains(near, parts[len(parts)-1]) },
		func([]string) bool { return true },
	} {
		if i := slices.IndexFunc(found, func(m mistake) bool { return matches(m.parts) }); i >= 0 {
			return found[i].error
		}
	}
	return nil
}

func mistakesIn(table map[string]any, parent []string) (found []mistake) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		parts := append(slices.Clone(parent), name)
		key, known := findKey(parts...)
		inner, isTable := table[name].(map[string]any)
		switch {
		case !known:
			found = append(found, mistake{parts, fmt.Errorf("there is no setting %.100q; %s", strings.Join(parts, "."), cure(parts, isTable))})
		case isTable && key.isTable():
			found = append(found, mistakesIn(inner, parts)...)
		case !fits(table[name], key.typ):
			hint := ""
			// A key of the top level below [rooms] reads as the name of a pool.
			if top, ok := findKey(name); ok && len(parent) > 0 && fits(table[name], top.typ) {
				hint = "; " + cure(parts, false)
			} else if _, quoted := table[name].(string); quoted && !key.isTable() && key.typ.Kind() != reflect.Slice {
				hint = ", with no quotes"
			}
			found = append(found, mistake{parts, fmt.Errorf("%s must be %s%s", key, key.wants(), hint)})
		}
	}
	return found
}

func fits(value any, typ reflect.Type) bool {
	switch value := value.(type) {
	case int64:
		return reflect.Zero(typ).CanInt() || reflect.Zero(typ).CanFloat()
	case []any:
		return typ.Kind() == reflect.Slice && !slices.ContainsFunc(value, func(item any) bool { return !fits(item, typ.Elem()) })
	}
	return reflect.TypeOf(value).Kind() == typ.Kind() && typ.Kind() != reflect.Struct
}

// cure suggests the key that was meant, and where it goes.
func cure(parts []string, isTable bool) string {
	parent, name := parts[:len(parts)-1], strings.ToLower(strings.ReplaceAll(parts[len(parts)-1], "-", "_"))
	name = name[:min(len(name), longestCompared)]
	var here, elsewhere []settingKey
	for _, key := range settingKeys {
		if key.parts[len(key.parts)-1] == anyName || key.isTable() != isTable {
			continue
		}
		if len(parent) > 1 {
			key = key.named(parent[1])
		}
		if slices.Equal(key.parts[:len(key.parts)-1], parent) {
			here = append(here, key)
		} else {
			elsewhere = append(elsewhere, key)
		}
	}
	var likenesses []func(settingKey, string) bool
	for edits := range min(1+len(name)/4, mostEdits) + 1 {
		likenesses = append(likenesses, func(key settingKey, last string) bool {
			return min(spelling.Distance(name, last), spelling.Distance(name, strings.Join(key.parts, "_"))) <= edits
		})
	}
	// A word may be missing, as in deadline, or spare, as in max_players.
	likenesses = slices.Insert(likenesses, 2,
		func(_ settingKey, last string) bool { return strings.HasPrefix(last, name+"_") },
		func(_ settingKey, last string) bool { return strings.Contains("_"+name+"_", "_"+last+"_") })
	for _, alike := range likenesses {
		for i, key := range slices.Concat(here, elsewhere) {
			table, last := key.parts[:len(key.parts)-1], key.parts[len(key.parts)-1]
			switch {
			case !alike(key, last):
			case isTable:
				return fmt.Sprintf("did you mean [%s]?", key)
			case i < len(here):
				return fmt.Sprintf("did you mean %q?", last)
			case len(table) == 0:
				return fmt.Sprintf("did you mean %q, above the first table?", last)
			default:
				return fmt.Sprintf("did you mean %q, under [%s]?", last, strings.Join(table, "."))
			}
		}
	}
	return "docs/server.md lists them"
}
