package dispatch

import (
	"errors"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// maxTries and maxInterval keep a plugin's numbers far from overflow.
	maxTries    = 1 << 20
	maxInterval = time.Hour
)

// Tracking is how a plugin wants one send tried.
type Tracking struct {
	Tries                 int
	Interval, MaxInterval time.Duration
	// Kick closes the connection when the tries have run out.
	Kick bool
	// Untracked sends it unreliably, whatever its type says.
	Untracked bool
	tag       uint64
}

func (tx *transaction) track(r *abi.Reader) error {
	t := &Tracking{tag: r.Uint(), Tries: int(min(r.Uint(), maxTries))}
	t.Interval = time.Duration(min(r.Uint(), uint64(maxInterval)))
	t.MaxInterval = time.Duration(min(r.Uint(), uint64(maxInterval)))
	t.Kick, t.Untracked = r.Bool(), r.Bool()
	if t.Untracked && *t != (Tracking{Untracked: true}) {
		return errors.New("an untracked send can have no other option")
	}
	next := *r
	next.Array()
	if op := abi.Op(next.Uint()); op != abi.OpSend && op != abi.OpBroadcast && op != abi.OpSendGroup {
		return errors.New("only a send to clients can be tracked")
	}
	tx.tracking = t
	return nil
}

// Mishap says why a send was not confirmed. The values are those of the enum
// thwonk.Mishap.
type Mishap uint16

// The mishaps.
const (
	Unconfirmed Mishap = iota
	Offline
	Withheld
	Superseded
)

type sendKey struct {
	plugin string
	tag    uint64
}

// Receipt carries the fate of a tagged send to one client back to its plugin.
// Its methods do nothing on a nil Receipt, and never run a plugin themselves.
type Receipt struct {
	// Stop is for the Client to set. It is called, on the client's worker, if
	// the plugin cancels the send.
	Stop func()

	key     sendKey
	account string
	home    *Room
	// asker is the account that the sending listener ran for.
	asker string
	// report stands in for home, if that is on another node.
	report func(typ abi.TypeID, data []byte)

	mu        sync.Mutex
	cancelled bool
	carrier   *Worker
	// recall cancels a send that has crossed to another node.
	recall func()
}

func (w *Worker) newReceipt(out *posted, account string) *Receipt {
	if out.Tracking == nil || out.Tracking.tag == 0 {
		return nil
	}
	room := w.cascade.room
	r := &Receipt{key: sendKey{out.sender, out.Tracking.tag}, account: account, home: room, asker: w.tx.account}
	if room.sends == nil {
		room.sends = map[sendKey]map[*Receipt]struct{}{}
	}
	if room.sends[r.key] == nil {
		room.sends[r.key] = map[*Receipt]struct{}{}
	}
	room.sends[r.key][r] = struct{}{}
	return r
}

// begin reports whether the send is still wanted, as w is about to carry it.
func (r *Receipt) begin(w *Worker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.carrier = w
	return !r.cancelled
}

func (r *Room) cancelSends(key sendKey) {
	for receipt := range r.sends[key] {
		receipt.cancel()
	}
	delete(r.sends, key)
}

func (r *Receipt) cancel() {
	r.mu.Lock()
	r.cancelled = true
	carrier, recall := r.carrier, r.recall
	r.mu.Unlock()
	if recall != nil {
		recall()
	}
	if carrier != nil {
		carrier.Post(func() {
			if r.Stop != nil {
				r.Stop()
			}
		})
	}
}

// Delivered reports that the client has acknowledged the message.
func (r *Receipt) Delivered() {
	if r != nil {
		r.settle(deliveredType.ID, r.fields(appendHead(nil, deliveredType)))
	}
}

// Undelivered reports that it has not, and never will.
func (r *Receipt) Undelivered(why Mishap) {
	if r != nil {
		r.settle(undeliveredType.ID, r.mishap(why))
	}
}

func (r *Receipt) mishap(why Mishap) []byte {
	return abi.Append16(r.fields(appendHead(nil, undeliveredType)), abi.Uint16, uint16(why))
}

// tidings is the message that tells the plugin.
func (r *Receipt) tidings(route *route, data []byte) *parcel {
	p := &parcel{message: message{route: route, data: data, only: r.key.plugin, envelope: envelope{account: r.asker, tag: r.key.tag}}}
	if p.to.room = r.home.Name; p.to.room == "" {
		p.to.account = r.asker
	}
	return p
}

func (r *Receipt) fields(b []byte) []byte {
	return abi.AppendString(abi.Append64(b, abi.Uint64, r.key.tag), r.account)
}

func (r *Receipt) settle(typ abi.TypeID, data []byte) {
	if r.report != nil {
		r.report(typ, data)
		return
	}
	w := r.home.worker
	w.postTo(r.home, len(data), func() {
		home := r.home
		waiting := home.sends[r.key]
		if _, wanted := waiting[r]; !wanted {
			return
		}
		if delete(waiting, r); len(waiting) == 0 {
			delete(home.sends, r.key)
		}
		if p := r.tidings(w.build.route(typ), data); home == w.offline {
			w.engine.ship(p)
		} else {
			w.open(home, nil, p)
		}
	})
}
