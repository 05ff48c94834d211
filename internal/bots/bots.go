// Package bots is a load generator: many clients over UDP that act on a fixed
// schedule, however slowly the server answers.
//
// It imports sdk/client, the arena's bot and internal/lines.
package bots

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/sdk/client"
)

// runIDLength is 50 random bits, so no player and no other run has a bot's account.
const runIDLength = 10

// Config describes a run. Count, Rooms, Rate, Duration and Timeout must be positive.
type Config struct {
	URL string
	// Token signs a bot in. Without it each bot is a new guest.
	Token func(account string) (string, error)
	// ClientVersion is for a server that demands a minimum.
	ClientVersion string
	// Count bots are dealt out over Rooms rooms. One room is named Room, and
	// several are Room-1, Room-2 and so on.
	Count, Rooms int
	Room         string
	// Rate is the messages that each bot sends in a second.
	Rate float64
	// The bots join evenly over Ramp, and then all play for Duration.
	Ramp, Duration time.Duration
	// Timeout is how long a bot waits to join, and for each answer.
	Timeout time.Duration
	// Script is what each bot sends, over and over. Without one they play the arena.
	Script Script
}

// Swarm is a run in progress.
type Swarm struct {
	config     Config
	id         string
	began, end time.Time
	tally      *tally
	// abort ends the run, for a fault that every bot would meet.
	abort func(error)
	done  chan struct{}
	// These are set before done is closed.
	took time.Duration
	err  error
}

// Start returns once the first bot has joined, or with why it could not. When
// ctx ends, the bots stop sending and wait for the answers that they are owed.
func Start(ctx context.Context, config Config) (*Swarm, error) {
	s := &Swarm{config: config, id: strings.ToLower(rand.Text()[:runIDLength]), tally: newTally(), done: make(chan struct{})}
	first, err := s.join(ctx, 0, time.Now())
	if err != nil {
		return nil, fmt.Errorf("the first bot could not join: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var aborting sync.Once
	s.abort = func(err error) {
		aborting.Do(func() { s.err = err })
		cancel()
	}
	s.began = time.Now()
	s.end = s.began.Add(config.Ramp + config.Duration)
	go func() {
		defer close(s.done)
		defer cancel()
		s.run(ctx, first)
		s.took = time.Since(s.began)
	}()
	return s, nil
}

// Done is closed once every bot has left.
func (s *Swarm) Done() <-chan struct{} { return s.done }

// Err waits for Done. It returns what cut the run short, such as a line of the
// script that the server's types do not allow. Bots that fail are in the Report.
func (s *Swarm) Err() error {
	<-s.done
	return s.err
}

// Report returns the figures so far.
func (s *Swarm) Report() Report {
	select {
	case <-s.done:
		return s.tally.report(s.config.Count, s.took)
	default:
		return s.tally.report(s.config.Count, time.Since(s.began))
	}
}

func (s *Swarm) run(ctx context.Context, first *client.Client) {
	var playing sync.WaitGroup
	defer playing.Wait()
	playing.Go(func() { s.play(ctx, 0, first) })
	for number := 1; number < s.config.Count; number++ {
		due := s.began.Add(s.config.Ramp / time.Duration(s.config.Count) * time.Duration(number))
		if !sleepUntil(ctx, due) {
			return
		}
		playing.Go(func() {
			if c, err := s.join(ctx, number, due); err == nil {
				s.play(ctx, number, c)
			} else if ctx.Err() == nil {
				s.tally.fail(number, fmt.Errorf("could not join: %w", err))
			}
		})
	}
}

func (s *Swarm) join(ctx context.Context, number int, due time.Time) (c *client.Client, err error) {
	options := client.Options{
		Room: s.config.Room, Version: s.config.ClientVersion, Timeout: s.config.Timeout,
		Setup: func(c *client.Client) { c.OnNotice(s.tally.note) },
	}
	if s.config.Rooms > 1 {
		options.Room = fmt.Sprint(options.Room, "-", number%s.config.Rooms+1)
	}
	if s.config.Token != nil {
		options.RefreshToken = func(context.Context) (string, error) { return s.config.Token(fmt.Sprint("bot-", s.id, "-", number+1)) }
		options.Token, err = options.RefreshToken(ctx)
	} else {
		_, options.GuestKey, err = ed25519.GenerateKey(nil)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errNoAnswer)
	defer cancel()
	if c, err = client.Dial(ctx, s.config.URL, options); err == nil {
		s.tally.joined(c, time.Since(due))
	}
	return c, err
}

// sleepUntil reports whether the time came before ctx ended.
func sleepUntil(ctx context.Context, due time.Time) bool {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(due)):
	}
	return ctx.Err() == nil
}
