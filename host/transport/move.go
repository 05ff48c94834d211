package transport

// Move gives the connection to another hub of the same server, or to its own
// anew, and admits it. It leaves its groups at once and its hub at the next
// [Hub.Flush]; from then on the caller must not touch it. The new hub gets
// [Arrived], followed by [Readable], [LinkLost] and [Closed] as they apply.
//
// Messages queued in either direction go along. Tracked sends still report to
// the hub that made them, but can no longer be stopped by it; those with
// Approve or Build fail with [ErrMoved].
func (c *Conn) Move(to *Hub) {
	if to.endpoint != c.endpoint {
		panic("transport: Move to a hub of another server")
	}
	c.Admit()
	c.movingTo = to
	c.hub.leaveAll(c)
	c.hub.touch(c)
}

func (h *Hub) handOver(c *Conn) {
	c.out.each(c.leaveSend)
	h.timers.stop(&c.timer)
	for i := range h.events.size {
		if event := h.events.at(i); event.Conn == c {
			event.Conn = nil
		}
	}
	to := c.movingTo
	c.hub, c.movingTo, c.touched, c.announced = nil, nil, false, false
	wake := to.mailbox.post(func(m *mail) {
		c.owner.Store(to)
		m.conns = append(m.conns, c)
	})
	if wake {
		to.wake()
	}
}

// leaveSend cuts the ties between m and a tracked send of the hub being left.
func (c *Conn) leaveSend(m *outgoing) {
	c.tellFate(m, false)
	switch t := m.tracker; {
	case t == nil || t.away || t.report.send == nil:
	case t.consults:
		t.closeOnFail = false
		c.withdraw(m, ErrMoved)
	default:
		t.away = true
		t.report.send.recipients[t.report.index].message = nil
	}
}

func (h *Hub) adopt(c *Conn) {
	c.hub = h
	h.touch(c)
	h.emit(Arrived, c)
	if c.Unread() > 0 {
		h.announce(c)
	}
	if c.state == closed {
		h.emit(Closed, c)
		return
	}
	h.everyone.add(c)
	if c.linkLost {
		h.emit(LinkLost, c)
	}
}
