package transport

import (
	"fmt"
	"testing"
)

// withInFlight returns a connection that has sent so many messages, each in a packet of its own.
func withInFlight(t testing.TB, messages int) (*loopback, *Conn) {
	l := newLoopback(t)
	_, c := l.connect(Config{})
	l.tick(maxAckDelay)
	l.tick(0)
	l.tap = func([]byte) bool { return false }
	for range messages {
		sendOne(l, c)
	}
	if c.flight.pieces.size != messages {
		t.Fatalf("%d of %d messages are in flight", c.flight.pieces.size, messages)
	}
	return l, c
}

func sendOne(l *loopback, c *Conn) {
	c.congestion.window, c.congestion.credit = maxWindow, pacingBurst
	_ = c.Send(Message{})
	c.hub.Flush(l.now)
}

func ackOldest(l *loopback, c *Conn) {
	a := &c.hub.frame.ack
	a.largest, a.count, a.runs[0] = uint32(c.flight.oldest()), 1, ackRun{length: 1}
	if err := c.handleAck(a, l.now); err != nil {
		l.t.Fatal(err)
	}
	c.expire(l.now)
}

// Any scan of the other messages would now panic or never end.
func TestAckLooksOnlyAtItsOwnMessages(t *testing.T) {
	l, c := withInFlight(t, 18_000)
	for i := 1; i < c.flight.pieces.size; i++ {
		p := c.flight.pieces.at(i)
		p.message.next, p.message = p.message, nil
	}
	before := c.Queued()
	ackOldest(l, c)
	c.transmit(l.now)
	if freed := before - c.Queued(); freed != MessageOverhead {
		t.Errorf("%d bytes were freed", freed)
	}
}

func BenchmarkSendAndAck(b *testing.B) {
	for _, messages := range []int{100, 18_000} {
		b.Run(fmt.Sprint(messages, " in flight"), func(b *testing.B) {
			l, c := withInFlight(b, messages)
			for b.Loop() {
				ackOldest(l, c)
				sendOne(l, c)
			}
		})
	}
}

func BenchmarkPassWithOneBusyConnection(b *testing.B) {
	for _, conns := range []int{1, 2000} {
		b.Run(fmt.Sprint(conns, " connections"), func(b *testing.B) {
			l := newLoopback(b)
			var client, server *Conn
			for range conns {
				client, server = l.connect(Config{})
			}
			for b.Loop() {
				l.now++
				client.congestion.credit, server.congestion.credit = pacingBurst, pacingBurst
				_, _ = client.Send(Message{}), server.Send(Message{})
				l.pass(client.hub)
				l.pass(server.hub)
			}
		})
	}
}
