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
	return OnLazy(typeName, phase, func(tx *Tx, m Lazy) error {
		return listen(tx, Dynamic{Type: typeName, Fields: m.all()})
	}, options...)
}

// Lazy is the fields of a message or an object, not yet decoded. It is of no use
// after the listener returns, though the values that it has given stay valid.
type Lazy struct{ named []byte }

// OnLazy is On for a listener that reads few fields, and pays only for those.
func OnLazy(typeName string, phase Phase, listen func(*Tx, Lazy) error, options ...Option) Listener {
	named := Option{apply: func(l *abi.Listener) { l.Named = true }}
	return Register(&abi.TypeInfo{Name: typeName}, phase, func(tx *Tx) error {
		return listen(tx, Lazy{tx.Message()})
	}, append([]Option{named}, options...))
}

// Field returns a value as a Dynamic has it, or nil if there is no such field.
// A path such as "spot.x" leads into a struct.
func (l Lazy) Field(path string) any {
	r := abi.Reader{Rest: l.named}
	name, rest, nested := strings.Cut(path, ".")
	for range r.Map() {
		switch {
		case string(r.Text()) != name:
			r.Raw()
		case nested:
			return Lazy{r.Rest}.Field(rest)
		default:
			value, _, _ := abi.DecodeValue(r.Rest) // nil past a key that is no text
			return value
		}
	}
	return nil
}

func (l Lazy) all() map[string]any {
	fields, _ := abi.LoadAny(l.named)
	named, _ := fields.(map[string]any)
	return named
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
	fields, _ := tx.DescribeLazy(object)
	return fields.all()
}

// DescribeLazy is Describe for a listener that reads few fields.
func (tx *Tx) DescribeLazy(object Ref) (fields Lazy, found bool) {
	tx.flush()
	tx.out = abi.Append64(tx.operation(abi.OpDescribe, 2), abi.Uint64, uint64(object))
	answer := tx.ask()
	return Lazy{answer}, answer[0] != abi.Nil
}
