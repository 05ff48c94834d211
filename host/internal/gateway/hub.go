package gateway

import (
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// hub is one worker's dispatch.Network. It and its clients belong to that
// worker's goroutine.
type hub struct {
	gateway   *Gateway
	worker    *dispatch.Worker
	transport *transport.Hub
	clients   map[*client]struct{}
	// busy lists the clients that have something left to do, so that a pass
	// costs nothing for the others. spare is the list of the pass before.
	busy, spare []*client
	// due is when a busy client next needs a pass that no packet will bring.
	due transport.Time

	types   *registry.Registry
	catalog *catalog
	// lessonsLeft is how many more clients may begin to learn in this pass.
	lessonsLeft int

	single, shared encoding
}

// Receive implements dispatch.Network.
func (h *hub) Receive(time.Time) {
	now := udp.Now()
	h.follow()
	h.transport.Poll(now)
	for event := range h.transport.Events() {
		switch c := event.Conn.Data.(*client); event.Kind {
		case transport.Arrived:
			h.arrive(c, now)
		case transport.Readable, transport.Closed, transport.LinkLost, transport.Resumed:
			c.attend()
		}
	}
	turn := h.busy
	h.busy, h.due, h.lessonsLeft = h.spare[:0], transport.Never, lessonsPerPass
	for _, c := range turn {
		// It stays marked meanwhile: serve itself sees what its own turn causes.
		again, at := c.serve(now)
		if c.busy = again; again {
			h.busy, h.due = append(h.busy, c), min(h.due, at)
		}
	}
	clear(turn)
	h.spare = turn
}

// Flush implements dispatch.Network. The engine's clock need not be the
// transport's, so only the length of the wait carries over.
func (h *hub) Flush(engineNow time.Time) time.Time {
	now := udp.Now()
	next := h.transport.Flush(now)
	if next = min(next, h.due); next == transport.Never {
		return time.Time{}
	}
	return engineNow.Add(max(next.Sub(now), 0))
}

// follow notices a reload. It may run within the swap, so it only compares.
func (h *hub) follow() {
	types := h.worker.Build().Types
	if types == h.types {
		return
	}
	h.types = types
	if next := h.gateway.pages.catalog(types); !next.equal(h.catalog) {
		h.catalog = next
		h.attendAll()
	}
}

func (h *hub) attendAll() {
	for c := range h.clients {
		c.attend()
	}
}

// hangUp sends every client its reason now, whatever is still on its way to it.
func (h *hub) hangUp() {
	h.Receive(time.Time{})
	for c := range h.clients {
		c.finish()
	}
	h.transport.StopDraining()
	h.transport.Flush(udp.Now())
}

// detach is the hub's last act, once the lobby has stopped.
func (h *hub) detach() {
	h.hangUp()
	h.worker.SetNetwork(nil)
}
