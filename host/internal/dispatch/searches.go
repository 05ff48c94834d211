package dispatch

import (
	"fmt"
	"math"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxAnswerBytes bounds the objects that one search returns.
const maxAnswerBytes = 16 << 20

// results adds a search's objects to the answer, up to the guest's limit.
type results struct {
	tx    *transaction
	class *classView
	left  uint64
}

func (tx *transaction) results(class *classView, limit uint64) *results {
	if limit == 0 {
		limit = math.MaxUint64
	}
	return &results{tx, class, limit}
}

func (r *results) add(object *world.Object) (more bool) {
	r.tx.give(r.class, object)
	r.left--
	return r.left > 0 && len(r.tx.answer) <= maxAnswerBytes
}

func (r *results) err() error {
	if len(r.tx.answer) > maxAnswerBytes {
		return fmt.Errorf("a search of %s found over %d bytes of objects: narrow it, or give it a limit", r.class.view.Name, maxAnswerBytes)
	}
	return nil
}

func (tx *transaction) between(class *classView, space *world.Space, r *abi.Reader) error {
	if r.Array() != 4 {
		return errMalformed
	}
	index, field, err := class.searchable(r.Uint())
	if err != nil {
		return err
	}
	var bounds [2][]byte
	for i := range bounds {
		if bounds[i], r.Rest, err = registry.Unbounded(field.Shape.Kind).ValidateNext(nil, r.Rest); err != nil {
			return class.fieldError(index, err)
		}
	}
	found := tx.results(class, r.Uint())
	space.Between(class.Class, index, bounds[0], bounds[1], found.add)
	return found.err()
}

func readPoint(r *abi.Reader) (abi.Vec3, error) {
	var buffer [32]byte
	point, rest, err := registry.Unbounded(registry.KindVec3).ValidateNext(buffer[:0], r.Rest)
	if err != nil {
		return abi.Vec3{}, fmt.Errorf("a point: %w", err)
	}
	r.Rest = rest
	return abi.LoadVec3(point), nil
}

func (tx *transaction) near(class *classView, space *world.Space, r *abi.Reader) error {
	if r.Array() != 3 {
		return errMalformed
	}
	position, _, err := class.field(uint64(class.view.Position))
	if err != nil {
		return fmt.Errorf("%s has no position", class.view.Name)
	}
	centre, err := readPoint(r)
	if err != nil {
		return err
	}
	radius, rest, err := registry.Unbounded(registry.KindFloat64).ValidateNext(tx.scratch[:0], r.Rest)
	if err != nil || abi.LoadFloat64(radius) < 0 {
		return fmt.Errorf("the radius of a search of %s must be a number from 0 up", class.view.Name)
	}
	r.Rest = rest
	found := tx.results(class, r.Uint())
	tx.neighbours = space.Near(tx.neighbours[:0], class.Class, position, centre, abi.LoadFloat64(radius))
	for _, n := range tx.neighbours {
		if !found.add(n.Object) {
			break
		}
	}
	clear(tx.neighbours)
	return found.err()
}

// readable returns an object that the call has been given.
func (tx *transaction) readable(id uint64) (*world.Object, *classView, error) {
	object := tx.reach(id)
	if object == nil {
		return nil, nil, fmt.Errorf("it used object %d, which has been destroyed or is out of reach", id)
	}
	class := tx.class(object.Layout().ID)
	if class == nil {
		return nil, nil, fmt.Errorf("it used a %s, a class that is no longer loaded", object.Layout().Name)
	}
	tx.depend(class, object.Space())
	return object, class, nil
}

func (tx *transaction) members(memberClass *classView, r *abi.Reader) error {
	if r.Array() != 2 {
		return errMalformed
	}
	object, class, err := tx.readable(r.Uint())
	if err != nil {
		return err
	}
	index, err := class.ownsMany(r.Uint())
	if err != nil {
		return err
	}
	found := tx.results(memberClass, 0)
	refs := abi.Reader{Rest: object.Field(class.Class, index)}
	for range refs.Array() {
		if member := tx.reach(refs.Uint()); member != nil && member.Layout().ID == memberClass.Layout.ID && !found.add(member) {
			break
		}
	}
	return found.err()
}

// inspect answers with what the host may have changed since the guest got the object.
func (tx *transaction) inspect(op abi.Op, r *abi.Reader) error {
	id := r.Uint()
	if op == abi.OpDescribe && tx.reach(id) == nil {
		// A watcher may hear of a change after the object has gone.
		tx.answer = append(tx.answer, abi.Nil)
		return nil
	}
	object, class, err := tx.readable(id)
	if err != nil {
		return err
	}
	if op == abi.OpDescribe {
		tx.merged = registry.Adapt(tx.merged[:0], class.Layout.Body, class.Live.Body, object.Row(class.Layout))
		tx.answer = class.Live.Body.Named(tx.answer, tx.merged)
		return nil
	}
	if op == abi.OpOwner {
		tx.answer = abi.AppendString(tx.answer, object.Owner())
		return nil
	}
	index, field, err := class.field(r.Uint())
	if err == nil {
		tx.answer = registry.Adapt(tx.answer, class.Layout.Body.Fields[index].Shape, field.Shape, object.Field(class.Class, index))
	}
	return err
}
