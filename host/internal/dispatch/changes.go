package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxAnnouncements bounds the changes that one cascade tells plugins of. Each
// commit counts once against the cascade's own cap, however much it changed.
const maxAnnouncements = 250_000

// The values of the enum thwonk.Change.
const (
	changeCreated = iota
	changeUpdated
	changeDestroyed
)

// watch makes l a listener of a class's changes.
func (b *Build) watch(l *listener, class *world.Class) (*route, error) {
	if (l.Phase != abi.Handle && l.Phase != abi.Observe) || l.At != "" {
		return nil, errors.New("a change to an object can only be handled or observed, where the object is")
	}
	if l.mask = world.Everything; len(l.Groups) > 0 {
		l.mask = 0
	}
	for _, name := range l.Groups {
		i := slices.IndexFunc(class.Live.Groups, func(g *registry.Group) bool { return g.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s has no group %.64q", class.Live.Name, name)
		}
		l.mask |= 1 << i
	}
	if b.watched[class] == nil {
		class.Observed, b.watched[class] = true, &route{typ: changedType, body: changedType.Body}
	}
	return b.watched[class], nil
}

// permitChanges checks that the cascade has room for what a call's changes
// will be announced by.
func (tx *transaction) permitChanges(mark int) (err error) {
	w, count := tx.worker, 0
	if len(w.build.watched) == 0 {
		return nil
	}
	tx.objects.Pending(mark, func(class *world.Class, _ world.Mask) {
		if w.build.watched[class] != nil {
			count++
		}
	})
	if count == 0 {
		return nil
	}
	if w.cascade.uncounted+count > maxAnnouncements {
		return &overrunError{fmt.Sprintf("one message has led to over %d changes to watched objects, in the chain %s", maxAnnouncements, chain(tx.message, changedType))}
	}
	return w.checkRoomFor(tx.emits+1, tx.message, changedType)
}

// announce tells a commit's changes to clients and plugins. m is what led to them.
func (w *Worker) announce(m *message, changes []world.Change) {
	c := &w.cascade
	for i := range changes {
		if changes[i].Class.Persistent {
			w.enter(&changes[i])
		}
	}
	m.answerWait = max(m.answerWait, w.tx.wait)
	before := c.length
	for i := range changes {
		change := &changes[i]
		if c.room.replicate(change); c.room.stage != nil && len(change.Class.Live.Groups) > 0 && len(c.changed) <= maxMarked {
			c.changed = append(c.changed, change.Object.ID)
		}
		if len(w.build.watched) == 0 {
			continue
		}
		r := w.build.watched[change.Class]
		if r != nil && slices.ContainsFunc(r.actors, func(l *listener) bool { return l.mask&change.Mask != 0 }) {
			start := len(c.arena)
			c.arena = changedMessage(c.arena, change)
			*c.push() = message{
				route: r, data: c.arena[start:], changes: change.Mask, parent: m, wait: w.tx.wait,
				envelope: envelope{account: change.Object.Owner(), cause: m.cause},
			}
		}
	}
	c.uncounted += max(0, c.length-before-1)
}

func changedMessage(b []byte, change *world.Change) []byte {
	object, what := change.Object, uint16(changeUpdated)
	if object.Dead() {
		what = changeDestroyed
	} else if change.Created {
		what = changeCreated
	}
	b = abi.Append16(abi.Append64(appendHead(b, changedType), abi.Uint64, object.ID), abi.Uint16, what)
	b = abi.AppendString(abi.Append64(b, abi.Uint64, object.Version), object.Owner())
	list, count := len(b), uint32(0)
	b = abi.Append32(b, abi.Array32, 0)
	for i, group := range change.Class.Live.Groups {
		if change.Mask&(1<<i) != 0 {
			b, count = abi.AppendString(b, group.Name), count+1
		}
	}
	abi.Store32(b[list:], count)
	return b
}
