package dispatch

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

var errMailFull = fmt.Errorf("over %d bytes of messages are waiting for other rooms and accounts", maxMailBytes)

// permit checks that the plugin may send the message that way, and that there
// is room for it.
func (tx *transaction) permit(s *staged) error {
	w, typ, plugin := tx.worker, s.route.typ, tx.listener.plugin
	if typ.Schema.Name != plugin.Name && !typ.FromPlugins && !plugin.grant.Everything {
		return fmt.Errorf(`it may not send %s, whose schema does not say from="plugins"`, typ.Name)
	}
	switch s.op {
	case abi.OpAfter, abi.OpEvery:
		return tx.permitTimer(s)
	case abi.OpAct:
		return tx.permitAction(s)
	case abi.OpReply:
		if err := tx.permitReply(typ); err != nil {
			return err
		}
		if tx.message.origin != abi.FromPlugin {
			return checkWireSize(s)
		}
	case abi.OpSend:
		if w.cascade.room.byAccount[s.to] == nil {
			if w.engine.mailWaiting() > maxMailBytes {
				return errMailFull
			}
			if !utf8.ValidString(s.to) {
				return CheckName("addressee", s.to)
			}
		}
		return checkWireSize(s)
	case abi.OpBroadcast, abi.OpSendGroup:
		return checkWireSize(s)
	case abi.OpEmitAccount, abi.OpEmitRoom:
		if err := CheckName("addressee", s.to); err != nil {
			return err
		}
		if w.engine.mailWaiting() > maxMailBytes {
			return errMailFull
		}
	}
	tx.emits++
	return w.checkRoomFor(tx.emits, tx.message, typ)
}

func (tx *transaction) permitReply(typ *registry.Type) error {
	m := tx.message
	switch request := m.route.typ; {
	case request.Reply == nil && m.origin != abi.FromClient:
		return fmt.Errorf("it replied to a %s, which is neither a request nor from a client", request.Name)
	case request.Reply == nil:
		return nil
	case tx.listener.Phase != abi.Handle:
		return fmt.Errorf("only a handler can reply to the request %s", request.Name)
	case request.Reply.ID != typ.ID:
		return fmt.Errorf("the reply to %s is %s, not %s", request.Name, request.Reply.Name, typ.Name)
	case m.answered || tx.replied:
		return fmt.Errorf("the request %s has been answered already", request.Name)
	}
	tx.replied = true
	return nil
}

func checkWireSize(s *staged) error {
	if len(s.data) > registry.MaxMessageBytes {
		if size := len(registry.Compact(nil, s.data)); size > registry.MaxMessageBytes {
			return fmt.Errorf("%s is %d bytes; the limit for a client is %d", s.route.typ.Name, size, registry.MaxMessageBytes)
		}
	}
	return nil
}

func (tx *transaction) permitTimer(s *staged) error {
	w, plugin := tx.worker, tx.listener.plugin
	switch {
	case s.number > uint64(maxTimerDelay):
		return fmt.Errorf("it set a timer for more than %v ahead", maxTimerDelay)
	case s.op == abi.OpEvery && (s.to == "" || time.Duration(s.number) < minTimerPeriod):
		return fmt.Errorf("a repeating timer needs a name and a period of at least %v", minTimerPeriod)
	}
	tx.storesTimer = tx.storesTimer || s.route.typ.Persist
	timers := w.cascade.room.timers[plugin.Name]
	if s.to == "" || timers[w.cascade.room.timerKey(s)] == nil {
		tx.timers++
	}
	if len(timers)+tx.timers > w.limits.Timers {
		return fmt.Errorf("it has over %d timers in one room: stop some, or raise limits.timers", w.limits.Timers)
	}
	return plugin.budget.Charge(s.cost())
}
