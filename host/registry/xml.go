package registry

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

// grammar lists the attributes and children of each element. No element can
// contain itself, which bounds the nesting of a file.
var grammar = map[string]struct{ attributes, children []string }{
	"schema":  {strings.Fields("name doc"), strings.Fields("message class struct enum")},
	"message": {strings.Fields("name doc was retired from delivery lane reply key persist"), []string{"field"}},
	"class":   {strings.Fields("name doc was retired key scope position layout persist"), []string{"field", "group"}},
	"struct":  {strings.Fields("name doc was"), []string{"field"}},
	"enum":    {strings.Fields("name doc was"), []string{"value"}},
	"value":   {strings.Fields("name doc was retired"), nil},
	"group":   {strings.Fields("name doc to resend radius priority lazy"), []string{"field"}},
	"field": {strings.Fields(`name type doc was retired default min max precision length
		of of-length key key-length related inverse index wrap velocity`), nil},

	"lock":     {[]string{"format"}, []string{"history"}},
	"history":  {nil, []string{"accepted", "schema"}},
	"accepted": {[]string{"digest"}, nil},
}

// element is an XML element that obeys the grammar.
type element struct {
	tag        string
	line       int
	attributes []xml.Attr
	children   []*element
}

// raw returns an attribute exactly as it was written.
func (e *element) raw(name string) (value string, present bool) {
	for _, attribute := range e.attributes {
		if attribute.Name.Local == name {
			return attribute.Value, true
		}
	}
	return "", false
}

func (e *element) has(name string) bool {
	_, present := e.raw(name)
	return present
}

// get returns an attribute without the spaces around it.
func (e *element) get(name string) string {
	value, _ := e.raw(name)
	return strings.TrimSpace(value)
}

func errorAt(file string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", file, line, fmt.Errorf(format, args...))
}

// readXML reads a file that holds one element, whose tag must be root.
func readXML(file string, text []byte, root string) (*element, error) {
	text, err := userfile.Text(file, text)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The bytes are UTF-8, whatever a declaration claims.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	document := &element{}
	open := []*element{document}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			line, _ = decoder.InputPos()
			if stray := userfile.Stray(text, int(decoder.InputOffset())-1); stray != nil {
				return nil, errorAt(file, line, "malformed XML: %w", stray)
			}
			return nil, errorAt(file, line, "malformed XML: %s; check the tags and quotes here, and write & as &amp; and < as &lt;", xmlProblem(err))
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := &element{tag: token.Name.Local, line: line, attributes: token.Attr}
			if err := checkGrammar(parent, child, root); err != nil {
				return nil, errorAt(file, line, "%w", err)
			}
			parent.children = append(parent.children, child)
			open = append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if stray := bytes.TrimSpace(token); len(stray) > 0 {
				line += bytes.Count(token[:bytes.Index(token, stray)], []byte("\n"))
				return nil, errorAt(file, line, "stray text %s; remove it, or put it in a doc attribute or an <!-- XML comment -->", quote(stray))
			}
		}
	}
	if len(document.children) == 0 {
		return nil, errorAt(file, 1, "the file holds no <%s> element; add one", root)
	}
	return document.children[0], nil
}

// xmlProblem shortens and escapes the decoder's message, which may repeat the file's text.
func xmlProblem(err error) string {
	problem := err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		problem = syntax.Msg
	}
	quoted := strconv.Quote(fmt.Sprintf("%.120s", problem))
	return quoted[1 : len(quoted)-1]
}

func checkGrammar(parent, e *element, root string) error {
	switch allowed := grammar[parent.tag].children; {
	case parent.tag == "" && len(parent.children) > 0:
		return fmt.Errorf("the element %s comes after </%s>; move it inside, or to a file of its own", quote(e.tag), root)
	case parent.tag == "" && e.tag != root:
		return fmt.Errorf("the file starts with the element %s; put everything inside <%s>", quote(e.tag), root)
	case parent.tag == "":
	case len(allowed) == 0:
		return fmt.Errorf("<%s> cannot contain the element %s; end the <%[1]s> on line %[3]d with />", parent.tag, quote(e.tag), parent.line)
	case !slices.Contains(allowed, e.tag):
		return fmt.Errorf("<%s> cannot contain the element %s; %s", parent.tag, quote(e.tag), suggest(e.tag, allowed))
	}
	allowed := grammar[e.tag].attributes
	for i, attribute := range e.attributes {
		name := attribute.Name.Local
		if attribute.Name.Space != "" {
			name = attribute.Name.Space + ":" + name
		}
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("<%s> has no attribute %s; %s", e.tag, quote(name), suggest(name, allowed))
		}
		if slices.ContainsFunc(e.attributes[:i], func(a xml.Attr) bool { return a.Name == attribute.Name }) {
			return fmt.Errorf("<%s> has the attribute %q twice; remove one", e.tag, name)
		}
	}
	return nil
}
