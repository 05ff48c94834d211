package world

import (
	"slices"
	"sort"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/internal/intmap"
)

// table is the objects of one class in one space.
type table struct {
	class  abi.TypeID
	space  *Space
	budget *Budget
	// stored says that the store has the objects, or is about to.
	stored bool
	// objects is in ID order. Destroyed ones stay until sweep, so that
	// destroying costs the same in any place and can be undone.
	objects []*Object
	slack   slack[*Object]
	dead    int
	// goneThrough is an ID up to which every object is destroyed.
	goneThrough uint64
	byNumber    intmap.Map[Object]
	byText      map[string]*Object

	indexes []fieldIndex
	// stale lists the objects that have changed since the indexes last looked.
	stale []*Object
}

// keyNumber packs a canonical integer or enum. The keys of a class are all of
// one width, so the packing is unambiguous.
func keyNumber(key []byte) (number uint64) {
	if len(key) == 9 {
		return abi.Load64(key)
	}
	for _, b := range key[1:] {
		number = number<<8 | uint64(b)
	}
	return number
}

func (t *table) link(object *Object) {
	t.goneThrough = min(t.goneThrough, object.ID-1)
	key := object.key()
	if key == nil {
		return
	}
	if key[0] != abi.Str32 {
		t.byNumber.Set(keyNumber(key), object)
		return
	}
	if t.byText == nil {
		t.byText = map[string]*Object{}
	}
	t.byText[string(key)] = object
}

func (t *table) unlink(object *Object) {
	key := object.key()
	if key == nil {
		return
	}
	if key[0] != abi.Str32 {
		t.byNumber.Delete(keyNumber(key))
	} else {
		delete(t.byText, string(key))
	}
}

// insert adds an object at its place, which for a new one is the end. Like cut,
// it returns how many others it shifts.
func (t *table) insert(object *Object) int {
	at := len(t.objects)
	if at > 0 && t.objects[at-1].ID > object.ID {
		at -= len(t.after(object.ID))
	}
	t.objects = t.slack.replace(t.objects, at, 0, object)
	t.link(object)
	return shifted(len(t.objects), at, 1)
}

// cut takes an object out of the list at once.
func (t *table) cut(object *Object) int {
	at := len(t.objects) - len(t.after(object.ID)) - 1
	t.objects = t.slack.replace(t.objects, at, 1)
	return shifted(len(t.objects), at, 0)
}

func (t *table) after(id uint64) []*Object {
	// A scan asks for the two ends, which spare it a search through cold objects.
	if n := len(t.objects); n == 0 || id < t.objects[0].ID {
		return t.objects
	} else if id >= t.objects[n-1].ID {
		return t.objects[n:]
	}
	return t.objects[sort.Search(len(t.objects), func(i int) bool { return t.objects[i].ID > id }):]
}

// living returns the objects from the oldest that is not destroyed. A call that
// drains a queue passes each destroyed one only once.
func (t *table) living() []*Object {
	rest := t.after(t.goneThrough)
	for ; len(rest) > 0 && rest[0].dead; rest = rest[1:] {
		t.goneThrough = rest[0].ID
	}
	return rest
}

func (t *table) sweep() {
	// A queue destroys from the front; trimming there keeps its first object
	// one step away.
	for len(t.objects) > 0 && t.objects[0].dead {
		t.objects[0] = nil
		t.objects = t.objects[1:]
		t.dead--
	}
	if t.dead > len(t.objects)/2 {
		t.objects = slices.DeleteFunc(t.objects, func(object *Object) bool { return object.dead })
		t.dead = 0
	}
}
