package main

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func TestBotsPlayARoundOverUDP(t *testing.T) {
	folder := t.TempDir()
	hosttest.Install(t, folder, ".", "arena", "width = 500\nheight = 400\npillars = 2\nhealth = 40\nscore_limit = 3\nrespawn_seconds = 0.1\nsafe_seconds = 0\n")
	server := hosttest.Start(t, host.Config{Plugins: folder, Listen: ":0"})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var bots sync.WaitGroup
	defer bots.Wait()
	defer cancel()

	kills := map[string]int32{}
	over := make(chan error, 1)
	watch := func(c *client.Client) {
		client.On(c, func(m arenatypes.Kill) { kills[m.Killer]++ })
		client.On(c, func(m arenatypes.RoundOver) {
			if m.Score < 3 || m.Winner != "" && kills[m.Winner] != m.Score {
				over <- fmt.Errorf("the result is %+v after the kills %v", m, kills)
			}
			close(over)
			c.Close()
		})
	}
	for i := range uint64(6) {
		c := hosttest.Dial(t, server, fmt.Sprint("bot", i), watch)
		watch = nil
		bots.Go(func() { _ = bot.Play(ctx, c, i) })
	}
	select {
	case err := <-over:
		if err != nil {
			t.Error(err)
		}
	case <-ctx.Done():
		t.Error("no bot reached the score limit")
	}
}
