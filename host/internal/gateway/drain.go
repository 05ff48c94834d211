package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// drainPoll is how often a drain looks whether the players have gone.
const drainPoll = 20 * time.Millisecond

var errDraining = errors.New("the server is about to stop, and takes no more players: try again later")

// Drain turns new sign-ins away and tells the players that the server will stop.
// It returns when they have all left, patience has run out or ctx is done. Close comes next.
// A node of a cluster goes on sending clients to the others.
func (g *Gateway) Drain(ctx context.Context, patience time.Duration) {
	if g.nodes != nil && g.nodes.othersOpen() {
		// The rooms have gone, and their clients are following.
		g.awaitPlayers(ctx, handBackWait)
	}
	g.drainBy.CompareAndSwap(0, int64(udp.Now().Add(patience)))
	if patience == 0 {
		return
	}
	g.onEachHub((*hub).attendAll)
	g.awaitPlayers(ctx, patience)
}

func (g *Gateway) awaitPlayers(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil && g.seats.taken() > 0 && !g.stopping.Load() {
		time.Sleep(drainPoll)
	}
}

// Draining tells whether Drain or Close has been called.
func (g *Gateway) Draining() bool { return g.drainBy.Load() != 0 || g.stopping.Load() }

// warnOfDrain also reaches a client that was joining or moving when the drain began.
func (c *client) warnOfDrain() {
	by := transport.Time(c.hub.gateway.drainBy.Load())
	if by == 0 || c.warned {
		return
	}
	c.warned = true
	c.notify(0, fmt.Errorf("the server will stop within %v", max(by.Sub(udp.Now()).Round(time.Second), time.Second)))
}
