package dispatch

import (
	"github.com/thwonk-host/thwonk/abi"
)

// commit makes the open transaction final. m is the message that it handled.
func (w *Worker) commit(m *message) {
	tx, c := &w.tx, &w.cascade
	c.room.commits++
	watched := c.room.stage != nil
	if watched && len(tx.staged) > 0 {
		w.gatherActions(m)
	}
	changes := tx.objects.Commit()
	if watched {
		w.keepForActions(changes)
	}
	if len(changes) > 0 {
		w.announce(m, changes)
	}
	if len(tx.staged) == 0 {
		return
	}
	for i := range tx.staged {
		if s := &tx.staged[i]; s.route != nil && s.route.typ.Persist && (s.op == abi.OpAfter || s.op == abi.OpEvery) && w.engine.store != nil {
			tx.wait = thisCascade
		}
	}
	actions := tx.actions
	for i := range tx.staged {
		s := &tx.staged[i]
		if w.replaying() && (s.op == abi.OpAfter || s.op == abi.OpEvery || s.op == abi.OpAsk) {
			s.plugin.budget.Refund(s.cost())
			continue
		}
		switch s.op {
		case abi.OpEmit, abi.OpEmitAccount, abi.OpEmitRoom:
			w.emit(m, s)
		case abi.OpSend:
			w.send(s.to, s.posted(m))
		case abi.OpBroadcast, abi.OpSendGroup:
			w.sendToMany(s.posted(m), s)
		case abi.OpAct:
			if watched {
				w.sendAction(actions[0])
				actions = actions[1:]
			}
		case abi.OpFollow:
			s.player.look(s.viewpoint)
		case abi.OpAsk:
			w.commitOutside(s.outside)
		case abi.OpCancel:
			c.room.cancelSends(sendKey{s.plugin.Name, s.number})
		case abi.OpMember:
			c.room.setMember(s)
		case abi.OpReply:
			w.reply(m, s)
		case abi.OpAfter, abi.OpEvery:
			c.room.setTimer(m, s)
		case abi.OpStopTimer:
			c.room.stopNamedTimer(s)
		case abi.OpListen:
			c.switches = append(c.switches, staged{to: s.to, number: s.number})
		}
	}
	tx.actions = reuse(tx.actions)
	clear(tx.staged)
	tx.staged = tx.staged[:0]
}

// cost is what the effect was charged to its plugin's budget.
func (s *staged) cost() int {
	switch {
	case s.op == abi.OpAfter || s.op == abi.OpEvery:
		return timerCost(s.data)
	case s.op == abi.OpMember && s.number == 1:
		return memberCost
	}
	return 0
}

// emitted returns the message that a plugin's effect carries.
func (s *staged) emitted(parent *message, c *cascade) message {
	return message{
		route: s.route, data: s.data, parent: parent, answerTo: c.returnAddress(s.account), asker: s.account,
		envelope: envelope{origin: abi.FromPlugin, sender: s.plugin.Name, account: s.account, cause: parent.cause},
	}
}

func (w *Worker) emit(parent *message, s *staged) {
	c := &w.cascade
	m := s.emitted(parent, c)
	m.tag, m.wait = s.number, w.tx.wait
	switch {
	case s.op == abi.OpEmit, s.op == abi.OpEmitRoom && s.to == c.room.Name:
		*c.push() = m
	case s.op == abi.OpEmitRoom:
		m.account = ""
		w.wrap(&m, address{room: s.to})
	default:
		if m.account = s.to; w.held([]byte(s.to)) != nil {
			*c.push() = m
		} else {
			w.wrap(&m, address{account: s.to})
		}
	}
}
