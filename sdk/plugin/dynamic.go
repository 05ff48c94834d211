package plugin

import (
	"strings"

	"github.com/thwonk-host/thwonk/abi"
)

// Dynamic is a message of a type that is known only by name. Fields that are
// left out take their defaults.
//
// In a message received, integers are int64 (or uint64 above that range),
// floats are float64, enums are their names, structs are map[string]any, and
// lists and vectors are []any.
type Dynamic struct {
	// Type is qualified, as in "arena.Kill".
	Type   string
	Fields map[string]any
}

// PostTo implements Message.
func (m Dynamic) PostTo(tx *Tx, route Route) {
	tx.EndPost(abi.AppendAny(tx.BeginPost(route, abi.IDOf(m.Type)), m.Fields))
}

// On declares a listener for the type with that qualified name.
func On(typeName string, phase Phase, listen func(*Tx, Dynamic) error, options ...Option) Listener {
	named := Option{apply: func(l *abi.Listener) { l.Named = true }}
	return Register(&abi.TypeInfo{Name: typeName}, phase, func(tx *Tx) error {
		fields, _ := abi.LoadAny(tx.Message())
		return listen(tx, Dynamic{Type: typeName, Fields: fields.(map[string]any)})
	}, append([]Option{named}, options...))
}

// Fields has the host refuse the plugin, by name, if the listener's type lacks
// one of these fields. A path such as "spot.x" leads into a struct.
func Fields(paths ...string) Option {
	return Option{apply: func(l *abi.Listener) { l.Fields = append(l.Fields, paths...) }}
}

// Requirement is what a listener needs of a type that it knows only by name.
type Requirement struct {
	// Field is a path, or empty for the type itself.
	Field string
	// Kind lists what it may be, with spaces between: "number", "text", "bool" or
	// "account" for a field, and "message" or "class" for the type.
	Kind string
	// Value, unless it is empty, must be among the field's values if that is an enum.
	Value string
	// For names, in the refusal, the setting that needs it.
	For string
}

// Require is Fields with more checks and a better refusal.
func Require(requirements ...Requirement) Option {
	entries := make([]string, len(requirements))
	for i, r := range requirements {
		// A tab would end the path early.
		entries[i] = strings.Join([]string{strings.ReplaceAll(r.Field, "\t", " "), r.Kind, r.For, r.Value}, "\t")
	}
	return Fields(entries...)
}

// WatchClass declares a listener for changes to the class with that qualified name.
func WatchClass(className string, listen func(*Tx, Changed) error, options ...Option) Listener {
	return Watch(&abi.TypeInfo{Name: className}, listen, options)
}

// Describe returns the fields of an object of any class, as in a Dynamic, or
// nil if it has gone or is out of reach.
func (tx *Tx) Describe(object Ref) map[string]any {
	tx.flush()
	tx.out = abi.Append64(tx.operation(abi.OpDescribe, 2), abi.Uint64, uint64(object))
	fields, _ := abi.LoadAny(tx.ask())
	named, _ := fields.(map[string]any)
	return named
}
