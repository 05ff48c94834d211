package dispatch

import (
	"bytes"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

// Output is a message on its way to a client.
type Output struct {
	Type *registry.Type
	// Data is canonical.
	Data []byte
	// Tag is that of the request which this answers, or 0.
	Tag uint64
	// Mark, if not 0, is the state that the client must have before an answer.
	Mark replication.Mark
	// changed is the objects that Mark is to cover.
	changed []uint64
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

	// far names the account, if its client is not in this room.
	far string
	// wait and after are the epochs that must be durable first.
	wait, after uint64

	// settled, in place of any player, answers the operator or acts on the world outside.
	settled func()
}

func (s *staged) posted(parent *message) posted {
	return posted{Output: Output{Type: s.route.typ, Data: s.data, Tracking: s.tracking}, sender: s.plugin.Name, cause: parent.cause}
}

func (w *Worker) enqueue(out posted, wait uint64) {
	out.Commit, out.wait = w.cascade.room.commits, wait
	w.cascade.outbox = append(w.cascade.outbox, out)
}

// send reaches an account's client in whichever room it is.
func (w *Worker) send(name string, out posted) {
	out.Receipt = w.newReceipt(&out, name)
	if out.player = w.cascade.room.byAccount[name]; out.player == nil {
		out.far = name
	}
	w.enqueue(out, w.tx.wait)
}

// forwardOutput takes output to a client that is in another room, or offline.
func (w *Worker) forwardOutput(out posted) {
	out.Data = bytes.Clone(out.Data)
	if out.player != nil {
		out.far = out.player.Account
	}
	if e := w.engine; e.cluster != nil && out.player == nil {
		e.cluster.Send(e.outputItem(out, w.cascade.here()))
	} else {
		e.postOutput(out)
	}
}

func (e *Engine) postOutput(out posted) {
	e.accounts.post(out.far, letter{ifKnown: out.Receipt == nil, size: len(out.Data), deliver: func(holder *Room, a *account) {
		// An answer is for the stay that asked, and not for a later one.
		if a.player != nil && (out.player == nil || out.player == a.player) {
			out.player, out.far = a.player, ""
			holder.worker.release(holder, out)
		} else {
			out.Receipt.Undelivered(Offline)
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
	w.enqueue(out, w.tx.wait)
}

// release lets output from another holder out through room.
func (w *Worker) release(room *Room, out posted) {
	w.begin(room, nil)
	w.enqueue(out, out.wait)
	w.drainFrom(1)
}

// flushOutbox lets the cascade's output go. epoch is the cascade's own.
func (w *Worker) flushOutbox(epoch uint64) {
	c := &w.cascade
	for i := range c.outbox {
		out := &c.outbox[i]
		if out.wait == thisCascade {
			out.wait = epoch
		}
		if out.settled != nil {
			if out.after == thisCascade {
				out.after = epoch
			}
			w.delay(max(out.wait, out.after), out.settled)
			continue
		}
		if out.far != "" || (out.player != nil && out.player.room != c.room) {
			w.forwardOutput(*out)
			continue
		}
		if out.request != nil {
			out.changed = c.changed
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
				w.hand(to, &Output{Type: refusedType, Data: refusal, Tag: out.Tag, Commit: out.Commit}, out.wait)
			}
			return
		}
	}
	w.hand(to, &out.Output, out.wait)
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
		if result := w.call(l, m, to.Account); result.withholds(l) {
			return result.text, false
		}
	}
	return "", true
}
