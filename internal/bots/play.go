package bots

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	arenabot "github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
)

const (
	// syncEvery is the time between a bot's syncs. They must be rare, since one that
	// follows a message that is not ordered holds the next back for a round trip.
	syncEvery = 2 * time.Second
	// maxAwaited bounds one bot's goroutines. Further turns wait, and that counts as latency.
	maxAwaited = 256
)

var errNoAnswer = errors.New("no answer within the time-out")

// player is one bot that has joined.
type player struct {
	*Swarm
	number int
	client *client.Client
	// arena is nil with a script.
	arena *arenabot.Bot
	// slots has an entry for each answer that is awaited.
	slots    chan struct{}
	awaiting sync.WaitGroup
	// unsynced says that a message with no answer of its own has followed the last sync.
	unsynced bool
	nextSync time.Time
}

func (s *Swarm) play(ctx context.Context, number int, c *client.Client) {
	defer s.tally.left(c)
	defer c.Close()
	// A send to a server that has stopped reading returns only when the client closes.
	watchdog := time.AfterFunc(time.Until(s.end)+2*s.config.Timeout, c.Close)
	defer watchdog.Stop()

	p := &player{Swarm: s, number: number, client: c, slots: make(chan struct{}, maxAwaited)}
	if s.config.Script == nil {
		if steer := (arenatypes.Steer{}).TypeInfo().Name; c.Types().ByName(steer) == nil {
			s.abort(errors.New("the server does not run the arena: give the bots a --script to send"))
			return
		}
		p.arena = arenabot.New(c.Account(), rand.Uint64())
	}
	p.takeTurns(ctx)
	if p.unsynced {
		p.sync(time.Now())
	}
	p.awaiting.Wait()
	if err := c.Err(); err != nil {
		s.tally.fail(number, fmt.Errorf("disconnected: %w", err))
	}
}

// takeTurns skips no turn: a late one is taken at once, and timed from when it was due.
func (p *player) takeTurns(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-p.client.Done()
		cancel()
	}()
	interval := time.Duration(float64(time.Second) / p.config.Rate)
	// Real players are not in step with one another.
	due := time.Now().Add(rand.N(min(interval, p.config.Duration)))
	p.nextSync = due.Add(rand.N(syncEvery))
	// Even a bot that joined too late takes one turn.
	for turn := 0; (turn == 0 || due.Before(p.end)) && sleepUntil(ctx, due); turn, due = turn+1, due.Add(interval) {
		p.tally.lag.add(time.Since(due))
		p.take(turn, due)
	}
	sleepUntil(ctx, p.end)
}

func (p *player) take(turn int, due time.Time) {
	if p.arena != nil {
		p.posted(due, p.client.Send(p.arena.Steer(arenabot.See(p.client.Mirror()))))
		return
	}
	line := p.config.Script[turn%len(p.config.Script)]
	if typ := p.client.Types().ByName(line.Type); typ == nil || typ.Reply == nil {
		p.posted(due, line.blame(p.client.SendJSON(line.Type, line.Data)))
		return
	}
	p.await(due, &p.tally.requests, func(ctx context.Context) error {
		_, err := p.client.CallJSON(ctx, line.Type, line.Data)
		return line.blame(err)
	})
}

// posted follows up a message that has no answer.
func (p *player) posted(due time.Time, err error) {
	if err != nil {
		p.judge(err)
	} else if p.unsynced = true; !due.Before(p.nextSync) {
		p.sync(due)
	}
}

func (p *player) sync(due time.Time) {
	p.unsynced, p.nextSync = false, due.Add(syncEvery)
	p.await(due, &p.tally.syncs, p.client.Sync)
}

// await times an exchange while the bot plays on. One that times out counts for
// as long as it was waited for, or the worst delays would go missing.
func (p *player) await(due time.Time, times *histogram, exchange func(context.Context) error) {
	p.slots <- struct{}{}
	p.awaiting.Go(func() {
		defer func() { <-p.slots }()
		ctx, cancel := context.WithDeadlineCause(context.Background(), due.Add(p.config.Timeout), errNoAnswer)
		defer cancel()
		err := exchange(ctx)
		if err == nil || isRefusal(err) || errors.Is(err, errNoAnswer) {
			times.add(time.Since(due))
		}
		p.judge(err)
	})
}

func (p *player) judge(err error) {
	switch {
	case err == nil, errors.Is(err, client.ErrClosed): // The end of play reports that once.
	case isRefusal(err):
		p.tally.note(err)
	case errors.Is(err, errNoAnswer):
		p.tally.fail(p.number, errNoAnswer)
	default:
		p.abort(err)
	}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*client.RefusedError](err)
	return ok
}
