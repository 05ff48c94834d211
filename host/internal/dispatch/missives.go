package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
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

	Ticket cluster.Ticket `msgpack:",omitempty"`
}

// pack takes only plain types, which always encode.
func pack(value any) []byte {
	data, err := msgpack.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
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
	case m.Orders != nil:
		e.takeOrders(at, m.Orders, func(answers []Answer, err error) {
			packed := make([]farAnswer, len(answers))
			for i, answer := range answers {
				packed[i] = packAnswer(answer)
			}
			e.cluster.Answer(m.Ticket, pack(packed), err)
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
		return pack(m)
	}
	item.Lost = func() { e.cluster.Answer(ticket, nil, loss) }
	return item
}

func (e *Engine) choreItem(name string, c chore, done func(error)) *cluster.Item {
	item := &cluster.Item{To: cluster.Place{Account: name}, IfOwned: done == nil && c.Kind != choreStrike}
	item.Here = func(cluster.Hold) { e.doChore(name, c, done) }
	if done == nil {
		item.Encode = func() []byte { return pack(missive{Chore: &c}) }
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

type farAnswer struct {
	Reply    *farValue     `msgpack:",omitempty"`
	Refused  *RefusedError `msgpack:",omitempty"`
	Invalid  string        `msgpack:",omitempty"`
	Repeated bool          `msgpack:",omitempty"`
}

func packAnswer(answer Answer) farAnswer {
	far := farAnswer{Refused: answer.Refused, Repeated: answer.Repeated}
	if answer.Type != nil {
		far.Reply = new(packValue(answer.Type, answer.Data))
	}
	if answer.Invalid != nil {
		far.Invalid = answer.Invalid.Error()
	}
	return far
}

func (far farAnswer) unpack(types *registry.Registry) Answer {
	answer := Answer{Refused: far.Refused, Repeated: far.Repeated}
	if far.Invalid != "" {
		answer.Invalid = errors.New(far.Invalid)
	}
	if far.Reply != nil {
		var err error
		if answer.Type, answer.Data, err = far.Reply.unpack(types); err != nil {
			answer.Refused = &RefusedError{Reason: Failed, Text: "it ran on another node, whose reply cannot be read here: " + err.Error()}
		}
	}
	return answer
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
		item.Encode = func() []byte { return pack(encode()) }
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
			e.cluster.Answer(ticket, pack(farValue{typ, data}), nil)
		}}
		e.abroad.keepReceipt(ticket, out.Receipt)
	}
	e.postOutput(out)
	return nil
}

// emitAcross sends each room's or account's orders to its node together. That
// node looks their keys up, so a key that is sent to two nodes at once runs once.
func (e *Engine) emitAcross(ctx context.Context, orders []Order) ([]Answer, error) {
	type batch struct {
		orders []Order
		places []int
	}
	batches, firstWith := map[cluster.Place]*batch{}, map[string]Order{}
	for i, order := range orders {
		if first, repeated := firstWith[order.Key]; repeated {
			order.Room, order.Account = first.Room, first.Account
		} else if order.Key != "" {
			firstWith[order.Key] = order
		}
		to := cluster.Place{Account: order.Account}
		if order.Account == "" {
			to.Room = cmp.Or(order.Room, MainRoom)
		}
		// Any node can say what is wrong with a name.
		if CheckName("", to.Room+to.Account) != nil {
			to = cluster.Place{Room: MainRoom}
		}
		if batches[to] == nil {
			batches[to] = new(batch)
		}
		b := batches[to]
		b.orders, b.places = append(b.orders, order), append(b.places, i)
	}

	answers, done := make([]Answer, len(orders)), make(chan struct{})
	var mu sync.Mutex
	var failure error
	left := len(batches)
	for to, b := range batches {
		settle := func(some []Answer, err error) {
			mu.Lock()
			defer mu.Unlock()
			for i, answer := range some[:min(len(some), len(b.places))] {
				answers[b.places[i]] = answer
			}
			if failure, left = cmp.Or(failure, err), left-1; left == 0 {
				close(done)
			}
		}
		item := &cluster.Item{To: to, Here: func(at cluster.Hold) { e.takeOrders(at, b.orders, settle) }}
		for _, order := range b.orders {
			item.Size += len(order.Data)
		}
		e.cluster.Send(e.expecting(item, answerWait, func(data []byte, err error) {
			var far []farAnswer
			if err == nil {
				err = msgpack.Unmarshal(data, &far)
			}
			some := make([]Answer, len(far))
			for i := range far {
				some[i] = far[i].unpack(e.Build().Types)
			}
			settle(some, err)
		}, func(cluster.Ticket) missive { return missive{Orders: b.orders} }))
	}
	if len(batches) > 0 {
		if err := e.await(ctx, done); err != nil {
			return nil, err
		}
	}
	if failure != nil {
		return nil, fmt.Errorf("some of the messages may have run: %w", failure)
	}
	return answers, nil
}

func (e *Engine) takeOrders(at cluster.Hold, orders []Order, done func([]Answer, error)) {
	hold := at.Keep()
	// It ends with the engine at the latest.
	go func() { done(e.emitHere(e.ctx, orders, hold.Release)) }()
}
