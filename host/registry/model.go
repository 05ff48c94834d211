// Package registry turns schema files into types: their IDs, their validation
// and the rules by which they may change. Everything that it returns is
// immutable and safe to share between goroutines.
//
// The functions on values append to dst and allocate only to grow it. They may
// use its spare capacity as scratch space.
//
// It imports abi, spelling and no other package of this module.
package registry

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// Schema is one parsed schema file. Its slices keep the file's order.
type Schema struct {
	Name string
	// File is where the schema came from, for error messages.
	File     string
	Messages []*Type
	Classes  []*Type
	Structs  []*Shape
	Enums    []*Shape

	types  map[string]*Type // by current and former name
	text   string
	digest digest // of all that the compatibility rules look at
	public func() (*Schema, error)
}

// Type finds a message or a class, retired or not, by its current or a former
// qualified name. It returns nil if there is none.
func (s *Schema) Type(qualifiedName string) *Type { return s.types[qualifiedName] }

func (s *Schema) allTypes() []*Type { return slices.Concat(s.Messages, s.Classes) }

type digest [sha256.Size]byte

// Type is a message or a class.
type Type struct {
	// Name is qualified, as in "arena.Kill".
	Name string
	// Was lists the earlier qualified names, oldest first. ID derives from the
	// oldest name.
	Was    []string
	ID     abi.TypeID
	Schema *Schema
	Doc    string
	Line   int
	// Retired types can no longer be sent or created.
	Retired bool
	// Body is the KindStruct shape of the fields.
	Body *Shape
	// Key indexes Body.Fields, or is -1. It names an object within its class,
	// or the stream of a message whose delivery is Latest.
	Key     int
	IsClass bool
	// Persist says that a class's objects are stored, or the timers that carry a message.
	Persist bool

	// FromClient and FromPlugins open a message to senders other than its own
	// plugin and the operator.
	FromClient, FromPlugins bool
	Delivery                Delivery
	Lane                    uint8
	// Reply makes a message a request. It is a message of the same schema.
	Reply *Type

	// PerAccount says that a class's objects belong to accounts, not to rooms.
	PerAccount bool
	Groups     []*Group
	// Position indexes the vec2 or vec3 field that says where a class's objects
	// are, or is -1.
	Position int
	// Layout, in a schema from Public, names what clients know of a class. It
	// is zero for a class of which they know only the name.
	Layout uint64
}

// Delivery is how a message crosses the network.
type Delivery uint8

// The deliveries.
const (
	Ordered Delivery = iota
	Unordered
	Latest
	Unreliable
)

// Group is a set of a class's fields that share an audience.
type Group struct {
	Name string
	// To is "owner", "near", "room" or "set".
	To string
	// Resend is zero if the schema gives none.
	Resend time.Duration
	// Radius is how far a "near" group is seen, and zero for any other.
	Radius float64
	// Priority is the group's share of a link that cannot carry everything.
	Priority int
	// Lazy says that changes to the group are stored in time, but never waited for.
	Lazy bool
	Line int
}

// Field is a member of a message, a class or a struct. Its position is its
// identity: the fields of a class count in file order, inside groups or not.
type Field struct {
	Name string
	// Was lists the earlier names, oldest first.
	Was   []string
	Doc   string
	Line  int
	Shape *Shape
	// Default is in canonical form.
	Default []byte
	// Retired fields keep their place and shape, but nothing reads or sets them.
	Retired bool
	// Offset is where the field starts in its struct's canonical form, head
	// included, or -1 if a field of varying size comes before it.
	Offset int
	// Group is nil for a field that reaches no client.
	Group *Group
	// Indexed says that objects can be found by this field of their class.
	Indexed bool
	// Velocity indexes the field of the same class that holds this one's change
	// in a second, or is -1.
	Velocity int

	declaresDefault bool
}

// EnumValue is a member of an enum. Its position is its number.
type EnumValue struct {
	Name string
	// Was lists the earlier names, oldest first.
	Was  []string
	Doc  string
	Line int
	// Retired values stay valid, because stored objects and older peers may
	// hold them, but new code should not be offered them.
	Retired bool
}

// InPlace reports whether the field, at that index of its class, can be changed
// by abi.OpStore.
func (f *Field) InPlace(index int) bool {
	return !f.Retired && f.Shape.Inverse < 0 && index < abi.StoreFields && f.Offset >= 0 && f.Shape.Size > 0 && f.Offset+f.Shape.Size <= abi.StoreBytes
}

// Kind is the family of a Shape.
type Kind uint8

// The kinds, each with its canonical form.
const (
	KindBool     Kind = iota // true or false
	KindInt8                 // int 8
	KindInt16                // int 16
	KindInt32                // int 32
	KindInt64                // int 64; a schema may write "int"
	KindUint8                // uint 8
	KindUint16               // uint 16
	KindUint32               // uint 32
	KindUint64               // uint 64
	KindFloat32              // float 32
	KindFloat64              // float 64
	KindString               // str 32
	KindAccount              // str 32
	KindBinary               // bin 32
	KindEnum                 // uint 16, the value's position
	KindRef                  // uint 64, an object's ID or 0
	KindVec2                 // fixarray of two float 32
	KindVec3                 // fixarray of three float 32
	KindStruct               // array 16 of every field
	KindList                 // array 32
	KindOwnsMany             // array 32 of refs
	KindMap                  // map 32, keys ascending
	KindAny                  // any valid msgpack, as it came
)

// Shape describes the values of a field.
type Shape struct {
	Kind Kind
	// Size is the length of the canonical form, or 0 if that varies.
	Size int
	// Name, Doc and Line belong to a declared struct or enum. Name is not qualified.
	Name string
	Doc  string
	Line int
	// Length is the most bytes in a string or binary, or entries in a list or map.
	Length int
	// Precision is the step to which a float may be rounded for clients, or 0.
	Precision float64
	// Wraps says that a float's two bounds are one point, as for an angle.
	Wraps bool

	Fields []*Field // KindStruct
	Values []string // KindEnum
	Key    *Shape   // KindMap
	Elem   *Shape   // KindList, KindOwnsMany and KindMap

	// Related is the class of a ref or an ownsmany; for a ref it may be nil.
	Related *Type
	// Inverse indexes the field of Related that points back, or is -1.
	Inverse int

	// Members holds the details of each of Values.
	Members []*EnumValue

	// low and high bound an integer, an enum or a ref. They hold an int64's
	// bits if the kind is signed.
	low, high uint64
	// least and most bound a float or each part of a vector.
	least, most float64
	// zero is the canonical value nearest zero, or a struct's defaults.
	zero []byte
	// positions finds a field or an enum value by current or former name.
	positions map[string]int
	// layout identifies a struct's canonical layout.
	layout digest
	// enclosing is 1 for a shape that only occurs inside a type's body. A field
	// that is validated alone then cannot make its object too deep.
	enclosing int
	// depth is how deeply the shape's own arrays and maps nest, and weight how
	// many shapes it holds once every struct is written out.
	depth, weight int
	holdsRetired  bool
	// steps and flat serve the validator's short cut; see plan.
	steps []step
	flat  bool
}

// FloatBounds returns the least and the most that a float, or each part of a
// vector, may be.
func (s *Shape) FloatBounds() (least, most float64) { return s.least, s.most }

// kinds describes each Kind: its name in a schema, its canonical size if that
// is fixed, and the format byte that starts its canonical form.
var kinds = [...]struct {
	name   string
	size   int
	format byte
}{
	KindBool:     {"bool", 1, abi.False},
	KindInt8:     {"int8", 2, abi.Int8},
	KindInt16:    {"int16", 3, abi.Int16},
	KindInt32:    {"int32", 5, abi.Int32},
	KindInt64:    {"int64", 9, abi.Int64},
	KindUint8:    {"uint8", 2, abi.Uint8},
	KindUint16:   {"uint16", 3, abi.Uint16},
	KindUint32:   {"uint32", 5, abi.Uint32},
	KindUint64:   {"uint64", 9, abi.Uint64},
	KindFloat32:  {"float32", 5, abi.Float32},
	KindFloat64:  {"float64", 9, abi.Float64},
	KindString:   {"string", 0, abi.Str32},
	KindAccount:  {"account", 0, abi.Str32},
	KindBinary:   {"binary", 0, abi.Bin32},
	KindEnum:     {"enum", 3, abi.Uint16},
	KindRef:      {"ref", 9, abi.Uint64},
	KindVec2:     {"vec2", 11, abi.FixArray | 2},
	KindVec3:     {"vec3", 16, abi.FixArray | 3},
	KindStruct:   {"struct", 0, abi.Array16},
	KindList:     {"list", 0, abi.Array32},
	KindOwnsMany: {"ownsmany", 0, abi.Array32},
	KindMap:      {"map", 0, abi.Map32},
	KindAny:      {"any", 0, abi.Nil},
}

// String returns the kind's name in a schema.
func (k Kind) String() string { return kinds[k].name }

func (k Kind) isSigned() bool  { return k >= KindInt8 && k <= KindInt64 }
func (k Kind) isInteger() bool { return k >= KindInt8 && k <= KindUint64 }
func (k Kind) isVector() bool  { return k == KindVec2 || k == KindVec3 }
func (k Kind) isText() bool    { return k == KindString || k == KindAccount }
func (k Kind) isKey() bool     { return k.isInteger() || k.isText() || k == KindEnum }

// hasFloats includes the vectors.
func (k Kind) hasFloats() bool { return k == KindFloat32 || k == KindFloat64 || k.isVector() }

// parts is the number of floats in a vector.
func (k Kind) parts() int { return int(kinds[k].format &^ abi.FixArray) }

// floatBits is the width of each float in a kind that has floats.
func (k Kind) floatBits() int {
	if k == KindFloat64 {
		return 64
	}
	return 32
}

// typeName is how a schema refers to the shape.
func (s *Shape) typeName() string {
	if s.Name != "" {
		return s.Name
	}
	return s.Kind.String()
}
