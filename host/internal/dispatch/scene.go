package dispatch

import (
	"bytes"

	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// shown returns the object's class if clients can see anything of it.
func (b *Build) shown(object *world.Object) *world.Class {
	if c := b.classes[object.Layout().ID]; c != nil && len(c.Live.Groups) > 0 {
		return c.Class
	}
	return nil
}

// show adds a space's objects to the scene.
func (r *Room) show(space *world.Space) {
	if r.stage == nil {
		return
	}
	for object := range space.All() {
		if class := r.worker.build.shown(object); class != nil {
			r.replicate(&world.Change{Object: object, Class: class, Mask: world.Everything, Created: true})
		}
	}
}

func (r *Room) hide(space *world.Space) {
	if r.stage != nil {
		for object := range space.All() {
			r.stage.Remove(object.ID)
		}
	}
}

// replicate tells the scene of a change. Of a persistent object it tells what
// is durable, and lazy groups.
func (r *Room) replicate(change *world.Change) {
	object, class, w := change.Object, change.Class, r.worker
	if r.stage == nil || len(class.Live.Groups) == 0 || r.showLater(change) {
		return
	}
	r.stage.catchUpOn(object)
	row, wait := object.Row(class.Layout), object.Space().Unstored
	if !class.Persistent || wait <= w.released || change.Mask&^class.Lazy == 0 {
		var owner, set string
		if change.Mask&(world.Owner|world.Set) != 0 {
			owner, set = object.Owner(), object.Set()
		}
		r.tellScene(change, change.Mask, object.Dead(), owner, set, row)
		return
	}
	r.stage.Change(object.ID, uint32(change.Mask&class.Lazy), row)
	r.replicateLater(change, wait, bytes.Clone(row))
}

func (r *Room) replicateLater(change *world.Change, wait uint64, row []byte) {
	object, class, w := change.Object, change.Class, r.worker
	held, dead, owner, set := *change, object.Dead(), object.Owner(), object.Set()
	if dead {
		r.stage.dying[object.ID] = struct{}{}
	}
	r.stage.delays++
	r.postpone(wait, len(row), func() {
		if r.stage.delays--; dead {
			delete(r.stage.dying, object.ID)
		}
		// If it has left with its account, it is another worker's by now.
		now := w.build.classes[class.Layout.ID]
		if here := r.world.Get(object.ID) == object; now == nil || (!here && !dead && held.Created) {
			return
		}
		mask := held.Mask
		if now.Class != class {
			mask, row = mask|world.AllGroups, registry.Adapt(nil, class.Layout.Body, now.Layout.Body, row)
		}
		r.tellScene(&held, mask&^now.Lazy, dead, owner, set, row)
		if r.world.Get(object.ID) == object {
			r.stage.Change(object.ID, uint32(now.Lazy), object.Row(now.Layout))
		}
	})
}

func (r *Room) tellScene(change *world.Change, mask world.Mask, dead bool, owner, set string, row []byte) {
	scene, id := r.stage.Scene, change.Object.ID
	switch {
	case dead:
		r.stage.destroy(id)
		return
	case change.Created:
		scene.Remove(id)
		scene.Add(id, change.Class.Layout.ID, owner, row)
	default:
		if mask&world.Owner != 0 {
			scene.SetOwner(id, owner)
		}
		scene.Change(id, uint32(mask), row)
	}
	if mask&world.Set != 0 {
		scene.SetSet(id, set)
	}
}

// restage brings the scene in line with a new build.
func (r *Room) restage(old *Build) {
	s, b := r.stage, r.worker.build
	if s == nil {
		return
	}
	s.catchUp()
	r.eachWhoseShowingChanged(old, func(object *world.Object) { s.Remove(object.ID) })
	for id := range s.dying {
		s.Remove(id)
		s.wait = r.worker.lastEpoch
	}
	s.Reload(b.replicas, func(id uint64) []byte {
		object := r.world.Get(id)
		s.wait = max(s.wait, object.Space().Unstored)
		return object.Row(b.Types.Widest(object.Layout().ID))
	})
	r.eachWhoseShowingChanged(old, func(object *world.Object) {
		if class := b.shown(object); class != nil {
			r.replicate(&world.Change{Object: object, Class: class, Mask: world.Everything, Created: true})
		}
	})
}

func (r *Room) eachWhoseShowingChanged(old *Build, visit func(*world.Object)) {
	b := r.worker.build
	for space := range r.world.Spaces() {
		for class := range space.Classes() {
			if first := space.First(class); first != nil && (old.shown(first) == nil) != (b.shown(first) == nil) {
				for object := range space.After(class, 0) {
					visit(object)
				}
			}
		}
	}
}
