package dispatch

import (
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

var (
	callOutcomes    = [...]string{passed: "ok", vetoed: "vetoed", refused: "rejected", failed: "failed"}
	refusalOutcomes = [...]string{Rejected: "rejected", Vetoed: "vetoed", Failed: "failed"}
)

// tracer is one worker's part in the traces.
type tracer struct {
	traces []*Trace
	// calls is those of the running cascade, and messages what each was for.
	// A message's calls are together, and in the order of the queue.
	calls    []TracedCall
	messages []*message
}

func (w *Worker) setTraces(traces []*Trace) {
	w.tracer = tracer{traces: traces}
	w.observe()
}

// observedCall is call, for a worker with a tape or a trace.
func (w *Worker) observedCall(l *listener, m *message, account string) (outcome result) {
	t := &w.tracer
	if len(t.traces) == 0 {
		return w.tape.call(l, m, account)
	}
	began := time.Since(boot)
	if w.tape != nil {
		outcome = w.tape.call(l, m, account)
	} else {
		outcome = w.invoke(l, m, account)
	}
	call := TracedCall{Plugin: l.plugin.Name, Listener: l.Name, Phase: l.Phase, Outcome: callOutcomes[outcome.outcome], Time: time.Since(boot) - began}
	if outcome.outcome != passed {
		call.Error = outcome.text
	}
	if l.Phase != abi.Approve {
		t.calls, t.messages = append(t.calls, call), append(t.messages, m)
	} else if outcome.withholds(l) {
		event := w.event(m, []TracedCall{call})
		event.Account, event.Outcome, event.Error = account, "withheld", call.Error
		w.publish(&event, nil)
	}
	return outcome
}

// endObserved follows the last message of a cascade, ahead of its output.
func (w *Worker) endObserved() {
	if w.tape != nil {
		w.tape.end()
	}
	// A cascade with no message carries a chore, or output that has been traced already.
	t := &w.tracer
	if len(t.traces) > 0 && w.cascade.queue[0].route != nil {
		w.traceMessages()
		w.traceOutput()
	}
	t.calls, t.messages = t.calls[:0], t.messages[:0]
}

func (w *Worker) traceMessages() {
	c, t := &w.cascade, &w.tracer
	var forwarded []int
	for _, p := range c.departures {
		if p.errand >= runFirstAndReturn {
			forwarded = append(forwarded, p.place)
		}
	}
	next := 0
	for _, m := range c.queue[:c.length] {
		first := next
		for next < len(t.messages) && t.messages[next] == m {
			next++
		}
		event := w.event(m, t.calls[first:next])
		if _, found := slices.BinarySearch(forwarded, m.place); found {
			event.Outcome = "forwarded"
		} else if m.refused != nil {
			event.Outcome, event.Error = refusalOutcomes[m.refused.Reason], m.refused.Text
		}
		w.publish(&event, nil)
	}
}

func (w *Worker) traceOutput() {
	for i := range w.cascade.outbox {
		out := &w.cascade.outbox[i]
		if out.settled != nil {
			continue
		}
		event := Event{Type: out.Type, Data: out.Data, Origin: abi.FromPlugin, Sender: out.sender, Account: out.far, Recipients: len(out.many), Outcome: "sent"}
		if out.player != nil {
			event.Account = out.player.Account
		}
		if out.sender == "" {
			event.Origin = abi.FromHost
		}
		if out.request != nil {
			event.Parent = out.request.Name
		}
		w.publish(&event, out.many)
	}
}

// traceInvalid takes a message from a client that was not admitted.
func (p *Player) traceInvalid(id abi.TypeID, err error) {
	w := p.room.worker
	if route := w.build.route(id); route != nil && len(w.tracer.traces) > 0 {
		event := Event{Type: route.typ, Origin: abi.FromClient, Sender: p.Account, Account: p.Account, Outcome: "invalid", Error: err.Error()}
		w.publishIn(p.room, &event, nil)
	}
}

func (w *Worker) event(m *message, calls []TracedCall) Event {
	event := Event{Type: m.route.typ, Data: m.data, Origin: m.origin, Sender: m.sender, Account: m.account, Outcome: "ok", Calls: calls}
	if m.parent != nil {
		event.Parent = m.parent.route.typ.Name
	}
	return event
}

func (w *Worker) publish(event *Event, many []*Player) { w.publishIn(w.cascade.room, event, many) }

func (w *Worker) publishIn(room *Room, event *Event, many []*Player) {
	event.Time, event.Room = w.now, room.Name
	for _, t := range w.tracer.traces {
		t.offer(event, many)
	}
}

// observe follows a change to the tape or the traces.
func (w *Worker) observe() {
	w.caller = (*Worker).invoke
	if w.observed = len(w.tracer.traces) > 0 || w.tape != nil; w.observed {
		w.caller = (*Worker).observedCall
	}
}
