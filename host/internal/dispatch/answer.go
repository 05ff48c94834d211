package dispatch

import (
	"bytes"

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
}

func (w *Worker) reply(m *message, s *staged) {
	if m.route.typ.Reply == nil {
		w.send(m.sender, s.posted(m))
		return
	}
	w.answer(m, s.plugin.Name, Answer{Type: s.route.typ, Data: s.data})
}

// settle answers a message that all its listeners have seen, unless one of
// them has.
func (w *Worker) settle(m *message) {
	typ := m.route.typ
	switch {
	case m.answered || (typ.Reply == nil && m.settled == nil):
	case m.refused == nil && typ.Reply != nil:
		w.answer(m, "", Answer{Refused: &RefusedError{Type: typ.Name, Reason: Failed, Text: "no plugin replied"}})
	default:
		w.answer(m, "", Answer{Refused: m.refused})
	}
}

// answer takes the answer to m back to whoever asked. replier is the plugin
// that gave it, or empty for the host.
func (w *Worker) answer(m *message, replier string, answer Answer) {
	m.answered = true
	c := &w.cascade
	if m.origin == abi.FromPlugin {
		w.answerPlugin(m, replier, answer)
		return
	}
	if m.player == nil && m.settled == nil {
		return
	}
	out := posted{player: m.player, settled: m.settled, refused: answer.Refused, Output: Output{Type: answer.Type, Data: answer.Data, Tag: m.tag}}
	out.sender, out.cause, out.request = replier, m.cause, m.route.typ
	if answer.Refused != nil && m.player != nil {
		out.Type, out.Data = refusedType, refusedMessage(answer.Refused)
	}
	if m.home == c.room {
		w.enqueue(out)
		return
	}
	far := out
	far.Data = bytes.Clone(out.Data)
	w.postTo(m.home, len(far.Data), func(home *Room, _ *account) { home.worker.release(home, far) })
}

func (w *Worker) answerPlugin(request *message, replier string, answer Answer) {
	m := message{only: request.sender, envelope: envelope{sender: replier, account: request.asker, cause: request.cause, tag: request.tag}}
	if answer.Refused != nil {
		m.route, m.data = w.build.route(refusedType.ID), refusedMessage(answer.Refused)
	} else {
		m.route, m.data, m.origin = w.build.route(answer.Type.ID), answer.Data, abi.FromPlugin
	}
	// An answer is never itself a request, whatever its type says.
	m.answered = true
	switch home := request.home; {
	case home.Name == "":
		w.mail(w.wrap(&m))
	case home == w.cascade.room:
		m.parent = request
		*w.cascade.push() = m
	default:
		p := w.wrap(&m)
		w.postTo(home, len(p.data), func(home *Room, _ *account) { home.worker.open(home, nil, p) })
	}
}
