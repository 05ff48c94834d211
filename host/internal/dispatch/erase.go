package dispatch

import "context"

// Erase disconnects an account and removes its objects, keys and timers, from
// memory and from the store. It returns once that is durable.
func (e *Engine) Erase(ctx context.Context, name string) error {
	if err := CheckName("account", name); err != nil {
		return err
	}
	done := make(chan struct{})
	var erase letter
	erase.deliver = func(holder *Room, a *account) {
		w := holder.worker
		if holder != w.offline {
			// What its leaving writes must go too.
			if a.player != nil {
				a.player.dismiss(Denied, "the account has been erased")
			}
			e.accounts.post(name, erase)
			return
		}
		for _, timers := range holder.timers {
			for key, t := range timers {
				if key.account == name {
					holder.dropTimer(t)
				}
			}
		}
		a.detach()
		a.space.Discard()
		a.keys = nil
		if e.store != nil {
			a.space.Unstored = e.store.Erase(name)
		}
		w.delay(a.space.Unstored, func() { close(done) })
	}
	e.accounts.post(name, erase)
	return e.await(ctx, done)
}

// Save hands an account's lazy changes to the store now.
func (e *Engine) Save(ctx context.Context, name string) error {
	if err := CheckName("account", name); err != nil {
		return err
	}
	done := make(chan struct{})
	e.accounts.post(name, letter{deliver: func(holder *Room, a *account) {
		holder.saveNow(&a.space)
		close(done)
	}})
	return e.await(ctx, done)
}

func (e *Engine) await(ctx context.Context, done chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-e.stop:
		return ErrClosed
	}
}
