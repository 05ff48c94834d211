package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	outboxRoom = "webhook"
	// beat is how often the outbox looks for retries that are due. Its timer is
	// stored, and so keeps the room open while anything waits.
	beat      = time.Second
	beatTimer = "beat"
	// maxFlights bounds one hook's requests at once. Sixteen hooks then stay
	// within the host's bound for a plugin.
	maxFlights = 4
	// flightPatience frees the place of a request whose answer was lost. The
	// host gives a request ten seconds.
	flightPatience = 30 * time.Second
	// maxQueueBytes bounds the bodies that wait for one hook.
	maxQueueBytes = 32 << 20
	// forgetAtOnce keeps the largest deliveries within what one search may return.
	forgetAtOnce = 32
	// timeBits is the part of a turn that holds Unix milliseconds.
	timeBits = 44
)

// outbox is the hooks, by name. Their deliveries are objects of outboxRoom.
type outbox map[string]*hook

func (o outbox) listen() {
	OnEnqueue(plugin.Handle, o.enqueue)
	OnPump(plugin.Handle, o.pump)
	OnStatus(plugin.Handle, report)
	OnForget(plugin.Handle, forget)
	plugin.OnErase(plugin.Handle, func(tx *plugin.Tx, m plugin.Erase) error {
		tx.EmitIn(outboxRoom, Forget(m))
		return nil
	})
	plugin.OnFetched(plugin.Handle, o.settle)
	plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, _ plugin.Load) error {
		switch tx.Room() {
		case "main":
			// Deliveries outlast their timer if the plugin or their hook is removed.
			tx.EmitIn(outboxRoom, Pump{})
		case outboxRoom:
			if clock, set := FindClock(tx); set {
				clock.Destroy()
			}
			tx.Emit(Pump{})
		}
		return nil
	})
}

func turn(q Queue, due time.Time) int64 { return q.Number()<<timeBits | due.UnixMilli() }

func ensureQueue(tx *plugin.Tx, name string) Queue {
	q := EnsureQueue(tx, name)
	if q.Number() == 0 {
		for range EachQueue(tx) {
			q.SetNumber(q.Number() + 1)
		}
	}
	return q
}

func (o outbox) enqueue(tx *plugin.Tx, m Enqueue) error {
	for _, name := range m.Hooks {
		h := o[name]
		if h == nil {
			continue
		}
		switch q := ensureQueue(tx, name); {
		case len(m.Body) == 0:
			drop(q, fmt.Sprintf("a message of over %d bytes as JSON", maxBodyBytes))
		case q.Queued() >= h.MaxQueued || q.Bytes()+int64(len(m.Body)) > maxQueueBytes:
			drop(q, fmt.Sprintf("a message, since %d are waiting", q.Queued()))
		default:
			d := NewDelivery(tx)
			d.SetHook(name)
			d.SetName(fmt.Sprintf("msg_%x_%016x", tx.Now().UnixNano(), tx.Rand().Uint64()))
			d.SetBody(m.Body)
			d.SetAccount(m.Account)
			d.SetCreated(tx.Now().UnixMilli())
			d.SetTurn(turn(q, tx.Now()))
			q.SetQueued(q.Queued() + 1)
			q.SetBytes(q.Bytes() + int64(len(m.Body)))
			startClock(tx)
		}
	}
	// Posting is a transaction of its own, so that a missing grant undoes only that.
	tx.Emit(Pump{})
	return nil
}

func startClock(tx *plugin.Tx) {
	if _, set := FindClock(tx); !set {
		NewClock(tx)
		tx.Every(beatTimer, beat, Pump{})
	}
}

func drop(q Queue, what string) {
	q.SetDropped(q.Dropped() + 1)
	log.Printf("hook %q has dropped %s", q.Hook(), what)
}

func (o outbox) pump(tx *plugin.Tx, _ Pump) error {
	waiting := false
	for q := range EachQueue(tx) {
		if h := o[q.Hook()]; h != nil && q.Queued() > 0 {
			waiting = true
			h.post(tx, q)
		}
	}
	if waiting {
		startClock(tx)
		return nil
	}
	if clock, set := FindClock(tx); set {
		clock.Destroy()
	}
	tx.StopTimer(beatTimer)
	return nil
}

// post starts the deliveries that have been due longest. The host holds each
// request until its delivery is stored.
func (h *hook) post(tx *plugin.Tx, q Queue) {
	now, flights := tx.Now(), EnsureFlights(tx, h.name)
	until := map[uint64]int64{}
	maps.Copy(until, flights.Until())
	maps.DeleteFunc(until, func(_ uint64, end int64) bool { return end <= now.UnixMilli() })
	if len(until) == maxFlights {
		return
	}
	for _, d := range DeliveryTurnBetween(tx, q.Number()<<timeBits, turn(q, now), maxFlights) {
		if tag := uint64(d.Ref()); until[tag] == 0 && len(until) < maxFlights {
			until[tag] = now.Add(flightPatience).UnixMilli()
			tx.Fetch(tag, h.request(d.Name(), d.Body(), now))
		}
	}
	flights.SetUntil(until)
}

func (o outbox) settle(tx *plugin.Tx, answer plugin.Fetched) error {
	d, found := GetDelivery(tx, plugin.Ref(answer.Tag))
	if !found {
		return nil
	}
	q, flights, now := EnsureQueue(tx, d.Hook()), EnsureFlights(tx, d.Hook()), tx.Now()
	until := map[uint64]int64{}
	maps.Copy(until, flights.Until())
	delete(until, answer.Tag)
	problem := problemOf(answer)
	if problem != "" && q.Problem() == "" {
		log.Printf("hook %q is failing, and will be tried again: %s", q.Hook(), problem)
	}
	q.SetProblem(problem)
	switch h := o[d.Hook()]; {
	case problem == "":
		q.SetDelivered(q.Delivered() + 1)
		remove(q, d)
	case h == nil:
	case now.Sub(time.UnixMilli(d.Created())) >= h.giveUpAfter:
		drop(q, fmt.Sprintf("%s after %d tries", d.Name(), d.Tries()+1))
		remove(q, d)
	default:
		d.SetTries(d.Tries() + 1)
		d.SetTurn(turn(q, now.Add(h.wait(d.Tries(), tx.Rand().Float64()))))
		// The place stays taken a while, which spares a failing endpoint the whole queue at once.
		until[answer.Tag] = now.Add(beat / 2).UnixMilli()
	}
	flights.SetUntil(until)
	tx.Emit(Pump{})
	return nil
}

func problemOf(answer plugin.Fetched) string {
	switch {
	case answer.Status/100 == 2:
		return ""
	case answer.Problem != "":
		return answer.Problem
	}
	return fmt.Sprint("the status was ", answer.Status)
}

func remove(q Queue, d Delivery) {
	q.SetQueued(q.Queued() - 1)
	q.SetBytes(q.Bytes() - int64(len(d.Body())))
	d.Destroy()
}

func forget(tx *plugin.Tx, m Forget) error {
	found := DeliveryAccountBetween(tx, m.Account, m.Account, forgetAtOnce)
	for _, d := range found {
		remove(EnsureQueue(tx, d.Hook()), d)
	}
	if len(found) == forgetAtOnce {
		tx.Emit(m)
	}
	return nil
}

func report(tx *plugin.Tx, _ Status) error {
	if tx.Room() != outboxRoom {
		return errors.New(`ask in the room "` + outboxRoom + `"`)
	}
	hooks := map[string]HookReport{}
	for q := range EachQueue(tx) {
		hooks[q.Hook()] = HookReport{Queued: q.Queued(), Delivered: q.Delivered(), Dropped: q.Dropped(), Problem: q.Problem()}
	}
	tx.Reply(Report{Hooks: hooks})
	return nil
}
