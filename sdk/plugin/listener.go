package plugin

import (
	"slices"
	"strconv"

	"github.com/thwonk-host/thwonk/abi"
)

// Phase says when a listener runs and what it may do.
type Phase = abi.Phase

const (
	// Guard listeners run first. One may rewrite the message with Tx.Rewrite,
	// or stop it by returning Veto. Any other error stops it too, unless the
	// guard is Optional.
	Guard = abi.Guard
	// Handle listeners act on a message, each in a transaction of its own.
	Handle = abi.Handle
	// Observe listeners see the messages that were not vetoed and did not fail.
	Observe = abi.Observe
	// Approve listeners guard a message on its way out, after the commit and
	// once for each client, whose account is Tx.Account. They may read objects
	// and return Veto, and nothing else.
	Approve = abi.Approve
)

// Listener is a declared listener, for Tx.Listen and Tx.Unlisten.
type Listener struct{ index int }

// Option adjusts a listener as it is declared.
type Option struct {
	apply  func(*abi.Listener)
	plugin *Plugin
}

// Before runs the listener ahead of those plugins' listeners in its phase.
func Before(plugins ...string) Option {
	return Option{apply: func(l *abi.Listener) { l.Before = append(l.Before, plugins...) }}
}

// After runs the listener behind those plugins' listeners in its phase.
func After(plugins ...string) Option {
	return Option{apply: func(l *abi.Listener) { l.After = append(l.After, plugins...) }}
}

// At runs the listener wherever the account in that field of the message is,
// online or not, and skips it when the field is empty. Generated code has a
// ready option for each account field, such as KillAtKiller.
func At(field string) Option { return Option{apply: func(l *abi.Listener) { l.At = field }} }

// Optional lets a message pass when this guard fails or is paused.
func Optional() Option { return Option{apply: func(l *abi.Listener) { l.Optional = true }} }

// Dormant leaves the listener off in each room until Tx.Listen.
func Dormant() Option { return Option{apply: func(l *abi.Listener) { l.Dormant = true }} }

// Name names the listener in the log, and to rooms, which remember by name
// across reloads whether it is on. The default is its type and phase, numbered
// in order of declaration if several share them.
func Name(name string) Option { return Option{apply: func(l *abi.Listener) { l.Name = name }} }

// In adds the listener to a plugin made by New.
func In(p *Plugin) Option { return Option{plugin: p} }

// Register declares a listener that decodes its own message. Generated code
// calls it.
func Register(typ *abi.TypeInfo, phase Phase, function func(*Tx) error, options []Option) Listener {
	p := &program
	l := abi.Listener{Type: typ.Name, Phase: phase}
	for _, option := range options {
		if option.plugin != nil {
			p = option.plugin
		} else {
			option.apply(&l)
		}
	}
	if l.Name == "" {
		l.Name = p.defaultName(phase.String() + " " + typ.Name)
	}
	if typ.Schema != nil && typ.Schema != systemSchema && !slices.Contains(p.views, typ.Schema) {
		p.views = append(p.views, typ.Schema)
	}
	p.listeners = append(p.listeners, l)
	p.functions = append(p.functions, function)
	return Listener{len(p.listeners) - 1}
}

func (p *Plugin) defaultName(base string) string {
	if p.named == nil {
		p.named = map[string]int{}
	}
	if p.named[base]++; p.named[base] > 1 {
		return base + " " + strconv.Itoa(p.named[base])
	}
	return base
}

// Listen switches a listener on in this room, from the next message.
func (tx *Tx) Listen(l Listener) { tx.switchListener(l, true) }

// Unlisten switches a listener off in this room, from the next message.
func (tx *Tx) Unlisten(l Listener) { tx.switchListener(l, false) }

func (tx *Tx) switchListener(l Listener, on bool) {
	tx.out = append(abi.Append32(tx.operation(abi.OpListen, 3), abi.Uint32, uint32(l.index)), abi.BoolByte(on))
}
