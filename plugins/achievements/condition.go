package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// condition holds if every test of one of its alternatives does. It always has
// an alternative.
type condition [][]test

// test compares a field with values, or with the field that other names.
type test struct {
	field, operator, other string
	values                 []any
}

const conditionExample = `weapon in ('rail', 'bow') and damage >= 50 and by != of`

var operators = []string{"==", "!=", "<", "<=", ">", ">=", "in"}

// words is what is left of a condition's text.
type words struct{ rest string }

func (w *words) next() (word string) {
	const signs, others = "=!<>", "(),'\" \t\r\n"
	text := strings.TrimSpace(w.rest)
	if text == "" {
		return ""
	}
	end := strings.IndexAny(text, signs+others)
	switch {
	case text[0] == '\'' || text[0] == '"':
		end = strings.IndexByte(text[1:], text[0]) + 2
	case strings.IndexByte(signs, text[0]) >= 0:
		end = len(text) - len(strings.TrimLeft(text, signs))
	case end < 0:
		end = len(text)
	}
	word, w.rest = text[:max(end, 1)], text[max(end, 1):]
	return word
}

func expected(what, word string) error {
	found := strconv.Quote(word)
	if word == "" {
		found = "the end"
	}
	return fmt.Errorf("expected %s but found %s; a condition looks like %s", what, found, conditionExample)
}

func parseCondition(text string) (condition, error) {
	c, w := condition{nil}, &words{text}
	if strings.TrimSpace(text) == "" {
		return c, nil
	}
	for {
		t, err := parseTest(w)
		if err != nil {
			return nil, err
		}
		c[len(c)-1] = append(c[len(c)-1], t)
		switch word := w.next(); word {
		case "":
			return c, nil
		case "or":
			c = append(c, nil)
		case "and":
		default:
			return nil, expected(`"and" or "or"`, word)
		}
	}
}

func parseTest(w *words) (test, error) {
	t := test{field: w.next(), operator: w.next()}
	if !isField(t.field) {
		return t, expected("a field", t.field)
	}
	if !slices.Contains(operators, t.operator) {
		return t, expected("one of "+strings.Join(operators, " "), t.operator)
	}
	word := w.next()
	if t.operator == "in" {
		if word != "(" {
			return t, expected(`"("`, word)
		}
		for word != ")" {
			word = w.next()
			if t.values = append(t.values, literal(word)); literal(word) == nil {
				return t, expected("a number or quoted text", word)
			}
			if word = w.next(); word != "," && word != ")" {
				return t, expected(`"," or ")"`, word)
			}
		}
		t.operator = "=="
		return t, nil
	}
	value := literal(word)
	_, isNumber := number(value)
	switch {
	case isField(word):
		t.other = word
	case t.orders() && !isNumber:
		return t, expected("a number or a field", word)
	case value == nil:
		return t, expected("a number, quoted text or a field", word)
	default:
		t.values = []any{value}
	}
	return t, nil
}

func (t *test) orders() bool { return t.operator[0] == '<' || t.operator[0] == '>' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isField(word string) bool { return word != "" && isLetter(word[0]) && literal(word) == nil }

// literal returns the value that a word spells, or nil.
func literal(word string) any {
	if word == "true" || word == "false" {
		return word == "true"
	}
	if word == "" || isLetter(word[0]) {
		return nil
	}
	if len(word) > 1 && (word[0] == '\'' || word[0] == '"') {
		return word[1 : len(word)-1]
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(word, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseFloat(word, 64); err == nil {
		return normal(n)
	}
	return nil
}

// normal makes equal numbers equal as Go values. A float32 field comes widened,
// so it is given the decimal that it was written as: 0.1, not 0.10000000149.
func normal(value any) any {
	f, isFloat := value.(float64)
	switch {
	case !isFloat:
		return value
	case f == math.Trunc(f) && math.Abs(f) < 1<<63:
		return int64(f)
	case f == float64(float32(f)):
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
	}
	return f
}

func number(value any) (n float64, ok bool) {
	switch v := value.(type) {
	case int64:
		return float64(v), true
	case uint64:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// fields is a message's or an object's, each decoded when a rule first wants it.
type fields struct {
	lazy  plugin.Lazy
	known []field
}

type field struct {
	path  string
	value any
}

// at follows a path such as "spot.x". The host has checked that it leads to a
// number, a bool or text.
func (f *fields) at(path string) any {
	for _, known := range f.known {
		if known.path == path {
			return known.value
		}
	}
	value := normal(f.lazy.Field(path))
	f.known = append(f.known, field{path, value})
	return value
}

func (c condition) holds(f *fields) bool {
	return slices.ContainsFunc(c, func(tests []test) bool {
		return !slices.ContainsFunc(tests, func(t test) bool { return !t.holds(f) })
	})
}

func (t *test) holds(f *fields) bool {
	value, wanted := f.at(t.field), t.values
	if t.other != "" {
		wanted = []any{f.at(t.other)}
	}
	if !t.orders() {
		return slices.Contains(wanted, value) == (t.operator == "==")
	}
	left, _ := number(value)
	right, _ := number(wanted[0])
	order := cmp.Compare(left, right)
	if order == 0 {
		return len(t.operator) == 2
	}
	return (order < 0) == (t.operator[0] == '<')
}
