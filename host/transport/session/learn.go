package session

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
)

// Learner is a client's side of Publish. The zero value is ready to use.
type Learner struct {
	packed  []byte
	schemas map[string]*registry.Schema
}

// Learn takes a frame of KindSchemaPart, KindSchema or KindTypes. After the last
// of these it returns the server's types, and otherwise nil.
func (l *Learner) Learn(f Frame) (*registry.Registry, error) {
	if f.Kind == KindTypes {
		return l.conclude(f.Body)
	}
	if l.packed = append(l.packed, f.Body...); len(l.packed) > registry.MaxSchemaBytes {
		return nil, fmt.Errorf("the server sent a schema of more than %d bytes", registry.MaxSchemaBytes)
	}
	if f.Kind == KindSchemaPart {
		return nil, nil
	}
	schema, err := unpack(l.packed)
	if err != nil {
		return nil, fmt.Errorf("read a schema from the server: %w", err)
	}
	if l.schemas == nil {
		l.schemas = map[string]*registry.Schema{}
	}
	l.packed, l.schemas[schema.Name] = nil, schema
	return nil, nil
}

func unpack(packed []byte) (*registry.Schema, error) {
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	// The extra byte lets the parser see, and say, that the text is too long.
	text, err := io.ReadAll(io.LimitReader(r, registry.MaxSchemaBytes+1))
	if err != nil {
		return nil, err
	}
	return registry.ParseNamed("the server's schema", "", text)
}

func (l *Learner) conclude(gone []byte) (_ *registry.Registry, err error) {
	for len(gone) > 0 {
		var name string
		if gone, err = readFields(gone, &name); err != nil {
			return nil, err
		}
		delete(l.schemas, name)
	}
	// The server has judged the change, so this registry needs no history.
	return registry.New().With(slices.Collect(maps.Values(l.schemas))...)
}
