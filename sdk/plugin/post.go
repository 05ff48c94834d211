package plugin

import (
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// Message is a value of a generated message type, or a Dynamic.
type Message interface {
	// PostTo writes the message to tx. Call the methods of Tx instead.
	PostTo(tx *Tx, route Route)
}

// Route is where a message is going.
type Route struct {
	op     abi.Op
	to     string
	number uint64
}

// Each method below is one call through Message. That lets the compiler inline
// it and see the message's type, so the message is not allocated.

// Emit queues a message for this room's listeners, behind the current one.
func (tx *Tx) Emit(m Message) { m.PostTo(tx, Route{op: abi.OpEmit}) }

// Request is Emit for a request. Its answer, the reply or a Refused, comes to
// this plugin alone, and Tag then returns tag.
func (tx *Tx) Request(tag uint64, m Message) { m.PostTo(tx, Route{op: abi.OpEmit, number: tag}) }

// EmitTo has a message dispatched wherever the account is, online or not.
func (tx *Tx) EmitTo(account string, m Message) {
	m.PostTo(tx, Route{op: abi.OpEmitAccount, to: account})
}

// EmitIn has a message dispatched in another room, which opens if need be.
func (tx *Tx) EmitIn(room string, m Message) { m.PostTo(tx, Route{op: abi.OpEmitRoom, to: room}) }

// Send sends a message to an account's client, if it is online in any room.
func (tx *Tx) Send(account string, m Message) { m.PostTo(tx, Route{op: abi.OpSend, to: account}) }

// Broadcast sends a message to every client in the room.
func (tx *Tx) Broadcast(m Message) { m.PostTo(tx, Route{op: abi.OpBroadcast}) }

// Reply answers the request being handled. For a message from a client that is
// no request, it is a Send to that client.
func (tx *Tx) Reply(m Message) { m.PostTo(tx, Route{op: abi.OpReply}) }

// Rewrite replaces the message that this guard was given. Fields that were
// added to the type after this plugin was built keep their values.
func (tx *Tx) Rewrite(m Message) { m.PostTo(tx, Route{op: abi.OpRewrite}) }

// After emits a message in this room once delay has passed. The host holds the
// timer, so it outlasts a reload.
func (tx *Tx) After(delay time.Duration, m Message) {
	m.PostTo(tx, Route{op: abi.OpAfter, number: uint64(max(delay, 0))})
}

// SetTimer is After with a name. It replaces the plugin's timer of that name in
// this room.
func (tx *Tx) SetTimer(name string, delay time.Duration, m Message) {
	m.PostTo(tx, Route{abi.OpAfter, name, uint64(max(delay, 0))})
}

// Every is SetTimer for a timer that repeats, at most once a millisecond.
func (tx *Tx) Every(name string, period time.Duration, m Message) {
	m.PostTo(tx, Route{abi.OpEvery, name, uint64(max(period, 0))})
}

// StopTimer stops the named timer, if there is one.
func (tx *Tx) StopTimer(name string) {
	tx.out = abi.AppendString(tx.operation(abi.OpStopTimer, 2), name)
}

// BeginPost returns a buffer to append a message to. Generated code calls it.
func (tx *Tx) BeginPost(route Route, id abi.TypeID) []byte {
	b := abi.Append32(tx.operation(route.op, 5), abi.Uint32, uint32(id))
	return abi.Append64(abi.AppendString(b, route.to), abi.Uint64, route.number)
}

// EndPost takes that buffer back.
func (tx *Tx) EndPost(b []byte) { tx.out = b }
