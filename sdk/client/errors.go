package client

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// A *ClosedError matches ErrClosed in errors.Is, and at most one of the others.
var (
	ErrClosed       = transport.ErrClosed
	ErrTimeout      = errors.New("the server does not answer")
	ErrShutdown     = errors.New("the server has shut down")
	ErrUnauthorized = errors.New("the sign-in was refused")
	ErrOutdated     = errors.New("the client needs an update")
	ErrFull         = errors.New("the server is full")
	ErrDenied       = errors.New("the player was turned away")
	ErrReplaced     = errors.New("replaced by another sign-in")
)

var causes = map[transport.Code]error{
	transport.CodeTimeout:    ErrTimeout,
	session.CodeShutdown:     ErrShutdown,
	session.CodeUnauthorized: ErrUnauthorized,
	session.CodeOutdated:     ErrOutdated,
	session.CodeFull:         ErrFull,
	session.CodeDenied:       ErrDenied,
	session.CodeReplaced:     ErrReplaced,
}

var (
	// ErrBacklog ends a handler's wait for the server when too much has arrived
	// meanwhile for the handlers after it.
	ErrBacklog = errors.New("a handler waited for the server while too many messages piled up behind it: wait in another goroutine")

	// ErrNodeLost ends a Sync when the client's node of a cluster has died. The client
	// carries on. A call gets a *RefusedError with this text.
	ErrNodeLost = errors.New("the node was lost before it answered, and what was sent may have run")

	errNotConnected = errors.New("the client is not connected yet: send once Dial has returned, or from a handler")
)

// ClosedError is why a connection ended, or never began.
type ClosedError struct {
	// Code is one of those in docs/session.md.
	Code transport.Code
	// Text may come from the server or a plugin. Error makes it safe to print.
	Text string
}

func closedError(reason transport.Reason) error {
	return &ClosedError{Code: reason.Code, Text: reason.Text}
}

func (e *ClosedError) Error() string {
	cause := causes[e.Code]
	if cause == nil {
		cause = ErrClosed
	}
	return strings.TrimSuffix(cause.Error()+": "+printable(e.Text), ": ")
}

// Is serves errors.Is.
func (e *ClosedError) Is(target error) bool { return target == ErrClosed || target == causes[e.Code] }

// RefusedError is a request's answer when that is not its reply.
type RefusedError plugin.Refused

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%s was refused (%s): %s", printable(e.Type), e.Reason, printable(e.Text))
}

// printable escapes what could drive a terminal or forge a line of a log.
func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return text
	}
	return strconv.Quote(text)
}
