package client

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

const (
	// Beside a queue for each lane there is one for answers that keep no order,
	// and last one for syncs, which follow all the others. Those two are sorted by mark.
	unorderedQueue = registry.MaxLane + 1 + iota
	syncQueue
	queueCount

	// heldOverhead is about the size of a heldFrame.
	heldOverhead = 96
)

// held is the answers that have outrun their state, and what is behind them.
// Reading cannot stop for it, since the state has yet to be read.
type held struct {
	queues [queueCount][]heldFrame
	cost   int
}

type heldFrame struct {
	session.Frame
	types *types
}

// admit hands a frame on, unless it must wait for state or for a frame that does.
func (c *Client) admit(frame session.Frame, known *types) {
	h, reached := &c.held, c.options.NoMirror || c.mirror.Reached(replication.Mark(frame.Mark))
	if reached && h.cost == 0 {
		c.hand(frame, known)
		return
	}
	queue := queueOf(frame, known)
	if reached && (queue >= unorderedQueue || len(h.queues[queue]) == 0) {
		c.hand(frame, known)
		return
	}
	frame.Body = bytes.Clone(frame.Body)
	at := len(h.queues[queue])
	for queue >= unorderedQueue && at > 0 && h.queues[queue][at-1].Mark > frame.Mark {
		at--
	}
	h.queues[queue] = slices.Insert(h.queues[queue], at, heldFrame{frame, known})
	if h.cost += len(frame.Body) + heldOverhead; h.cost > maxBacklog {
		c.fail(&ClosedError{Code: transport.CodeOverflow, Text: fmt.Sprintf("more than %d bytes of messages waited for the state of objects", maxBacklog)})
	}
}

func queueOf(frame session.Frame, known *types) int {
	switch frame.Kind {
	case session.KindSync:
		return syncQueue
	case session.KindNotice:
		return 0
	}
	for _, version := range known.versions {
		if typ := version.ByID(frame.Type); typ != nil && typ.Delivery == registry.Ordered {
			return int(typ.Lane)
		} else if typ != nil {
			break
		}
	}
	return unorderedQueue
}

// releaseAllHeld is for when no more state will come: an answer without it is better than none.
func (c *Client) releaseAllHeld() { c.releaseHeld(func(replication.Mark) bool { return true }) }

func (c *Client) releaseHeld(reached func(replication.Mark) bool) {
	h := &c.held
	for i := 0; i < queueCount && h.cost > 0; i++ {
		for len(h.queues[i]) > 0 && reached(replication.Mark(h.queues[i][0].Mark)) {
			f := h.queues[i][0]
			h.queues[i][0], h.queues[i] = heldFrame{}, h.queues[i][1:]
			h.cost -= len(f.Body) + heldOverhead
			c.hand(f.Frame, f.types)
		}
	}
}
