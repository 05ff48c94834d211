package plugin

import (
	"maps"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// These reach beyond the room, and happen once the transaction is stored.

// Move takes a player of this room to another room, or to the fullest room of a
// pool that has a seat. The account's objects go along. If the room is full the
// player stays.
func (tx *Tx) Move(account, room string) {
	tx.out = abi.AppendString(abi.AppendString(tx.operation(abi.OpMove, 3), account), room)
}

// ListRooms asks for the first 1,000 open rooms whose names start with prefix.
// The answer is a Rooms with that tag.
func (tx *Tx) ListRooms(tag uint64, prefix string) {
	tx.out = abi.AppendString(abi.Append64(tx.operation(abi.OpListRooms, 3), abi.Uint64, tag), prefix)
}

// Kick disconnects an account's client. It needs the grant kick.
func (tx *Tx) Kick(account, reason string) { tx.out = append(tx.expel(account, reason), abi.Nil) }

// Ban kicks an account and keeps it out for a while, or with 0 lifts its ban.
// It needs the grant ban.
func (tx *Tx) Ban(account, reason string, length time.Duration) {
	tx.out = abi.Append64(tx.expel(account, reason), abi.Uint64, uint64(max(length, 0)))
}

func (tx *Tx) expel(account, reason string) []byte {
	return abi.AppendString(abi.AppendString(tx.operation(abi.OpExpel, 4), account), reason)
}

// HTTPRequest is a request for Fetch. Method defaults to GET.
type HTTPRequest struct {
	Method, URL string
	Headers     map[string]string
	Body        []byte
}

// Fetch makes an HTTP request to a host that the plugin's grant http lists. The
// answer is a Fetched with that tag, unless the server stops first.
func (tx *Tx) Fetch(tag uint64, request HTTPRequest) {
	b := abi.Append64(tx.operation(abi.OpFetch, 6), abi.Uint64, tag)
	b = abi.Append32(abi.AppendString(abi.AppendString(b, request.Method), request.URL), abi.Map32, uint32(len(request.Headers)))
	for _, name := range slices.Sorted(maps.Keys(request.Headers)) {
		b = abi.AppendString(abi.AppendString(b, name), request.Headers[name])
	}
	tx.out = abi.AppendBinary(b, request.Body)
}
