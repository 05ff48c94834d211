package host

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// Player is a client inside this process, such as a bot or a test. To plugins
// it is like any other, but it has no rate limit. Its methods must not be
// called from a listener or from its receive function.
type Player struct{ client *localClient }

// localClient is the dispatch.Client of a Player.
type localClient struct {
	account string
	receive func(*dispatch.Output)
	closed  chan struct{}

	mu   sync.Mutex
	stay *stay
}

// stay is the client's time in one room.
type stay struct {
	room *dispatch.Room
	// settled is closed once the client has joined or been turned away.
	settled chan struct{}
	// The rest belongs to the room's worker.
	player *dispatch.Player
	ended  error
}

var errMoved = errors.New("the player has been moved")

func (c *localClient) current() *stay {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stay
}

func (c *localClient) Joined(player *dispatch.Player) {
	s := c.current()
	s.player = player
	close(s.settled)
}

func (c *localClient) Deliver(out *dispatch.Output) {
	c.receive(out)
	out.Receipt.Delivered()
}

func (c *localClient) Move(to *dispatch.Room) {
	c.mu.Lock()
	former := c.stay
	if former != nil {
		former.ended = errMoved
	}
	c.stay = &stay{room: to, settled: make(chan struct{})}
	c.mu.Unlock()
	if former == nil {
		to.Join(c.account, c)
	} else {
		former.player.MoveOn(to)
	}
}

func (c *localClient) Dismiss(_ dispatch.Dismissal, text string) {
	s := c.current()
	if s.ended = errors.New(text); s.player == nil {
		close(s.settled)
	}
}

// do runs a task on the worker of the room that the client is in.
func (c *localClient) do(task func(*stay) error) (err error) {
	for err = errMoved; errors.Is(err, errMoved); {
		s := c.current()
		select {
		case <-s.settled:
		case <-c.closed:
			return dispatch.ErrClosed
		}
		if stopped := s.room.Worker().Do(func() {
			if err = s.ended; err == nil {
				err = task(s)
			}
		}); stopped != nil {
			return stopped
		}
	}
	return err
}

// Join seats an account in a room. receive, which may be nil, gets what is sent
// to it. It runs on the room's worker, so it must be quick, and the Data that it
// is given is valid only until it returns.
func (h *Host) Join(account, room string, receive func(Output)) (*Player, error) {
	return h.join(account, room, func(out *dispatch.Output) {
		if receive != nil {
			receive(Output{out.Type, out.Data})
		}
	})
}

func (h *Host) join(account, room string, receive func(*dispatch.Output)) (*Player, error) {
	if err := dispatch.CheckName("account", account); err != nil {
		return nil, err
	}
	r, err := h.engine.FindSeat(context.Background(), room, account)
	if err != nil {
		return nil, err
	}
	c := &localClient{account: account, receive: receive, closed: h.closed}
	c.Move(r)
	if err := c.do(func(*stay) error { return nil }); err != nil {
		return nil, fmt.Errorf("%s could not join %s: %w", account, room, err)
	}
	return &Player{c}, nil
}

// Room returns the name of the room that the player is in.
func (p *Player) Room() string { return p.client.current().room.Name }

// Send submits messages in order and returns when they have been handled. It
// stops at the first that is not valid or not open to clients. The room does
// nothing else meanwhile.
func (p *Player) Send(messages ...Message) error {
	return p.client.do(func(s *stay) (err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			if err = s.ended; err == nil {
				err = s.player.SubmitOnce(messages[i].Key, messages[i].Type, messages[i].Data, 0)
			}
		}
		return err
	})
}

// Leave takes the player out of its room, unless it is out already.
func (p *Player) Leave() {
	_ = p.client.do(func(s *stay) error {
		s.player.Leave("left")
		s.ended = fmt.Errorf("%s is no longer in the room", p.client.account)
		return nil
	})
}
