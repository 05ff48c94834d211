package transport

import "testing"

// A message that has been let go may already be another goroutine's.
func TestWarmingReadsNoMessageThatWasAcknowledged(t *testing.T) {
	c := &Conn{}
	f, m := &c.flight, &outgoing{}
	f.sent(100, 0) // a ping, which carries nothing
	f.carry(piece{message: m})
	f.sent(100, 0)
	f.packets.at(1).size = 0
	if f.popSettled(); readOldestMessage(c) != 0 {
		t.Error("it read the message of a packet that is no longer in flight")
	}
}
