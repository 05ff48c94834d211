package dispatch

import (
	"errors"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// transaction is the effects of a call, or of a message's guards, that have
// not been committed. A worker reuses one. It is the abi.Host of every call.
type transaction struct {
	worker  *Worker
	objects world.Txn
	staged  []staged
	// actions is empty except during a commit.
	actions []action

	// These describe the running call.
	call     abi.Call
	listener *listener
	message  *message
	account  string
	// err is the first rule that the call broke.
	err              error
	effects          int
	result           result
	rewrite          []byte
	replied, rewrote bool
	// storesTimer says that the call has set a timer that is to be stored.
	storesTimer bool
	// mishap is for the tape.
	mishap mishapKind
	// wait is the epoch of the newest persistent state that the call has seen.
	wait uint64
	// restart is how long the instance that the call ruined takes to replace, if that is long.
	restart time.Duration
	// tracking waits for the send that it applies to.
	tracking *Tracking
	// emits and timers count what is staged.
	emits, timers int

	// offered is the object in call.Offer, if that is not empty.
	offered      *world.Object
	offeredClass *classView
	// recentClass is the class that recentFor last used.
	recentClass *classView
	recentFor   *linked

	// page is the last page of a scan, whose objects tend to come back in order.
	page, pageBuffer                         []*world.Object
	neighbours                               []world.Neighbour
	input, envelope, answer, scratch, merged []byte
}

type savepoint struct{ objects, staged int }

func (tx *transaction) mark() savepoint { return savepoint{tx.objects.Mark(), len(tx.staged)} }

func (tx *transaction) rollback(to savepoint) {
	tx.objects.Rollback(to.objects)
	for _, s := range tx.staged[to.staged:] {
		s.plugin.budget.Refund(s.cost())
	}
	clear(tx.staged[to.staged:])
	tx.staged = tx.staged[:to.staged]
}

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
	if w.observed {
		return w.observedCall(l, m, account)
	}
	return w.invoke(l, m, account)
}

func (w *Worker) invoke(l *listener, m *message, account string) result {
	in := w.instances[l.plugin.index]
	w.tx.wait = m.wait
	if l.health.pausedUntil.Load() > int64(w.uptime) {
		if text := w.skipText(l, m); text != "" {
			w.keepFor(l, m, account)
			w.tx.mishap = skipped
			return result{failed, text}
		}
	}
	if w.cascade.calls++; w.cascade.calls%callsPerLap == 0 {
		w.lap()
	}
	spent := w.tx.call.Spent
	if spent > w.limits.CascadeTime {
		w.tx.mishap = skipped
		return w.outOfTime(l, m)
	}
	if in.guest == nil {
		if err := in.restore(w.uptime); err != nil {
			w.tx.mishap = skipped
			w.keepFor(l, m, account)
			w.report(l, m, err)
			return result{failed, faultText}
		}
	}
	tx := &w.tx
	before, arena := tx.mark(), len(w.cascade.arena)
	tx.listener, tx.message, tx.account = l, m, account
	tx.effects, tx.emits, tx.timers, tx.replied, tx.storesTimer = 0, 0, 0, false, false
	tx.result.outcome, tx.page = passed, tx.page[:0]
	tx.prepare()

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
	if err != nil {
		in.discard()
		tx.restart, tx.mishap = in.startTime, trapped
		tx.err = errors.Join(tx.err, err)
	} else if tx.err != nil {
		tx.locateFault(effects)
	} else if err := tx.apply(effects); err != nil {
		tx.err = err
	}
	if tx.effects > callsPerLap {
		tx.call.Spent += time.Duration(tx.effects) * effectTime
	}
	if tx.call.Spent != spent {
		w.cascade.slowest = l
		used.time += tx.call.Spent - spent
	}
	if m.answerWait = max(m.answerWait, tx.wait); (tx.objects.Notable() || tx.storesTimer) && tx.err == nil && tx.result.outcome <= vetoed {
		if tx.err = tx.permitChanges(before.objects); !tx.storable(before.objects) {
			tx.result, tx.mishap = result{failed, unavailableText}, skipped
		}
	}
	if l.Phase == abi.Approve && tx.err == nil && tx.mark() != before {
		tx.err = errors.New("a listener that approves may only read and veto")
	}
	if tx.err == nil && tx.result.outcome <= vetoed {
		if tx.rewrote = tx.rewrite != nil; tx.rewrote {
			m.data, tx.rewrite = tx.rewrite, nil
		}
		return tx.result
	}
	tx.rollback(before)
	w.cascade.arena, tx.rewrite, tx.tracking = w.cascade.arena[:arena], nil, nil
	if tx.err != nil {
		w.fault(l, m, tx.err)
		tx.err = nil
		return result{failed, faultText}
	}
	return tx.result
}

// prepare lays out the message and its envelope as the listener expects them.
func (tx *transaction) prepare() {
	l, m, room := tx.listener, tx.message, tx.worker.cascade.room
	call := &tx.call
	call.Listener, call.Message = l.index, m.data
	if l.Named {
		tx.input = m.route.typ.Body.Named(tx.input[:0], m.data)
		call.Message = tx.input
	} else if l.view != nil {
		tx.input = registry.Adapt(tx.input[:0], m.route.typ.Body, l.view, m.data)
		call.Message = tx.input
	}
	if m.player != nil && l.at < 0 && m.player.room == room {
		call.Envelope = m.player.envelope
	} else {
		tx.envelope = m.appendTo(tx.envelope[:0], tx.account, room)
		call.Envelope = tx.envelope
	}
	head := (*[abi.EnvelopeOrigin]byte)(call.Envelope)
	abi.Store64(head[abi.EnvelopeNow:], uint64(call.Now))
	abi.Store64(head[abi.EnvelopeSeed:], room.seed+uint64(m.place)+l.salt)
	abi.Store64(head[abi.EnvelopeTag:], m.tag)
	// The lookup comes last, so that those stores are done by the time they are copied.
	call.Offer = call.Offer[:0]
	if guess := l.habit.guess.Load(); guess != nil {
		tx.offer(guess)
	}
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
