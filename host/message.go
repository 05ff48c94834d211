package host

import (
	"bytes"
	"context"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Message is a message for the server.
type Message struct {
	// Type is abi.IDOf the qualified name.
	Type abi.TypeID
	// Data is the fields as msgpack: an array, or a map by name.
	Data []byte
}

// Encode makes a Message of a value of a generated type.
func Encode(m abi.Message) Message { return Message{m.TypeInfo().ID, m.AppendMsgpack(nil)} }

// Output is a message from the server.
type Output struct {
	Type *registry.Type
	// Data is in canonical form.
	Data []byte
}

// JSON returns the fields as a JSON object.
func (o Output) JSON() []byte { return o.Type.Body.ToJSON(nil, o.Data) }

// RefusedError says that a message was vetoed, that its plugin rejected it, or
// that it failed.
type RefusedError = dispatch.RefusedError

// The values of RefusedError.Reason.
const (
	Rejected = dispatch.Rejected
	Vetoed   = dispatch.Vetoed
	Failed   = dispatch.Failed
)

// Emit sends a message to a room as the operator, who may send any plugin's
// types, and waits until it has been handled. It opens the room if need be. For
// a request it returns the reply. It must not be called from a listener.
func (h *Host) Emit(ctx context.Context, room string, m Message) (reply Output, err error) {
	r, err := h.engine.Hold(room)
	if err != nil {
		return Output{}, err
	}
	defer r.Release()
	answered := make(chan dispatch.Answer, 1)
	var invalid error
	if err := r.Worker().Do(func() {
		invalid = r.Emit(m.Type, m.Data, func(answer dispatch.Answer) {
			answer.Data = bytes.Clone(answer.Data)
			answered <- answer
		})
	}); err != nil {
		return Output{}, err
	}
	if invalid != nil {
		return Output{}, invalid
	}
	select {
	case answer := <-answered:
		if answer.Refused != nil {
			return Output{}, answer.Refused
		}
		return Output{answer.Type, answer.Data}, nil
	case <-ctx.Done():
		return Output{}, ctx.Err()
	case <-h.closed:
		return Output{}, dispatch.ErrClosed
	}
}
