package dispatch

import (
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Submit runs a message from the player's client and all that follows from it.
// The answer to a request carries tag. An error means that the message was not
// one that a client may send, and nothing ran.
func (p *Player) Submit(id abi.TypeID, payload []byte, tag uint64) error {
	return p.SubmitOnce("", id, payload, tag)
}

// SubmitOnce is Submit with an idempotency key, unless that is empty. A message
// whose key the account has spent is answered as before, and does not run.
func (p *Player) SubmitOnce(key string, id abi.TypeID, payload []byte, tag uint64) error {
	room := p.room
	if !p.seated || room.closed {
		return p.gone()
	}
	w := room.worker
	m, err := w.admit(room, id, payload, abi.FromClient)
	if err == nil {
		account := p.Account
		m.tag, m.player, m.sender, m.account, m.cause = tag, p, account, account, account
		if key == "" {
			w.drain()
		} else {
			err = p.runKeyed(m, key)
		}
		w.deliverMail()
		return err
	}
	p.traceInvalid(id, err)
	return err
}

func (p *Player) gone() error { return fmt.Errorf("%s is no longer in the room", p.Account) }

func (p *Player) runKeyed(m *message, key string) error {
	if err := CheckName("key", key); err != nil {
		return err
	}
	if spent := p.account.recall(key); spent != nil {
		p.room.worker.repeat(m, spent)
	} else {
		p.room.worker.runOnce(m, &idempotencyKey{account: p.Account, name: key})
	}
	return nil
}

// admit validates a message from outside and begins a cascade with it.
func (w *Worker) admit(room *Room, id abi.TypeID, payload []byte, origin abi.Origin) (*message, error) {
	route := w.build.routes.Get(uint64(id))
	if route != nil && route.from&(1<<(origin&7)) != 0 && len(payload) <= registry.MaxMessageBytes {
		data, err := route.body.Validate(w.cascade.arena[:0], payload)
		if err == nil {
			m := w.begin(room, route)
			m.origin, m.data, w.cascade.arena = origin, data, data
			return m, nil
		}
		return nil, fmt.Errorf("%s: %w", route.typ.Name, err)
	}
	return nil, route.refusal(id, len(payload), origin)
}

func (r *route) refusal(id abi.TypeID, size int, origin abi.Origin) error {
	switch {
	case r == nil:
		return fmt.Errorf("no message has the type ID %#08x", uint32(id))
	case r.from&(1<<origin) != 0:
		return fmt.Errorf("%s is %d bytes; the limit is %d", r.typ.Name, size, registry.MaxMessageBytes)
	case origin == abi.FromClient:
		return fmt.Errorf(`clients may not send %s: its schema does not say from="client"`, r.typ.Name)
	}
	return fmt.Errorf("only the host sends %s", r.typ.Name)
}
