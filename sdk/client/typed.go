package client

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// Class is a pointer to F, the generated Fields struct of a class.
type Class[F any] interface {
	*F
	ClassTypeInfo() *abi.TypeInfo
	LoadMsgpack(b []byte, keeper *abi.Keeper) []byte
}

// Typed is an object with its fields in a generated struct. A field that the
// client may not see, or that the server lacks, has its default.
type Typed[F any] struct {
	Object
	Fields F
}

// Get returns the object that a ref names, if it is in view and of F's class.
//
//	fighter, ok := client.Get[arena.FighterFields](c.Mirror(), hit.Target)
func Get[F any, P Class[F]](m Mirror, ref abi.Ref) (typed Typed[F], ok bool) {
	o, ok := m.Get(ref)
	if !ok || o.class.ID != P(&typed.Fields).ClassTypeInfo().ID {
		return typed, false
	}
	r := reader{client: m.client}
	ok = read[F, P](&r, o, &typed)
	return typed, ok
}

// All returns the objects in view of F's class, in the order of their IDs.
func All[F any, P Class[F]](m Mirror) []Typed[F] {
	objects := m.list(P(new(F)).ClassTypeInfo().ID)
	all, r := make([]Typed[F], len(objects)), reader{client: m.client}
	for i, o := range objects {
		if !read[F, P](&r, o, &all[i]) {
			return nil
		}
	}
	return all
}

// reader brings rows of one class from the public layout to that of generated code.
type reader struct {
	client *Client
	view   *classView
	row    []byte
	keeper abi.Keeper
}

// classView has, for each field of the client's own class, the index of the public one, or -1.
type classView struct {
	own, public *registry.Type
	sources     []int
}

// read fails, and closes the connection, if the two versions of the class cannot talk.
func read[F any, P Class[F]](r *reader, o Object, typed *Typed[F]) bool {
	if r.view == nil || r.view.public != o.class {
		var err error
		if r.view, err = r.client.types.Load().classView(P(&typed.Fields).ClassTypeInfo(), o.class); err != nil {
			r.client.abandon(err)
			return false
		}
	}
	r.row = abi.Append16(r.row[:0], abi.Array16, uint16(len(r.view.sources)))
	for i, own := range r.view.own.Body.Fields {
		if source := r.view.sources[i]; source >= 0 && o.visible(source) {
			r.row = registry.Adapt(r.row, o.class.Body.Fields[source].Shape, own.Shape, o.value(source))
		} else {
			r.row = append(r.row, own.Default...)
		}
	}
	typed.Object = o
	P(&typed.Fields).LoadMsgpack(r.row, &r.keeper)
	return true
}

func (t *types) classView(info *abi.TypeInfo, public *registry.Type) (*classView, error) {
	key := viewKey{info, public}
	if view, ok := t.classViews.Load(key); ok {
		return view.(*classView), nil
	}
	schema, err := parsed(info.Schema)
	if err != nil {
		return nil, err
	}
	view := &classView{own: schema.Type(info.Name), public: public}
	if err := agreeOnClass(view.own, public); err != nil {
		return nil, err
	}
	for _, own := range view.own.Body.Fields {
		view.sources = append(view.sources, slices.IndexFunc(public.Body.Fields, func(f *registry.Field) bool { return f.FirstName() == own.FirstName() }))
	}
	t.classViews.Store(key, view)
	return view, nil
}

// agreeOnClass asks a mirror of its own. The client's keeps the public layout, so
// that JSON has the newest fields and a class can be first used at any time.
func agreeOnClass(own, public *registry.Type) error {
	trial := replication.NewMirror(replication.MirrorConfig{})
	trial.Expect(own)
	if err := trial.Learn(&registry.Schema{Classes: []*registry.Type{public}}); err != nil {
		return &ClosedError{Code: session.CodeOutdated, Text: err.Error()}
	}
	return nil
}
