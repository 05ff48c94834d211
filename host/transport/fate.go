package transport

// Fate hears what became of a message from [Hub.SendOnce].
type Fate interface {
	// Settle is called exactly once, as a tracked send's callbacks are. A message
	// that was not acknowledged may have arrived all the same.
	Settle(to *Conn, acked bool)
}

// verdict is a call to a Fate that is due.
type verdict struct {
	fate  Fate
	conn  *Conn
	acked bool
}

// SendOnce sends an Unreliable message and reports its fate, for much less than
// [Hub.Track] costs. It counts as unacknowledged once the connection has closed
// or moved, and if it is larger than [MaxPayload].
func (h *Hub) SendOnce(to *Conn, header, body []byte, fate Fate) {
	message := Message{Header: header, Body: body, Delivery: Unreliable}
	if h.Owns(to) && message.check() == nil {
		shared := message.shared()
		defer shared.release()
		if to.enqueue(&message, shared, nil, fate) == nil {
			return
		}
	}
	h.verdicts.push(verdict{fate, to, false})
}

func (c *Conn) tellFate(m *outgoing, acked bool) {
	if m.fate != nil {
		c.hub.verdicts.push(verdict{m.fate, c, acked})
		m.fate = nil
	}
}
