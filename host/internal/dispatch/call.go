package dispatch

import (
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// mishapKind says why a call failed, if a replay might not see the same.
type mishapKind uint8

const (
	none mishapKind = iota
	skipped
	trapped
)

type outcome uint8

const (
	passed outcome = iota
	vetoed
	refused
	failed
)

type result struct {
	outcome outcome
	text    string
}

// withholds reports whether it keeps a message from a client, if l approves.
func (r result) withholds(l *listener) bool {
	return r.outcome == vetoed || (r.outcome != passed && !l.Optional)
}

// call runs one listener. If it passes or vetoes, its effects are left for the
// caller to commit.
func (w *Worker) call(l *listener, m *message, account string) result {
	return w.caller(w, l, m, account)
}

// invoke is the caller when nothing observes. It tests once for all that ready
// sees to, and once for all that judge does: see docs/design.md.
func (w *Worker) invoke(l *listener, m *message, account string) result {
	tx, in := &w.tx, w.instances[l.plugin.index]
	tx.wait = m.wait
	pausedUntil := time.Duration(l.health.pausedUntil.Load())
	if w.cascade.calls++; w.cascade.calls%callsPerLap == 0 || pausedUntil > w.uptime || tx.call.Spent > w.limits.CascadeTime || in.guest == nil {
		if result := w.ready(in, l, m, account); result.outcome != passed {
			tx.mishap = skipped
			return result
		}
	}
	tx.before, tx.arenaBefore, tx.spentBefore = tx.mark(), len(w.cascade.arena), tx.call.Spent
	tx.tally, tx.result.outcome = tally{}, passed
	tx.prepare(l, m, account)

	var (
		effects []byte
		err     error
	)
	used := &in.meters[l.index]
	if used.calls++; used.calls < used.nextSample {
		effects, err = in.guest.Handle(&tx.call)
	} else {
		effects, err = used.sample(in.guest, &tx.call)
	}
	if err == nil && tx.err == nil {
		err := tx.apply(effects)
		if err == nil && !tx.varied && tx.effects <= callsPerLap && tx.call.Spent == tx.spentBefore && !tx.objects.Notable() && l.Phase != abi.Approve {
			m.answerWait = max(m.answerWait, tx.wait)
			return result{}
		}
		tx.err = err
	} else {
		tx.noteFailure(in, effects, err)
	}
	return w.judge(used)
}

// ready says whether a call may go ahead, and otherwise how it has failed.
func (w *Worker) ready(in *instance, l *listener, m *message, account string) result {
	if l.health.pausedUntil.Load() > int64(w.uptime) {
		if text := w.skipText(l, m); text != "" {
			w.cascade.calls-- // invoke has counted it
			w.keepFor(l, m, account)
			return result{failed, text}
		}
	}
	if w.cascade.calls%callsPerLap == 0 {
		w.lap()
	}
	if w.tx.call.Spent > w.limits.CascadeTime {
		return w.outOfTime(l, m)
	}
	if in.guest == nil {
		if err := in.restore(w.uptime); err != nil {
			w.keepFor(l, m, account)
			w.report(l, m, err)
			return result{failed, faultText}
		}
	}
	return result{}
}

// noteFailure follows a call that has trapped, or broken a rule in an exchange.
func (tx *transaction) noteFailure(in *instance, effects []byte, trap error) {
	if trap == nil {
		tx.locateFault(effects)
		return
	}
	in.discard()
	tx.restart, tx.mishap = in.startTime, trapped
	tx.err = errors.Join(tx.err, trap)
}

// judge charges a call's time, and rolls it back unless its effects may stand.
func (w *Worker) judge(used *meter) result {
	tx, l, m := &w.tx, w.tx.listener, w.tx.message
	if tx.effects > callsPerLap {
		tx.call.Spent += time.Duration(tx.effects) * effectTime
	}
	if tx.call.Spent != tx.spentBefore {
		w.cascade.slowest = l
		used.time += tx.call.Spent - tx.spentBefore
	}
	if m.answerWait = max(m.answerWait, tx.wait); (tx.objects.Notable() || tx.storesTimer) && tx.err == nil && tx.result.outcome <= vetoed {
		if tx.err = tx.permitChanges(tx.before.objects); !tx.storable(tx.before.objects) {
			tx.result, tx.mishap = result{failed, unavailableText}, skipped
		}
	}
	if l.Phase == abi.Approve && tx.err == nil && tx.mark() != tx.before {
		tx.err = errors.New("a listener that approves may only read and veto")
	}
	if tx.err == nil && tx.result.outcome <= vetoed {
		if tx.rewrote = tx.rewrite != nil; tx.rewrote {
			m.data, tx.rewrite = tx.rewrite, nil
		}
		return tx.result
	}
	tx.rollback(tx.before)
	w.cascade.arena, tx.rewrite, tx.tracking = w.cascade.arena[:tx.arenaBefore], nil, nil
	if tx.err != nil {
		w.fault(l, m, tx.err)
		tx.err = nil
		return result{failed, faultText}
	}
	return tx.result
}

// prepare lays out the message and its envelope as the listener expects them.
func (tx *transaction) prepare(l *listener, m *message, account string) {
	call, room, p := &tx.call, tx.worker.cascade.room, m.player
	if p != nil && p.room == room && !l.particular {
		data, envelope := m.data, p.envelope
		tx.listener, tx.message, tx.account, call.Message, call.Envelope = l, m, account, data, envelope
	} else {
		tx.encode(l, m, account)
	}
	head := (*[abi.EnvelopeOrigin]byte)(call.Envelope)
	abi.Store64(head[abi.EnvelopeNow:], uint64(call.Now))
	abi.Store64(head[abi.EnvelopeSeed:], room.seed+uint64(m.place)+l.salt)
	abi.Store64(head[abi.EnvelopeTag:], m.tag)
	// The lookup comes last, so that those stores are done by the time they are copied.
	call.Listener, call.Offer = l.index, call.Offer[:0]
	if guess := l.habit.guess.Load(); guess != nil {
		tx.offer(guess)
	}
}

// encode is for a call that cannot take the message as it is, in its player's own envelope.
func (tx *transaction) encode(l *listener, m *message, account string) {
	call, room := &tx.call, tx.worker.cascade.room
	tx.listener, tx.message, tx.account, call.Message = l, m, account, m.data
	if l.Named {
		tx.input = m.route.typ.Body.Named(tx.input[:0], m.data)
		call.Message = tx.input
	} else if l.view != nil {
		tx.input = registry.Adapt(tx.input[:0], m.route.typ.Body, l.view, m.data)
		call.Message = tx.input
	}
	tx.envelope = m.appendTo(tx.envelope[:0], account, room)
	call.Envelope = tx.envelope
}

// appendTo encodes the envelope, with its numbers left to be filled in.
func (e *envelope) appendTo(b []byte, account string, room *Room) []byte {
	b = append(b, envelopeHead...)
	b = abi.Append8(b, abi.Uint8, byte(e.origin))
	for _, text := range [...]string{e.sender, account, room.Name, e.cause} {
		b = abi.AppendString(b, text)
	}
	return b
}

var envelopeHead = abi.Append64(abi.Append64(abi.Append64(abi.Append16(nil, abi.Array16, abi.EnvelopeFields), abi.Int64, 0), abi.Uint64, 0), abi.Uint64, 0)
