package host

import (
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
	// Key, if not empty, is an idempotency key: the message takes effect once,
	// and each repeat gets the first answer.
	Key string
}

// Encode makes a Message of a value of a generated type.
func Encode(m abi.Message) Message { return Message{Type: m.TypeInfo().ID, Data: m.AppendMsgpack(nil)} }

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
// types, and waits until it has been handled and its effects are stored. It
// opens the room if need be. For a request it returns the reply. It must not be
// called from a listener.
func (h *Host) Emit(ctx context.Context, room string, m Message) (reply Output, err error) {
	return h.emit(ctx, dispatch.Order{Room: room, Type: m.Type, Data: m.Data, Key: m.Key})
}

// EmitTo is Emit to wherever an account is, online or not.
func (h *Host) EmitTo(ctx context.Context, account string, m Message) (reply Output, err error) {
	if err := dispatch.CheckName("account", account); err != nil {
		return Output{}, err
	}
	return h.emit(ctx, dispatch.Order{Account: account, Type: m.Type, Data: m.Data, Key: m.Key})
}

func (h *Host) emit(ctx context.Context, order dispatch.Order) (Output, error) {
	answers, err := h.engine.Emit(ctx, []dispatch.Order{order})
	if err != nil {
		return Output{}, err
	}
	if answer := answers[0]; answer.Refused != nil {
		return Output{}, answer.Refused
	}
	return Output{answers[0].Type, answers[0].Data}, answers[0].Invalid
}
