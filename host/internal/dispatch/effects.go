package dispatch

import (
	"errors"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxOutcomeBytes bounds the text of a refusal or a panic.
const maxOutcomeBytes = 8 << 10

var errMalformed = errors.New("it wrote malformed effects; see docs/abi.md")

// staged is an effect that waits for the commit. It has passed every check,
// so committing cannot fail.
type staged struct {
	op     abi.Op
	plugin *linked
	route  *route
	data   []byte
	to     string
	number uint64
	// account is the one that the call ran for.
	account   string
	tracking  *Tracking
	viewpoint *viewpoint
	outside   func()
	player    *Player
}

// Exchange implements abi.Host.
func (tx *transaction) Exchange(request []byte) (answer []byte, ok bool) {
	tx.answer = tx.answer[:0]
	if tx.err == nil {
		tx.err = tx.apply(request)
	} else {
		tx.locateFault(request)
	}
	return tx.answer, tx.err == nil
}

// locateFault adds the source line of the rule that the call broke, which the guest knows.
func (tx *transaction) locateFault(effects []byte) {
	r := abi.Reader{Rest: effects}
	if r.Array() == 2 && abi.Op(r.Uint()) == abi.OpPanic {
		tx.err = fmt.Errorf("%w\n%s", tx.err, outcomeText(&r))
	}
}

func outcomeText(r *abi.Reader) string {
	text := r.Text()
	return string(text[:min(len(text), maxOutcomeBytes)])
}

// arity is the length of each operation's array.
var arity = [256]uint8{
	abi.OpEmit: 5, abi.OpEmitAccount: 5, abi.OpEmitRoom: 5, abi.OpSend: 5, abi.OpBroadcast: 5,
	abi.OpReply: 5, abi.OpRewrite: 5, abi.OpAfter: 5, abi.OpEvery: 5, abi.OpSendGroup: 5,
	abi.OpWrite: 4, abi.OpDestroy: 2, abi.OpStopTimer: 2, abi.OpListen: 3,
	abi.OpTrack: 7, abi.OpCancel: 2, abi.OpMember: 4,
	abi.OpRefuse: 2, abi.OpVeto: 2, abi.OpPanic: 2,
	abi.OpGet: 4, abi.OpFind: 4, abi.OpEnsure: 4, abi.OpCreate: 4, abi.OpScan: 4, abi.OpPlayers: 2,
	abi.OpExpel: 4, abi.OpFetch: 6, abi.OpMove: 3, abi.OpListRooms: 3, abi.OpDescribe: 2,
	abi.OpAsk: 12, abi.OpAct: 5, abi.OpLink: 5, abi.OpSetOwner: 3, abi.OpShowTo: 3, abi.OpFollow: 4,
	abi.OpBetween: 4, abi.OpNear: 4, abi.OpMembers: 4, abi.OpOwner: 2, abi.OpField: 3, abi.OpDemolish: 2,
}

// apply runs a sequence of operations. A query or an outcome must be the last.
func (tx *transaction) apply(operations []byte) (err error) {
	var size int
	for ; len(operations) > 0; operations = operations[size:] {
		if tx.effects++; tx.effects <= tx.worker.limits.Effects && tx.result.outcome == passed &&
			len(operations) > abi.ObjectHeadSize && operations[0] == abi.FixArray|5 && operations[1] == byte(abi.OpStore) {
			size, err = tx.store(operations)
		} else {
			size, err = tx.applyFirst(operations)
		}
		if size == len(operations) || err != nil {
			break
		}
	}
	return err
}

func (tx *transaction) applyFirst(operations []byte) (size int, err error) {
	if tx.varied = true; tx.effects > tx.worker.limits.Effects {
		return 0, fmt.Errorf("one call made over %d effects: spread the work over several messages, or raise limits.effects", tx.worker.limits.Effects)
	}
	r := abi.Reader{Rest: operations}
	length, code := r.Array(), r.Uint()
	op := abi.Op(code)
	if tx.result.outcome != passed || code > 255 || length == 0 || int(arity[op]) != length {
		return 0, errMalformed
	}
	switch op {
	case abi.OpWrite:
		err = tx.write(&r)
	case abi.OpGet, abi.OpFind, abi.OpEnsure, abi.OpCreate, abi.OpScan, abi.OpBetween, abi.OpNear, abi.OpMembers:
		err = tx.query(op, &r)
	case abi.OpDestroy, abi.OpDemolish:
		err = tx.destroy(op, &r)
	case abi.OpLink:
		err = tx.link(&r)
	case abi.OpSetOwner:
		err = tx.setOwner(&r)
	case abi.OpShowTo:
		err = tx.showTo(&r)
	case abi.OpAsk:
		err = tx.ask(&r)
	case abi.OpExpel:
		err = tx.expel(&r)
	case abi.OpFetch:
		err = tx.fetch(&r)
	case abi.OpMove:
		err = tx.move(&r)
	case abi.OpListRooms:
		err = tx.listRooms(&r)
	case abi.OpFollow:
		err = tx.follow(&r)
	case abi.OpOwner, abi.OpField, abi.OpDescribe:
		err = tx.inspect(op, &r)
	case abi.OpPlayers:
		for _, player := range tx.worker.cascade.room.members(tx.listener.plugin.Name, string(r.Text())) {
			tx.answer = abi.AppendString(tx.answer, player.Account)
		}
	case abi.OpStopTimer:
		name := r.Text()
		err = tx.stage(staged{op: op, to: string(name[:min(len(name), maxNameBytes+1)])})
	case abi.OpListen:
		err = tx.listen(&r)
	case abi.OpTrack:
		err = tx.track(&r)
	case abi.OpCancel:
		err = tx.stage(staged{op: op, number: r.Uint()})
	case abi.OpMember:
		err = tx.member(&r)
	case abi.OpRefuse, abi.OpVeto, abi.OpPanic:
		err = tx.conclude(op, outcomeText(&r))
	default:
		err = tx.post(op, &r)
	}
	if r.Failed || (op >= abi.OpGet && op < abi.OpExpel && err == nil && len(r.Rest) > 0) {
		return 0, errMalformed
	}
	size = len(operations) - len(r.Rest)
	if t := tx.worker.tape; t != nil && err == nil {
		t.noteOperation(op, operations[:size])
	}
	return size, err
}

func (tx *transaction) stage(s staged) error {
	s.plugin, s.account = tx.listener.plugin, tx.account
	s.tracking, tx.tracking = tx.tracking, nil
	tx.staged = append(tx.staged, s)
	c, weight := &tx.worker.cascade, effectOverhead
	if s.op == abi.OpBroadcast || s.op == abi.OpSendGroup || s.op == abi.OpAct {
		each := recipientOverhead
		if s.tracking != nil || len(s.route.approvers) > 0 {
			each = effectOverhead
		}
		weight += each * len(c.room.members(s.plugin.Name, s.to))
	}
	return c.weigh(weight)
}

func (tx *transaction) conclude(op abi.Op, text string) error {
	switch {
	case op == abi.OpPanic:
		return errors.New(text)
	case op == abi.OpRefuse:
		tx.result = result{refused, text}
	case tx.listener.Phase != abi.Guard && tx.listener.Phase != abi.Approve:
		return errors.New("only a guard can veto: return an ordinary error, or listen as a guard")
	default:
		tx.result = result{vetoed, text}
	}
	return nil
}

func (tx *transaction) listen(r *abi.Reader) error {
	index, on := r.Uint(), r.Bool()
	listeners := tx.listener.plugin.listeners
	if index >= uint64(len(listeners)) {
		return fmt.Errorf("it switched listener %d, but has only %d", index, len(listeners))
	}
	s := staged{op: abi.OpListen, to: listeners[index].key}
	if on {
		s.number = 1
	}
	return tx.stage(s)
}

// post takes an effect that carries a message.
func (tx *transaction) post(op abi.Op, r *abi.Reader) error {
	w := tx.worker
	id, to, number := r.Uint(), r.Text(), r.Uint()
	route := w.build.route(abi.TypeID(id))
	if route == nil || id>>32 != 0 {
		return fmt.Errorf("it used the type ID %#08x, which is no message that is loaded", id)
	}
	if len(to) > maxNameBytes {
		return fmt.Errorf("it addressed %s with a name of %d bytes; the limit is %d", route.typ.Name, len(to), maxNameBytes)
	}
	if op == abi.OpRewrite {
		return tx.rewriteAs(route, r)
	}
	data, err := tx.validate(route.typ, r)
	if err != nil {
		return err
	}
	s := staged{op: op, route: route, data: data, to: tx.intern(to), number: number}
	if err := tx.permit(&s); err != nil {
		return err
	}
	if p := tx.listener.plugin; route.sentBy[p.index].Load()&(1<<op) == 0 {
		p.noteSending(route, op)
	}
	return tx.stage(s)
}

// intern avoids allocating the name of an account that is in the room.
func (tx *transaction) intern(name []byte) string {
	if len(name) == 0 {
		return ""
	}
	if a := tx.worker.held(name); a != nil {
		return a.space.Account
	}
	return string(name)
}

// validate moves a message from the guest's effects into the cascade.
func (tx *transaction) validate(typ *registry.Type, r *abi.Reader) ([]byte, error) {
	c := &tx.worker.cascade
	start := len(c.arena)
	arena, rest, err := typ.Body.ValidateNext(c.arena, r.Rest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", typ.Name, err)
	}
	c.arena, r.Rest = arena, rest
	return arena[start:], c.weigh(0)
}

func (tx *transaction) rewriteAs(route *route, r *abi.Reader) (err error) {
	l, m := tx.listener, tx.message
	if l.Phase != abi.Guard || route != m.route || route.typ == joinType {
		return fmt.Errorf("it rewrote %s, which only a guard of that type can do, and never to a join", route.typ.Name)
	}
	view := l.plugin.view(l.Type)
	if view != nil && view != route.typ && !l.Named {
		// Bounds are checked on the merged message, by the live type: the
		// guard may have been built when they were tighter.
		if tx.scratch, r.Rest, err = route.typ.Body.ValidateNext(tx.scratch[:0], r.Rest); err != nil {
			return fmt.Errorf("%s: %w", route.typ.Name, err)
		}
		edited := registry.Adapt(nil, route.typ.Body, view.Body, tx.scratch)
		r = &abi.Reader{Rest: registry.Merge(nil, route.typ.Body, view.Body, m.data, edited)}
	}
	tx.rewrite, err = tx.validate(route.typ, r)
	return err
}
