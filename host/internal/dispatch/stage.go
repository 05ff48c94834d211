package dispatch

import (
	"container/list"
	"math"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/replication"
)

// maxMarked is how many changed objects a reply waits for one by one. Beyond
// that it waits for all that its client sees.
const maxMarked = 1024

const (
	// maxPostponedBytes bounds a room's changes and actions that wait for the
	// store, each counted with postponedOverhead.
	maxPostponedBytes = 16 << 20
	postponedOverhead = 384
)

const never = time.Duration(math.MaxInt64)

// Watcher is a Client that mirrors the room's objects.
type Watcher interface {
	// SendState sends a packet once, and later reports its fate to the receipt.
	// It must not change the viewer, nor report anything, before it returns.
	SendState(packet []byte, receipt *replication.Receipt)
}

// stage is a room's scene and when to flush it. A room has none until someone
// watches, and it is told only of classes that have groups.
type stage struct {
	*replication.Scene
	// due is the uptime of its next flush, if it is in worker.stages.
	due    time.Duration
	listed bool
	// tick numbers the tick of the last flush.
	tick time.Duration
	// wait is the epoch of values that the scene took before they were durable.
	wait uint64
	// delays counts the changes that wait for the store.
	delays int
	// dying is the objects whose removal waits for the store.
	dying  map[uint64]struct{}
	acting map[uint64]actor
	// unshown is the objects whose changes the scene has yet to hear of.
	unshown []unshown

	// postponed has the func() of each change and action that waits for the store.
	postponed      list.List
	postponedBytes int
	// postponedTo is the highest known epoch that any of them has waited for.
	postponedTo uint64
	// hurried says that wait must rise to the worker's last epoch before a flush.
	hurried bool
}

// postpone has tell give the scene something of a size once an epoch is durable.
// When too much waits, the scene takes it all at once and is not flushed until it
// is durable. That needs no further memory, since a scene keeps only present
// values and bounds each viewer's actions.
func (r *Room) postpone(epoch uint64, size int, tell func()) {
	s, w := r.stage, r.worker
	if epoch <= w.released {
		tell()
		return
	}
	if epoch != thisCascade {
		s.postponedTo = max(s.postponedTo, epoch)
	}
	entry := s.postponed.PushBack(tell)
	if s.postponedBytes >= maxPostponedBytes {
		s.wait, s.hurried = max(s.wait, s.postponedTo), true
		for s.postponed.Len() > 0 {
			s.tell(s.postponed.Front())
		}
		return
	}
	s.postponedBytes += size + postponedOverhead
	w.delay(epoch, func() {
		s.postponedBytes -= size + postponedOverhead
		s.tell(entry)
	})
}

// tell runs an entry of postponed, unless it has run already.
func (s *stage) tell(entry *list.Element) {
	if tell, waiting := s.postponed.Remove(entry).(func()); waiting {
		entry.Value = nil
		tell()
	}
}

// Watch begins to replicate the room to the player's client, and returns the
// viewer for the client to pause, resume and budget. It ends with the stay.
func (p *Player) Watch(watcher Watcher) *replication.Viewer {
	r := p.room
	if r.stage == nil {
		r.stage = &stage{tick: -1, dying: map[uint64]struct{}{}, acting: map[uint64]actor{}}
		r.stage.Scene = replication.NewScene(r.worker.build.replicas, func() { r.flushBy(r.nextFlush()) })
		for space := range r.world.Spaces() {
			r.show(space)
		}
	}
	p.viewer = r.stage.AddViewer(p.Account)
	p.viewer.Data = watcher
	for key := range p.groups {
		p.viewer.JoinSet(key.String())
	}
	if p.viewpoint != nil {
		p.viewpoint.apply(p.viewer)
	}
	return p.viewer
}

// nextFlush keeps a room to one flush a tick. The first change in a tick goes at once.
func (r *Room) nextFlush() time.Duration {
	return (r.stage.tick + 1) * r.worker.tickPeriod()
}

func (r *Room) flushBy(due time.Duration) {
	s, w := r.stage, r.worker
	if !s.listed {
		s.listed, s.due, w.stages = true, due, append(w.stages, r)
	}
	s.due = min(s.due, due)
}

// flushStages sends the state that is due.
func (w *Worker) flushStages() {
	w.stages = slices.DeleteFunc(w.stages, func(r *Room) bool {
		s := r.stage
		r.flushStage()
		s.listed = s.due != never && !r.closed
		return !s.listed
	})
}

// flushStage reports whether the room's state was due.
func (r *Room) flushStage() bool {
	s, w := r.stage, r.worker
	if s == nil || !s.listed {
		return false
	}
	if s.hurried {
		s.wait, s.hurried = max(s.wait, w.lastEpoch), false
	}
	if s.due > w.uptime || s.wait > w.released || r.closed {
		return false
	}
	s.catchUp()
	now := replication.Time(w.engine.started.UnixNano() + int64(w.uptime))
	s.tick, s.due = w.uptime/w.tickPeriod(), never
	if next := s.Flush(now, sendState); next <= now {
		s.due = w.uptime
	} else if next != replication.Never {
		s.due = min(s.due, max(w.uptime+time.Duration(next-now), r.nextFlush()))
	}
	return true
}

func sendState(to *replication.Viewer, packet []byte, receipt *replication.Receipt) {
	to.Data.(Watcher).SendState(packet, receipt)
}

// mark has a reply follow the state that its cascade changed.
func (p *Player) mark(changed []uint64) replication.Mark {
	if p.viewer == nil || len(changed) == 0 {
		return 0
	}
	if len(changed) > maxMarked {
		return p.MarkAll()
	}
	p.room.stage.catchUp()
	return p.hasten(p.viewer.Mark(changed...))
}

// MarkAll returns a mark for all that a watching player sees now.
func (p *Player) MarkAll() replication.Mark {
	p.room.stage.catchUp()
	return p.hasten(p.viewer.MarkAll())
}

// hasten spares a mark the wait for the next tick.
func (p *Player) hasten(mark replication.Mark) replication.Mark {
	if mark != 0 {
		p.room.flushBy(0)
	}
	return mark
}

// Backlog returns an epoch by which the store will have let go all that it now
// delays of a watching player's output and its room's state. Unlike Delayed
// turning false, that comes however busy the room is.
func (p *Player) Backlog() (epoch uint64) {
	state := p.room.stage.delays > 0
	if !state && !p.Delayed() {
		return 0
	}
	for i := range p.room.worker.delayed {
		if d := &p.room.worker.delayed[i]; d.to == p || d.to == nil && state {
			epoch = max(epoch, d.wait)
		}
	}
	return epoch
}

// Released reports whether what waited for an epoch has been let go. The worker
// takes another pass when that changes.
func (p *Player) Released(epoch uint64) bool { return epoch <= p.room.worker.released }

// viewpoint is the object that a player sees from or, if it is set, a point.
type viewpoint struct {
	Object uint64
	Point  *abi.Vec3
}

func (v *viewpoint) apply(viewer *replication.Viewer) {
	if v.Point != nil {
		viewer.LookFrom(v.Point.X, v.Point.Y, v.Point.Z)
	} else {
		viewer.Follow(v.Object)
	}
}

func (tx *transaction) follow(r *abi.Reader) error {
	player, from := tx.worker.cascade.room.byAccount[string(r.Text())], &viewpoint{Object: r.Uint()}
	if len(r.Rest) > 0 && r.Rest[0] == abi.Nil {
		r.Raw()
	} else {
		point, err := readPoint(r)
		if err != nil {
			return err
		}
		from.Point = &point
	}
	if player == nil {
		return nil
	}
	return tx.stage(staged{op: abi.OpFollow, player: player, viewpoint: from})
}

func (p *Player) look(from *viewpoint) {
	if p.viewpoint = from; p.viewer != nil {
		p.room.stage.catchUp()
		from.apply(p.viewer)
	}
}
