package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/registry"
)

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
