package plugin

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
)

// maxFrames is how much of the stack a panic reports.
const maxFrames = 8

// errRefusedByHost unwinds a listener that has broken one of the host's rules.
// The host knows which, and wants only the source line.
var errRefusedByHost = errors.New("at")

// Tx is one call of a listener. If the listener returns nil, all that it did
// through tx happens; if it returns an error or panics, none of it does.
//
// A Tx and its objects are of no use after the listener returns. Messages, and
// values read from objects, stay valid.
type Tx struct {
	// serial changes after each call, which makes its objects stale.
	serial uint64
	// out holds the effects that the host has not seen.
	out      []byte
	envelope []byte
	keeper   abi.Keeper
	objects
	random randomness
	link   link
}

type vetoError struct{ reason string }

func (e *vetoError) Error() string { return e.reason }

// Veto returns the error by which a guard stops a message. The guard's other
// effects stand, and a sender who waits for an answer is told the reason.
func Veto(reason string) error { return &vetoError{reason} }

// run calls a listener and leaves its effects in tx.out.
func (tx *Tx) run(function func(*Tx, []byte) error, message, envelope []byte) {
	tx.out, tx.envelope = tx.out[:0], envelope
	returned := false
	defer func() {
		if !returned {
			tx.panicked(recover())
		}
		tx.serial++
		tx.used, tx.arenaUsed = 0, 0
	}()
	if err := function(tx, message); err != nil {
		tx.refuse(err)
	} else if len(tx.dirty) > 0 {
		tx.flush()
	}
	returned = true
}

func (tx *Tx) refuse(err error) {
	if _, ok := errors.AsType[*vetoError](err); ok {
		tx.flush()
		tx.out = abi.AppendString(tx.operation(abi.OpVeto, 2), err.Error())
		return
	}
	tx.abandon(abi.OpRefuse, err.Error())
}

func (tx *Tx) abandon(op abi.Op, text string) {
	tx.out, tx.dirty = tx.out[:0], tx.dirty[:0]
	tx.out = abi.AppendString(tx.operation(op, 2), text)
}

func (tx *Tx) panicked(value any) {
	var text strings.Builder
	if value != any(errRefusedByHost) {
		text.WriteString("panic: ")
	}
	fmt.Fprint(&text, value)
	var callers [4 * maxFrames]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for shown, more := 0, true; more && shown < maxFrames; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "/sdk/plugin.(*Tx).run") {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.Contains(frame.Function, "/sdk/plugin.") && !strings.HasSuffix(frame.File, "/schema_gen.go") {
			fmt.Fprintf(&text, "\n\t%s:%d %s", frame.File, frame.Line, frame.Function)
			shown++
		}
	}
	tx.abandon(abi.OpPanic, text.String())
}

// operation starts an effect or a query whose array has that length.
func (tx *Tx) operation(op abi.Op, length byte) []byte {
	return append(tx.out, abi.FixArray|length, byte(op))
}

// Keeper returns what keeps decoded strings valid. Generated code calls it.
func (tx *Tx) Keeper() *abi.Keeper { return &tx.keeper }
