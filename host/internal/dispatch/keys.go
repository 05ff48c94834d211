package dispatch

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/registry"
)

// keysPerAccount is how many of an account's idempotency keys are remembered.
const keysPerAccount = 256

// maxKeptAnswerBytes bounds the reply that is kept with a key.
const maxKeptAnswerBytes = 16 << 10

// idempotencyKey marks a message that must take effect once, however often it
// is sent. It is stored with the message's first cascade, and again with the
// answer if that comes later.
type idempotencyKey struct {
	// account is empty for the operator's.
	account, name string
	// answer is [type, reply], [0, reason, text] for a refusal, or empty.
	// It belongs to the worker that runs the message.
	answer []byte
	// kept is what a repeat is told. The account may be on another worker by
	// then, so an answer shows only together with its epoch.
	kept atomic.Pointer[keptAnswer]
}

type keptAnswer struct {
	answer []byte
	epoch  uint64
}

func (k *idempotencyKey) publish(epoch uint64) { k.kept.Store(&keptAnswer{k.answer, epoch}) }

func storedKey(stored store.Key) *idempotencyKey {
	key := &idempotencyKey{account: stored.Account, name: stored.Name, answer: stored.Answer}
	key.publish(0)
	return key
}

func (a *account) remember(key *idempotencyKey) {
	if len(a.keys) == keysPerAccount {
		a.keys = slices.Delete(a.keys, 0, 1)
	}
	a.keys = append(a.keys, key)
}

func (a *account) recall(name string) *idempotencyKey {
	if i := slices.IndexFunc(a.keys, func(k *idempotencyKey) bool { return k.name == name }); i >= 0 {
		return a.keys[i]
	}
	return nil
}

// runOnce runs m, which begins its cascade, and stores with it the key, if there is one.
func (w *Worker) runOnce(m *message, key *idempotencyKey) {
	if m.key, w.cascade.keyed = key, m; key == nil || !w.engine.refusing() {
		w.drain()
		return
	}
	m.refused = &RefusedError{Type: m.route.typ.Name, Reason: Failed, Text: unavailableText}
	w.settle(m)
	w.drainFrom(1)
}

// keepAnswer records the answer to a message that has a key.
func (w *Worker) keepAnswer(key *idempotencyKey, answer Answer) {
	var encoded []byte
	switch {
	case answer.Refused != nil:
		encoded = abi.AppendAny(nil, []any{0, answer.Refused.Reason, answer.Refused.Text})
	case answer.Type != nil && len(answer.Data) <= maxKeptAnswerBytes:
		encoded = registry.Compact(abi.Append32([]byte{abi.FixArray | 2}, abi.Uint32, uint32(answer.Type.ID)), answer.Data)
	}
	key.answer = encoded
	if c := &w.cascade; c.keyed == nil {
		c.ledger.keys, c.durable = append(c.ledger.keys, key), true
	}
}

// enterKey decides, as a keyed message's first cascade ends, whether the key is
// spent. A failure that left no trace can be tried again.
func (w *Worker) enterKey(m *message) {
	c := &w.cascade
	if m.refused != nil && m.refused.Reason == Failed && !c.durable && len(c.departures) == 0 {
		return
	}
	c.ledger.keys, c.durable = append(c.ledger.keys, m.key), true
	if m.player != nil {
		m.player.account.remember(m.key)
	}
}

// repeat answers m as its first sending was answered, and runs no listener.
func (w *Worker) repeat(m *message, key *idempotencyKey) {
	kept := cmp.Or(key.kept.Load(), &keptAnswer{})
	typ, r := m.route.typ, abi.Reader{Rest: kept.answer}
	answer := Answer{Repeated: true}
	switch r.Array() {
	case 3:
		r.Uint()
		answer.Refused = &RefusedError{Type: typ.Name, Reason: min(Refusal(r.Uint()), Failed), Text: string(r.Text())}
	case 2:
		if typ.Reply != nil && r.Uint() == uint64(typ.Reply.ID) {
			if data, err := typ.Reply.Body.Validate(nil, r.Rest); err == nil {
				answer.Type, answer.Data = typ.Reply, data
			}
		}
	}
	if typ.Reply != nil && answer.Type == nil && answer.Refused == nil {
		answer.Refused = &RefusedError{Type: typ.Name, Reason: Rejected, Text: "a request with this key has been taken already, and its answer is not at hand"}
	}
	m.answerWait = kept.epoch
	if typ.Reply != nil || m.settled != nil {
		w.answer(m, "", answer)
	}
	w.drainFrom(1)
}
