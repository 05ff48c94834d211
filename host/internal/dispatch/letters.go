package dispatch

import (
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/registry"
)

// A parcel from a persistent transaction, and a timer with a persistent message,
// is kept in the store as a letter until it has been handled. A letter is one
// msgpack array, part of the store's format: it can only grow at the end.

// schedule is what a timer adds to its parcel.
type schedule struct {
	name   string
	due    time.Time
	period time.Duration
}

// encode makes a letter of the parcel. when is nil unless it is a timer's.
func (p *parcel) encode(when *schedule) store.Letter {
	keys := make([]string, len(p.listeners))
	for i, l := range p.listeners {
		keys[i] = l.key
	}
	var key [2]string
	if p.key != nil {
		key = [2]string{p.key.account, p.key.name}
	}
	var timer []any
	if when != nil {
		timer = []any{when.name, when.due.UnixNano(), when.period}
	}
	return store.Letter{ID: p.letter, Account: p.to.account, Data: abi.AppendAny(nil, []any{
		p.route.typ.ID, registry.Compact(nil, p.data), p.errand, keys,
		p.to.room, p.to.account, p.back.room, p.back.account, p.answerTo.room, p.answerTo.account,
		p.origin, p.sender, p.account, p.cause, p.tag, p.only, p.asker, p.answered, p.stopped, key, timer,
	})}
}

var errTypeAbsent = errors.New("its type is not loaded")

// decodeLetter undoes encode. typeOf finds the message's type.
func decodeLetter(stored store.Letter, typeOf func(abi.TypeID) *registry.Type) (p *parcel, keys []string, when *schedule, err error) {
	r := abi.Reader{Rest: stored.Data}
	text := func() string { return string(r.Text()) }
	r.Array()
	id := abi.TypeID(r.Uint())
	payload, _, _ := abi.DecodeValue(r.Raw())
	p = &parcel{letter: stored.ID, errand: errand(r.Uint())}
	for n := r.Array(); n > 0 && !r.Failed; n-- {
		keys = append(keys, text())
	}
	p.to, p.back, p.answerTo = address{text(), text()}, address{text(), text()}, address{text(), text()}
	p.envelope = envelope{origin: abi.Origin(r.Uint()), sender: text(), account: text(), cause: text(), tag: r.Uint()}
	p.only, p.asker, p.answered, p.stopped = text(), text(), r.Bool(), r.Bool()
	r.Array()
	if account, name := text(), text(); name != "" {
		p.key = &idempotencyKey{account: account, name: name}
	}
	if r.Array() > 0 {
		when = &schedule{text(), time.Unix(0, int64(r.Uint())), time.Duration(r.Uint())}
	}
	compact, isBinary := payload.([]byte)
	if r.Failed || !isBinary || p.errand > runAll || (len(keys) == 0 && p.errand != dispatchAll && p.errand != runAll) {
		return nil, nil, nil, errors.New("it is damaged")
	}
	typ := typeOf(id)
	if typ == nil {
		return nil, nil, when, errTypeAbsent
	}
	if p.data, err = typ.Body.Validate(nil, compact); err != nil {
		return nil, nil, nil, fmt.Errorf("%s: %w", typ.Name, err)
	}
	if p.route = (&route{typ: typ}); p.stopped {
		p.refused = &RefusedError{Type: typ.Name, Reason: Failed, Text: faultText}
	}
	return p, keys, when, nil
}

// recover sets the stored timers again, before any plugin can set its own, and
// keeps the other letters until there are plugins to take them.
func (e *Engine) recover() error {
	lastID, letters, err := e.store.Recover()
	if err != nil {
		return err
	}
	firstID := e.accounts.ids.Last()
	e.accounts.ids.Raise(lastID)
	e.poolStart = int(e.accounts.ids.Last() - firstID)
	for _, stored := range letters {
		if p, when, err := e.storedTimer(stored); err != nil {
			e.undelivered.letters = append(e.undelivered.letters, stored)
		} else if err := e.setStoredTimer(p, when, func() {}); err != nil {
			return err
		}
	}
	return nil
}

var errNoTimer = errors.New("it is no timer")

// storedTimer needs no plugin to be loaded, since the store remembers the type.
func (e *Engine) storedTimer(stored store.Letter) (*parcel, *schedule, error) {
	p, _, when, err := decodeLetter(stored, e.store.Types().Widest)
	if err == nil && when == nil {
		err = errNoTimer
	}
	return p, when, err
}

// setStoredTimer calls done once the timer is set.
func (e *Engine) setStoredTimer(p *parcel, when *schedule, done func()) (err error) {
	room := e.accounts.offlineHolder(p.to.account)
	if p.to.room != "" {
		if room, err = e.Hold(p.to.room); err != nil {
			return err
		}
	}
	room.worker.Post(func() {
		room.restoreTimer(p, when)
		done()
	})
	return nil
}

// redeliver ships the stored letters whose types and listeners the latest build has.
func (e *Engine) redeliver() {
	e.undelivered.Lock()
	letters := e.undelivered.letters
	e.undelivered.letters = nil
	e.undelivered.Unlock()
	for _, stored := range letters {
		if p := e.deliverable(stored); p != nil {
			e.ship(p)
		}
	}
}

// deliverable returns nil for a letter that it has kept for a later build.
func (e *Engine) deliverable(stored store.Letter) *parcel {
	e.undelivered.Lock()
	defer e.undelivered.Unlock()
	build := e.Build()
	p, keys, when, err := decodeLetter(stored, build.Types.ByID)
	if err == nil && when == nil && p.errand != dispatchAll {
		for i, key := range keys {
			if l := build.listeners[key]; l != nil {
				p.listeners = append(p.listeners, l)
			} else if i == 0 && p.errand != runAll {
				err = fmt.Errorf("the listener %q is not loaded", key)
			}
		}
	}
	if err != nil || when != nil {
		e.config.Log.Warn("a stored message cannot be delivered yet, and stays in the store", "id", stored.ID, "why", err)
		e.undelivered.letters = append(e.undelivered.letters, stored)
		return nil
	}
	return p
}

// listenersOf has a stand-in, which open passes over, for each listener that has gone.
func (b *Build) listenersOf(typ *registry.Type, keys []string) (listeners []*listener) {
	for _, key := range keys {
		l := b.listeners[key]
		if l == nil || b.route(abi.IDOf(l.Type)) != b.route(typ.ID) {
			l = &listener{key: key}
		}
		listeners = append(listeners, l)
	}
	return listeners
}
