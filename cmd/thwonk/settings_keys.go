package main

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// anyName is the part of a key that the user chooses, as in rooms.NAME.
const anyName = "NAME"

// settingKey is one value or table of the settings.
type settingKey struct {
	parts []string
	typ   reflect.Type
	// isPath marks a file or a folder, which is relative to the settings file.
	isPath bool
}

var settingKeys = keysOf(reflect.TypeFor[settings](), nil)

// keysOf lists all that a table holds, at any depth.
func keysOf(table reflect.Type, parent []string) (keys []settingKey) {
	add := func(name string, typ reflect.Type, isPath bool) {
		key := settingKey{append(slices.Clone(parent), name), typ, isPath}
		keys = append(append(keys, key), keysOf(typ, key.parts)...)
	}
	switch table.Kind() {
	case reflect.Map:
		add(anyName, table.Elem(), false)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(table) {
			if name := field.Tag.Get("toml"); name != "" && name != "-" {
				add(name, field.Type, field.Tag.Get("path") != "")
			}
		}
	}
	return keys
}

// findKey returns the key with those parts, in any case, as the decoder takes them.
func findKey(parts ...string) (settingKey, bool) {
	for _, key := range settingKeys {
		if slices.EqualFunc(key.parts, parts, func(want, got string) bool { return want == anyName || strings.EqualFold(want, got) }) {
			key.parts = parts
			return key, true
		}
	}
	return settingKey{}, false
}

func (k settingKey) String() string { return strings.Join(k.parts, ".") }

func (k settingKey) isTable() bool {
	return k.typ.Kind() == reflect.Struct || k.typ.Kind() == reflect.Map
}

// named returns the key with name in place of anyName.
func (k settingKey) named(name string) settingKey {
	if i := slices.Index(k.parts, anyName); i >= 0 {
		k.parts = slices.Replace(slices.Clone(k.parts), i, i+1, name)
	}
	return k
}

// wants describes the key's values.
func (k settingKey) wants() string {
	switch zero := reflect.Zero(k.typ); {
	case k.isTable():
		return "a table, which starts with a line [" + k.String() + "]"
	case zero.CanInt():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case zero.Kind() == reflect.Bool:
		return "true or false"
	case zero.Kind() == reflect.Slice:
		return `a list, like ["a", "b"]`
	}
	return "text in quotes"
}

// update lets change alter the key's value in s.
func (k settingKey) update(s *settings, change func(reflect.Value)) {
	updateWithin(reflect.ValueOf(s).Elem(), k.parts, change)
}

func updateWithin(value reflect.Value, parts []string, change func(reflect.Value)) {
	switch {
	case len(parts) == 0:
		change(value)
	case value.Kind() == reflect.Map:
		if value.IsNil() {
			value.Set(reflect.MakeMap(value.Type()))
		}
		name, entry := reflect.ValueOf(parts[0]), reflect.New(value.Type().Elem()).Elem()
		// A variable cannot spell every name that the file can.
		for known, old := range value.Seq2() {
			if variableWords(known.String()) == variableWords(parts[0]) {
				name = known
				entry.Set(old)
			}
		}
		updateWithin(entry, parts[1:], change)
		value.SetMapIndex(name, entry)
	default:
		for _, field := range reflect.VisibleFields(value.Type()) {
			if field.Tag.Get("toml") == parts[0] {
				updateWithin(value.FieldByIndex(field.Index), parts[1:], change)
			}
		}
	}
}

// set gives the key the value of a variable or a flag, which source names.
func (k settingKey) set(s *settings, source, text string) (err error) {
	k.update(s, func(value reflect.Value) {
		var parsed any = text
		switch trimmed := strings.TrimSpace(text); {
		case value.CanInt():
			parsed, err = strconv.Atoi(trimmed)
		case value.CanFloat():
			parsed, err = strconv.ParseFloat(trimmed, 64)
		case value.Kind() == reflect.Bool:
			parsed, err = strconv.ParseBool(trimmed)
		case value.Kind() == reflect.Slice:
			parsed = strings.Fields(strings.ReplaceAll(text, ",", " "))
		}
		value.Set(reflect.ValueOf(parsed).Convert(k.typ))
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s must be %s", source, k.wants())
	case k.typ.Kind() == reflect.Slice && strings.Contains(text, `"`):
		return fmt.Errorf("%s must be a list with no quotes or brackets, like a,b", source)
	}
	return nil
}
