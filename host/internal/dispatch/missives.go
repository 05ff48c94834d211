package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// answerWait is how long an operator waits for another node, and receiptWait a plugin.
	answerWait  = 30 * time.Second
	receiptWait = 2 * time.Minute
)

// missive is what crosses to another node. One of its members is set, and any answer
// goes to Ticket. It is msgpack with named fields, which two versions can both read.
type missive struct {
	Parcel *farParcel `msgpack:",omitempty"`
	Output *farOutput `msgpack:",omitempty"`
	Chore  *chore     `msgpack:",omitempty"`
	Orders []Order    `msgpack:",omitempty"`
	// Retry is for the mail that has been put aside.
	Retry bool `msgpack:",omitempty"`

	Ticket cluster.Ticket `msgpack:",omitempty"`
}

func (t tenant) Receive(at cluster.Hold, data []byte) {
	e, place := t.Engine, at.Place()
	if len(data) == 0 {
		if room, err := e.Hold(place.Room); err == nil {
			room.Release()
		}
		return
	}
	var m missive
	err := msgpack.Unmarshal(data, &m)
	switch {
	case err != nil:
	case m.Parcel != nil:
		err = e.receiveParcel(at, m.Parcel)
	case m.Output != nil:
		err = e.receiveOutput(place.Account, m.Output, m.Ticket)
	case m.Chore != nil:
		e.doChore(place.Account, *m.Chore, func(err error) { go e.cluster.Answer(m.Ticket, nil, err) })
	case m.Retry:
		e.retryHere(address{place.Room, place.Account})
	case m.Orders != nil:
		e.takeOrders(at, m.Orders, func(answers []Answer, err error) {
			packed := make([]farAnswer, len(answers))
			for i, answer := range answers {
				packed[i] = packAnswer(answer)
			}
			e.cluster.Answer(m.Ticket, cluster.Pack(packed), err)
		})
	default:
		err = errors.New("it is of a kind that only a newer version knows")
	}
	if err != nil {
		e.config.Log.Warn("a message from another node cannot be read", "room", place.Room, "account", place.Account, "error", err)
	}
}

// expecting completes an item whose outcome someone waits for. If it crosses, done
// gets the answer. It gets ErrNoAnswer if the item is lost or late, here or there.
func (e *Engine) expecting(item *cluster.Item, wait time.Duration, done func([]byte, error), encode func(cluster.Ticket) missive) *cluster.Item {
	var ticket cluster.Ticket
	here, loss := item.Here, cluster.ErrNowhere
	item.Waits = func() { ticket = e.cluster.Expect(wait, done) }
	item.Here = func(at cluster.Hold) {
		if ticket == (cluster.Ticket{}) || e.cluster.Forget(ticket) {
			here(at)
		}
	}
	item.Encode = func() []byte {
		m := encode(ticket)
		m.Ticket, loss = ticket, cluster.ErrNoAnswer
		return cluster.Pack(m)
	}
	item.Lost = func() { e.cluster.Answer(ticket, nil, loss) }
	return item
}

func (e *Engine) choreItem(name string, c chore, done func(error)) *cluster.Item {
	item := &cluster.Item{To: cluster.Place{Account: name}, IfOwned: done == nil && c.Kind != choreStrike}
	item.Here = func(cluster.Hold) { e.doChore(name, c, done) }
	if done == nil {
		item.Encode = func() []byte { return cluster.Pack(missive{Chore: &c}) }
		return item
	}
	return e.expecting(item, answerWait, func(_ []byte, err error) { done(err) }, func(cluster.Ticket) missive { return missive{Chore: &c} })
}

// farValue is a message in its shortest spelling.
type farValue struct {
	Type abi.TypeID
	Data []byte
}

func packValue(typ *registry.Type, data []byte) farValue {
	return farValue{typ.ID, registry.Compact(nil, data)}
}

// unpack returns it as this node knows the type.
func (v farValue) unpack(types *registry.Registry) (*registry.Type, []byte, error) {
	widest := types.Widest(v.Type)
	if widest == nil {
		return nil, nil, errTypeAbsent
	}
	data, err := widest.Body.Validate(nil, v.Data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", widest.Name, err)
	}
	typ := cmp.Or(types.ByID(v.Type), widest)
	return typ, registry.Adapt(nil, widest.Body, typ.Body, data), nil
}

// farOutput is a message for the client of an account that another node has.
type farOutput struct {
	Value         farValue
	Sender, Cause string
	Tracking      *Tracking
	Tag           uint64
}

func (e *Engine) outputItem(out posted, from address) *cluster.Item {
	item := &cluster.Item{To: cluster.Place{Account: out.far}, From: from.place(), Epoch: out.wait, Size: len(out.Data), IfOwned: true}
	item.Here = func(cluster.Hold) { e.postOutput(out) }
	encode := func() missive {
		return missive{Output: &farOutput{Value: packValue(out.Type, out.Data), Sender: out.sender, Cause: out.cause, Tracking: out.Tracking}}
	}
	r := out.Receipt
	if r == nil {
		item.Encode = func() []byte { return cluster.Pack(encode()) }
		return item
	}
	return e.expecting(item, receiptWait, func(answer []byte, err error) {
		var fate farValue
		switch {
		case errors.Is(err, cluster.ErrNowhere):
			r.Undelivered(Offline)
		case err != nil || msgpack.Unmarshal(answer, &fate) != nil:
			r.Undelivered(Unconfirmed)
		default:
			r.settle(fate.Type, fate.Data)
		}
	}, func(ticket cluster.Ticket) missive {
		recall := func() { e.assign(out.far, chore{Kind: choreCancel, Send: ticket}, nil) }
		r.mu.Lock()
		cancelled := r.cancelled
		r.recall = recall
		r.mu.Unlock()
		if cancelled {
			recall()
		}
		m := encode()
		m.Output.Tag = r.key.tag
		return m
	})
}

func (e *Engine) receiveOutput(account string, far *farOutput, ticket cluster.Ticket) (err error) {
	out := posted{far: account, sender: far.Sender, cause: far.Cause, Output: Output{Tracking: far.Tracking}}
	if out.Type, out.Data, err = far.Value.unpack(e.Build().Types); err != nil {
		return err
	}
	if far.Tag != 0 {
		out.Tracking.tag = far.Tag
		out.Receipt = &Receipt{key: sendKey{far.Sender, far.Tag}, account: account, report: func(typ abi.TypeID, data []byte) {
			e.abroad.takeReceipt(ticket)
			e.cluster.Answer(ticket, cluster.Pack(farValue{typ, data}), nil)
		}}
		e.abroad.keepReceipt(ticket, out.Receipt)
	}
	e.postOutput(out)
	return nil
}
