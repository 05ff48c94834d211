package plugin

import (
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// Origin says what kind of party sent a message.
type Origin = abi.Origin

// The kinds of sender.
const (
	FromHost     = abi.FromHost
	FromClient   = abi.FromClient
	FromPlugin   = abi.FromPlugin
	FromOperator = abi.FromOperator
)

// Origin returns the kind of party that sent the message.
func (tx *Tx) Origin() Origin { return Origin(tx.envelope()[abi.EnvelopeOrigin+1]) }

// Sender returns the account of the client that sent the message, or the name
// of the plugin that did, as Origin says. Only the host can set it.
func (tx *Tx) Sender() string { return tx.envelopeString(0) }

// Account returns the account that the message concerns: the one that the
// listener runs At, or that the message was emitted to, or the client that
// sent it. Emitted messages and timers inherit it. It may be empty.
func (tx *Tx) Account() string { return tx.envelopeString(1) }

// Room returns the room's name. It is empty while the listener runs for an
// account that is offline.
func (tx *Tx) Room() string { return tx.envelopeString(2) }

// Cause returns the account whose client set this message off, through however
// many others, or an empty string.
func (tx *Tx) Cause() string { return tx.envelopeString(3) }

// Tag returns the tag that Request gave to the request which this message
// answers.
func (tx *Tx) Tag() uint64 { return abi.Load64(tx.envelope()[abi.EnvelopeTag:]) }

// Now returns the room's time, which stands still during a call. It is what
// time.Now returns in Wasm, at less cost.
func (tx *Tx) Now() time.Time {
	return time.Unix(0, int64(abi.Load64(tx.envelope()[abi.EnvelopeNow:]))).UTC()
}

func (tx *Tx) envelope() []byte { return tx.inbox[tx.envelopeAt:] }

func (tx *Tx) envelopeString(index int) string {
	tx = tx.self()
	at := abi.Advance(tx.offerStart, tx.envelopeAt+abi.EnvelopeStrings)
	for range index {
		at = abi.Advance(at, abi.LengthHeadSize+int(abi.Load32((*[abi.LengthHeadSize]byte)(at)[:])))
	}
	return tx.keeper.StringAt(at)
}

type randomness struct {
	source rand.PCG
	rand   *rand.Rand
	// serial is that of the call which it was seeded for.
	serial uint64
}

// Rand returns random numbers that the host has seeded for this call.
func (tx *Tx) Rand() *rand.Rand {
	r := &tx.random
	if r.rand == nil || r.serial != tx.serial {
		if r.rand == nil {
			r.rand = rand.New(&r.source)
		}
		seed := abi.Load64(tx.envelope()[abi.EnvelopeSeed:])
		// Successive seeds are alike, so they are mixed first.
		high, low := bits.Mul64(seed^0xa0761d6478bd642f, seed^0xe7037ed1a0b428db)
		r.source.Seed(high^low, seed*0x9e3779b97f4a7c15)
		r.serial = tx.serial
	}
	return r.rand
}

// Players returns the accounts in the room, in the order that they joined.
func (tx *Tx) Players() []string { return tx.Members("") }

// Members returns the accounts in one of this plugin's groups, as it stood
// before this call.
func (tx *Tx) Members(group string) []string {
	tx.out = abi.AppendString(tx.operation(abi.OpPlayers, 2), group)
	var accounts []string
	for answer := tx.ask(); len(answer) > 0; {
		var account string
		account, answer = tx.keeper.String(answer)
		accounts = append(accounts, account)
	}
	return accounts
}
