package session

import (
	"bytes"
	"compress/zlib"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/host/registry"
)

// maxPartBytes is the most of a compressed schema in one frame.
const maxPartBytes = 64 << 10

// Publish returns the frames that teach a client what it may know of a schema.
// It takes milliseconds, and far longer for a huge schema.
func Publish(schema *registry.Schema) ([][]byte, error) {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	if err := writePublic(w, schema); err != nil {
		return nil, fmt.Errorf("publish the schema %s: %w", schema.Name, err)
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

// writePublic writes the schema's messages, and the enums and structs that they
// use. No field of a class reaches a client, so a class appears only if a
// message refers to it, and then by name alone.
func writePublic(w io.Writer, schema *registry.Schema) error {
	used := map[string]bool{}
	for _, message := range schema.Messages {
		markUsed(used, message.Body)
	}
	text := schema.Text()
	decoder := xml.NewDecoder(strings.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	public := fmt.Appendf(nil, `<schema name="%s">`, schema.Name)
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			_, err := w.Write(append(public, "</schema>"...))
			return err
		}
		if err := decoder.Skip(); err != nil {
			return err
		}
		switch tag, name := element.Name.Local, attribute(element, "name"); {
		case tag == "message", tag != "class" && used[name]:
			public = append(public, text[start:decoder.InputOffset()]...)
		case tag == "class" && used[schema.Name+"."+name]:
			public = fmt.Appendf(public, `<class name="%s"`, name)
			if was := attribute(element, "was"); was != "" {
				public = fmt.Appendf(public, ` was="%s"`, was)
			}
			public = append(public, "/>"...)
		}
	}
}

// markUsed adds the enums and structs within shape by their own names, and the
// classes by their qualified ones.
func markUsed(used map[string]bool, shape *registry.Shape) {
	if shape == nil {
		return
	}
	if shape.Related != nil {
		used[shape.Related.Name] = true
	}
	if shape.Name != "" {
		if used[shape.Name] {
			return
		}
		used[shape.Name] = true
	}
	markUsed(used, shape.Key)
	markUsed(used, shape.Elem)
	for _, field := range shape.Fields {
		markUsed(used, field.Shape)
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
