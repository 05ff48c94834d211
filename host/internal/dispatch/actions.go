package dispatch

import (
	"encoding/binary"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

// actionHeadSize is the length of the type ID that an action starts with.
const actionHeadSize = 4

// permitAction turns the effect's message into an action: its type ID, as four
// big-endian bytes, and its fields.
func (tx *transaction) permitAction(s *staged) error {
	if _, _, err := tx.readable(s.number); err != nil {
		return err
	}
	s.data = registry.Compact(binary.BigEndian.AppendUint32(nil, uint32(s.route.typ.ID)), s.data)
	if len(s.data) > replication.MaxAction {
		return fmt.Errorf("the action %s is %d bytes; the limit is %d", s.route.typ.Name, len(s.data), replication.MaxAction)
	}
	return nil
}

// action is one that is being committed.
type action struct {
	object uint64
	data   []byte
	// audience is who may have it, or nil if its type has no approvers.
	audience map[*replication.Viewer]bool
}

// gatherActions lists the open transaction's actions, and has them approved. Who
// will see an object is not known yet, so it asks about every player.
func (w *Worker) gatherActions(parent *message) {
	tx := &w.tx
	wait, account := tx.wait, tx.account
	for i := range tx.staged {
		if tx.staged[i].op != abi.OpAct {
			continue
		}
		s := tx.staged[i]
		a := action{object: s.number, data: s.data}
		if len(s.route.approvers) > 0 {
			a.audience = map[*replication.Viewer]bool{}
			out := s.posted(parent)
			// It was valid before it was compacted.
			out.Data, _ = s.route.body.Validate(nil, s.data[actionHeadSize:])
			for _, player := range w.cascade.room.players {
				if player.viewer != nil {
					_, a.audience[player.viewer] = w.approve(s.route, &out, player)
				}
			}
		}
		tx.actions = append(tx.actions, a)
	}
	tx.wait, tx.account = wait, account
}

// keepForActions keeps objects in the scene until their actions have gone to it.
// What follows from a removal that is held up so must wait too.
func (w *Worker) keepForActions(changes []world.Change) {
	s, tx := w.cascade.room.stage, &w.tx
	for i := 0; i < len(changes) && len(s.acting) > 0; i++ {
		if object := changes[i].Object; object.Dead() && s.acting[object.ID].actions > 0 {
			tx.wait = max(tx.wait, s.postponedTo)
			tx.dependOnAll()
		}
	}
	for _, a := range tx.actions {
		actor := s.acting[a.object]
		actor.actions++
		s.acting[a.object] = actor
	}
}

// actor is an object with actions that the scene has yet to take.
type actor struct {
	actions int
	// destroyed says that it leaves the scene after the last of them.
	destroyed bool
}

// sendAction follows the changes, so that a new object is there for its action.
func (w *Worker) sendAction(a action) {
	room := w.cascade.room
	room.postpone(w.tx.wait, len(a.data)+recipientOverhead*len(a.audience), func() { room.stage.act(a) })
}

func (s *stage) act(a action) {
	s.catchUp()
	// Its size has been checked, which is all that could fail.
	_ = s.ActFor(a.audience, a.object, a.data)
	actor := s.acting[a.object]
	if actor.actions--; actor.actions > 0 {
		s.acting[a.object] = actor
		return
	}
	if delete(s.acting, a.object); actor.destroyed {
		s.delays--
		delete(s.dying, a.object)
		s.Remove(a.object)
	}
}

// destroy removes an object from the scene, behind its actions.
func (s *stage) destroy(id uint64) {
	actor, acting := s.acting[id]
	if !acting {
		s.Remove(id)
	} else if !actor.destroyed {
		actor.destroyed = true
		s.acting[id], s.dying[id] = actor, struct{}{}
		s.delays++
	}
}
