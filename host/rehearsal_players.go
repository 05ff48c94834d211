package host

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
)

// askTag marks the answer that a test is waiting for.
const askTag = 1

// actor is a test's player.
type actor struct {
	player *Player
	server *Host
	// inbox is guarded by rehearsal.mu. It outlasts the player's stays.
	inbox []dispatch.Output
}

func (r *rehearsal) join(account, room string) error {
	a := r.actors[account]
	if a == nil {
		a = new(actor)
	}
	player, err := r.server.join(account, room, func(out *dispatch.Output) {
		r.mu.Lock()
		defer r.mu.Unlock()
		a.inbox = append(a.inbox, dispatch.Output{Type: out.Type, Data: bytes.Clone(out.Data), Tag: out.Tag})
	})
	if err != nil {
		return refusal{err}
	}
	a.player, a.server, r.actors[account] = player, r.server, a
	return nil
}

func (r *rehearsal) rooms() map[string]string {
	rooms := map[string]string{}
	for account, a := range r.actors {
		if a.server == r.server && a.player.client.do(func(*stay) error { return nil }) == nil {
			rooms[account] = a.player.Room()
		}
	}
	return rooms
}

func (r *rehearsal) send(c testwire.Command) (reply [][]byte, err error) {
	a := r.actors[c.Account]
	var tag uint64
	if c.Want != nil {
		tag = askTag
	}
	if err := a.player.client.do(func(s *stay) error { return s.player.Submit(c.Type, c.Data, tag) }); err != nil {
		return nil, fmt.Errorf("%s could not send: %w", c.Account, err)
	}
	if _, err := r.server.engine.Settle(); err != nil || c.Want == nil {
		return nil, err
	}
	answers := r.remove(a, func(out dispatch.Output) bool { return out.Tag == askTag })
	if len(answers) == 0 {
		return nil, refusal{errors.New("no answer reached the player")}
	}
	if answer := answers[0]; answer.Type.ID != c.Want.ID {
		fields, _ := abi.LoadAny(answer.Type.Body.Named(nil, answer.Data))
		refused := fields.(map[string]any)
		return nil, refusal{fmt.Errorf("%s: %s", refused["reason"], refused["text"])}
	}
	return asBuilt(answers, c.Want)
}

func (r *rehearsal) take(account string, want *abi.TypeInfo) ([][]byte, error) {
	return asBuilt(r.remove(r.actors[account], func(out dispatch.Output) bool { return out.Type.ID == want.ID }), want)
}

func (r *rehearsal) remove(a *actor, wanted func(dispatch.Output) bool) (taken []dispatch.Output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, out := range a.inbox {
		if wanted(out) {
			taken = append(taken, out)
		}
	}
	a.inbox = slices.DeleteFunc(a.inbox, wanted)
	return taken
}

// asBuilt converts messages to the version of their type that the test knows.
func asBuilt(outputs []dispatch.Output, want *abi.TypeInfo) (messages [][]byte, err error) {
	schema := registry.System()
	if want.Schema.Name != schema.Name {
		if schema, err = registry.ParseNamed(want.Name, want.Schema.Name, []byte(want.Schema.Text)); err != nil {
			return nil, err
		}
	}
	for _, out := range outputs {
		messages = append(messages, registry.Adapt(nil, out.Type.Body, schema.Type(want.Name).Body, out.Data))
	}
	return messages, nil
}
