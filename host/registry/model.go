// Package registry turns schema files into types: their IDs, their validation
// and the rules by which they may change. Everything that it returns is
// immutable and safe to share between goroutines.
//
// It imports abi and no other package of this module.
package registry

import (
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
}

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
	Line   int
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
	KindMap                  // map 32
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

	Fields []*Field // KindStruct
	Values []string // KindEnum
	Key    *Shape   // KindMap
	Elem   *Shape   // KindList, KindOwnsMany and KindMap

	// Related is the class of a ref or an ownsmany; for a ref it may be nil.
	Related *Type
	// Inverse indexes the field of Related that points back, or is -1.
	Inverse int
}
