package dispatch

import (
	"bytes"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Output is a message on its way to a client.
type Output struct {
	Type *registry.Type
	// Data is canonical.
	Data []byte
	// Tag is that of the request which this answers, or 0.
	Tag uint64
	// Commit numbers the room's transaction that sent it.
	Commit uint64
	// Tracking is nil for a plain send.
	Tracking *Tracking
	// Receipt, if not nil, is to be settled once for this client.
	Receipt *Receipt
	// Shared says that other clients get this same Output. Encoded lets one
	// Client leave what it made of Data for the next.
	Shared  bool
	Encoded any
}

// posted is an entry of the outbox.
type posted struct {
	Output
	player *Player
	// many is the recipients if the output is Shared, and receipts are theirs.
	many     []*Player
	receipts []*Receipt
	// sender is the plugin that sent it, and request what it answers.
	sender, cause string
	request       *registry.Type

	// settled takes an operator's answer, in place of any player.
	settled func(Answer)
	refused *RefusedError
}

func (s *staged) posted(parent *message) posted {
	return posted{Output: Output{Type: s.route.typ, Data: s.data, Tracking: s.tracking}, sender: s.plugin.Name, cause: parent.cause}
}

func (w *Worker) enqueue(out posted) {
	out.Commit = w.cascade.room.commits
	w.cascade.outbox = append(w.cascade.outbox, out)
}

// send reaches an account's client in whichever room it is.
func (w *Worker) send(name string, out posted) {
	out.Receipt = w.newReceipt(&out, name)
	if out.player = w.cascade.room.byAccount[name]; out.player != nil {
		w.enqueue(out)
		return
	}
	far := out
	far.Data = bytes.Clone(out.Data)
	w.engine.accounts.post(w, name, letter{ifKnown: far.Receipt == nil, size: len(far.Data), deliver: func(holder *Room, a *account) {
		if far.player = a.player; a.player != nil {
			holder.worker.release(holder, far)
		} else {
			far.Receipt.Undelivered(Offline)
		}
	}})
}

func (w *Worker) sendToMany(out posted, s *staged) {
	// Nobody joins or leaves during a cascade, and a group that changes gets a
	// new slice, so the recipients need no copy.
	out.Shared, out.many = true, w.cascade.room.players
	if s.op == abi.OpSendGroup {
		out.many = w.cascade.room.groups[groupKey{out.sender, s.to}]
	}
	if out.Tracking != nil && out.Tracking.tag != 0 {
		for _, player := range out.many {
			out.receipts = append(out.receipts, w.newReceipt(&out, player.Account))
		}
	}
	w.enqueue(out)
}

// release lets output from another holder out through room.
func (w *Worker) release(room *Room, out posted) {
	w.begin(room, nil)
	w.enqueue(out)
	w.drainFrom(1)
}

func (w *Worker) flushOutbox() {
	c := &w.cascade
	for i := range c.outbox {
		out := &c.outbox[i]
		if out.settled != nil {
			out.settled(Answer{Type: out.Type, Data: out.Data, Refused: out.refused})
			continue
		}
		route := w.build.route(out.Type.ID)
		if !out.Shared {
			w.deliver(route, out, out.player)
		}
		for j, player := range out.many {
			if out.receipts != nil {
				out.Receipt = out.receipts[j]
			}
			w.deliver(route, out, player)
		}
	}
	clear(c.outbox)
	c.outbox = c.outbox[:0]
}

func (w *Worker) deliver(route *route, out *posted, to *Player) {
	if !to.seated {
		out.Receipt.Undelivered(Offline)
		return
	}
	if route != nil && len(route.approvers) > 0 {
		if text, ok := w.approve(route, out, to); !ok {
			out.Receipt.Undelivered(Withheld)
			if out.request != nil {
				refusal := refusedMessage(&RefusedError{Type: out.request.Name, Reason: Vetoed, Text: text})
				to.client.Deliver(&Output{Type: refusedType, Data: refusal, Tag: out.Tag, Commit: out.Commit})
			}
			return
		}
	}
	if out.Receipt == nil || out.Receipt.begin(w) {
		to.client.Deliver(&out.Output)
	}
}

// approve asks the outgoing type's guards whether a client may have it.
func (w *Worker) approve(route *route, out *posted, to *Player) (text string, ok bool) {
	m := &w.cascade.outgoing
	*m = message{route: route, data: out.Data, envelope: envelope{origin: abi.FromPlugin, sender: out.sender, cause: out.cause}}
	if route.typ != out.Type {
		m.data = registry.Adapt(nil, out.Type.Body, route.typ.Body, out.Data)
	}
	for _, l := range route.approvers {
		if !to.room.listens(l) {
			continue
		}
		if result := w.call(l, m, to.Account); result.outcome == vetoed || (result.outcome != passed && !l.Optional) {
			return result.text, false
		}
	}
	return "", true
}
