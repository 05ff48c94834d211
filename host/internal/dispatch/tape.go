package dispatch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/recording"
	"github.com/thwonk-host/thwonk/host/internal/world"
	"github.com/thwonk-host/thwonk/host/registry"
)

// A recording has each input to each room: the objects that arrive, and the
// first message of every cascade, be it from a client, a timer, the store or
// another room. With each it has the effects, as text, for a replay to compare.

// unrecordedIDs is above every ID that a server gives out.
const unrecordedIDs = 1 << 52

// tape is one worker's part in a recording or a replay.
type tape struct {
	worker *Worker
	// out is nil in a replay.
	out *recording.Writer
	// cascade is the one being noted, and script what a replay expects of it.
	cascade, script *recording.Cascade
	// changed says which plugins differ from the recorded ones.
	changed map[string]bool
	// operations is what the running call has done, besides messages and objects.
	operations []string
}

func (w *Worker) useTape(out *recording.Writer) {
	w.tape = &tape{worker: w, out: out}
	w.observe()
	w.tx.objects.Renumber = w.tape.id
}

func (w *Worker) replaying() bool { return w.tape != nil && w.tape.out == nil }

func (t *tape) add(room *Room, entry recording.Entry, size int) {
	if t.out != nil {
		entry.Worker, entry.Room = t.worker.index, room.Name
		t.out.Add(&entry, size+letterOverhead)
	}
}

func (e *Engine) recordBuild(next, old *swap) {
	build, size := &recording.Build{Number: next.number}, 0
	for _, p := range next.build.plugins {
		plugin := recording.Plugin{Name: p.Name, Unchanged: old.instances[p.Plugin] != nil}
		if !plugin.Unchanged {
			plugin.Code, plugin.Settings = p.Code, p.Settings
		}
		build.Plugins, size = append(build.Plugins, plugin), size+len(plugin.Code)
	}
	for _, schema := range next.build.Types.Schemas() {
		if p := next.build.plugin(schema.Name); schema != registry.System() && (p == nil || p.Schema == nil) {
			build.Schemas = append(build.Schemas, schema.Text())
		}
	}
	e.config.Record.Add(&recording.Entry{Build: build}, size)
}

func (t *tape) attach(room *Room, space *world.Space) {
	if t.out == nil || t.out.Stopped() {
		return
	}
	entry, size := &recording.Space{Account: space.Account}, 0
	for object := range space.All() {
		fields := registry.Compact(nil, object.Row(object.Layout()))
		size += len(fields) + letterOverhead
		entry.Objects = append(entry.Objects, recording.Object{
			Class: uint32(object.Layout().ID), ID: object.ID, Version: object.Version, Owner: object.Owner(), Set: object.Set(), Fields: fields,
		})
	}
	t.add(room, recording.Entry{Attach: entry}, size)
}

// begin notes a cascade's first message, unless that has been done.
func (t *tape) begin(kind string, p *parcel) {
	w := t.worker
	if t.cascade != nil || (t.out != nil && t.out.Stopped()) {
		return
	}
	t.cascade = &recording.Cascade{Kind: kind, Message: p.encode(nil).Data, Now: w.tx.call.Now, Seed: w.cascade.room.seed}
	if a := w.cascade.account; a != nil {
		t.cascade.Holder = a.space.Account
	}
	if t.script != nil {
		w.tx.call.Now, w.cascade.room.seed = t.script.Now, t.script.Seed
	}
}

func (t *tape) end() {
	if c := t.cascade; c != nil && t.out != nil {
		size := len(c.Message)
		for _, effect := range c.Effects {
			size += len(effect) + 32
		}
		t.add(t.worker.cascade.room, recording.Entry{Cascade: c}, size)
		t.cascade = nil
	}
}

// id notes a new object's ID. In a replay it gives the recorded one.
func (t *tape) id(fresh uint64) uint64 {
	if t.cascade == nil {
		return fresh
	}
	if n := len(t.cascade.IDs); t.script != nil {
		// One that was not recorded must not meet one that was.
		if fresh += unrecordedIDs; n < len(t.script.IDs) && t.worker.cascade.room.world.Get(t.script.IDs[n]) == nil {
			fresh = t.script.IDs[n]
		}
	}
	t.cascade.IDs = append(t.cascade.IDs, fresh)
	return fresh
}

// call notes a call's outcome. In a replay it first repeats any recorded mishap.
func (t *tape) call(l *listener, m *message, account string) result {
	w := t.worker
	if t.cascade == nil || l.Phase == abi.Approve {
		return w.invoke(l, m, account)
	}
	if t.script != nil {
		for _, mishap := range t.script.Mishaps {
			if mishap.Listener == l.key && mishap.Message == m.place && (!mishap.Trapped || !t.changed[l.plugin.Name]) {
				return t.mishap(l, m, mishap.Trapped, mishap.Text)
			}
		}
	}
	before, ids := w.tx.mark(), len(t.cascade.IDs)
	t.operations, w.tx.mishap = t.operations[:0], none
	outcome := w.invoke(l, m, account)
	switch {
	case w.tx.mishap != none:
		t.cascade.IDs = t.cascade.IDs[:ids]
		return t.mishap(l, m, w.tx.mishap == trapped, outcome.text)
	case outcome.outcome == failed:
		t.note(l, "fails")
	case outcome.outcome == refused:
		t.note(l, fmt.Sprintf("refuses with %q", outcome.text))
	default:
		t.noteEffects(l, m, before)
		if outcome.outcome == vetoed {
			t.note(l, fmt.Sprintf("vetoes with %q", outcome.text))
		}
	}
	return outcome
}

func (t *tape) mishap(l *listener, m *message, trap bool, text string) result {
	t.cascade.Mishaps = append(t.cascade.Mishaps, recording.Mishap{Listener: l.key, Message: m.place, Trapped: trap, Text: text})
	t.note(l, "is cut short")
	return result{failed, text}
}

func (t *tape) note(l *listener, effect string) {
	t.cascade.Effects = append(t.cascade.Effects, l.plugin.Name+" "+effect)
}

var verbs = map[abi.Op]string{
	abi.OpEmit: "emits", abi.OpEmitAccount: "emits to the account", abi.OpEmitRoom: "emits in the room", abi.OpSend: "sends to",
	abi.OpBroadcast: "broadcasts", abi.OpReply: "replies", abi.OpAfter: "sets the timer", abi.OpEvery: "repeats the timer",
	abi.OpSendGroup: "sends to the group", abi.OpAct: "acts",
}

func (t *tape) noteEffects(l *listener, m *message, before savepoint) {
	tx := &t.worker.tx
	touches := slices.Collect(tx.objects.Touches(before.objects))
	// The order of writes within a call makes no difference to anyone.
	slices.SortFunc(touches, func(a, b world.Touch) int {
		return cmp.Or(cmp.Compare(a.Object.ID, b.Object.ID), cmp.Compare(a.Field, b.Field))
	})
	for _, touch := range slices.Compact(touches) {
		object, name := touch.Object, fmt.Sprint(touch.Class.Layout.Name, " ", touch.Object.ID)
		switch {
		case touch.Field >= 0 && !object.Dead():
			field := touch.Class.Layout.Body.Fields[touch.Field]
			t.note(l, "sets "+name+" "+field.Name+" to "+string(field.Shape.ToJSON(nil, object.Field(touch.Class, touch.Field))))
		case touch.Field < 0 && object.Dead():
			t.note(l, "destroys "+name)
		case touch.Field < 0:
			t.note(l, fmt.Sprintf("has %s with the owner %q and the set %q", name, object.Owner(), object.Set()))
		}
	}
	for _, s := range tx.staged[before.staged:] {
		if s.route == nil {
			continue
		}
		text, data := verbs[s.op], s.data
		if s.to != "" {
			text += fmt.Sprintf(" %q", s.to)
		}
		if s.number != 0 {
			text += fmt.Sprintf(" (%d)", s.number)
		}
		if s.op == abi.OpAct {
			data, _ = s.route.body.Validate(nil, data[actionHeadSize:])
		}
		t.note(l, text+" "+s.route.typ.Name+" "+string(s.route.body.ToJSON(nil, data)))
	}
	for _, operation := range t.operations {
		t.note(l, operation)
	}
	if tx.rewrote {
		t.note(l, "rewrites it to "+string(m.route.body.ToJSON(nil, m.data)))
	}
}

var operationNames = map[abi.Op]string{
	abi.OpStopTimer: "stops a timer", abi.OpListen: "switches a listener", abi.OpTrack: "tracks a send", abi.OpCancel: "cancels a send",
	abi.OpMember: "changes a group", abi.OpFollow: "moves a viewpoint", abi.OpAsk: "queries the store",
	abi.OpExpel: "expels", abi.OpFetch: "fetches", abi.OpMove: "moves a player", abi.OpListRooms: "lists rooms",
}

// noteOperation takes an effect that has been accepted, as the guest spelled it.
func (t *tape) noteOperation(op abi.Op, spelling []byte) {
	if name := operationNames[op]; name != "" {
		if value, _, err := abi.DecodeValue(spelling); err == nil {
			t.operations = append(t.operations, fmt.Sprint(name, " ", value.([]any)[1:]))
		}
	}
}
