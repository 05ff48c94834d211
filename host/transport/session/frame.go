// Package session is what a client and a server agree on above the transport:
// frames, sign-in, tokens, close codes, how types are published, and which
// delivery a message takes. docs/session.md describes the bytes.
//
// It knows no socket and no room. It imports abi, registry and transport.
package session

import (
	"encoding/binary"
	"errors"

	"github.com/thwonk-host/thwonk/abi"
)

// Kind is a frame's first byte. Each transport message is one frame.
type Kind uint8

// The kinds, with what follows each. A tag is a varint and a type is four bytes.
const (
	KindMessage    Kind = iota // type, value
	KindCall                   // tag, type, value: a request from a client, or its answer
	KindSync                   // tag: asked by a client, and echoed by the server
	KindNotice                 // type, text: why the server did not run a message
	KindSignIn                 // see SignIn
	KindWelcome                // see Welcome
	KindSchemaPart             // some of a published schema
	KindSchema                 // the rest of it
	KindTypes                  // the names of schemas that have gone (see Learner), or a client's acceptance
)

const (
	// MaxTag is the highest integer that JavaScript holds exactly.
	MaxTag   = 1<<53 - 1
	typeSize = 4
)

// ErrMalformed is the error for a frame that breaks the format.
var ErrMalformed = errors.New("a frame is malformed or cut short")

// Frame is one unit of the protocol. Its Kind says whether it has a Tag and a Type.
type Frame struct {
	Kind Kind
	// Tag is from 1 to MaxTag.
	Tag  uint64
	Type abi.TypeID
	Body []byte
}

func (k Kind) hasTag() bool  { return k == KindCall || k == KindSync }
func (k Kind) hasType() bool { return k == KindMessage || k == KindCall || k == KindNotice }

// Append appends the frame. With no Body, that is its header.
func (f Frame) Append(b []byte) []byte {
	b = append(b, byte(f.Kind))
	if f.Kind.hasTag() {
		b = binary.AppendUvarint(b, f.Tag)
	}
	if f.Kind.hasType() {
		b = binary.BigEndian.AppendUint32(b, uint32(f.Type))
	}
	return append(b, f.Body...)
}

// Parse reads an untrusted frame, whose Body aliases b. A kind that it does not
// know is all body.
func Parse(b []byte) (Frame, error) {
	if len(b) == 0 {
		return Frame{}, ErrMalformed
	}
	f := Frame{Kind: Kind(b[0])}
	b = b[1:]
	if f.Kind.hasTag() {
		tag, size := binary.Uvarint(b)
		if tag == 0 || tag > MaxTag {
			return Frame{}, ErrMalformed
		}
		f.Tag, b = tag, b[size:]
	}
	if f.Kind.hasType() {
		if len(b) < typeSize {
			return Frame{}, ErrMalformed
		}
		f.Type, b = abi.TypeID(binary.BigEndian.Uint32(b)), b[typeSize:]
	}
	f.Body = b
	return f, nil
}

// appendFields appends each field after its length.
func appendFields(b []byte, fields ...string) []byte {
	for _, field := range fields {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return b
}

// readFields undoes appendFields, and returns what follows.
func readFields(b []byte, fields ...*string) ([]byte, error) {
	for _, field := range fields {
		length, size := binary.Uvarint(b)
		if size <= 0 || length > uint64(len(b)-size) {
			return nil, ErrMalformed
		}
		*field, b = string(b[size:][:length]), b[size:][length:]
	}
	return b, nil
}
