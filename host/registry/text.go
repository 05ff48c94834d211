package registry

import (
	"html"
	"slices"
	"strconv"
	"strings"
)

// Text returns compact XML that parses back to the same schema, without its docs.
func (s *Schema) Text() string { return s.text }

// TextWithDocs is Text with the docs of messages and classes, which a plugin
// carries for the operator. It leaves them out if they would make it too long.
func (s *Schema) TextWithDocs() string {
	w := &xmlWriter{style: compactStyle, docs: true}
	if w.schema(s); w.Len() > MaxSchemaBytes {
		return s.text
	}
	return w.String()
}

type style uint8

const (
	compactStyle style = iota
	// lockStyle has one element to a line, is sorted, and leaves out all that
	// may change freely. Digests are taken of it, so changing it needs a new
	// lockFormat.
	lockStyle
)

// xmlWriter writes elements whose attributes come before their children.
type xmlWriter struct {
	strings.Builder
	style style
	docs  bool
	open  []string
	// inTag says that the latest start tag still lacks its end.
	inTag bool
}

func (w *xmlWriter) newline() {
	if w.style == lockStyle && w.Len() > 0 {
		w.WriteByte('\n')
		for range w.open {
			w.WriteString("  ")
		}
	}
}

func (w *xmlWriter) start(tag string) {
	if w.inTag {
		w.WriteByte('>')
	}
	w.newline()
	w.WriteString("<" + tag)
	w.open, w.inTag = append(w.open, tag), true
}

func (w *xmlWriter) end() {
	tag := w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	if w.inTag {
		w.WriteString("/>")
	} else {
		w.newline()
		w.WriteString("</" + tag + ">")
	}
	w.inTag = false
}

// spaceEscaper keeps the white space that an XML reader may normalise.
var spaceEscaper = strings.NewReplacer("\t", "&#9;", "\n", "&#10;", "\r", "&#13;")

func (w *xmlWriter) set(name, value string) {
	w.WriteString(" " + name + `="` + spaceEscaper.Replace(html.EscapeString(value)) + `"`)
}

// setUnless leaves out an attribute whose value goes without saying.
func (w *xmlWriter) setUnless(name, value, implied string) {
	if value != implied {
		w.set(name, value)
	}
}

func (w *xmlWriter) startNamed(tag, name string, was []string, retired bool) {
	w.start(tag)
	w.set("name", unqualified(name))
	var former []string
	for _, each := range was {
		former = append(former, unqualified(each))
	}
	w.setUnless("was", strings.Join(former, " "), "")
	if retired {
		w.set("retired", "true")
	}
}

func (s *Schema) render(style style) string {
	w := &xmlWriter{style: style}
	w.schema(s)
	return w.String()
}

func (w *xmlWriter) schema(s *Schema) {
	shapes, types := slices.Concat(s.Enums, s.Structs), s.allTypes()
	if w.style == lockStyle {
		slices.SortFunc(shapes, func(a, b *Shape) int { return strings.Compare(a.Name, b.Name) })
		slices.SortFunc(types, func(a, b *Type) int { return strings.Compare(a.Name, b.Name) })
	}
	w.startNamed("schema", s.Name, nil, false)
	for _, shape := range shapes {
		w.structOrEnum(shape)
	}
	for _, t := range types {
		w.messageOrClass(t)
	}
	w.end()
}

func (w *xmlWriter) structOrEnum(shape *Shape) {
	w.startNamed(shape.Kind.String(), shape.Name, nil, false)
	for _, value := range shape.Members {
		w.startNamed("value", value.Name, value.Was, value.Retired)
		w.end()
	}
	w.fields(shape.Fields)
	w.end()
}

func (t *Type) tag() string {
	if t.IsClass {
		return "class"
	}
	return "message"
}

func (w *xmlWriter) messageOrClass(t *Type) {
	w.startNamed(t.tag(), t.Name, t.Was, t.Retired)
	if t.Key >= 0 && (t.IsClass || w.style == compactStyle) {
		w.set("key", t.Body.Fields[t.Key].Name)
	}
	if t.Position >= 0 && w.style == compactStyle {
		w.set("position", t.Body.Fields[t.Position].Name)
	}
	if w.style == compactStyle {
		w.setUnless("layout", strconv.FormatUint(t.Layout, 10), "0")
	}
	if t.PerAccount {
		w.set("scope", "account")
	}
	if t.Reply != nil {
		w.set("reply", unqualified(t.Reply.Name))
	}
	if w.style == compactStyle {
		var from []string
		for i, open := range []bool{t.FromClient, t.FromPlugins} {
			if open {
				from = append(from, senderNames[i])
			}
		}
		w.setUnless("from", strings.Join(from, " "), "")
		w.setUnless("delivery", t.Delivery.String(), Ordered.String())
		w.setUnless("persist", strconv.FormatBool(t.Persist), "false")
		w.setUnless("lane", strconv.Itoa(int(t.Lane)), "0")
	}
	if w.docs {
		w.setUnless("doc", t.Doc, "")
	}
	w.fields(t.Body.Fields)
	w.end()
}

func (w *xmlWriter) fields(fields []*Field) {
	var group *Group
	for _, f := range fields {
		if f.Group != group && w.style == compactStyle {
			if group != nil {
				w.end()
			}
			if group = f.Group; group != nil {
				w.group(group)
			}
		}
		w.field(f)
		if w.style == compactStyle {
			w.setUnless("index", strconv.FormatBool(f.Indexed), "false")
			if f.Velocity >= 0 {
				w.set("velocity", fields[f.Velocity].Name)
			}
		}
		w.end()
	}
	if group != nil {
		w.end()
	}
}

func (w *xmlWriter) group(g *Group) {
	w.startNamed("group", g.Name, nil, false)
	w.set("to", g.To)
	w.setUnless("resend", g.Resend.String(), "0s")
	w.setUnless("priority", strconv.Itoa(g.Priority), "1")
	w.setUnless("lazy", strconv.FormatBool(g.Lazy), "false")
	if g.Radius > 0 && g.Radius != defaultRadius {
		w.set("radius", KindFloat32.formatFloat(g.Radius))
	}
}

// field leaves its element open.
func (w *xmlWriter) field(f *Field) {
	w.startNamed("field", f.Name, f.Was, f.Retired)
	s := f.Shape
	w.shapeName(s, "type", "length")
	if s.Kind == KindMap {
		w.shapeName(s.Key, "key", "key-length")
	}
	if s.Kind == KindMap || s.Kind == KindList {
		s = s.Elem
		w.shapeName(s, "of", "of-length")
	}
	switch kind := s.Kind; {
	case kind.isInteger():
		low, high := integerRange(kind)
		w.setUnless("min", kind.formatInteger(s.low), kind.formatInteger(low))
		w.setUnless("max", kind.formatInteger(s.high), kind.formatInteger(high))
	case kind.hasFloats():
		least, most := floatRange(kind)
		impliedMin, impliedMax := kind.formatFloat(least), kind.formatFloat(most)
		if s.Wraps && w.style == compactStyle {
			impliedMin, impliedMax = "", ""
		}
		w.setUnless("min", kind.formatFloat(s.least), impliedMin)
		w.setUnless("max", kind.formatFloat(s.most), impliedMax)
		if w.style == compactStyle {
			w.setUnless("precision", KindFloat64.formatFloat(s.Precision), "0")
			w.setUnless("wrap", strconv.FormatBool(s.Wraps), "false")
		}
	case s.Related != nil:
		w.set("related", unqualified(s.Related.Name))
		if s.Inverse >= 0 {
			w.set("inverse", s.Related.Body.Fields[s.Inverse].Name)
		}
	}
	if f.declaresDefault {
		w.set("default", f.defaultText())
	}
}

func (w *xmlWriter) shapeName(s *Shape, attribute, lengthAttribute string) {
	w.set(attribute, s.typeName())
	if s.Kind.hasLength() && s.Length != newShape(s.Kind).Length {
		w.set(lengthAttribute, strconv.Itoa(s.Length))
	}
}
