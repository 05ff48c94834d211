// Package tomlfile reads the TOML that people write: the server's settings and
// those of plugins.
//
// It imports userfile.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

const (
	// MaxBytes is as much as a plugin can be given.
	MaxBytes = 4 << 20
	// maxKeys bounds the keys of one table, and the headers of a file. The decoder
	// compares each with all before it, and would take minutes over ten times as many.
	maxKeys = 20_000
	// maxKeyParts is as deep as a value may nest.
	maxKeyParts = 32
)

// Parse returns a file's table. An error gives the name and the line, and never
// a value, since any may be a secret.
func Parse(name string, content []byte) (table map[string]any, err error) {
	text, err := userfile.Text(name, content)
	if err != nil {
		return nil, err
	}
	if err := checkCounts(text); err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	if err := toml.Unmarshal(text, &table); err != nil {
		return nil, fmt.Errorf("%s: this is not valid TOML: %s", Place(name, err), explain(text, err))
	}
	return table, nil
}

// Place adds to a file's name the line of the decoder's error, if it has one.
func Place(name string, err error) string {
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return fmt.Sprint(name, ":", line)
	}
	return name
}

func explain(text []byte, err error) string {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return cause
	}
	if strings.Contains(cause, "escape") {
		return cause + `; write a backslash as \\, or put a Windows path in single quotes`
	}
	number, column := located.Position()
	if stray := userfile.Stray(bytes.SplitN(text, []byte("\n"), number+1)[number-1], column-1); stray != nil {
		return stray.Error()
	}
	return cause
}

// counter holds a file to maxKeys and maxKeyParts. Its errors begin with a line's number.
type counter struct{ unstable.Parser }

// checkCounts leaves mistakes of syntax to the decoder.
func checkCounts(text []byte) error {
	var c counter
	c.Reset(text)
	for headers, keys := 0, 0; c.NextExpression(); {
		var err error
		if node := c.Expression(); node.Kind == unstable.KeyValue {
			keys++
			err = c.pair(node, keys)
		} else {
			headers, keys = headers+1, 0
			err = c.key(node, headers, "[headers] in the file")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// key checks the key of a node that is the nth of its kind.
func (c *counter) key(node *unstable.Node, nth int, kind string) error {
	parts := 0
	for key := node.Key(); key.Next(); {
		parts++
		if nth > maxKeys {
			return fmt.Errorf("%d: there are more than %d %s, which is the limit", c.Shape(key.Node().Raw).Start.Line, maxKeys, kind)
		}
		if parts > maxKeyParts {
			return fmt.Errorf("%d: a key has more than %d parts, which is the limit", c.Shape(key.Node().Raw).Start.Line, maxKeyParts)
		}
	}
	return nil
}

func (c *counter) pair(node *unstable.Node, nth int) error {
	if err := c.key(node, nth, "keys in one table"); err != nil {
		return err
	}
	return c.value(node.Value())
}

func (c *counter) value(node *unstable.Node) (err error) {
	for children, nth := node.Children(), 1; err == nil && children.Next(); nth++ {
		if node.Kind == unstable.InlineTable {
			err = c.pair(children.Node(), nth)
		} else {
			err = c.value(children.Node())
		}
	}
	return err
}
