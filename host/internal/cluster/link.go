package cluster

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxBatchBytes is about the most that a link takes in one turn.
	maxBatchBytes = 1 << 20
	// longestRetry caps the wait before a part is sent again.
	longestRetry = 200 * time.Millisecond
)

// link carries this node's mail and calls to one other, a batch at a time. It
// repeats each part until that is answered or the node is known to be dead.
type link struct {
	node *Node
	to   int64
	wake bell
	life context.Context
	cut  context.CancelFunc
	// number is that of the last part.
	number uint64

	// stalled has the flights of a batch that has been sent in vain.
	stalled atomic.Pointer[[]flight]

	// These are guarded by node.mu.
	ready  []*place
	listed map[*place]struct{}
	calls  []entry
}

// flight is the items for one place in a batch.
type flight struct {
	place *place
	items []*Item
}

// link returns nil for a node that is dead. It needs n.mu held.
func (n *Node) link(to int64) *link {
	if l := n.links[to]; l != nil {
		return l
	}
	if _, _, dead := n.roster.peer(to); dead {
		return nil
	}
	l := &link{node: n, to: to, wake: newBell(), listed: map[*place]struct{}{}}
	l.life, l.cut = context.WithCancel(n.life)
	n.links[to] = l
	n.spawn(l.run)
	return l
}

func (l *link) list(p *place) {
	if _, listed := l.listed[p]; !listed {
		l.listed[p], l.ready = struct{}{}, append(l.ready, p)
		l.wake.ring()
	}
}

func (l *link) run() {
	n := l.node
	for l.life.Err() == nil {
		// What is not yet in flight can still be withdrawn, or leave with its sender.
		if !n.Connected() {
			sleep(l.life, longestRest)
			continue
		}
		flights, entries := l.load()
		if len(flights)+len(entries) == 0 {
			select {
			case <-l.wake:
			case <-l.life.Done():
			}
			continue
		}
		var mail []entry
		for _, f := range flights {
			for _, item := range f.items {
				item.encode()
				mail = append(mail, entry{To: item.To, Letter: item.Letter, Data: item.data})
			}
		}
		if bounced, outcome := l.carry(Pack(append(mail, entries...)), flights); outcome == answered {
			n.counters.items.Add(uint64(len(mail)))
			l.land(flights, func(item *Item) (again, lost bool) { return bounced[item.To], false })
		} else {
			l.salvage(flights, outcome == unseen)
		}
	}
	n.mu.Lock()
	for _, p := range l.ready {
		if n.life.Err() == nil {
			n.advance(p)
		}
	}
	n.mu.Unlock()
	n.calls.failAllTo(l.to)
}

// load takes the mail whose causes are stored, and all calls.
func (l *link) load() (flights []flight, calls []entry) {
	n := l.node
	n.mu.Lock()
	defer n.mu.Unlock()
	stored, room := n.config.Store.Stored(), maxBatchBytes
	l.ready = slices.DeleteFunc(l.ready, func(p *place) bool {
		if p.standing == theirs && p.owner == l.to && !p.flying && len(p.queue) > 0 {
			count := 0
			for ; count < len(p.queue) && room > 0 && p.queue[count].Epoch <= stored; count++ {
				item := p.queue[count]
				if room -= item.Size + itemOverhead; item.Letter != 0 {
					n.flying[item.Letter] = item
				}
			}
			if count == 0 {
				return false
			}
			flights, p.flying = append(flights, flight{p, slices.Clone(p.queue[:count])}), true
			clear(p.queue[:count])
			p.queue = p.queue[count:]
		}
		delete(l.listed, p)
		return true
	})
	calls, l.calls = l.calls, nil
	return flights, calls
}

// land ends flights. fate says which items are to be sent again, and which are lost.
func (l *link) land(flights []flight, fate func(*Item) (again, lost bool)) {
	n := l.node
	n.mu.Lock()
	defer n.mu.Unlock()
	l.stalled.Store(nil)
	for _, f := range flights {
		back := slices.DeleteFunc(f.items, func(item *Item) bool {
			again, lost := fate(item)
			if n.flying[item.Letter] == item {
				delete(n.flying, item.Letter)
			}
			switch {
			case lost:
				n.drop(item)
			case !again || item.void:
				n.count(item, -1)
			default:
				return false
			}
			return true
		})
		if f.place.flying = false; len(back) > 0 {
			f.place.putBack(back)
			n.restFrom(f.place)
		} else {
			f.place.rest = 0
		}
		if n.life.Err() == nil {
			n.advance(f.place)
		}
	}
}

// salvage sorts out flights to a node that has died. What it may have seen is not
// sent again, unless the store shows that it never took it.
func (l *link) salvage(flights []flight, unseen bool) {
	var letters []uint64
	for _, f := range flights {
		for _, item := range f.items {
			if item.Letter != 0 {
				letters = append(letters, item.Letter)
			}
		}
	}
	// If this fails the node is stopping, and its heir gets the letters.
	kept, _ := l.node.takeLetters(l.node.lease.Node, letters)
	l.land(flights, func(item *Item) (again, lost bool) {
		return kept[item.Letter] || item.Letter == 0 && unseen, item.Letter == 0 && !unseen
	})
}

// holdsUp reports whether a place, or an account that may go along with it, has mail
// in a batch that is getting no answer. It needs n.mu held.
func (l *link) holdsUp(at Place) bool {
	flights := l.stalled.Load()
	return flights != nil && slices.ContainsFunc(*flights, func(f flight) bool {
		return slices.ContainsFunc(f.items, func(item *Item) bool { return item.From == at || at.Room != "" && item.From.Account != "" })
	})
}

type outcome uint8

const (
	answered outcome = iota
	// unseen and unanswered are batches to a node that has died.
	unseen
	unanswered
)

// carry sends a batch, and returns the places that the other node does not have.
func (l *link) carry(batch []byte, flights []flight) (bounced map[Place]bool, result outcome) {
	n := l.node
	result = unseen
	for len(batch) > 0 {
		size := min(len(batch), n.wire.partBytes)
		l.number++
		p := part{From: n.lease.Node, To: l.to, Number: l.number, Generation: n.sent.Load(), Data: batch[:size], Last: size == len(batch)}
		for pause := firstRest; ; pause = min(2*pause, longestRetry) {
			n.counters.requests.Add(1)
			n.counters.bytes.Add(uint64(size))
			r, mayHaveArrived := n.wire.request(l.life, &p)
			if r == nil && mayHaveArrived && p.Last {
				result = unanswered
			}
			if r != nil && r.Verdict == senderDead {
				n.lease.Lose()
			}
			if r != nil && r.Verdict == taken {
				bounced = map[Place]bool{}
				for _, at := range r.Bounced {
					bounced[at] = true
				}
				break
			}
			if l.stalled.Store(&flights); !sleep(l.life, pause) {
				return nil, result
			}
		}
		batch = batch[size:]
	}
	return bounced, answered
}
