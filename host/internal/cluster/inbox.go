package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// maxRepeats is how many copies of a part may wait while the first is handled.
const maxRepeats = 8

// inbox takes one other node's batches, in order, on a goroutine of its own.
type inbox struct {
	parts chan request
	// last answers a repeat of the part before, and batch is those so far.
	last  receipt
	batch []byte
}

// receive runs on the goroutine of the NATS subscription.
func (n *Node) receive(r request) {
	// Responding may block, so the node must not be locked meanwhile.
	if !n.admit(r) {
		r.respond(receipt{Verdict: senderDead})
	}
}

// admit hands a part to its sender's inbox, unless that is dead.
func (n *Node) admit(r request) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, _, dead := n.roster.peer(r.From); dead {
		return false
	}
	if r.To == everyone {
		return true
	}
	in := n.inboxes[r.From]
	if in == nil {
		in = &inbox{parts: make(chan request, maxRepeats)}
		n.inboxes[r.From] = in
		n.spawn(func() { n.read(in) })
	}
	select {
	case in.parts <- r:
	default:
	}
	return true
}

func (n *Node) read(in *inbox) {
	for {
		select {
		case r, open := <-in.parts:
			if !open {
				return
			}
			r.respond(n.take(in, r.part))
		case <-n.life.Done():
			return
		}
	}
}

func (n *Node) take(in *inbox, p part) receipt {
	if p.Number == in.last.Number {
		return in.last
	}
	if _, known, _ := n.roster.peer(p.From); !known {
		_ = n.pulse() // The sender tries again.
		return receipt{Verdict: busy}
	}
	if p.Number != in.last.Number+1 {
		return receipt{Verdict: busy}
	}
	r, batch := receipt{Number: p.Number}, append(in.batch, p.Data...)
	if p.Last {
		var entries []entry
		if err := msgpack.Unmarshal(batch, &entries); err != nil {
			n.config.Log.Error("another node's mail cannot be read", "node", p.From, "error", err)
			return receipt{Verdict: busy}
		}
		var err error
		if r.Bounced, err = n.takeMail(p, entries); err != nil {
			return receipt{Verdict: busy}
		}
		for _, e := range entries {
			if e.To == (Place{}) {
				n.takeCall(p.From, e)
			}
		}
		batch = nil
	}
	in.last, in.batch = r, batch
	return r
}

// takeMail delivers what is for this node's places, and returns the other places.
// It turns all away while it is not ready for it, so that calls never wait.
func (n *Node) takeMail(p part, entries []entry) (bounced []Place, err error) {
	places := map[Place]bool{}
	for _, e := range entries {
		if e.To != (Place{}) {
			places[e.To] = true
		}
	}
	if p.Generation > n.reached.Load() || n.tenant.Behind() {
		return slices.Collect(maps.Keys(places)), nil
	}
	// All are asked for before any is waited for, so that they share a lookup.
	seeking := map[Place]func(context.Context) found{}
	for at := range places {
		seeking[at] = n.seek(at, ask)
	}
	// While the database is away, mail for places that are known to be here goes on.
	ctx, cancel := context.WithTimeout(n.life, requestWait/2)
	defer cancel()
	holds := map[Place]Hold{}
	for at, wait := range seeking {
		if hold := wait(ctx).hold; hold.place != nil {
			holds[at] = hold
			defer hold.Release()
		} else {
			bounced = append(bounced, at)
		}
	}
	var letters []uint64
	for _, e := range entries {
		if _, held := holds[e.To]; held && e.Letter != 0 {
			letters = append(letters, e.Letter)
		}
	}
	ours, err := n.takeLetters(p.From, letters)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if hold, held := holds[e.To]; held && (e.Letter == 0 || ours[e.Letter]) {
			n.tenant.Receive(hold, e.Data)
		}
	}
	return bounced, nil
}
