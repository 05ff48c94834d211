package session

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
)

// maxPartBytes is the most of a compressed schema in one frame.
const maxPartBytes = 64 << 10

// Publish returns the frames that teach a client what it may know of a schema.
// It takes milliseconds, and far longer for a huge schema.
func Publish(schema *registry.Schema) ([][]byte, error) {
	public, err := schema.Public()
	if err != nil {
		return nil, fmt.Errorf("publish the schema %s: %w", schema.Name, err)
	}
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	if _, err := io.WriteString(w, public.Text()); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	var frames [][]byte
	for part := range slices.Chunk(packed.Bytes(), maxPartBytes) {
		frames = append(frames, Frame{Kind: KindSchemaPart, Body: part}.Append(nil))
	}
	frames[len(frames)-1][0] = byte(KindSchema)
	return frames, nil
}

// TypesFrame returns the frame that puts the schemas sent before it in force,
// and withdraws the named ones.
func TypesFrame(gone []string) []byte { return appendFields([]byte{byte(KindTypes)}, gone...) }
