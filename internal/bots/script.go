package bots

import (
	"errors"
	"fmt"
	"io"

	"github.com/thwonk-host/thwonk/internal/lines"
)

// maxScriptBytes bounds a script, which is held in memory.
const maxScriptBytes = 64 << 20

// Script is the messages that a bot sends in turn.
type Script []scriptLine

type scriptLine struct {
	lines.Line
	// place is the file and the line's number.
	place string
}

// ReadScript reads JSON lines, as thwonk connect takes them. name is for errors.
func ReadScript(name string, in io.Reader) (script Script, err error) {
	limited := &io.LimitedReader{R: in, N: maxScriptBytes + 1}
	err = lines.Read(limited, func(number int, line lines.Line, err error) error {
		switch {
		case limited.N == 0:
			err = fmt.Errorf("a script may have %d MiB; bots repeat it, so it can be short", maxScriptBytes>>20)
		case err == nil && (line.ID != "" || line.Room != "" || line.Account != ""):
			err = errors.New(`a script's lines have only "type" and "data", since every bot repeats them`)
		}
		script = append(script, scriptLine{line, fmt.Sprint(name, ":", number)})
		return script[len(script)-1].blame(err)
	})
	if err == nil && len(script) == 0 {
		err = fmt.Errorf("%s has no messages", name)
	}
	return script, err
}

func (l scriptLine) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.place, err)
}
