package dispatch

import (
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

const (
	// returnWait is how long a client's or the operator's message may stay on
	// another node before its sender is told that it has failed.
	returnWait = 10 * time.Second
	// spreadLife is about how long a cascade that crosses nodes is remembered.
	spreadLife = 30 * time.Second

	unreturnedText = "another node did not answer in time, and it may have run"
)

// abroad is what a node remembers of messages that cross to or from others.
type abroad struct {
	mu   sync.Mutex
	last uint64
	// askers has the parcels whose senders wait here for them to come back.
	askers map[uint64]*parcel
	// receipts has those of other nodes' sends, until they are settled.
	receipts map[cluster.Ticket]*Receipt
	// spreads has the cascades seen since turned, and those of the period before.
	spreads [2]map[cluster.Ticket]*spread
	turned  time.Time
}

// farParcel is a parcel's letter, and what a letter has no need of.
type farParcel struct {
	ID      uint64
	Letter  []byte
	Refused *RefusedError `msgpack:",omitempty"`
	Changes world.Mask    `msgpack:",omitempty"`
	Asker   *farAsker     `msgpack:",omitempty"`
	Spread  *farSpread    `msgpack:",omitempty"`
}

// farAsker is the client or the operator who waits on another node. An answer
// goes back with the message.
type farAsker struct {
	Ticket  cluster.Ticket
	Replier string
	Answer  *farAnswer
	// home says that the message has come back.
	home bool
}

type farSpread struct {
	Name            cluster.Ticket
	Messages, Spent int64
	Overran, Struck bool
}

// parcelItem is for a timer if when is not nil.
func (e *Engine) parcelItem(p *parcel, when *schedule) *cluster.Item {
	var asker uint64
	return &cluster.Item{
		To: p.to.place(), From: p.from.place(), Epoch: max(p.wait, p.answerWait), Letter: p.letter, Size: len(p.data),
		Waits: func() { asker = e.awaitReturn(p) },
		Here: func(at cluster.Hold) {
			if asker != 0 && e.abroad.takeAsker(asker) == nil {
				// Its sender has been told that it may have run.
				late := *p
				late.player, late.settled = nil, nil
				p = &late
			}
			e.parcelHere(at, p, when)
		},
		Encode: func() []byte { return cluster.Pack(missive{Parcel: e.packParcel(p, when, asker)}) },
		Lost:   func() { e.giveUpOn(asker) },
	}
}

func (e *Engine) packParcel(p *parcel, when *schedule, asker uint64) *farParcel {
	far := &farParcel{ID: p.letter, Letter: p.encode(when).Data, Refused: p.refused, Changes: p.changes, Spread: e.packSpread(p.shared)}
	if p.errand >= runFirstAndReturn {
		if far.Asker = p.far; asker != 0 {
			far.Asker = &farAsker{Ticket: cluster.Ticket{Node: e.cluster.Lease().Node, Number: asker}}
		}
	}
	return far
}

func (e *Engine) parcelHere(at cluster.Hold, p *parcel, when *schedule) {
	if when == nil {
		e.shipHere(p)
		return
	}
	hold := at.Keep()
	if err := e.setStoredTimer(p, when, hold.Release); err != nil {
		hold.Release()
		e.config.Log.Error("a stored timer cannot be set, and waits until this node stops", "room", p.to.room, "error", err)
	}
}

// receiveParcel needs the hold only for a timer.
func (e *Engine) receiveParcel(at cluster.Hold, far *farParcel) error {
	build, stored := e.Build(), store.Letter{ID: far.ID, Data: far.Letter}
	e.accounts.ids.Raise(far.ID)
	p, keys, when, err := decodeLetter(stored, build.Types.Widest)
	if err != nil {
		if far.ID != 0 {
			e.undelivered.Lock()
			defer e.undelivered.Unlock()
			e.undelivered.letters = append(e.undelivered.letters, stored)
		}
		return err
	}
	p.listeners, p.shared = build.listenersOf(p.route.typ, keys), e.unpackSpread(far.Spread)
	if p.changes, p.far = far.Changes, far.Asker; far.Refused != nil {
		p.refused = far.Refused
	}
	if p.far != nil && p.far.Ticket.Node == e.cluster.Lease().Node {
		if sent := e.abroad.takeAsker(p.far.Ticket.Number); sent != nil {
			p.player, p.settled, p.key, p.far.home = sent.player, sent.settled, sent.key, true
		}
	}
	e.parcelHere(at, p, when)
	return nil
}

// answerAtHome gives the answer that a message has brought back from another node.
func (w *Worker) answerAtHome(m *message) {
	if far := m.far; far != nil && far.home {
		if m.far = nil; far.Answer != nil {
			w.answer(m, far.Replier, far.Answer.unpack(w.build.Types))
		}
	}
}

// awaitReturn returns 0 unless someone here waits for the parcel to come back.
func (e *Engine) awaitReturn(p *parcel) (number uint64) {
	if p.errand < runFirstAndReturn || p.player == nil && p.settled == nil {
		return 0
	}
	a := &e.abroad
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last++
	number, a.askers[a.last] = a.last, p
	time.AfterFunc(returnWait, func() { e.giveUpOn(number) })
	return number
}

func (a *abroad) takeAsker(number uint64) *parcel {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.askers[number]
	delete(a.askers, number)
	return p
}

// giveUpOn answers whoever waits. A stored message still runs.
func (e *Engine) giveUpOn(asker uint64) {
	if sent := e.abroad.takeAsker(asker); sent != nil {
		w, p := e.workers[0], *sent
		p.letter, p.key, p.far = 0, nil, nil
		w.Post(func() { w.abandon(w.offline, &p, unreturnedText) })
	}
}

func (a *abroad) keepReceipt(ticket cluster.Ticket, r *Receipt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.receipts[ticket] = r
}

func (a *abroad) takeReceipt(ticket cluster.Ticket) *Receipt {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.receipts[ticket]
	delete(a.receipts, ticket)
	return r
}

// A cascade has one spread on each node, however often it comes by, so its caps hold on each.

func (e *Engine) packSpread(s *spread) *farSpread {
	if s == nil {
		return nil
	}
	a := &e.abroad
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.name.Node == 0 {
		a.last++
		s.name = cluster.Ticket{Node: e.cluster.Lease().Node, Number: a.last}
	}
	a.remember(s)
	return &farSpread{s.name, s.messages.Load(), s.spent.Load(), s.overran.Load(), s.struck.Load()}
}

func (e *Engine) unpackSpread(far *farSpread) *spread {
	if far == nil {
		return nil
	}
	a := &e.abroad
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.spreads[0][far.Name]
	if s == nil {
		if s = a.spreads[1][far.Name]; s == nil {
			s = &spread{name: far.Name}
		}
		a.remember(s)
	}
	s.messages.Add(max(0, far.Messages-s.messages.Load()))
	s.spent.Add(max(0, far.Spent-s.spent.Load()))
	s.overran.CompareAndSwap(false, far.Overran)
	s.struck.CompareAndSwap(false, far.Struck)
	return s
}

func (a *abroad) remember(s *spread) {
	// maxSpreads keeps a busy node from remembering more than it can hold.
	const maxSpreads = 1 << 16
	if a.spreads[0] == nil || len(a.spreads[0]) >= maxSpreads || time.Since(a.turned) > spreadLife {
		a.spreads, a.turned = [2]map[cluster.Ticket]*spread{{}, a.spreads[0]}, time.Now()
	}
	a.spreads[0][s.name] = s
}
