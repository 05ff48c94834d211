//go:build !wasip1

package plugin

import (
	"maps"
	"slices"
	"sync"

	"github.com/thwonk-host/thwonk/abi"
)

// link reaches the host by plain calls, as the Wasm import would.
type link struct {
	host abi.Host
	last []byte
}

func (l *link) exchange(request, answer []byte) int {
	if len(request) > 0 {
		var ok bool
		if l.last, ok = l.host.Exchange(request); !ok {
			return -1
		}
	}
	copy(answer, l.last)
	return len(l.last)
}

func (tx *Tx) self() *Tx { return tx }

func (r *record) owner() *Tx { return r.tx }

type nativeGuest struct {
	plugin *Plugin
	tx     Tx
}

// configuring guards the listeners that a plugin declares as it takes its settings.
var configuring sync.Mutex

// Configure implements abi.Configurable. Unlike Wasm, p stays as it was.
func (p *Plugin) Configure(settings []byte) (abi.Program, error) {
	if p.configure == nil {
		return p, nil
	}
	configuring.Lock()
	defer configuring.Unlock()
	before := *p
	defer func() { *p = before }()
	p.listeners, p.functions, p.views, p.named = slices.Clip(p.listeners), slices.Clip(p.functions), slices.Clip(p.views), maps.Clone(p.named)
	err := p.configure(settings)
	configured := *p
	return &configured, err
}

// Start makes an instance that runs the listeners natively, with no sandbox
// and no deadline. The host calls it once for each worker, so listeners may run
// concurrently.
func (p *Plugin) Start(func()) (abi.Guest, error) { return &nativeGuest{plugin: p}, nil }

func (g *nativeGuest) Handle(call *abi.Call) (effects []byte, _ error) {
	tx := &g.tx
	if size := len(call.Offer) + len(call.Message) + len(call.Envelope); size > len(tx.inbox) {
		tx.reserve(2 * size)
	}
	tx.inbox = append(append(append(tx.inbox[:0], call.Offer...), call.Message...), call.Envelope...)[:len(tx.inbox)]
	tx.link.host = call.Host
	defer func() {
		if tx.running {
			effects = tx.recovered(recover())
		}
	}()
	tx.begin(len(call.Offer), len(call.Offer)+len(call.Message))
	if err := g.plugin.functions[call.Listener](tx); err != nil || tx.busy {
		return tx.end(err), nil
	}
	tx.endPlainly()
	return tx.inbox[:len(call.Offer)], nil
}

func (g *nativeGuest) Close() {}
