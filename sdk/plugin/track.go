package plugin

import (
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// Tracking is the fate of one send. Every field is optional.
type Tracking struct {
	// Tag, if not zero, asks for a Delivered or an Undelivered for each
	// recipient, and names the send to CancelSend.
	Tag uint64
	// Tries is the most transmissions. Zero means until the connection ends,
	// and 1 means no resend.
	Tries int
	// Interval is the wait after the first try. It doubles up to MaxInterval.
	// By default it follows the round trip.
	Interval, MaxInterval time.Duration
	// Kick disconnects a client when its tries have run out.
	Kick bool
	// Untracked sends the message once and forgets it, whatever its schema
	// says. It excludes the other fields.
	Untracked bool
}

// Tracked returns m with a fate, for Send, Broadcast or SendGroup.
func Tracked(m Message, tracking Tracking) Message { return tracked{m, tracking} }

type tracked struct {
	message Message
	Tracking
}

func (t tracked) PostTo(tx *Tx, route Route) {
	b := tx.operation(abi.OpTrack, 7)
	for _, n := range [...]uint64{t.Tag, uint64(max(t.Tries, 0)), uint64(max(t.Interval, 0)), uint64(max(t.MaxInterval, 0))} {
		b = abi.Append64(b, abi.Uint64, n)
	}
	tx.out = append(b, abi.BoolByte(t.Kick), abi.BoolByte(t.Untracked))
	t.message.PostTo(tx, route)
}

// CancelSend stops this room's sends with that tag. Nothing more is heard of
// them, though what has already left may still arrive.
func (tx *Tx) CancelSend(tag uint64) {
	tx.out = abi.Append64(tx.operation(abi.OpCancel, 2), abi.Uint64, tag)
}

// SendGroup sends a message to the clients in a group.
func (tx *Tx) SendGroup(group string, m Message) {
	m.PostTo(tx, Route{op: abi.OpSendGroup, to: group})
}

// JoinGroup adds a player of this room to a group. A group belongs to this
// plugin and this room, and a player who leaves the room leaves it.
func (tx *Tx) JoinGroup(group, account string) { tx.setMember(group, account, true) }

// LeaveGroup takes a player out of a group.
func (tx *Tx) LeaveGroup(group, account string) { tx.setMember(group, account, false) }

func (tx *Tx) setMember(group, account string, in bool) {
	tx.out = append(abi.AppendString(abi.AppendString(tx.operation(abi.OpMember, 4), group), account), abi.BoolByte(in))
}
