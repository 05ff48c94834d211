package registry

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// name reads the name of a declaration and the names that it had before.
func (p *parser) name(e *element) (name string, was []string) {
	name = e.get("name")
	if e.has("was") {
		was = append(was, strings.Fields(e.get("was"))...)
	}
	if name == "" {
		p.fail(e, `this <%s> has no name; add name="..."`, e.tag)
	}
	if len(was) > maxFormerNames {
		p.fail(e, "was lists %d names and the limit is %d; retire this <%s> and add a new one", len(was), maxFormerNames, e.tag)
		return name, nil
	}
	for _, each := range allNames(was, name) {
		if !isIdentifier(each) {
			p.fail(e, "%s cannot name a <%s>; use 1 to %d of A-Z, a-z, 0-9 and _, starting with a letter", quote(each), e.tag, maxNameBytes)
		}
	}
	return name, was
}

// doc returns the doc attribute as one line that is safe in a generated comment.
func doc(e *element) string {
	return strings.Join(strings.FieldsFunc(e.get("doc"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\ufeff'
	}), " ")
}

// choice returns the index of an attribute's value, or 0 if it is absent.
func (p *parser) choice(e *element, attribute string, choices ...string) int {
	if !e.has(attribute) {
		return 0
	}
	return p.oneOf(e, attribute, e.get(attribute), choices)
}

func (p *parser) oneOf(e *element, attribute, value string, choices []string) int {
	index := slices.Index(choices, value)
	if index < 0 && p.err == nil {
		p.fail(e, "%s cannot be %s; %s", attribute, quote(value), suggest(value, choices))
	}
	return max(index, 0)
}

func (p *parser) retired(e *element) bool { return p.choice(e, "retired", "false", "true") == 1 }

// count reads a whole number from least to most.
func (p *parser) count(e *element, attribute string, least, most, absent int) int {
	if !e.has(attribute) {
		return absent
	}
	n, err := strconv.Atoi(e.get(attribute))
	if err != nil || n < least || n > most {
		p.fail(e, "%s cannot be %s; use a whole number from %d to %d", attribute, quote(e.get(attribute)), least, most)
		return absent
	}
	return n
}

// forbid refuses attributes that the grammar allows but that do not fit here.
func (p *parser) forbid(e *element, what string, attributes ...string) {
	for _, attribute := range attributes {
		if e.has(attribute) {
			p.fail(e, "%s does not apply to %s; remove it", attribute, what)
		}
	}
}
