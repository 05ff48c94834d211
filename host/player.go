package host

import (
	"errors"
	"fmt"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// Player is a client inside this process, such as a bot or a test. To plugins
// it is like any other, but it has no rate limit. Its methods must not be
// called from a listener or from its receive function.
type Player struct{ client *localClient }

// localClient is the dispatch.Client of a Player.
type localClient struct {
	worker  *dispatch.Worker
	receive func(Output)
	joined  chan error
	// These belong to the worker.
	player    *dispatch.Player
	dismissed error
}

func (c *localClient) Joined(player *dispatch.Player) {
	c.player = player
	c.joined <- nil
}

func (c *localClient) Deliver(out *dispatch.Output) {
	if c.receive != nil {
		c.receive(Output{out.Type, out.Data})
	}
	out.Receipt.Delivered()
}

func (c *localClient) Dismiss(_ dispatch.Dismissal, text string) {
	if c.dismissed = errors.New(text); c.player == nil {
		c.joined <- c.dismissed
	}
}

// Join seats an account in a room. receive, which may be nil, gets what is sent
// to it. It runs on the room's worker, so it must be quick, and the Data that it
// is given is valid only until it returns.
func (h *Host) Join(account, room string, receive func(Output)) (*Player, error) {
	if err := dispatch.CheckName("account", account); err != nil {
		return nil, err
	}
	r, err := h.engine.Hold(room)
	if err != nil {
		return nil, err
	}
	c := &localClient{worker: r.Worker(), receive: receive, joined: make(chan error, 1)}
	r.Join(account, c)
	select {
	case err = <-c.joined:
	case <-h.closed:
		err = dispatch.ErrClosed
	}
	if err != nil {
		return nil, fmt.Errorf("%s could not join %s: %w", account, room, err)
	}
	return &Player{c}, nil
}

// Send submits messages in order and returns when they have been handled. It
// stops at the first that is not valid or not open to clients. The room does
// nothing else meanwhile.
func (p *Player) Send(messages ...Message) error {
	c := p.client
	var err error
	if stopped := c.worker.Do(func() {
		for i := 0; i < len(messages) && err == nil; i++ {
			if err = c.dismissed; err == nil {
				err = c.player.SubmitOnce(messages[i].Key, messages[i].Type, messages[i].Data, 0)
			}
		}
	}); stopped != nil {
		return stopped
	}
	return err
}

// Leave takes the player out of the room.
func (p *Player) Leave() {
	// A server that has stopped has no players left.
	_ = p.client.worker.Do(func() { p.client.player.Leave("left") })
}
