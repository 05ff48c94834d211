package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/plugins/demo"
	"github.com/thwonk-host/thwonk/sdk/client"
)

// usualBots keeps the floor busy, and lets a person live long enough to look round.
const usualBots = 5

var botNames = []string{"Bonk", "Clank", "Zap", "Whump", "Plink", "Thud", "Boing", "Kapow", "Fizz", "Splat", "Twang", "Crunch"}

// demoBots plays the arena over UDP, like any other clients.
type demoBots struct {
	names   []string
	cancel  context.CancelFunc
	playing sync.WaitGroup
}

func (b *demoBots) start(url string, mint func(account string) (string, error), log *slog.Logger) {
	ctx, cancel := context.WithCancel(context.Background())
	b.cancel = cancel
	for _, name := range b.names {
		b.playing.Go(func() {
			err := playBot(ctx, url, demo.BotPrefix+name, mint)
			// A computer that has slept finds every link timed out.
			for errors.Is(err, client.ErrTimeout) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Second):
					err = playBot(ctx, url, demo.BotPrefix+name, mint)
				}
			}
			if ctx.Err() == nil && !errors.Is(err, client.ErrShutdown) {
				log.Warn("a bot has left", "bot", name, "why", err)
			}
		})
	}
}

func playBot(ctx context.Context, url, account string, mint func(account string) (string, error)) error {
	token, err := mint(account)
	if err != nil {
		return err
	}
	c, err := client.Dial(ctx, url, client.Options{Token: token})
	if err != nil {
		return err
	}
	defer c.Close()
	return bot.Play(ctx, c, rand.Uint64())
}

func (b *demoBots) stop() {
	if b.cancel != nil {
		b.cancel()
	}
	b.playing.Wait()
}
