package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// longestCall bounds a call whose context has no earlier deadline.
const longestCall = 15 * time.Minute

// ErrNoAnswer says that a request may or may not have been carried out.
var ErrNoAnswer = errors.New("the other node gave no answer")

// Handler answers calls on one topic, each on a goroutine of its own. ctx ends
// when the node stops.
type Handler func(ctx context.Context, from int64, request []byte) (answer []byte, err error)

// Ticket lets any node answer something that one of them waits for.
type Ticket struct {
	Node   int64
	Number uint64
}

type calls struct {
	mu       sync.Mutex
	last     uint64
	waiting  map[uint64]*call
	handlers map[string]Handler
}

type call struct {
	// to is 0 if it is not known who will answer.
	to    int64
	timer *time.Timer
	done  func([]byte, error)
}

// Handle sets the handler of a topic. Call it before Start.
func (n *Node) Handle(topic string, handler Handler) { n.calls.handlers[topic] = handler }

// Expect returns a ticket, and calls done once: with its answer, or with ErrNoAnswer
// after wait. done must be quick.
func (n *Node) Expect(wait time.Duration, done func(answer []byte, err error)) Ticket {
	return n.expect(0, wait, done)
}

func (n *Node) expect(to int64, wait time.Duration, done func([]byte, error)) Ticket {
	c := &n.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	number := c.last
	c.waiting[number] = &call{to, time.AfterFunc(wait, func() { c.settle(number, nil, ErrNoAnswer) }), done}
	return Ticket{n.lease.Node, number}
}

// Forget withdraws one of this node's tickets, and reports whether it was unsettled.
func (n *Node) Forget(t Ticket) bool { return n.calls.take(t.Number) != nil }

func (c *calls) take(number uint64) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := c.waiting[number]
	if delete(c.waiting, number); waiting != nil {
		waiting.timer.Stop()
	}
	return waiting
}

func (c *calls) settle(number uint64, answer []byte, err error) {
	if waiting := c.take(number); waiting != nil {
		waiting.done(answer, err)
	}
}

func (c *calls) failAllTo(node int64) {
	var numbers []uint64
	c.mu.Lock()
	for number, waiting := range c.waiting {
		if waiting.to == node {
			numbers = append(numbers, number)
		}
	}
	c.mu.Unlock()
	for _, number := range numbers {
		c.settle(number, nil, ErrNoAnswer)
	}
}

// Answer settles a ticket, unless that has been done. Only an error's text crosses
// to another node.
func (n *Node) Answer(t Ticket, answer []byte, err error) {
	switch {
	case t.Node == n.lease.Node:
		n.calls.settle(t.Number, answer, err)
	case err != nil:
		n.tell(t.Node, entry{Answers: t.Number, Error: err.Error()})
	default:
		n.tell(t.Node, entry{Answers: t.Number, Data: answer})
	}
}

// Call runs a node's handler for a topic, at most once. The node may be this one.
func (n *Node) Call(ctx context.Context, to int64, topic string, request []byte) ([]byte, error) {
	if to == n.lease.Node {
		return n.handle(ctx, to, topic, request)
	}
	var answer []byte
	outcome := make(chan error, 1)
	t := n.expect(to, longestCall, func(data []byte, err error) {
		answer = data
		outcome <- err
	})
	defer context.AfterFunc(ctx, func() { n.Answer(t, nil, fmt.Errorf("%w: %w", ErrNoAnswer, ctx.Err())) })()
	if !n.tell(to, entry{Topic: topic, Asks: t.Number, Data: request}) {
		n.Answer(t, nil, ErrNoAnswer)
	}
	err := <-outcome
	if errors.Is(err, ErrNoAnswer) {
		n.withdraw(to, t)
	}
	return answer, err
}

// CallAll runs a handler on every node that has served, until one round succeeds on all
// of them or ctx ends. So a node that goes meanwhile is not passed over, but its heir asked.
func (n *Node) CallAll(ctx context.Context, topic string, request []byte) error {
	for {
		err := n.pulse()
		if err == nil {
			err = n.callEach(ctx, n.roster.all(), topic, request)
		}
		if err == nil || n.life.Err() != nil || !sleep(ctx, longestRest) {
			return err
		}
	}
}

// callEach calls those of the nodes that are ready, side by side.
func (n *Node) callEach(ctx context.Context, peers []Peer, topic string, request []byte) error {
	errs := make([]error, len(peers))
	var calling sync.WaitGroup
	for i, peer := range peers {
		if peer.Ready {
			calling.Go(func() {
				if _, err := n.Call(ctx, peer.Node, topic, request); err != nil {
					errs[i] = fmt.Errorf("on the node %s: %w", peer.Name, err)
				}
			})
		}
	}
	calling.Wait()
	return errors.Join(errs...)
}

// withdraw keeps a call that has not left from running long after it was given up.
func (n *Node) withdraw(to int64, t Ticket) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.links[to]; l != nil {
		l.calls = slices.DeleteFunc(l.calls, func(e entry) bool { return e.Asks == t.Number })
	}
}

func (n *Node) handle(ctx context.Context, from int64, topic string, request []byte) ([]byte, error) {
	if handler := n.calls.handlers[topic]; handler != nil {
		return handler(ctx, from, request)
	}
	return nil, fmt.Errorf("the node %s knows nothing of %q: it may run an older version", n.config.Name, topic)
}

// tell reports whether the node may be alive.
func (n *Node) tell(to int64, e entry) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.link(to)
	if l == nil || l.life.Err() != nil {
		return false
	}
	l.calls = append(l.calls, e)
	l.wake.ring()
	return true
}

func (n *Node) takeCall(from int64, e entry) {
	switch {
	case e.Error != "":
		n.calls.settle(e.Answers, nil, errors.New(e.Error))
	case e.Answers != 0:
		n.calls.settle(e.Answers, e.Data, nil)
	case e.Topic != "":
		n.mu.Lock()
		defer n.mu.Unlock()
		n.spawn(func() {
			if answer, err := n.handle(n.life, from, e.Topic, e.Data); e.Asks != 0 {
				n.Answer(Ticket{from, e.Asks}, answer, err)
			}
		})
	}
}
