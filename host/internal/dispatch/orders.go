package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

// Order is a message from the operator.
type Order struct {
	// Room defaults to main. If Account is set the message goes to wherever that
	// account is instead.
	Room, Account string
	Type          abi.TypeID
	Data          []byte
	// Key, if not empty, makes the order take effect once however often it is given.
	Key string
}

// Emit dispatches orders, in turn for each room or account, and returns their
// answers once all that they changed is stored. It may be called from any
// goroutine but a worker's.
func (e *Engine) Emit(ctx context.Context, orders []Order) ([]Answer, error) {
	if e.cluster != nil {
		return e.emitAcross(ctx, orders)
	}
	return e.emitHere(ctx, orders, func() {})
}

// emitHere calls given once the orders are with their holders, or never will be.
func (e *Engine) emitHere(ctx context.Context, orders []Order, given func()) ([]Answer, error) {
	known, unlock, err := e.claimKeys(ctx, orders)
	if err != nil {
		given()
		return nil, err
	}
	answers, left, done := make([]Answer, len(orders)), atomic.Int64{}, make(chan struct{})
	left.Store(int64(len(orders)) + 1)
	countDown := func() {
		if left.Add(-1) == 0 {
			unlock()
			close(done)
		}
	}
	// firstWith has the order that each new key came with. Its repeats are not given.
	firstWith := map[string]int{}
	for i, order := range orders {
		if _, repeated := firstWith[order.Key]; repeated {
			countDown()
			continue
		}
		key, spent := known[order.Key], true
		if key == nil && order.Key != "" {
			key, spent = &idempotencyKey{name: order.Key}, false
			firstWith[order.Key] = i
		}
		e.give(order, key, spent, func(answer Answer) {
			answer.Data = slices.Clone(answer.Data)
			answers[i] = answer
			countDown()
		})
	}
	given()
	countDown()
	if err := e.await(ctx, done); err != nil {
		return nil, err
	}
	for i, order := range orders {
		if first, ok := firstWith[order.Key]; ok && first != i {
			answers[i] = answers[first]
			answers[i].Repeated = true
		}
	}
	return answers, nil
}

// claimKeys looks up the orders' keys, and keeps other orders with keys waiting
// until unlock, so that two at once cannot both find a key unspent.
func (e *Engine) claimKeys(ctx context.Context, orders []Order) (known map[string]*idempotencyKey, unlock func(), err error) {
	var names []string
	for _, order := range orders {
		if order.Key != "" && CheckName("", order.Key) == nil {
			names = append(names, order.Key)
		}
	}
	known = map[string]*idempotencyKey{}
	if len(names) == 0 {
		return known, func() {}, nil
	}
	if e.store == nil {
		return nil, nil, errors.New("an idempotency key needs a store: give the server a data folder")
	}
	if unlock, err = e.claimed.lock(ctx, names); err != nil {
		return nil, nil, err
	}
	stored, err := e.store.OperatorKeys(ctx, names)
	if err != nil {
		unlock()
		return nil, nil, fmt.Errorf("looking up the keys: %w", err)
	}
	for name, answer := range stored {
		known[name] = storedKey(store.Key{Name: name, Answer: answer})
	}
	return known, unlock, nil
}

func (e *Engine) give(order Order, key *idempotencyKey, spent bool, settled func(Answer)) {
	fail := func(err error) { settled(Answer{Invalid: err}) }
	run := func(room *Room, a *account) {
		w := room.worker
		m, err := w.admit(room, order.Type, order.Data, abi.FromOperator)
		if err != nil {
			fail(err)
			return
		}
		w.enterAccount(a)
		if m.settled, m.account = settled, order.Account; key != nil && spent {
			w.repeat(m, key)
			return
		}
		w.runOnce(m, key)
	}
	if order.Key != "" {
		if err := CheckName("key", order.Key); err != nil {
			fail(err)
			return
		}
	}
	if order.Account != "" {
		if err := CheckName("account", order.Account); err != nil {
			fail(err)
			return
		}
		e.accounts.post(order.Account, letter{size: len(order.Data), deliver: run})
		return
	}
	room, err := e.Hold(cmp.Or(order.Room, MainRoom))
	if err != nil {
		fail(err)
		return
	}
	room.post(func() {
		defer room.Release()
		run(room, nil)
	}, func() {
		defer room.Release()
		fail(errors.New(loadFailedText))
	})
}

// claims is the operator's keys that are in use.
type claims struct {
	mu    sync.Mutex
	inUse map[string]chan struct{}
}

// lock takes all of the names at once.
func (c *claims) lock(ctx context.Context, names []string) (unlock func(), err error) {
	c.mu.Lock()
	for i := 0; i < len(names); i++ {
		if busy := c.inUse[names[i]]; busy != nil {
			c.mu.Unlock()
			select {
			case <-busy:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			c.mu.Lock()
			i = -1
		}
	}
	defer c.mu.Unlock()
	mine := make(chan struct{})
	for _, name := range names {
		c.inUse[name] = mine
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, name := range names {
			delete(c.inUse, name)
		}
		close(mine)
	}, nil
}
