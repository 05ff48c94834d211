package dispatch

import (
	"bytes"
	"slices"

	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// A client is left unread while slowDelayedBytes of its output wait for the
	// store, and is disconnected at maxDelayedBytes.
	slowDelayedBytes = 1 << 20
	maxDelayedBytes  = 16 << 20
)

// delayed is output that waits until an epoch is durable.
type delayed struct {
	wait uint64
	// to gets out. With no player, run is called instead.
	to  *Player
	out Output
	run func()
}

// delay has run called once epoch is durable, in order with other output.
func (w *Worker) delay(epoch uint64, run func()) {
	if epoch <= w.released {
		run()
		return
	}
	w.delayed = append(w.delayed, delayed{wait: epoch, run: run})
	w.cascade.eventful = true
}

// hand gives a client a message as soon as it may have it: when what it follows
// from is durable, and nothing waits before it in its lane.
func (w *Worker) hand(to *Player, out *Output, wait uint64) {
	if out.Type.Delivery == registry.Ordered || out.Type.Delivery == registry.Latest {
		lane := &to.laneWaits[out.Type.Lane]
		wait = max(wait, *lane)
		*lane = wait
	}
	if wait <= w.released {
		w.handNow(to, out)
		return
	}
	before := to.delayedBytes
	to.lastWait = max(to.lastWait, wait)
	if to.delayedBytes += len(out.Data) + letterOverhead; before > maxDelayedBytes {
		out.Receipt.Undelivered(Offline)
		return
	}
	if to.delayedBytes > maxDelayedBytes {
		w.Post(func() { to.dismiss(Shutdown, "the server cannot store your progress at the moment") })
	}
	kept := *out
	kept.Data, kept.changed, kept.Shared, kept.Encoded = bytes.Clone(out.Data), slices.Clone(out.changed), false, nil
	w.delayed = append(w.delayed, delayed{wait: wait, to: to, out: kept})
}

func (w *Worker) handNow(to *Player, out *Output) {
	if !to.seated {
		out.Receipt.Undelivered(Offline)
	} else if out.Receipt == nil || out.Receipt.begin(w) {
		out.Mark = to.mark(out.changed)
		to.client.Deliver(out)
	}
}

// Delayed reports whether any of the player's output is waiting for the store.
// The worker takes another pass when some is released.
func (p *Player) Delayed() bool { return p.delayedBytes > 0 }

// releaseStored lets go what has been waiting for epochs that are now durable,
// and drops what waits for players who have left.
func (w *Worker) releaseStored() {
	if w.engine.store == nil {
		return
	}
	stored := w.engine.store.Stored()
	if stored == w.released && w.forsakenBytes < slowDelayedBytes {
		return
	}
	w.released, w.forsakenBytes = stored, 0
	for i := range w.delayed {
		switch d := &w.delayed[i]; {
		case d.wait > stored && (d.to == nil || d.to.seated):
		case d.to == nil:
			d.run()
		default:
			d.wait = 0
			d.to.delayedBytes -= len(d.out.Data) + letterOverhead
			w.handNow(d.to, &d.out)
		}
	}
	w.delayed = slices.DeleteFunc(w.delayed, func(d delayed) bool { return d.wait <= stored })
	w.resolved = len(w.delayed)
}
