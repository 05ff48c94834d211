package host

import (
	"context"
	"time"
)

// Drain turns new sign-ins away, tells the players that the server will stop,
// and waits until they have left, Config.DrainSeconds have passed or ctx is done.
// A node of a cluster first moves its rooms to the others. Close comes next.
func (h *Host) Drain(ctx context.Context) {
	if h.node != nil {
		h.drainNode(ctx)
	}
	if h.gateway == nil {
		return
	}
	patience := time.Duration(h.config.DrainSeconds) * time.Second
	if online := h.gateway.Totals().Online; patience > 0 && online > 0 {
		h.config.Log.Info("waiting for players to leave", "players", online, "at_most", patience)
	}
	h.gateway.Drain(ctx, patience)
}

// Draining tells whether the server has stopped taking new players.
func (h *Host) Draining() bool {
	return h.gateway != nil && h.gateway.Draining() || h.node != nil && h.node.Self().Draining
}
