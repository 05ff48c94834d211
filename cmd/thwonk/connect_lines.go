package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	// maxLineBytes fits the largest message with every character escaped.
	maxLineBytes = 16 << 20
	lineExample  = `write one message on each line, like {"type":"game.Move","data":{"x":1}}`
)

// messageLine is one line of input. data is empty if the line has none.
type messageLine struct {
	typeName string
	data     []byte
	// key is the line's "id", an idempotency key, or empty.
	key string
}

// readMessageLines gives take each line that is not blank, or what is wrong with
// it, as soon as it is complete. It stops at the first error that take returns.
func readMessageLines(in io.Reader, take func(number int, line messageLine, err error) error) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var text []byte
	for number := 1; ; number++ {
		var readErr error
		text, readErr = readLine(reader, text[:0])
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("read line %d: %w", number, readErr)
		}
		if number == 1 && (bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))) {
			return errors.New("the input is UTF-16: save it as UTF-8")
		}
		// A byte order mark may start any line, as files get joined.
		trimmed := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		var err error
		if len(text) > maxLineBytes {
			err = take(number, messageLine{}, fmt.Errorf("it is longer than %d bytes; %s", maxLineBytes, lineExample))
		} else if len(trimmed) > 0 {
			line, problem := parseMessageLine(trimmed)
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
		if len(text) <= maxLineBytes {
			text = append(text, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return text, err
		}
	}
}

func parseMessageLine(text []byte) (line messageLine, err error) {
	var members map[string]json.RawMessage
	err = json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return line, fmt.Errorf("it is not JSON: %w at byte %d; %s", syntax, syntax.Offset, lineExample)
	} else if err != nil {
		return line, errors.New("it is not a JSON object; " + lineExample)
	}
	name, data, id := members["type"], members["data"], members["id"]
	delete(members, "id")
	delete(members, "type")
	delete(members, "data")
	if len(members) > 0 {
		return line, fmt.Errorf(`%.64q is neither "type" nor "data" nor "id"; %s`, slices.Min(slices.Collect(maps.Keys(members))), lineExample)
	}
	if json.Unmarshal(name, &line.typeName) != nil || line.typeName == "" {
		return line, errors.New(`it needs a message's name as its "type"; ` + lineExample)
	}
	if id != nil && (json.Unmarshal(id, &line.key) != nil || line.key == "") {
		return line, errors.New(`its "id" must be a string that is not empty, like "order-17"`)
	}
	line.data = data
	return line, nil
}
