package replication

import (
	"bytes"
	"fmt"
)

const (
	// maxActionBacklog bounds the actions that wait for one viewer, each counted
	// with actionOverhead. It is the transport's default for reliable messages.
	maxActionBacklog = 4 << 20
	actionOverhead   = 64
	// actionBits is the most that an action needs beside its bytes.
	actionBits = 140
)

type action struct {
	slot uint32
	// shown is the slot's at the time that the action was first sent.
	shown uint32
	acked bool
	data  []byte
}

// actions is a viewer's reliable, ordered stream of them. Each keeps its slot in use.
type actions struct {
	// An action gets its number when it passes from unnumbered to numbered, whose first has firstAction.
	unnumbered, numbered queue[action]
	firstAction          uint32
	actionsLost          queue[uint32]
	actionBacklog        int
	overflowed           bool
}

// Act sends a one-shot action to the viewers that see an object now. Each gets it
// once, in order, after it has the object. One whose view loses the object before
// the object has arrived gets neither. It fails only for more than MaxAction bytes.
func (s *Scene) Act(id uint64, data []byte) error { return s.ActFor(nil, id, data) }

// ActFor is Act for those of the viewers that are in audience, unless that is nil.
func (s *Scene) ActFor(audience map[*Viewer]bool, id uint64, data []byte) error {
	if len(data) > MaxAction {
		return fmt.Errorf("an action takes %d bytes and the limit is %d; send less, or use a message", len(data), MaxAction)
	}
	o := s.live(id)
	if o == nil {
		return nil
	}
	if s.trackFor(audience, o); len(o.watchers) == 0 {
		return nil
	}
	data = bytes.Clone(data)
	for _, w := range o.watchers {
		v := s.seats[w.seat]
		if w.visible == 0 || v.overflowed || audience != nil && !audience[v] {
			continue
		}
		v.actionBacklog += len(data) + actionOverhead
		v.overflowed = v.actionBacklog > maxActionBacklog
		// The caller learns of it with a packet, and the actions may yet go without one.
		v.inputOwed = v.inputOwed || v.overflowed
		v.unnumbered.push(action{slot: w.slot, data: data})
		v.details[w.slot].actions++
		v.rouse()
	}
	return nil
}

// Overflowed reports that the viewer fell 4 MiB of actions behind, and is given
// no more. A packet follows unless it is paused, so ask when sending it one
// and when pausing it, and close its connection if so.
func (v *Viewer) Overflowed() bool { return v.overflowed }

func (a *actions) hasActions() bool {
	return a.actionsLost.size() > 0 || a.unnumbered.size() > 0 && a.numbered.size() < actionWindow
}

func (v *Viewer) writeActions(p *packer) {
	for v.actionsLost.size() > 0 {
		number := v.actionsLost.all()[0]
		if !v.writeAction(p, number, v.numbered.all()[number-v.firstAction]) {
			return
		}
		v.actionsLost.pop()
	}
	for v.hasActions() {
		a := v.unnumbered.all()[0]
		d := &v.details[a.slot]
		if v.isBlank(a.slot) {
			v.finishAction(v.unnumbered.pop())
			continue
		}
		// The state goes first if there is room, and has to if the object is new to the client.
		if !p.fits(actionBits + 8*len(a.data)) {
			return
		}
		if d.absent || p.n+actionBits+8*len(a.data) < p.limit/2 {
			v.writeAll(p, a.slot)
		}
		if d.absent && v.entries[a.slot].visible != 0 {
			return
		}
		a.shown = v.origins[a.slot].shown
		number := v.firstAction + uint32(v.numbered.size())
		v.unnumbered.pop()
		v.numbered.push(a)
		if !v.writeAction(p, number, a) {
			v.actionsLost.push(number)
			return
		}
	}
}

func (v *Viewer) writeAction(p *packer, number uint32, a action) bool {
	if !p.fits(actionBits + 8*len(a.data)) {
		return false
	}
	p.open(sectionAction)
	p.put(lowBits(uint64(number), numberBits), numberBits)
	p.count(a.slot)
	p.wide(uint64(v.next - a.shown))
	p.sized(a.data)
	p.receipt.actions = append(p.receipt.actions, number)
	return true
}

func (v *Viewer) actionAcked(number uint32) {
	v.numbered.all()[number-v.firstAction].acked = true
	for v.numbered.size() > 0 && v.numbered.all()[0].acked {
		v.finishAction(v.numbered.pop())
		v.firstAction++
	}
}

func (v *Viewer) finishAction(a action) {
	v.actionBacklog -= len(a.data) + actionOverhead
	v.details[a.slot].actions--
	v.tidy(a.slot)
}
