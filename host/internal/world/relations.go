package world

import (
	"fmt"
	"sort"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// An ownsmany is a list of refs in ID order. Its other end is a ref in each
// member, or an ownsmany if the relation is many-to-many, or, if the schema
// names no inverse, the member's holder. Both ends are always in one space.

const refSize = 9

// end is one object's field in a relation.
type end struct {
	object *Object
	class  *Class
	field  int
}

func (e end) shape() *registry.Shape { return e.class.Layout.Body.Fields[e.field].Shape }

// owns reports whether an ownsmany's members go with their owner.
func owns(shape *registry.Shape) bool {
	return shape.Kind == registry.KindOwnsMany &&
		(shape.Inverse < 0 || shape.Related.Body.Fields[shape.Inverse].Shape.Kind == registry.KindRef)
}

// partner returns the object with that ID, if it can be at the other end.
func (t *Txn) partner(e end, id uint64) (*Object, *Class, error) {
	class := t.Classes(e.shape().Related.ID)
	object := t.World.Get(id)
	if object == nil || object.layout.ID != class.Layout.ID || !t.World.Reaches(object) {
		return nil, nil, fmt.Errorf("%s.%s cannot lead to object %d: it is no %s that is within reach",
			e.class.Layout.Name, e.class.Layout.Body.Fields[e.field].Name, id, class.Layout.Name)
	}
	return object, class, nil
}

// setParent writes the ref that is the inverse of an ownsmany.
func (t *Txn) setParent(child *Object, class *Class, field int, parentID uint64) error {
	near := end{child, class, field}
	if parentID == 0 {
		return t.leave(near)
	}
	parent, parentClass, err := t.partner(near, parentID)
	if err != nil {
		return err
	}
	return t.Link(parent, parentClass, near.shape().Inverse, child.ID)
}

// leave takes an object out of the ownsmany that its ref points back to.
func (t *Txn) leave(near end) error {
	_, value := near.object.field(near.class, near.field)
	if abi.Load64(value) == 0 {
		return nil
	}
	parent, class, err := t.partner(near, abi.Load64(value))
	if err != nil {
		return err
	}
	return t.Unlink(parent, class, near.shape().Inverse, near.object.ID)
}

// Link adds a member to an ownsmany. One that is owned leaves its old owner's
// list, and takes the new one's account.
func (t *Txn) Link(object *Object, class *Class, field int, memberID uint64) error {
	list := end{object, class, field}
	member, memberClass, err := t.partner(list, memberID)
	if err != nil {
		return err
	}
	if _, _, present := list.search(memberID); present {
		return nil
	}
	far := end{member, memberClass, list.shape().Inverse}
	if owns(list.shape()) {
		if far.field >= 0 {
			err = t.leave(far)
		} else {
			err = t.leaveHolder(member)
		}
		if err == nil && object.Owner() != member.Owner() && class.Layout.PerAccount == memberClass.Layout.PerAccount {
			err = t.SetOwner(member, memberClass, object.Owner(), object.Space())
		}
		if err != nil {
			return err
		}
	}
	if object.Space() != member.Space() {
		return fmt.Errorf("a %s and a %s can be related only within one room or one account; use a plain ref", class.Layout.Name, memberClass.Layout.Name)
	}
	return t.join(list, far, true)
}

// Unlink takes a member out of an ownsmany, if it is in it. The member lives on.
func (t *Txn) Unlink(object *Object, class *Class, field int, memberID uint64) error {
	list := end{object, class, field}
	if _, _, present := list.search(memberID); !present {
		return nil
	}
	member, memberClass, err := t.partner(list, memberID)
	if err != nil {
		return err
	}
	return t.join(list, end{member, memberClass, list.shape().Inverse}, false)
}

// join makes or breaks both ends of one link.
func (t *Txn) join(list, far end, linked bool) error {
	if err := t.edit(list, far.object.ID, linked); err != nil {
		return err
	}
	switch {
	case far.field < 0:
		extra := far.object.extras()
		old := extra.holder
		t.did(far.object, far.class, 0, func() { extra.holder = old })
		if extra.holder = (holder{}); linked {
			extra.holder = holder{list.object, list.field}
		}
		return nil
	case far.shape().Kind == registry.KindOwnsMany:
		return t.edit(far, list.object.ID, linked)
	}
	var ref [refSize]byte
	if ref[0] = abi.Uint64; linked {
		abi.Store64(ref[:], list.object.ID)
	}
	start, _ := far.object.field(far.class, far.field)
	return t.splice(far.object, far.class, far.field, start, refSize, ref[:])
}

func (t *Txn) leaveHolder(member *Object) error {
	if member.extra == nil || member.extra.holder.object == nil {
		return nil
	}
	h := member.extra.holder
	return t.Unlink(h.object, t.Classes(h.object.layout.ID), h.field, member.ID)
}

// list returns where an ownsmany starts in its object's bytes, and its refs.
func (e end) list() (start int, refs []byte) {
	start, value := e.object.field(e.class, e.field)
	return start, value[abi.LengthHeadSize:]
}

// search returns where the list starts, and where id is or would go.
func (e end) search(id uint64) (start, at int, present bool) {
	start, refs := e.list()
	i := refSize * sort.Search(len(refs)/refSize, func(i int) bool { return abi.Load64(refs[i*refSize:]) >= id })
	return start, start + abi.LengthHeadSize + i, i < len(refs) && abi.Load64(refs[i:]) == id
}

// edit adds an ID to a list, or removes it.
func (t *Txn) edit(e end, id uint64, add bool) error {
	start, at, present := e.search(id)
	if present == add {
		return nil
	}
	var buffer [refSize]byte
	count, removed, inserted := abi.Load32(e.object.bytes[start:])-1, refSize, buffer[:0]
	if add {
		count, removed, inserted = count+2, 0, abi.Append64(inserted, abi.Uint64, id)
	}
	if limit := e.shape().Length; add && int(count) > limit {
		return fmt.Errorf("%s.%s already has its limit of %d members", e.class.Layout.Name, e.class.Layout.Body.Fields[e.field].Name, limit)
	}
	e.object.relink(id, id)
	if err := t.splice(e.object, e.class, e.field, at, removed, inserted); err != nil {
		return err
	}
	return t.splice(e.object, e.class, e.field, start, abi.LengthHeadSize, abi.Append32(buffer[:0], abi.Array32, count))
}

// family returns an object and all that it owns, however deeply, each once.
func (t *Txn) family(root *Object, class *Class) ([]end, error) {
	members := []end{{object: root, class: class}}
	var seen map[*Object]bool
	for i := 0; i < len(members); i++ {
		for _, field := range members[i].class.relations {
			list := end{members[i].object, members[i].class, field}
			if !owns(list.shape()) {
				continue
			}
			for _, refs := list.list(); len(refs) > 0; refs = refs[refSize:] {
				member, memberClass, err := t.partner(list, abi.Load64(refs))
				if err != nil {
					return nil, err
				}
				if seen == nil {
					seen = map[*Object]bool{root: true}
				}
				if !seen[member] {
					seen[member], members = true, append(members, end{object: member, class: memberClass})
				}
			}
		}
	}
	return members, t.spend(len(members) * objectOverhead)
}

// isolate breaks each link between the family and the rest of the world.
func (t *Txn) isolate(family []end) error {
	within := make(map[uint64]bool, len(family))
	for _, member := range family {
		within[member.object.ID] = true
	}
	for _, member := range family {
		if extra := member.object.extra; extra != nil && extra.holder.object != nil && !within[extra.holder.object.ID] {
			if err := t.leaveHolder(member.object); err != nil {
				return err
			}
		}
		for _, member.field = range member.class.relations {
			if err := t.isolateField(member, within); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Txn) isolateField(e end, within map[uint64]bool) error {
	if e.shape().Kind == registry.KindRef {
		if _, value := e.object.field(e.class, e.field); !within[abi.Load64(value)] {
			return t.leave(e)
		}
		return nil
	}
	_, refs := e.list()
	// From the end, so that what is still to be read stays in place.
	for at := len(refs) - refSize; at >= 0; at -= refSize {
		if _, refs = e.list(); !within[abi.Load64(refs[at:])] {
			if err := t.Unlink(e.object, e.class, e.field, abi.Load64(refs[at:])); err != nil {
				return err
			}
		}
	}
	return nil
}

// Destroy removes an object and all that it owns, and calls gone for each.
func (t *Txn) Destroy(object *Object, class *Class, gone func(*Object)) error {
	family := []end{{object: object, class: class}}
	if len(class.relations) > 0 || object.extra != nil && object.extra.holder.object != nil {
		var err error
		if family, err = t.family(object, class); err != nil {
			return err
		}
		if err := t.isolate(family); err != nil {
			return err
		}
	}
	for _, member := range family {
		t.remove(member.object)
		t.record(destroyed, member.object, member.class, Everything)
		gone(member.object)
	}
	return nil
}
