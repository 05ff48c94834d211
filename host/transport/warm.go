package transport

import "encoding/binary"

// warm brings into the cache what the packets that have arrived will need. A busy
// hub's connections go cold between two packets. Loops that do nothing else wait
// for the memory of many at once, where the real work waits for one after another.
func (h *Hub) warm() {
	for _, read := range [...]func(*Conn) int{readFields, readQueues, readOldestMessage} {
		for i := range h.mail.arrivals {
			if c := h.mail.arrivals[i].conn; c.owner.Load() == h {
				h.warmed += read(c)
			}
		}
	}
}

// readFields reads one field of each cache line that an ordinary packet touches.
func readFields(c *Conn) int {
	f := &c.flight
	return int(c.state) + int(c.opener.nonce[0]) + int(c.heardAt) + int(c.counts.PacketsReceived) + int(c.rtt.smoothed) +
		c.congestion.window + f.packets.size + f.mourned.size + int(f.loss) + int(c.history.next) + int(c.history.oldest[ackRepeats-1]) +
		c.in.ready.size + int(c.in.next[streamUnordered]) + c.out.queued + c.out.resends.size + c.out.lastTries.size + int(c.admitBy)
}

func readQueues(c *Conn) int {
	if f := &c.flight; f.packets.size > 0 && f.pieces.size > 0 {
		return f.packets.at(0).size + int(f.pieces.at(0).tries)
	}
	return 0
}

// readOldestMessage keeps to the oldest packet. A later one may have been
// acknowledged, and its messages given to another hub through the pool.
func readOldestMessage(c *Conn) int {
	if packets := &c.flight.packets; packets.size == 0 || packets.at(0).count == 0 {
		return 0
	}
	m := c.flight.pieces.at(0).message
	return len(m.payload) + int(m.flying)
}

// warm does the like for routing. The second pass finds the table in the cache.
func (s *Server) warm(packets []Packet) {
	for _, deep := range [...]bool{false, true} {
		for i := range packets {
			if data := packets[i].Data; len(data) >= minToServer {
				if c := s.conns.Get(uint64(binary.BigEndian.Uint32(data[1:]))); deep && c != nil {
					s.warmed += int(c.id)
				}
			}
		}
	}
}
