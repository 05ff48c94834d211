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
	out []byte
	// inbox holds the offer, the message and the envelope.
	inbox                 []byte
	messageAt, envelopeAt int
	running               bool
	// busy says that the call has done more than use the offer in place.
	busy   bool
	keeper abi.Keeper
	objects
	random randomness
	link   link
}

type vetoError struct{ reason string }

func (e *vetoError) Error() string { return e.reason }

// Veto returns the error by which a guard stops a message. The guard's other
// effects stand, and a sender who waits for an answer is told the reason.
func Veto(reason string) error { return &vetoError{reason} }

// A call is begin, the listener, and then end or, if it did not return, recovered.
// The pieces are small so that Wasm's one transaction can have them inlined.

// begin is told where the inbox's message and envelope start.
func (tx *Tx) begin(messageAt, envelopeAt int) {
	tx.messageAt, tx.envelopeAt, tx.running = messageAt, envelopeAt, true
}

// endPlainly follows a listener that has passed and is not busy. Its one effect is the offer as it lies.
func (tx *Tx) endPlainly() {
	tx.serial++
	tx.running = false
}

// end returns the effects of any other call.
func (tx *Tx) end(err error) []byte {
	if err == nil {
		tx.flush()
	} else if _, veto := errors.AsType[*vetoError](err); veto {
		tx.flush()
		tx.out = abi.AppendString(tx.operation(abi.OpVeto, 2), err.Error())
	} else {
		tx.abandon(abi.OpRefuse, err.Error())
	}
	return tx.reset()
}

func (tx *Tx) reset() (effects []byte) {
	effects, tx.out = tx.out, tx.out[:0]
	tx.serial++
	tx.running, tx.busy = false, false
	tx.forget()
	return effects
}

// reserve gives the transaction an inbox of at least that size.
func (tx *Tx) reserve(size int) {
	size = max(size, abi.ObjectHeadSize)
	tx.inbox = make([]byte, size, size+abi.KeeperStride)
	tx.offer = record{tx: tx, bytes: tx.inbox, number: offerNumber}
	tx.offerStart = abi.CursorAt(tx.inbox, 0)
	// No call has the serial of the zero Object.
	tx.serial++
}

// Message returns the message's bytes. Generated code calls it.
func (tx *Tx) Message() []byte { return tx.inbox[tx.messageAt:tx.envelopeAt] }

// Cursor returns the message's start. Generated code calls it.
func (tx *Tx) Cursor() abi.Cursor { return abi.Advance(tx.self().offerStart, tx.self().messageAt) }

func (tx *Tx) abandon(op abi.Op, text string) {
	tx.out, tx.dirty, tx.writes = tx.out[:0], tx.dirty[:0], tx.writes[:0]
	tx.out = abi.AppendString(tx.operation(op, 2), text)
}

// recovered returns the effects of a call that panicked with value.
func (tx *Tx) recovered(value any) []byte {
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
		if strings.HasSuffix(frame.Function, "/sdk/plugin.handle") || strings.HasSuffix(frame.Function, "/sdk/plugin.(*nativeGuest).Handle") {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.Contains(frame.Function, "/sdk/plugin.") &&
			!strings.Contains(frame.Function, "/thwonk/abi.") && !strings.HasSuffix(frame.File, "/schema_gen.go") {
			fmt.Fprintf(&text, "\n\t%s:%d %s", frame.File, frame.Line, frame.Function)
			shown++
		}
	}
	tx.abandon(abi.OpPanic, text.String())
	return tx.reset()
}

// operation starts an effect or a query whose array has that length.
func (tx *Tx) operation(op abi.Op, length byte) []byte {
	tx.busy = true
	return append(tx.out, abi.FixArray|length, byte(op))
}

// Keeper returns what keeps decoded strings valid. Generated code calls it.
func (tx *Tx) Keeper() *abi.Keeper { return &tx.self().keeper }
