package registry

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/thwonk-host/thwonk/abi"
)

var (
	deliveryNames = []string{"ordered", "unordered", "latest", "unreliable"}
	senderNames   = []string{"client", "plugins"}
	audienceNames = []string{"owner", "near", "room", "set"}
)

// String returns the delivery's name in a schema.
func (d Delivery) String() string { return deliveryNames[d] }

// Parse reads a schema from untrusted text. A schema with no name takes that
// of file's folder. File is not opened.
func Parse(file string, text []byte) (*Schema, error) {
	path, err := filepath.Abs(file)
	if err != nil {
		path = file // A schema that names itself can do without its folder.
	}
	return ParseNamed(file, filepath.Base(filepath.Dir(path)), text)
}

// ParseNamed is Parse with name in place of the folder's.
//
// Both accept a schema called "thwonk", so that a copy of System can be read
// back. No Registry or Lock accepts one.
func ParseNamed(file, name string, text []byte) (*Schema, error) {
	if len(text) > MaxSchemaBytes {
		return nil, errorAt(file, 1, tooLongFormat, len(text), MaxSchemaBytes)
	}
	root, err := readXML(file, text, "schema")
	if err != nil {
		return nil, err
	}
	return buildSchema(file, name, root)
}

const tooLongFormat = "the schema takes %d bytes and the limit is %d; split it into several"

// System returns the schema of the messages that the host itself sends.
func System() *Schema { return system() }

var system = sync.OnceValue(func() *Schema {
	schema, err := ParseNamed("the host's schema", systemName, []byte(abi.SystemSchema))
	if err != nil {
		panic(err)
	}
	return schema
})

// parser builds a Schema from elements. It keeps the first error and carries
// on with harmless values until a loop notices.
type parser struct {
	schema *Schema
	err    error
	// declared finds a declaration by its current or a former name.
	declared map[string]*element
	// shapes holds the structs and enums built so far, and nil for a struct
	// that is still being built.
	shapes map[*element]*Shape
	// inverses waits until every class has its fields.
	inverses []inverse
	// building counts the structs that wait for a struct inside them.
	building             int
	weight, defaultBytes int
}

func (p *parser) fail(e *element, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.schema.File, e.line, format, args...)
	}
}

func buildSchema(file, name string, root *element) (*Schema, error) {
	cure := `this schema has no name="..." of its own, and `
	if root.has("name") {
		name, cure = root.get("name"), ""
	}
	if err := CheckName(name); err != nil && (name != systemName || cure != "") {
		return nil, errorAt(file, root.line, "%s%w", cure, err)
	}
	s := &Schema{Name: name, File: file, types: map[string]*Type{}}
	p := &parser{schema: s, declared: map[string]*element{}, shapes: map[*element]*Shape{}}
	// Declarations may refer to later ones, so each pass finishes before the next.
	for _, pass := range []func(*element){p.declare, p.define, p.linkReply} {
		for _, e := range root.children {
			if pass(e); p.err != nil {
				return nil, p.err
			}
		}
	}
	for _, each := range p.inverses {
		if p.linkInverse(each); p.err != nil {
			return nil, p.err
		}
	}
	for _, t := range s.Classes {
		if err := checkRelations(t); err != nil {
			return nil, err
		}
	}
	s.text = s.render(compactStyle)
	if len(s.text) > MaxSchemaBytes {
		return nil, errorAt(file, 1, tooLongFormat, len(s.text), MaxSchemaBytes)
	}
	s.digest = sha256.Sum256([]byte(s.render(lockStyle)))
	s.public = sync.OnceValues(s.buildPublic)
	return s, nil
}

func (p *parser) qualify(name string) string { return p.schema.Name + "." + name }

func (p *parser) typeOf(e *element) *Type { return p.schema.types[p.qualify(e.get("name"))] }

func (p *parser) declare(e *element) {
	name, was := p.name(e)
	for _, each := range allNames(was, name) {
		if other := p.declared[each]; other != nil && other != e {
			p.fail(e, "the name %q is taken by the <%s> on line %d; choose another", each, other.tag, other.line)
		}
		p.declared[each] = e
	}
	if e.tag == "struct" || e.tag == "enum" {
		if _, taken := builtins[name]; taken {
			p.fail(e, "%q is a built-in type; choose another name", name)
		}
		return
	}
	t := &Type{Name: p.qualify(name), Schema: p.schema, Doc: doc(e), Line: e.line, Retired: p.retired(e), Key: -1, Position: -1, IsClass: e.tag == "class"}
	t.Persist = p.choice(e, "persist", "false", "true") == 1
	for _, each := range was {
		t.Was = append(t.Was, p.qualify(each))
	}
	t.ID = abi.IDOf(t.names()[0])
	for _, each := range t.names() {
		p.schema.types[each] = t
	}
	if t.IsClass {
		p.schema.Classes = append(p.schema.Classes, t)
	} else {
		p.schema.Messages = append(p.schema.Messages, t)
	}
}

func (p *parser) define(e *element) {
	switch e.tag {
	case "struct":
		p.schema.Structs = append(p.schema.Structs, p.declaredShape(e))
	case "enum":
		p.schema.Enums = append(p.schema.Enums, p.declaredShape(e))
	default:
		t := p.typeOf(e)
		t.Body = p.structOf(e, t)
		t.PerAccount = p.choice(e, "scope", "room", "account") == 1
		t.Delivery = Delivery(p.choice(e, "delivery", deliveryNames...))
		t.Lane = uint8(p.count(e, "lane", 0, MaxLane, 0))
		for sender := range strings.FieldsSeq(e.get("from")) {
			if p.oneOf(e, "from", sender, senderNames) == 0 {
				t.FromClient = true
			} else {
				t.FromPlugins = true
			}
		}
		if e.has("key") && p.err == nil {
			p.linkKey(e, t)
		}
		if t.IsClass && p.err == nil {
			p.linkPosition(e, t)
			p.linkVelocities(e, t)
			t.Layout = p.integer(e, "layout", KindUint64, 0)
		}
	}
}

func (p *parser) linkKey(e *element, t *Type) {
	if !t.IsClass && t.Delivery != Latest {
		p.fail(e, `only a message with delivery="latest" has a key; add that or remove the key`)
	}
	if t.Key = p.fieldIndex(e, "key", t); t.Key < 0 {
		return
	}
	switch key := t.Body.Fields[t.Key]; {
	case key.Retired:
		p.fail(e, "the key %q is retired; a key must stay in use", key.Name)
	case !key.Shape.Kind.isKey():
		p.fail(e, "the key %q has the type %s; use an integer, a string, an account or an enum", key.Name, key.Shape.typeName())
	}
}

// fieldIndex finds the field of t that an attribute names, or returns -1.
func (p *parser) fieldIndex(e *element, attribute string, t *Type) int {
	name := e.get(attribute)
	index, found := t.Body.positions[name]
	if !found {
		p.fail(e, "the %s %s is not a field of %s; %s", attribute, quote(name), t.Name, suggest(name, t.Body.memberNames()))
		return -1
	}
	return index
}

// typeNamed finds the message or class that an attribute names, or returns nil.
func (p *parser) typeNamed(e *element, attribute, tag string) *Type {
	name := e.get(attribute)
	if target := p.declared[name]; target != nil && target.tag == tag {
		return p.typeOf(target)
	}
	p.fail(e, "%s=%s names no <%s> of this schema; %s", attribute, quote(name), tag, suggest(name, p.declaredNames(tag)))
	return nil
}

func (p *parser) declaredNames(tags ...string) (names []string) {
	for name, e := range p.declared {
		if slices.Contains(tags, e.tag) && name == e.get("name") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *parser) linkReply(e *element) {
	if !e.has("reply") {
		return
	}
	t := p.typeOf(e)
	if t.Reply = p.typeNamed(e, "reply", "message"); t.Reply == nil {
		return
	}
	if p.declared[e.get("reply")].has("reply") {
		p.fail(e, "the reply %s is itself a request; reply with a message that has no reply", t.Reply.Name)
	}
	if t.Reply.Retired && !t.Retired {
		p.fail(e, "the reply %s is retired; retire %s too, or neither", t.Reply.Name, t.Name)
	}
	for _, each := range []*Type{t, t.Reply} {
		if each.Delivery != Ordered && each.Delivery != Unordered {
			p.fail(e, "a request and its reply must arrive, but the delivery of %s is %s; use ordered or unordered", each.Name, each.Delivery)
		}
	}
}

// inverse is a field of a class that names its other end.
type inverse struct {
	element *element
	class   *Type
	index   int
}

func (p *parser) linkInverse(link inverse) {
	e, near := link.element, link.class.Body.Fields[link.index]
	index := p.fieldIndex(e, "inverse", near.Shape.Related)
	if index < 0 {
		return
	}
	far := near.Shape.Related.Body.Fields[index]
	farName := fmt.Sprintf("%s.%s", near.Shape.Related.Name, far.Name)
	switch {
	case far.Shape.Kind != KindOwnsMany && near.Shape.Kind == KindRef:
		p.fail(e, "the inverse %s has the type %s; the inverse of a ref must be an ownsmany", farName, far.Shape.typeName())
	case far.Shape.Kind != KindOwnsMany && far.Shape.Kind != KindRef:
		p.fail(e, "the inverse %s has the type %s; make it a ref or an ownsmany", farName, far.Shape.typeName())
	case far.Shape.Related != nil && far.Shape.Related != link.class:
		p.fail(e, "the inverse %s is related to %s; relate it to %s", farName, far.Shape.Related.Name, link.class.Name)
	case far.Shape.Inverse >= 0 && far.Shape.Inverse != link.index, near.Shape.Inverse >= 0 && near.Shape.Inverse != index:
		p.fail(e, "%q or %s is already the inverse of another field; give each relation its own pair of fields", near.Name, farName)
	case far.Retired != near.Retired:
		p.fail(e, "only one of %q and its inverse %s is retired; retire both or neither", near.Name, farName)
	}
	near.Shape.Inverse = index
	far.Shape.Related, far.Shape.Inverse = link.class, link.index
}

// checkRelations keeps both ends of a relation in one place and for one lifetime.
func checkRelations(t *Type) error {
	for _, f := range t.Body.Fields {
		switch other := f.Shape.Related; {
		case f.Shape.Kind != KindOwnsMany && f.Shape.Inverse < 0:
		case other.PerAccount != t.PerAccount:
			return errorAt(t.Schema.File, f.Line, "%q joins %s and %s, whose scopes differ; give them one scope, or use a ref with no inverse", f.Name, t.Name, other.Name)
		case other.Persist != t.Persist:
			return errorAt(t.Schema.File, f.Line, `%q joins %s and %s, and only one of them is persistent; give persist="true" to both, or use a ref with no inverse`, f.Name, t.Name, other.Name)
		}
	}
	return nil
}
