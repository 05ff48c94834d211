package transport

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Errors of a send, and causes given to [Tracking.Fail].
var (
	ErrTooLarge    = errors.New("message too large")
	ErrClosed      = errors.New("connection closed")
	ErrUnconfirmed = errors.New("not acknowledged after the last try")
	ErrReplaced    = errors.New("replaced by a newer message with the same key")
	ErrMoved       = errors.New("connection moved to another hub")
)

// errCancelled ends a recipient with neither Ack nor Fail.
var errCancelled = errors.New("cancelled")

// Code says why a connection closed.
type Code uint8

// The transport's own codes. Those from CodeApplication up belong to the layers above.
const (
	CodeNormal      Code = iota // one side was finished
	CodeTimeout                 // no handshake, no admission, or no link within the grace period
	CodeProtocol                // the peer broke the protocol
	CodeOverflow                // the peer left more than MaxQueue unread
	CodeStalled                 // the link passes small packets and no large ones
	CodeUndelivered             // a send with CloseOnFail failed
	CodeBusy                    // displaced from the lobby by newer connections
	CodeReset                   // the server no longer knows the connection
	CodeRefused                 // the server has another key or protocol version

	CodeApplication Code = 32
)

// maxReasonText keeps a close frame well inside one packet.
const maxReasonText = 512

// Reason is why a connection closed. It matches [ErrClosed] in errors.Is.
type Reason struct {
	Code Code
	// Text is valid UTF-8 of at most 512 bytes. If Remote, the peer chose it.
	Text string
	// Remote tells that the peer closed the connection.
	Remote bool
}

func newReason(code Code, text string) Reason {
	return Reason{Code: code, Text: strings.ToValidUTF8(text[:min(len(text), maxReasonText)], "")}
}

// Error quotes a peer's text, so that it is safe to print.
func (r Reason) Error() string {
	if r.Remote {
		return fmt.Sprintf("closed by the peer (code %d): %s", r.Code, strconv.Quote(r.Text))
	}
	return fmt.Sprintf("closed (code %d): %s", r.Code, r.Text)
}

// Unwrap returns [ErrClosed].
func (Reason) Unwrap() error { return ErrClosed }
