package dispatch

import (
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxOutside bounds the effects on the world outside, such as queries of the
// store and HTTP requests, that are waiting or under way.
const maxOutside = 10_000

// outside stages an effect that happens on the worker, once all that the call
// has seen is durable. It must not begin a cascade.
func (tx *transaction) outside(effect func()) error {
	e := tx.worker.engine
	if tx.emits++; e.outside.Load()+int64(tx.emits) > maxOutside {
		return fmt.Errorf("over %d queries, HTTP requests, moves and kicks are waiting", maxOutside)
	}
	return tx.stage(staged{op: abi.OpAsk, outside: effect})
}

func (w *Worker) commitOutside(effect func()) {
	e := w.engine
	e.outside.Add(1)
	w.cascade.outbox = append(w.cascade.outbox, posted{wait: w.tx.wait, settled: func() {
		effect()
		e.outside.Add(-1)
	}})
}

// askLater has work done off the workers. What it returns comes to the call's
// plugin as one of the host's messages.
func (tx *transaction) askLater(typ *registry.Type, tag uint64, work func() (data []byte)) error {
	w, e := tx.worker, tx.worker.engine
	p := &parcel{to: w.cascade.returnAddress(tx.account), message: message{
		route: w.build.route(typ.ID), only: tx.listener.plugin.Name,
		envelope: envelope{account: tx.account, cause: tx.message.cause, tag: tag},
	}}
	return tx.outside(func() {
		e.outside.Add(1)
		e.reading.Go(func() {
			p.data = work()
			e.ship(p)
			e.outside.Add(-1)
		})
	})
}
