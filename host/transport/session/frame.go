// Package session is what a client and a server agree on above the transport:
// frames, sign-in, tokens, close codes, how types are published, and which
// delivery a message takes. docs/session.md describes the bytes.
//
// It knows no socket and no room. It imports abi, registry and transport.
package session

import (
	"encoding/binary"
	"errors"
	"math"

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
	KindState                  // a packet of package replication

	// A prefix is followed by a frame. Those that a frame has come in this order.
	prefixMark  // varint
	prefixInput // varint
	prefixKey   // field

	KindRedirect // see Redirect; from a client, with no body, that it will send no more
	KindReturned // a client's frame that the node did not read
	KindNodes    // see NodesFrame
)

const (
	// MaxTag is the highest integer that JavaScript holds exactly.
	MaxTag   = 1<<53 - 1
	typeSize = 4
)

// errMalformed is the error for a frame that breaks the format.
var errMalformed = errors.New("a frame is malformed or cut short")

// Frame is one unit of the protocol. Its Kind says whether it has a Tag and a Type.
type Frame struct {
	Kind Kind
	// Tag is from 1 to MaxTag.
	Tag  uint64
	Type abi.TypeID
	Body []byte

	// The rest are sent only if they are set.

	// Mark, on an answer or an echo, is the state that the client must have first.
	// On a welcome it is all that is in view.
	Mark uint32
	// Input numbers a client's message, up to MaxTag, so that state can say which it follows.
	Input uint64
	// Key makes a client's message take effect once, however often it is sent.
	Key string
}

func (k Kind) hasTag() bool  { return k == KindCall || k == KindSync }
func (k Kind) hasType() bool { return k == KindMessage || k == KindCall || k == KindNotice }

// Append appends the frame. With no Body, that is its header.
func (f Frame) Append(b []byte) []byte {
	b = append(f.AppendPrefixes(b), byte(f.Kind))
	if f.Kind.hasTag() {
		b = binary.AppendUvarint(b, f.Tag)
	}
	if f.Kind.hasType() {
		b = binary.BigEndian.AppendUint32(b, uint32(f.Type))
	}
	return append(b, f.Body...)
}

// AppendPrefixes appends what comes before the kind.
func (f Frame) AppendPrefixes(b []byte) []byte {
	if f.Mark != 0 {
		b = binary.AppendUvarint(append(b, byte(prefixMark)), uint64(f.Mark))
	}
	if f.Input != 0 {
		b = binary.AppendUvarint(append(b, byte(prefixInput)), f.Input)
	}
	if f.Key != "" {
		b = appendFields(append(b, byte(prefixKey)), f.Key)
	}
	return b
}

// Parse reads an untrusted frame, whose Body aliases b. A kind that it does not
// know is all body.
func Parse(b []byte) (f Frame, _ error) {
	if b = f.readPrefixes(b); len(b) == 0 || Kind(b[0]) >= prefixMark && Kind(b[0]) <= prefixKey {
		return Frame{}, errMalformed
	}
	if f.Kind, b = Kind(b[0]), b[1:]; f.Kind.hasTag() {
		if f.Tag, b = readNumber(b, MaxTag); f.Tag == 0 {
			return Frame{}, errMalformed
		}
	}
	if f.Kind.hasType() {
		if len(b) < typeSize {
			return Frame{}, errMalformed
		}
		f.Type, b = abi.TypeID(binary.BigEndian.Uint32(b)), b[typeSize:]
	}
	f.Body = b
	return f, nil
}

// readPrefixes returns what follows them, or nothing if one is malformed.
func (f *Frame) readPrefixes(b []byte) []byte {
	startsWith := func(prefix Kind) bool { return len(b) > 0 && Kind(b[0]) == prefix }
	if startsWith(prefixMark) {
		var mark uint64
		mark, b = readNumber(b[1:], math.MaxUint32)
		f.Mark = uint32(mark)
	}
	if startsWith(prefixInput) {
		f.Input, b = readNumber(b[1:], MaxTag)
	}
	if startsWith(prefixKey) {
		if b, _ = readFields(b[1:], &f.Key); f.Key == "" {
			return nil
		}
	}
	return b
}

// readNumber reads a varint from 1 to most, or else returns 0 and nothing.
func readNumber(b []byte, most uint64) (n uint64, rest []byte) {
	n, size := binary.Uvarint(b)
	if n == 0 || n > most {
		return 0, nil
	}
	return n, b[size:]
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
			return nil, errMalformed
		}
		*field, b = string(b[size:][:length]), b[size:][length:]
	}
	return b, nil
}
