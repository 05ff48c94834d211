package dispatch

import (
	"github.com/thwonk-host/thwonk/abi"
)

// faultText is all that a sender is told of a fault. The rest is in the log.
const faultText = "a plugin could not handle it; the server's log says why"

func (r *Room) listens(l *listener) bool {
	if r.switched != nil {
		if on, ok := r.switched[l.key]; ok {
			return on
		}
	}
	return !l.Dormant
}

// guard runs a message's guards. Their transactions stay open until the last
// has spoken, because their effects stand only if the message passes.
func (w *Worker) guard(m *message) {
	if m.guarded || m.only != "" {
		return
	}
	m.guarded = true
	for _, l := range m.route.guards {
		if !w.cascade.room.listens(l) {
			continue
		}
		before := w.tx.mark()
		result := w.call(l, m, m.account)
		// What a guard has seen shapes all that follows.
		m.wait = w.tx.wait
		if result.outcome == passed {
			continue
		}
		if result.outcome != vetoed && l.Optional {
			continue
		}
		if result.outcome != vetoed {
			w.tx.rollback(savepoint{})
		} else if before != (savepoint{}) {
			// The veto's effects may build on those of earlier guards, which
			// must go. Running it again without them gives a set that can stand.
			w.tx.rollback(savepoint{})
			if w.call(l, m, m.account).outcome != vetoed {
				w.tx.rollback(savepoint{})
			}
		}
		m.stopped = true
		m.refused = &RefusedError{Type: m.route.typ.Name, Reason: Vetoed, Text: result.text}
		break
	}
	w.tx.wait = m.wait
	w.commit(m)
}

// act runs handlers and observers, then settles the message.
func (w *Worker) act(m *message, listeners []*listener) {
	for i, l := range listeners {
		account := m.account
		if m.stopped || m.only != "" || l.particular || w.cascade.room.switched != nil {
			var runs, waits bool
			if account, runs, waits = w.consider(m, listeners[i:]); waits {
				return
			} else if !runs {
				continue
			}
		}
		w.heed(l, m, w.call(l, m, account))
	}
	if m.settled != nil || m.route.isRequest {
		w.settle(m)
	}
}

// consider says whether listeners[0] runs here and for whom, or else whether the message waits for it.
func (w *Worker) consider(m *message, listeners []*listener) (account string, runs, waits bool) {
	l := listeners[0]
	if m.stopped && (l.Phase == abi.Observe || m.refused.Reason == Vetoed) ||
		m.only != "" && m.only != l.plugin.Name || !w.cascade.room.listens(l) || l.mask != 0 && l.mask&m.changes == 0 {
		return "", false, false
	}
	if l.at < 0 {
		return m.account, true, false
	}
	start, end := m.route.typ.Body.FieldAt(m.data, l.at)
	name := m.data[start+abi.LengthHeadSize : end]
	if len(name) == 0 {
		return "", false, false
	}
	if held := w.held(name); held != nil {
		return held.space.Account, true, false
	}
	return "", false, w.forward(m, string(name), listeners)
}

// heed commits the call of a handler or an observer, or notes that it has not passed.
// Its first case is all that commit does when there is nothing to tell or to send.
func (w *Worker) heed(l *listener, m *message, result result) {
	if result.outcome == passed && len(w.tx.staged) == 0 && !w.tx.objects.Notable() {
		w.cascade.room.commits++
		w.tx.objects.Forget()
	} else if result.outcome == passed {
		w.commit(m)
	} else {
		m.fail(l, result)
	}
}

func (m *message) fail(l *listener, result result) {
	if l.Phase == abi.Observe || m.stopped {
		return
	}
	if l.own || (m.refused == nil && m.route.typ.Reply != nil) {
		m.stopped = l.own
		m.refused = &RefusedError{Type: m.route.typ.Name, Reason: Failed, Text: result.text}
		if result.outcome == refused {
			m.refused.Reason = Rejected
		}
	}
}

// held returns the named account if its objects are within reach.
func (w *Worker) held(name []byte) *account {
	c := &w.cascade
	if player := c.room.byAccount[string(name)]; player != nil {
		c.recent = player.account
		return player.account
	}
	if c.account != nil && c.account.space.Account == string(name) {
		return c.account
	}
	return nil
}

// forward runs listeners[0] at the account's holder. If the message's fate
// depends on that listener, the message waits for it and forward returns true:
// the remaining listeners run in a cascade of their own.
func (w *Worker) forward(m *message, name string, listeners []*listener) (waits bool) {
	l := listeners[0]
	waits = l.Phase == abi.Handle && (l.own || m.route.typ.Reply != nil)
	p := w.wrap(m, address{account: name})
	if p.errand, p.listeners, p.back = runFirstAndReturn, listeners, w.cascade.here(); !waits {
		p.errand, p.listeners, p.settled, p.key, p.answered = runFirst, listeners[:1], nil, nil, true
	} else if m.player != nil {
		m.player.away.Add(1)
	}
	return waits
}
