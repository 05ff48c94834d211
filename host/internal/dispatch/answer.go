package dispatch

import (
	"bytes"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Answer is the outcome of an operator's message. It is empty if a message
// that is no request went through.
type Answer struct {
	// Type and Data are a request's reply. Data is valid during the call only.
	Type *registry.Type
	Data []byte
	// Refused is set in their place.
	Refused *RefusedError
	// Invalid says why the message was not dispatched at all.
	Invalid error
	// Repeated says that its key was spent, and this is the earlier answer.
	Repeated bool
}

func (w *Worker) reply(m *message, s *staged) {
	if m.route.typ.Reply == nil {
		w.send(m.sender, s.posted(m))
		return
	}
	m.answerWait = max(m.answerWait, w.tx.wait)
	w.answer(m, s.plugin.Name, Answer{Type: s.route.typ, Data: s.data})
}

// settle answers a message that all its listeners have seen, unless one of
// them has.
func (w *Worker) settle(m *message) {
	typ := m.route.typ
	switch {
	case m.answered || (typ.Reply == nil && m.settled == nil):
	case m.refused == nil && typ.Reply != nil:
		w.answer(m, "", Answer{Refused: &RefusedError{Type: typ.Name, Reason: Failed, Text: m.route.silenceText()}})
	default:
		w.answer(m, "", Answer{Refused: m.refused})
	}
}

// silenceText says why a request has had no reply.
func (r *route) silenceText() string {
	if slices.ContainsFunc(r.actors, func(l *listener) bool { return l.Phase == abi.Handle }) {
		return "no plugin replied"
	}
	return "it is a request, and no plugin that is loaded has a handler for it"
}

// answer takes the answer to m back to whoever asked. replier is the plugin
// that gave it, or empty for the host.
func (w *Worker) answer(m *message, replier string, answer Answer) {
	m.answered = true
	if m.answerWait = max(m.answerWait, m.wait); m.far != nil {
		m.far = &farAsker{Ticket: m.far.Ticket, Replier: replier, Answer: new(packAnswer(answer))}
		return
	}
	if m.key != nil {
		w.keepAnswer(m.key, answer)
		m.answerWait = thisCascade
	}
	switch {
	case m.origin == abi.FromPlugin:
		w.answerPlugin(m, replier, answer)
	case m.settled != nil:
		settled := m.settled
		answer.Data = bytes.Clone(answer.Data)
		// The operator hears only when the whole cascade is stored.
		w.cascade.outbox = append(w.cascade.outbox, posted{wait: thisCascade, after: m.answerWait, settled: func() { settled(answer) }})
	case m.player != nil:
		out := posted{player: m.player, sender: replier, cause: m.cause, request: m.route.typ, Output: Output{Type: answer.Type, Data: answer.Data, Tag: m.tag}}
		if answer.Refused != nil {
			out.Type, out.Data = refusedType, refusedMessage(answer.Refused)
		}
		w.enqueue(out, m.answerWait)
	}
}

func (w *Worker) answerPlugin(request *message, replier string, answer Answer) {
	m := message{only: request.sender, wait: request.answerWait, envelope: envelope{sender: replier, account: request.asker, cause: request.cause, tag: request.tag}}
	if answer.Refused != nil {
		m.route, m.data = w.build.route(refusedType.ID), refusedMessage(answer.Refused)
	} else {
		m.route, m.data, m.origin = w.build.route(answer.Type.ID), answer.Data, abi.FromPlugin
	}
	if c := &w.cascade; request.answerTo == c.returnAddress(request.asker) && (c.room.Name != "" || c.here() == request.answerTo) {
		m.parent = request
		*c.push() = m
	} else {
		w.wrap(&m, request.answerTo)
	}
}
