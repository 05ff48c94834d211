// Package lines reads messages written as JSON, one on each line, for thwonk
// connect and for the admin API.
//
// It imports userfile.
package lines

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

const (
	// MaxBytes fits the largest message with every character escaped.
	MaxBytes = 16 << 20
	example  = `write one message on each line, like {"type":"game.Move","data":{"x":1}}`
)

// Line is one line of input. All but Type may be empty.
type Line struct {
	Type string
	Data []byte
	// ID is an idempotency key.
	ID string
	// Room or Account says where an operator's message goes.
	Room, Account string
}

// Read gives take each line that is not blank, or what is wrong with
// it, as soon as it is complete. It stops at the first error that take returns.
func Read(in io.Reader, take func(number int, line Line, err error) error) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var text []byte
	for number := 1; ; number++ {
		var readErr error
		text, readErr = readLine(reader, text[:0])
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("read line %d: %w", number, readErr)
		}
		if number == 1 && errors.Is(userfile.CheckEncoding(text), userfile.ErrUTF16) {
			return userfile.ErrUTF16
		}
		// A byte order mark may start any line, as files get joined.
		trimmed := bytes.TrimSpace(userfile.TrimMark(text))
		var err error
		if len(text) > MaxBytes {
			err = take(number, Line{}, fmt.Errorf("it is longer than %d bytes; %s", MaxBytes, example))
		} else if len(trimmed) > 0 {
			line, problem := parse(trimmed)
			err = take(number, line, problem)
		}
		if err != nil || readErr != nil {
			return err
		}
	}
}

// readLine stops keeping a line once it is too long, but reads to its end.
func readLine(reader *bufio.Reader, text []byte) ([]byte, error) {
	for {
		part, err := reader.ReadSlice('\n')
		if len(text) <= MaxBytes {
			text = append(text, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return text, err
		}
	}
}

func parse(text []byte) (line Line, err error) {
	// The decoder would put another character, and so another account, in place of a bad one.
	if err := userfile.CheckEncoding(text); err != nil {
		return line, err
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if stray := userfile.Stray(text, int(syntax.Offset)-1); stray != nil {
			return line, fmt.Errorf("it is not JSON: %w", stray)
		}
		return line, fmt.Errorf("it is not JSON: %w at byte %d; %s", syntax, syntax.Offset, example)
	} else if err != nil {
		return line, errors.New("it is not a JSON object; " + example)
	}
	name := members["type"]
	line.Data = members["data"]
	delete(members, "type")
	delete(members, "data")
	for _, optional := range []struct {
		name, example string
		value         *string
	}{{"id", "order-17", &line.ID}, {"room", "main", &line.Room}, {"account", "ada", &line.Account}} {
		if raw := members[optional.name]; raw != nil && (json.Unmarshal(raw, optional.value) != nil || *optional.value == "") {
			return line, fmt.Errorf("its %q must be a string that is not empty, like %q", optional.name, optional.example)
		}
		delete(members, optional.name)
	}
	if len(members) > 0 {
		return line, fmt.Errorf(`%.64q is neither "type" nor "data" nor "id", "room" or "account"; %s`, slices.Min(slices.Collect(maps.Keys(members))), example)
	}
	if json.Unmarshal(name, &line.Type) != nil || line.Type == "" {
		return line, errors.New(`it needs a message's name as its "type"; ` + example)
	}
	return line, nil
}
