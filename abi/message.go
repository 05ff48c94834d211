package abi

import "unsafe"

// Schema is a schema file as generated code carries it.
type Schema struct {
	Name string
	Text string
}

// TypeInfo describes a generated message or class.
type TypeInfo struct {
	// Name is qualified.
	Name   string
	ID     TypeID
	Schema *Schema
}

// Message is a value of a generated message type.
type Message interface {
	TypeInfo() *TypeInfo
	AppendMsgpack(b []byte) []byte
}

// Loader is a pointer to a generated message type M.
type Loader[M any] interface {
	*M
	Message
	// LoadMsgpack takes its value from b, which is canonical for exactly the
	// schema that M was generated from, and returns what follows.
	LoadMsgpack(b []byte, keeper *Keeper) []byte
}

// Request is a generated message type whose reply is R.
type Request[R any] interface {
	Message
	// ReplyType returns a zero R. It exists so that R can be inferred.
	ReplyType() R
}

// Ref is an object's ID. Zero refers to nothing.
type Ref uint64

// Vec2 is a point or a direction in a plane.
type Vec2 struct{ X, Y float32 }

// Vec3 is a point or a direction in space.
type Vec3 struct{ X, Y, Z float32 }

// LoadVec2 loads a vec2.
func LoadVec2(b []byte) Vec2 {
	v := (*[11]byte)(b)
	return Vec2{LoadFloat32(v[1:]), LoadFloat32(v[6:])}
}

// LoadVec3 loads a vec3.
func LoadVec3(b []byte) Vec3 {
	v := (*[16]byte)(b)
	return Vec3{LoadFloat32(v[1:]), LoadFloat32(v[6:]), LoadFloat32(v[11:])}
}

// AppendVec2 appends a vec2.
func AppendVec2(b []byte, v Vec2) []byte {
	return AppendFloat32(AppendFloat32(append(b, FixArray|2), v.X), v.Y)
}

// AppendVec3 appends a vec3.
func AppendVec3(b []byte, v Vec3) []byte {
	return AppendFloat32(AppendFloat32(AppendFloat32(append(b, FixArray|3), v.X), v.Y), v.Z)
}

// LoadBinary loads a copy of a binary, nil if it is empty, and returns what
// follows it.
func LoadBinary(b []byte) (v, rest []byte) {
	data, rest := LoadData(b)
	return append([]byte(nil), data...), rest
}

// HasString reports whether b starts with the string s.
func HasString(b []byte, s string) bool {
	data, _ := LoadData(b)
	if len(data) != len(s) || len(s) < 8 {
		return string(data) == s
	}
	// Go's own comparison goes byte by byte in Wasm. The last word overlaps the one before it.
	text := unsafe.Slice(unsafe.StringData(s), len(s))
	for at := 0; at+8 < len(data); at += 8 {
		if Word((*[8]byte)(data[at:])) != Word((*[8]byte)(text[at:])) {
			return false
		}
	}
	return Word((*[8]byte)(data[len(data)-8:])) == Word((*[8]byte)(text[len(text)-8:]))
}

// LoadList loads the head of a list. It returns a slice of that length, nil if
// the list is empty, and the elements' bytes.
func LoadList[E any](b []byte) (list []E, elements []byte) {
	if n := Load32(b); n > 0 {
		list = make([]E, n)
	}
	return list, b[LengthHeadSize:]
}

// LoadAny is DecodeValue for bytes that have been validated.
func LoadAny(b []byte) (v any, rest []byte) {
	v, rest, err := DecodeValue(b)
	if err != nil {
		panic(err)
	}
	return v, rest
}

// AppendAny is AppendValue for generated code. It panics on a value that
// msgpack cannot hold, such as a struct or a channel.
func AppendAny(b []byte, v any) []byte {
	b, err := AppendValue(b, v)
	if err != nil {
		panic(err)
	}
	return b
}
