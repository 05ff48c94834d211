package dispatch

import (
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// The host's own messages, declared in abi.SystemSchema.
var (
	tickType    = registry.System().Type("thwonk.Tick")
	joinType    = registry.System().Type("thwonk.Join")
	leaveType   = registry.System().Type("thwonk.Leave")
	loadType    = registry.System().Type("thwonk.Load")
	unloadType  = registry.System().Type("thwonk.Unload")
	eraseType   = registry.System().Type("thwonk.Erase")
	refusedType = registry.System().Type("thwonk.Refused")

	deliveredType   = registry.System().Type("thwonk.Delivered")
	undeliveredType = registry.System().Type("thwonk.Undelivered")
	changedType     = registry.System().Type("thwonk.Changed")
	foundType       = registry.System().Type("thwonk.Found")
	fetchedType     = registry.System().Type("thwonk.Fetched")
	roomsType       = registry.System().Type("thwonk.Rooms")
)

// Refusal says why a message came to nothing. The values are those of the
// enum thwonk.Refusal.
type Refusal uint16

// The refusals.
const (
	Rejected Refusal = iota
	Vetoed
	Failed
)

// RefusedError is the outcome of a message that was rejected or vetoed, or
// that failed.
type RefusedError struct {
	Type   string
	Reason Refusal
	Text   string
}

func (e *RefusedError) Error() string {
	return e.Type + " " + [...]string{"was rejected", "was vetoed", "failed"}[e.Reason] + ": " + e.Text
}

func appendHead(b []byte, typ *registry.Type) []byte {
	return abi.Append16(b, abi.Array16, uint16(len(typ.Body.Fields)))
}

// appendText appends text as the given field, cut to fit it.
func appendText(b []byte, typ *registry.Type, field int, text string) []byte {
	limit := typ.Body.Fields[field].Shape.Length
	return abi.AppendString(b, strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

func tickMessage(b []byte, number uint64, seconds float32) []byte {
	return abi.AppendFloat32(abi.Append64(appendHead(b, tickType), abi.Uint64, number), seconds)
}

func joinMessage(account string) []byte {
	return abi.AppendString(appendHead(nil, joinType), account)
}

func leaveMessage(account, reason string) []byte {
	return appendText(abi.AppendString(appendHead(nil, leaveType), account), leaveType, 1, reason)
}

func loadMessage(reload bool) []byte {
	return append(appendHead(nil, loadType), abi.BoolByte(reload))
}

func refusedMessage(refused *RefusedError) []byte {
	b := appendText(appendHead(nil, refusedType), refusedType, 0, refused.Type)
	return appendText(abi.Append16(b, abi.Uint16, uint16(refused.Reason)), refusedType, 2, refused.Text)
}
