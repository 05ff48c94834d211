// Package registry turns schema files into types: their IDs, their validation
// and the rules by which they may change. Everything that it returns is
// immutable and safe to share between goroutines.
//
// The functions on values append to dst and allocate only to grow it. They may
// use its spare capacity as scratch space.
//
// It imports abi, spelling and userfile.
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

// typeName is how a schema refers to the shape.
func (s *Shape) typeName() string {
	if s.Name != "" {
		return s.Name
	}
	return s.Kind.String()
}
